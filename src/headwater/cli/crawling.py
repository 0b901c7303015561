"""The command that brings the search catalog up to date."""

import click

from headwater.cli.common import json_option, open_project, working
from headwater.cli.output import show
from headwater.cli.terminal import printable

_NOUNS = {"dag": ("DAG", "DAGs"), "query": ("saved query", "saved queries")}


@click.command()
@click.option("--no-databases", is_flag=True, help="Read only the project's files.")
@json_option
def crawl(no_databases: bool, as_json: bool) -> None:
    """Bring search up to date with the project and its databases."""

    project = open_project()
    with working(project):
        result = project.crawl(databases=not no_databases)
    for warning in result.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    held = ", ".join(_counted(kind.replace("_", " "), number) for kind, number in result.entries.items())
    changes = f"{result.changed:,} added or changed, {result.dropped:,} dropped."
    show(result, [f"The catalog holds {held or 'nothing'}.", changes], as_json)


def _counted(kind: str, number: int) -> str:
    return f"{number:,} {_NOUNS.get(kind, (kind, f'{kind}s'))[number != 1]}"
