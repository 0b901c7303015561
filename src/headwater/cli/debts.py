"""The command that reports data debt."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from headwater.cli.common import json_option, open_project, working
from headwater.cli.output import show, table_lines
from headwater.cli.terminal import printable, style
from headwater.project.phrases import count

if TYPE_CHECKING:
    from headwater.extensions.debt.report import Debt, TableDebt


@click.command()
@click.option("--owner", metavar="NAME", help="Only this owner's tables. Those with none belong to 'nobody'.")
@click.option(
    "--kind",
    multiple=True,
    type=click.Choice(["freshness", "quality", "schema", "documentation"]),
    help="Only this kind of debt. Repeat it for several.",
)
@click.option(
    "--fail-over", type=click.IntRange(0), metavar="SCORE", help="Exit with 1 if the score is higher."
)
@click.option(
    "--unused-days", default=30, metavar="N", help="Days without a query that make a table unused: 30."
)
@click.option("--limit", default=10, type=click.IntRange(0), metavar="N", help="Tables to show in full: 10.")
@json_option
def debt(
    owner: str | None,
    kind: tuple[str, ...],
    fail_over: int | None,
    unused_days: int,
    limit: int,
    as_json: bool,
) -> None:
    """Show what is late, unchecked, undescribed or unused, worst first, with what to do."""

    project = open_project()
    with working(project):
        found = project.debt(owner=owner, kind=kind, unused_days=unused_days)
    show(found, _lines(found, limit), as_json)
    if fail_over is not None and found.score > fail_over:
        raise click.ClickException(f"The debt scores {found.score:,}, which is over {fail_over:,}.")


def _lines(found: Debt, limit: int) -> Iterator[str]:
    from headwater.extensions.debt.report import NOBODY

    for table in found.tables[:limit]:
        yield from _table_lines(table)
    if rest := len(found.tables[limit:]):
        yield f"and {count(rest, 'more table')}. --limit {len(found.tables)} shows all.\n"
    if found.owners:
        rows = [[o.owner or NOBODY, o.tables, *o.by_kind.values(), o.score] for o in found.owners]
        yield from (*table_lines(["owner", "tables", *found.by_kind, "score"], rows), "")
    if found.unused:
        yield style(f"Unused for {count(found.unused_days, 'day')}", bold=True)
        for unused in found.unused:
            last = f"last queried on {unused.last_queried}" if unused.last_queried else "never queried"
            yield printable(f"  {unused.table} ({unused.owner or 'no owner'}), {last}. {unused.action}")
        yield ""
    if found.too_new:
        yield f"Too early to tell whether anyone uses {count(len(found.too_new), 'table')}."
    if found.release is None:
        yield "Nothing is published, so the columns of jobs and models are not all known."
    tables = f"{len(found.tables):,} of {count(found.surveyed, 'table')}"
    yield style(f"Debt scores {found.score:,}, in {tables}.", bold=True)


def _table_lines(table: TableDebt) -> Iterator[str]:
    reach = f"reaches {count(table.reach.tables, 'table')} and {count(table.reach.exposures, 'exposure')}"
    about = printable(f"score {table.score:,}, {table.owner or 'no owner'}, {reach}")
    yield f"{style(printable(table.name), bold=True)}  {about}"
    for item in table.items:
        yield f"  {style(f'{item.kind:<13}', fg='red' if item.points >= 5 else None)}  {printable(item.message)}"
        yield style(f"  {'':<13}  {printable(item.action)}", dim=True)
    yield ""
