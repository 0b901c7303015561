"""The command that starts a project."""

import shlex
from pathlib import Path

import click

from headwater.cli.common import json_option
from headwater.cli.output import show


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--example", is_flag=True, help="Include the flights example, with a year of deliveries.")
@json_option
def init(folder: Path, example: bool, as_json: bool) -> None:
    """Start a project."""
    from headwater.api.template import write_project

    write_project(folder, example=example)
    step = (
        "headwater run flights --date 2013-01-01"
        if example
        else "headwater new source PIPELINE.NAME --from FILE"
    )
    lines = ["Wrote a project. Next:", f"  cd {shlex.quote(str(folder))}", f"  {step}"]
    show({"project": folder.resolve()}, lines, as_json)
