"""The commands that read the lake."""

import sys

import click

from headwater.cli.common import json_option, open_project, print_json


@click.command()
@click.argument("query")
@click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table")
@click.option("--held", metavar="D", help="Read the lake as this held day would leave it.")
@json_option
def sql(query: str, form: str, held: str | None, as_json: bool) -> None:
    """Query the latest release, in DuckDB's SQL. A QUERY of - is read from standard input."""
    from headwater.cli.results import print_result

    text = sys.stdin.read() if query == "-" else query
    with open_project().cursor(text, held=held) as cursor:
        print_result(cursor, "json" if as_json else form)


@click.command()
@click.option("--limit", type=click.IntRange(min=1), help="How many to list. A table lists 20 unless told.")
@json_option
def releases(limit: int | None, as_json: bool) -> None:
    """List releases, newest first."""
    from headwater.cli.reports import release_lines, releases_document

    if as_json:
        print_json(releases_document(open_project().releases(limit)))
    else:
        click.echo("\n".join(release_lines(open_project().releases(limit or 20))))
