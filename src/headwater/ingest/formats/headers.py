"""Finds where a table starts among the first rows of a text file or a sheet, and names its columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise, takewhile
from typing import Any

import pyarrow as pa

from headwater.ingest.formats.batches import Batch, Cells, Layout, find_header
from headwater.ingest.formats.header_rows import has_groups, is_row_of_groups, joined, rows_under
from headwater.ingest.formats.shapes import BLANK, NUMBER, TEXT, Rows, column_at, filled, shape_of
from headwater.ingest.problems import BadFile
from headwater.project.columns import header_key

_ROWS_COMPARED = 50
_COLUMNS_COMPARED = 100
_LONGEST_TITLE = 80


@dataclass(frozen=True)
class TableStart:
    """Where a table starts in a file, and what its header is."""

    score: int = 0  # how good the match is, to choose among separators or sheets; 0 if there is no table
    above: int = 0  # how many rows come before the header, or before the data if there is none
    header: Sequence[str] = ()
    has_header: bool = True
    has_data_above: bool = False
    proposed: dict[str, Any] = field(default_factory=dict)
    merged: int = 0  # how many rows above it were joined to it by merged cells
    more_header: int = 0  # how many rows under the header's first are part of it, not counting blank ones
    doubted: int = 0  # how many may be, though the contract does not say
    lacks_more_header: bool = False  # the contract says that it has more rows, but they look like data

    def table(self, empty: Batch, above: Sequence[str], rows: Iterable[Batch]) -> Iterator[Batch]:
        """Yield a table's batches, given the text above it, and its `rows` from under the header's first.

        The first batch has no rows, so that the header is checked before any row, and even with none.
        """
        if self.lacks_more_header:
            raise BadFile(
                "format",
                f"has data where 'header_rows: {self.merged + self.more_header + 1}' expects more of the header. "
                f"If it is not data, also set 'skip_rows: {self.above}'",
            )
        yield replace(
            empty,
            outside=list(above),
            data_above=self.above if self.has_data_above else 0,
            proposed=empty.proposed | self.proposed,
        )
        reason = (
            "the row looks like units or a further row of the header. If it is, set "
            f"'header_rows: {self.merged + self.doubted + 1}' in the contract. If it is data, set 'header_rows: 1'"
        )
        done = 0
        for batch in rows if self.header else ():
            doubted = dict.fromkeys(range(min(self.doubted - done, batch.size)), reason)
            yield replace(batch, doubted=doubted).without(range(min(self.more_header - done, batch.size)))
            done += batch.size


def find_start(rows: Rows, layout: Layout, *, by_line: bool = False, merged: int = 0) -> TableStart:
    """Return where the table starts, given the first rows of a file, the blank ones too.

    With `by_line`, each row is the record that would start on one line of text, and may take up the next ones.
    `merged` is how many of a sheet's header rows have already been joined into the one below them.
    """

    def records(at: int, most: int) -> Rows:
        return list(islice(_records_from(rows, at, by_line=by_line), most))

    if layout.header and layout.titles and (count := (layout.header_rows or 1) - merged) > 1:
        headers = [
            joined(records(at, count), layout.titles) if filled(row) else row for at, row in enumerate(rows)
        ]
        start = _first_row(rows, headers, layout)
        under = records(start.above, _ROWS_COMPARED)[1:]
        has_data = any(_is_data(row, under[count - 1 :]) and row[0].strip() for row in under[: count - 1])
        return replace(
            start,
            merged=merged,
            more_header=count - 1,
            lacks_more_header=has_data and layout.skip_rows is None,
        )
    start = _first_row(rows, rows, layout)
    if not (start.score and layout.header) or layout.header_rows:
        return start
    top, *below = records(start.above, _ROWS_COMPARED)
    count, is_sure = rows_under(top, below)
    # Titles such as 2025.02 look like data, until the row under them shows that they head groups of columns.
    if not start.has_header and not (count and is_sure and has_groups(top)):
        return start
    if layout.titles or not is_sure:
        return replace(start, merged=merged, doubted=count)
    at = start.above
    if at and is_row_of_groups(rows[at - 1], top):
        at, count = at - 1, count + 1
    if not count:
        return start
    header = _with_used_titles(joined(records(at, count + 1), ()), below)
    return TableStart(
        start.score, at, header, proposed={"header_rows": merged + count + 1}, more_header=count
    )


def _records_from(rows: Rows, at: int, *, by_line: bool) -> Iterator[Sequence[str]]:
    while at < len(rows):
        if filled(rows[at]):
            yield rows[at]
        at += 1 + (len(re.findall(r"\r\n?|\n", ",".join(rows[at]))) if by_line else 0)


def _first_row(rows: Rows, headers: Rows, layout: Layout) -> TableStart:
    """Find the row on which the table starts. `headers` has the titles that it would have on each."""
    first = next((n for n in range(layout.skip_rows or 0, len(rows)) if filled(rows[n])), None)
    if first is None:
        return TableStart()
    if not layout.header:
        return _without_header(rows, first)
    if not layout.titles:
        return _proposed_start(rows)
    if layout.skip_rows is not None:
        score, _ = find_header([headers[first]], layout.titles)
        return TableStart(score, first, _with_last_titles(headers[first], layout.titles))
    score, at = find_header(headers, layout.titles)
    has_data_above = at > first and _has_data_above(rows, at, layout.titles)
    return TableStart(score, at, _with_last_titles(headers[at], layout.titles), has_data_above=has_data_above)


def untitled(position: int) -> str:
    """Return the name by which a contract binds a column that has no title."""
    return f"column_{position + 1}"


def with_names(batch: Batch, layout: Layout) -> Batch:
    """Return a batch in which untitled and repeated columns have the names by which the contract binds them."""
    if batch.keyed:
        return batch
    if not layout.header and layout.titles:
        names = sorted(dict.fromkeys(layout.titles.values()), key=lambda name: name == layout.sheet_column)
        return batch if batch.has_sheet_column else replace(batch, header=_in_order(batch.header, names))
    keys = list(map(header_key, batch.header))
    taken, seen, header = set(keys), Counter[str](), list(batch.header)
    for position, key in enumerate(keys):
        seen[key] += 1
        if key and seen[key] == 1:
            continue
        name = f"{header[position].strip()}_{seen[key]}" if key else untitled(position)
        while header_key(name) in taken:
            name += "_2"
        if header_key(name) in layout.titles if layout.titles else key or has_values(batch.columns[position]):
            header[position] = name
            taken.add(header_key(name))
    return replace(batch, header=header)


def with_sheet_column(batch: Batch, layout: Layout) -> Batch:
    """Return a sheet's batch with the sheet's name as its last column, if the contract asks for that."""
    if batch.sheet is None or layout.sheet_column is None:
        return batch
    return replace(
        batch,
        header=[*batch.header, layout.sheet_column],
        columns=[*batch.columns, [batch.sheet] * batch.size],
        malformed={at: [*fields, batch.sheet] for at, fields in batch.malformed.items()},
        sheet=None,
        has_sheet_column=True,
    )


def has_values(cells: Cells) -> bool:
    values = cells.drop_null().unique().to_pylist() if isinstance(cells, pa.Array) else cells
    return any(value is not None and str(value).strip() for value in values)


def _in_order(header: Sequence[str], names: list[str]) -> list[str]:
    """Return the contract's names for the columns of a file that has no header."""
    if (width := len(filled(header))) > len(names):
        raise BadFile(
            "format",
            f"has {width:,} columns and the contract {len(names):,}. With 'header: false', list them all, in order",
        )
    return (names + [""] * len(header))[: len(header)]


