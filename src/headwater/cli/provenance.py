"""The command that traces rows to their delivered records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING

import click

from headwater.cli.common import as_of_option, branch_option, json_option, open_project
from headwater.cli.output import print_json, print_lines, table_lines
from headwater.cli.terminal import printable, style
from headwater.project.phrases import count

if TYPE_CHECKING:
    from headwater.extensions.provenance.answers import ProvenanceStep, Why

_TEXT_PAGE, _JSON_PAGE = 50, 1000
_FILES_SHOWN, _COLUMNS_SHOWN, _EXPRESSIONS_SHOWN = 10, 7, 8


@click.command()
@click.argument("table")
@click.option(
    "--where",
    required=True,
    metavar="SQL",
    help="Picks the rows. With --forward, _file and _record work too.",
)
@click.option("--column", metavar="C", help="Only this cell of each row.")
@as_of_option
@branch_option
@click.option("--forward", is_flag=True, help="What these records fed, or where they were dropped.")
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    help=f"How many records to list: {_TEXT_PAGE}, or {_JSON_PAGE:,} in JSON. 0 is all.",
)
@click.option("--offset", type=click.IntRange(min=0), default=0, help="How many to skip.")
@click.option(
    "--prov", is_flag=True, help="Print W3C PROV-JSON, with all the records unless --limit is given."
)
@json_option
def why(
    table: str,
    where: str,
    column: str | None,
    as_of: str,
    branch: str | None,
    forward: bool,
    limit: int | None,
    offset: int,
    prov: bool,
    as_json: bool,
) -> None:
    """Show the delivered records behind a row or a cell, and each step on the way."""
    if limit is None:
        limit = 0 if prov else _JSON_PAGE if as_json else _TEXT_PAGE
    found = open_project().why(
        table,
        where,
        column=column,
        as_of=as_of,
        branch=branch,
        forward=forward,
        offset=offset,
        limit=limit or None,
    )
    if prov:
        print_json(found.to_prov())
    elif as_json:
        print_json({**asdict(found), "exact": found.exact})
    else:
        print_lines(_lines(found))


def _lines(found: Why) -> Iterator[str]:
    subject, records = (
        f"{found.table}.{found.column}" if found.column else found.table,
        count(found.records, "record"),
    )
    state = f"the branch {found.branch}" if found.branch else f"release {found.release}"
    if found.forward:
        fed = count(sum(step.table != found.table for step in found.steps), "table")
        yield style(f"{count(found.rows, 'row')} of {subject} fed {fed}, in {state}", bold=True)
    else:
        rests = f"{'' if found.exact else 'at most '}{records} in {count(len(found.files), 'file')}"
        yield style(
            f"{subject}, in {count(found.rows, 'row')} of {state}, rests on {rests}",
            bold=True,
        )
    for step in found.steps:
        yield f"\n{style(step.table, bold=True)} ({step.kind}): {count(step.rows, 'row')}"
        yield from (
            f"  {line}" for line in _step_lines(step, with_values=found.forward or bool(step.columns))
        )
    if found.dropped:
        yield f"\n{style('Dropped', bold=True)}"
        yield from (
            f"  {drop.table}: {count(drop.rows, 'row')}, by {printable(drop.by)}" for drop in found.dropped
        )
    if found.files:
        yield f"\n{style('Records', bold=True)}"
        yield from (f"  {line}" for line in _record_lines(found))


def _step_lines(step: ProvenanceStep, *, with_values: bool) -> Iterator[str]:
    if step.superset:
        yield f"{style('A superset:', fg='yellow')} {printable(step.superset)}"
    yield from map(printable, step.expressions[:_EXPRESSIONS_SHOWN])
    if more := len(step.expressions[_EXPRESSIONS_SHOWN:]):
        yield f"and {more} more, which --json has"
    if step.values and with_values:
        names = step.shown(_COLUMNS_SHOWN)
        yield from table_lines(names, [[row.get(name) for name in names] for row in step.values])


def _record_lines(found: Why) -> Iterator[str]:
    listed = {
        key: [source.record for source in own]
        for key, own in groupby(found.sources, lambda s: (s.table, s.file))
    }
    for table, group in groupby(found.files, lambda file: file.table):
        files = list(group)
        use = (
            f", for {', '.join(files[0].columns)}"
            if files[0].columns
            else ""
            if found.forward
            else ", counted or matched"
        )
        yield f"{table}: {sum(file.records for file in files):,}{printable(use)}"
        shown = [file for at, file in enumerate(files) if at < _FILES_SHOWN or (table, file.file) in listed]
        for file in shown:
            numbers = listed.get((table, file.file), [])
            rest = f" of {file.records:,}" if len(numbers) < file.records else ""
            yield f"  {printable(file.file)}: " + (
                f"{', '.join(map(str, numbers))}{rest and f' ({len(numbers)}{rest})'}"
                if numbers
                else f"{file.records:,} not listed"
            )
        if len(shown) < len(files):
            yield f"  and {len(files) - len(shown):,} more files"
    if (end := found.offset + len(found.sources)) < found.records:
        yield f"{len(found.sources):,} of {found.records:,} are listed. For the next, add --offset {end}; for all, --limit 0."
