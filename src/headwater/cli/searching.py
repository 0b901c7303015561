"""The command that finds data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from headwater.cli.common import json_option, open_project, working
from headwater.cli.output import print_json, print_lines
from headwater.cli.terminal import printable, style

if TYPE_CHECKING:
    from headwater.extensions.search.results import SearchResult

_WIDTH = 110


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=int, default=10, show_default=True, help="How many results to list.")
@click.option("--explain", is_flag=True, help="Give the reasons for each result's rank.")
@json_option
def search(query: tuple[str, ...], limit: int, explain: bool, as_json: bool) -> None:
    """Find tables, columns, notebooks and the rest of the catalog.

    \b
    headwater search late departures by carrier
    headwater search 'fct_*' owner:finance
    headwater search 'kind:column tag:pii -schema:raw'

    The qualifiers are owner, tag, column, kind, name, schema, pipeline, reads and is.
    """
    project = open_project()
    with working(project):
        found = project.search(" ".join(query), limit=limit)
    if as_json:
        print_json(asdict(found))
        return
    for typed, meant in found.corrections.items():
        click.echo(f"Nothing has '{typed}', so '{meant}' was tried too.", err=True)
    for result in found.results:
        print_lines(_lines(result, explain=explain))
    if not found.results:
        click.echo("Nothing matches.", err=True)
    elif found.more:
        click.echo("There are more. Raise --limit, or narrow the query.", err=True)


def _lines(result: SearchResult, *, explain: bool) -> Iterator[str]:
    facts = [", ".join((result.kind, *result.also)), result.owner, *(f"#{tag}" for tag in result.tags)]
    troubles = ["failing"] * (result.passing is False) + ["overdue"] * result.overdue
    yield "  ".join(
        [
            style(printable(result.name), bold=True),
            *(style(printable(fact), dim=True) for fact in facts if fact),
            *(style(trouble, fg="yellow") for trouble in troubles),
        ]
    )
    if result.description:
        text = " ".join(result.description.split())
        yield f"  {printable(text[:_WIDTH])}{'...' * (len(text) > _WIDTH)}"
    if result.columns:
        yield f"  Columns: {printable(', '.join(result.columns))}"
    if result.place and not result.table:
        yield f"  In {printable(result.place)}"
    if explain:
        yield f"    {result.score:5.2f} is the product of"
        for factor in result.explanation:
            yield f"    {factor.value:5.2f} for {factor.name}: {printable('; '.join(factor.reasons))}"
        yield ""