def _without_header(rows: Rows, first: int) -> TableStart:
    table = [row for row in rows[first:] if filled(row)]
    widths = Counter(map(len, table))
    width = max(widths, key=lambda width: (widths[width], width))
    used = max(n for row in table if len(row) == width for n, cell in enumerate(row) if cell.strip()) + 1
    # Rows may all end in a separator, which starts no column.
    header = [untitled(n) if n < used or n < width - 1 else "" for n in range(width)]
    return TableStart((width > 1) * 10_000 * widths[width] + width, first, header, has_header=False)


def _with_last_titles(header: Sequence[str], titles: Mapping[str, str]) -> list[str]:
    """Name the untitled columns that the contract has. Values past the last title would make a row malformed."""
    return [
        untitled(n) if not title.strip() and untitled(n) in titles and untitled(n) not in header else title
        for n, title in enumerate(header)
    ]


def _has_data_above(rows: Rows, at: int, titles: Mapping[str, str]) -> bool:
    """Whether the rows above the header hold an earlier table of these columns, or rows like those below it."""
    above = [row for row in rows[:at] if filled(row) and not _is_comment(row)]
    for row, following in pairwise(above):
        known = [n for n, cell in enumerate(row) if header_key(cell) in titles]
        heads_values = any(shape_of(cell) != TEXT for n in known for cell in filled(following[n : n + 1]))
        is_header = 2 * len(known) > len(filled(row)) and (len(known) > 1 or len(filled(rows[at])) <= 3)
        if is_header or (heads_values and len(filled(row)) > 1):
            return True
    width = len(filled(_with_last_titles(rows[at], titles)))
    if width <= 2 and not filled(rows[at - 1]):
        return False  # notes such as "Account,17" have the shape of a narrow table, and stand apart from it
    below = rows[at + 1 : at + 1 + _ROWS_COMPARED]
    shapes = [set(map(shape_of, column_at(below, n))) - {BLANK} for n in range(len(rows[at]))]
    for row in above:
        pairs = [(shape_of(cell), seen) for cell, seen in zip(row, shapes, strict=False) if cell.strip()]
        fits = all(shape == BLANK or shape in seen or not seen for shape, seen in pairs)
        has_value = any(shape not in (TEXT, BLANK) for shape, _ in pairs)
        if fits and len(filled(row)) == len(pairs) and (2 * len(pairs) > width or (has_value and pairs[1:])):
            return True
    return False


def _is_comment(row: Sequence[str]) -> bool:
    return bool(row) and row[0].startswith("#")


