"""The commands that start a project."""

import shlex
from pathlib import Path

import click

from headwater.cli.common import json_option, print_json
from headwater.cli.running import report_run


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--example", is_flag=True, help="Include the flights example, with a year of deliveries.")
@json_option
def init(folder: Path, example: bool, as_json: bool) -> None:
    """Start a project."""
    from headwater.api.template import write_project

    write_project(folder, example=example)
    if as_json:
        print_json({"project": folder.resolve()})
        return
    step = (
        "headwater run flights --date 2013-01-01"
        if example
        else "headwater new source PIPELINE.NAME --from FILE"
    )
    click.echo(f"Wrote a project. Next:\n  cd {shlex.quote(str(folder))}\n  {step}")


@click.command()
@json_option
def demo(as_json: bool) -> None:
    """Run the flights example, in a lake of its own."""
    from headwater.api.demo import DAYS, PIPELINE, QUERY, fresh_demo, tour
    from headwater.cli.results import print_result

    project = fresh_demo(Path(click.get_current_context().obj))
    click.echo(f"Running six weeks of New York's flights, {DAYS[0]} to {DAYS[1]}.", err=True)
    report_run(project, lambda: project.run(PIPELINE, *DAYS), as_json=as_json)
    if not as_json:
        click.echo("\nThe blizzard of February 2013, from marts.airport_daily:\n")
        with project.cursor(QUERY) as cursor:
            print_result(cursor, "table")
        click.echo(tour(project))
