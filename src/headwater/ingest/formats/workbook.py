"""Finds the table in an Excel workbook: its sheet, its header and its rows."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice, takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any

from headwater.ingest.formats import batches
from headwater.ingest.formats.batches import Batch, Layout, SheetNumber
from headwater.ingest.formats.headers import TableStart, find_start
from headwater.ingest.formats.merged_headers import SheetTop
from headwater.ingest.formats.sheets import Row, Sheet, Workbook, is_blank, open_workbook
from headwater.ingest.formats.side_by_side import within_range
from headwater.ingest.formats.stacked import chunks, one_table
from headwater.ingest.problems import BadFile
from headwater.project.columns import header_key
from headwater.project.errors import suggest
from headwater.project.sheet_choice import SheetChoice, chosen, is_several, matches, wanted

_LAST_HEADER_ROW = 1000  # counting the blank rows too


@dataclass(frozen=True)
class _Table:
    sheet: Sheet
    start: TableStart
    above: list[str]  # the text of each row above it


def read_workbook(path: Path, layout: Layout) -> Iterator[Iterator[Batch]]:
    """Yield the batches of each sheet that the contract reads."""
    with open_workbook(path) as workbook:
        for table in _chosen_tables(workbook, layout):
            yield one_table(within_range(_read(table, layout), layout, table.sheet.left), layout)


def _read(table: _Table, layout: Layout) -> Iterator[Batch]:
    empty = _batch([], table, layout)
    if layout.proposes and (labels := _labels_of_sums(table)):
        layout, empty = replace(layout, footer=labels), replace(empty, proposed={"footer": list(labels)})
    parts = chunks(_records(table, layout), len(empty.header), attrgetter("follows_blank"))
    return table.start.table(empty, table.above, (_batch(rows, table, layout) for rows in parts))


def propose_sheets(path: Path, choice: str | None) -> dict[str, Any]:
    """Return the contract settings that say which sheets to read, given the user's `choice`, if any.

    Of several tables, it proposes the fullest visible one and all others with the same header. It proposes nothing
    if there is only one, or if those sheets may be versions of one table, whose rows would be read twice.
    """
    if choice and not is_several(choice):
        return {"sheet": choice}
    with open_workbook(path) as workbook:
        names = chosen(choice or "*", workbook.names)
        tables = [_table_on(workbook.sheet(name), Layout()) for name in names]
    titles = {header_key(title) for table in tables for title in table.start.header}
    column = next(name for n in count() if (name := "sheet" + "_name" * n) not in titles)
    if choice:
        return {"sheet": choice, "sheet_column": column}
    if len(found := [table for table in tables if table.start.score]) < 2:
        return {}
    shown = [table for table in found if table.sheet.name not in workbook.hidden] or found
    best = max(shown, key=lambda table: table.sheet.markup.cells)
    alike = [table for table in shown if _titles(table) == _titles(best)]
    if len(alike) == 1:
        return {"sheet": best.sheet.name}
    if not best.start.has_header or _may_be_versions(alike):
        return {}
    # Naming the others, and not these, means that a sheet that is added later is read or holds the day.
    read = {table.sheet.name for table in alike}
    others = [f"!{t.sheet.name}" for t in tables if t.sheet.width and t.sheet.name not in read]
    sheet: SheetChoice = ("*", *others) if others else "*"
    return {"sheet": sheet, "sheet_column": column}


def _titles(table: _Table) -> set[str]:
    return set(map(header_key, table.start.header)) - {""}


def _may_be_versions(tables: list[_Table]) -> bool:
    """Whether the sheets may be versions of one table: one shares most of its rows, or all its cells, with others."""
    rows, cells = [], []
    for table in tables:
        own = [tuple(row.cells) for row in _below_header(table)]
        rows.append(set(map(hash, own)))
        cells.append({hash((n, *cell)) for n, row in enumerate(own) for cell in enumerate(row) if cell[1]})
    return _most_shared(rows) > 0.5 or _most_shared(cells) == 1


def _most_shared(sets: list[set[int]]) -> float:
    """Return the largest share of any one set that is in the others too."""
    uses = Counter(item for items in sets for item in items)
    return max((sum(uses[item] > 1 for item in items) / len(items) for items in sets if items), default=0)


def _chosen_tables(workbook: Workbook, layout: Layout) -> Iterator[_Table]:
    if layout.sheet is None:
        yield _only_table(workbook, layout)
        return
    for entry in wanted(layout.sheet):
        if not any(matches(name, entry) for name in workbook.names):
            raise BadFile("format", f"has no sheet '{entry}'.{suggest(entry, workbook.names)}")
    for name in chosen(layout.sheet, workbook.names):
        table = _table_on(workbook.sheet(name), layout)
        if table.start.score or not is_several(layout.sheet):
            yield table
        elif table.sheet.width:
            raise BadFile(
                "missing_column",
                f"has none of the contract's columns on the sheet '{name}'. To leave it out, add '!{name}' to 'sheet'",
            )


def _only_table(workbook: Workbook, layout: Layout) -> _Table:
    if not workbook.names:
        raise BadFile("format", "has no worksheet")
    tables = [_table_on(workbook.sheet(name), layout) for name in workbook.names]
    best = max(tables, key=lambda table: table.start.score)
    least = best.start.score if layout.titles and layout.header else 0
    if len(alike := [table.sheet.name for table in tables if table.start.score >= max(least, 1)]) > 1:
        raise BadFile(
            "format",
            f"has a table on several sheets ({', '.join(alike)}). Name one, or a pattern such as '*' for all, as 'sheet'",
        )
    return best


def _table_on(sheet: Sheet, layout: Layout) -> _Table:
    skipped = layout.skip_rows or 0
    near = takewhile(lambda row: row.number < skipped + _LAST_HEADER_ROW, sheet.rows())
    texts = {row.number: batches.texts_of(row.cells) for row in islice(near, skipped + batches.HEADER_ROWS)}
    blank = [""] * sheet.width
    rows = [texts.get(number, blank) for number in range(max(texts, default=-1) + 1)]
    start, above = find_start(rows, layout), ["\n".join(filter(None, row)) for row in rows]
    numbers = [number for number in texts if number >= skipped]
    if sheet.merges and numbers and start.has_header:
        top, number = SheetTop(texts, sheet.merges), find_start(rows, replace(layout, header_rows=1)).above
        if layout.titles:
            headers = [top.header_at(number, layout.titles)[0] for number in numbers]
            number = numbers[batches.find_header(headers, layout.titles)[1]]
        header, span = top.header_at(number, layout.titles) if number in texts else (blank, range(0))
        if len(span) > 1:
            rows[span.start : span.stop] = [blank] * (len(span) - 1) + [header]
            start = find_start(rows, layout, merged=len(span) - 1)
    return _Table(sheet, start if start.score else TableStart(), above[: start.above])


def _below_header(table: _Table) -> Iterator[Row]:
    return (row for row in table.sheet.rows() if row.number >= table.start.above + table.start.has_header)


def _records(table: _Table, layout: Layout) -> Iterator[Row]:
    """Yield the rows below the header, apart from totals, and from sums that the contract's `footer` names."""
    markup, footer = table.sheet.markup, layout.footer
    totals, labels = markup.totals_rows, set()
    if isinstance(footer, tuple):
        labels = {label.strip().casefold() for label in footer}
    elif footer and totals:
        # Those that the footer counts are left for it to take off, or it would take records in their place.
        totals = totals - {row.number for row in deque(_below_header(table), footer)}
    for row in _below_header(table):
        is_named = row.number in markup.sum_rows and _label(row).casefold() in labels
        if not (is_named or row.number in totals):
            yield row