def _proposed_start(rows: Rows) -> TableStart:
    """Find the table with no contract to go by. A first row that looks like the next ones is data."""
    comments = len(list(takewhile(lambda row: _is_comment(row) or not filled(row), rows)))
    comments = comments if comments < len(rows) else 0
    score, at = find_header(rows[comments:], ())
    at += comments
    width = len(rows[at])
    while _is_data(rows[at], rows[at + 1 :]):
        # The row was chosen for being full. The header, or the first record, may be an emptier one above it.
        above = [n for n in reversed(range(at)) if filled(rows[n])][:2]
        if above[1:] and len(filled(rows[above[0]])) == 1 and _has_numbered_titles(rows[above[1]], rows[at:]):
            del above[0]  # a caption lies between a header of years and its first record
        earlier = above[0] if above else None
        if earlier is None or not _may_be_in_table(rows[earlier], rows[at]):
            proposed = {"header": False} | ({} if earlier is None else {"skip_rows": at})
            return replace(_without_header(rows, at), score=score, proposed=proposed)
        at = earlier
    # A title such as "#" or "#id" makes a header look like a comment.
    if at == comments > 0 and len(filled(rows[at - 1])) == width > 1:
        at -= 1
    return TableStart(score, at, _with_used_titles(rows[at], rows[at + 1 :]))


def _with_used_titles(header: Sequence[str], below: Rows) -> list[str]:
    """Name the untitled columns that have values."""
    below = [row for row in below if len(row) == len(header)]
    used = {
        untitled(n): "" for n, title in enumerate(header) if not title.strip() and any(column_at(below, n))
    }
    return _with_last_titles(header, used)


def _may_be_in_table(row: Sequence[str], record: Sequence[str]) -> bool:
    cells, width = filled(row), len(record)
    is_title = len(cells) == 1 and shape_of(cells[0]) == TEXT and (width > 2 or len(row) < width)
    if is_title and len(row) == width:  # a word further in, over a number, names that column
        at = next(n for n, cell in enumerate(row) if cell.strip())
        is_title = not filled(record[:at]) or shape_of(record[at]) != NUMBER
    return abs(len(row) - width) <= 1 and not is_title and (width > 1 or not _is_comment(row))


def _is_data(row: Sequence[str], below: Rows) -> bool:
    """Whether a row is like the rows below it, and nowhere has a word above a column of numbers or dates."""
    below = [other for other in below if other != row and filled(other)][:_ROWS_COMPARED]
    if _has_numbered_titles(row, below):
        return False
    alike = recurring = 0
    has_flags = sum(shape_of(cell) == NUMBER for cell in row) > 2  # such as "e" beside an estimate
    for position, cell in enumerate(row[:_COLUMNS_COMPARED]):
        values, shape = column_at(below, position), shape_of(cell)
        if has_flags and shape == TEXT and len(cell.strip()) <= 2 and cell.islower():
            continue
        shapes = Counter(other for other in map(shape_of, values) if other != BLANK)
        # No column is titled by a spelling of null, or by a paragraph like those below it.
        alike += shape == BLANK and bool(cell.strip()) and shapes[NUMBER] > 0
        alike += (
            len(cell) > _LONGEST_TITLE
            and 2 * sum(len(v) > _LONGEST_TITLE / 2 for v in values) > len(values) > 0
        )
        if shape != BLANK and shapes and not shapes[shape] and (shape != NUMBER or not shapes[TEXT]):
            return False
        is_code = re.search(r"\d\d", cell) and _outline(cell) in map(_outline, values)
        if shape == TEXT and not is_code and cell.strip() not in values and shapes[TEXT] * 4 < shapes.total():
            return False
        alike += bool(is_code) or (shape not in (BLANK, TEXT) and (shapes[shape] > 0 or not below))
        recurring += shape == TEXT and cell.strip() in values
    return alike > 0 or 2 * recurring >= len(row[:_COLUMNS_COMPARED]) > 0


def _outline(cell: str) -> str:
    """Return a cell's pattern of capitals and digits, which is the same for codes such as A-17 and B-20."""
    return re.sub(r"\d", "9", re.sub("[A-Z]", "A", cell.strip()))


def _has_numbered_titles(row: Sequence[str], below: Rows) -> bool:
    """Whether a row's numbers are years in order, or count its columns, while those of the next row do not."""

    def are_titles(cells: Sequence[str]) -> bool:
        numbers = [cell for cell in filled(cells) if shape_of(cell) == NUMBER]
        if not numbers or not all(cell.isdecimal() and len(cell) <= 4 for cell in numbers):
            return False
        values = list(map(int, numbers))
        if all(1800 <= value <= 2100 for value in values):
            is_in_order = sorted(set(values)) in (values, values[::-1])
            return is_in_order and (len(values) > 1 or not any(map(_is_year, column_at(below, len(row) - 1))))
        starts_well = values[0] == 0 or len(values) < len(cells)
        return len(values) > 2 and starts_well and values == list(range(values[0], values[0] + len(values)))

    return bool(below) and are_titles(row) and not are_titles(below[0])


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"\d{4}", cell))