def _label(row: Row) -> str:
    """Return the first text that was written in a row, such as "Subtotal"."""
    own = (cell for at, cell in enumerate(row.cells) if at not in row.repeated and not is_blank(cell))
    return next((cell.strip() for cell in own if isinstance(cell, str)), "")


def _labels_of_sums(table: _Table) -> tuple[str, ...]:
    sums = table.sheet.markup.sum_rows - table.sheet.markup.totals_rows
    labels = (_label(row) for row in _below_header(table) if row.number in sums) if sums else ()
    return tuple(dict.fromkeys(filter(None, labels)))


def _batch(rows: list[Row], table: _Table, layout: Layout) -> Batch:
    header, sums = table.start.header, table.sheet.markup.sum_rows
    cells = [_with_merged_numbers(row, table, layout) if row.repeated else row.cells for row in rows]
    columns, malformed = batches.rectangular(header, cells, None)
    totals = [at for at, row in enumerate(rows) if row.number in sums and layout.footer != 0]
    gaps = [at for at, row in enumerate(rows) if row.follows_blank]
    values = [list(column) for column in columns]
    return Batch(header, values, len(rows), malformed, totals=totals, gaps=gaps, sheet=table.sheet.name)


def _with_merged_numbers(row: Row, table: _Table, layout: Layout) -> list[Any]:
    """Return a row's cells with each number that is merged down from above either repeated or left out.

    In the first column it labels its rows. Anywhere else it may be an amount, which repeating would multiply.
    """
    for at, merge in row.repeated.items():
        if not at or type(row.cells[at]) not in (int, SheetNumber) or layout.merged_numbers == "repeat":
            continue
        title = table.start.header[at]
        if layout.merged_numbers == "once":
            row.cells[at] = None
        elif (
            layout.titles
            and not layout.proposes
            and (not layout.header or header_key(title) in layout.titles)
        ):
            raise BadFile(
                "format",
                f"has one number merged over rows {merge.top + 1} to {merge.bottom + 1} of {title}. "
                "Set 'merged_numbers' to repeat, if it is true of each row, or to once, if it is their total",
            )
    return row.cells
