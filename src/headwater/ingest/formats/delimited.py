"""Reads delimited text, such as CSV and TSV."""

import csv
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from headwater.ingest.formats import batches
from headwater.ingest.formats.batches import MAX_FIELD_SIZE, Batch, Layout
from headwater.ingest.formats.headers import TableStart, find_start, untitled
from headwater.ingest.formats.quoting import is_several_records, records
from headwater.ingest.formats.shapes import NUMBER, filled, shape_of
from headwater.ingest.formats.side_by_side import within_range
from headwater.ingest.formats.stacked import chunks, one_table
from headwater.ingest.problems import BadFile
from headwater.project.columns import header_key

_SEPARATORS = ",;\t|"
_BLOCK_SIZE, _SEARCHED = 4 * 2**20, 2**16
_FIRST_LINES = 200  # those in which the header is looked for
_TOP_LINES = 20  # enough to tell a row of units from the records under it
_SEPARATOR_LINE = re.compile(r'(?i)"?sep=([^"\r\n])"?[,;\t ]*\s*')  # Excel's way to name the separator


def read_delimited(path: Path, layout: Layout) -> Iterator[Batch]:
    """Yield a file's batches, detecting the encoding, separator, quoting and header that the layout leaves unset."""
    encoding = layout.encoding or batches.encoding_of(path)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_SIZE))
    try:
        with path.open(encoding=encoding, newline="") as text:
            lines = list(islice(_lines(text), _FIRST_LINES + (layout.skip_rows or 0)))
        separator, start = _find_table(lines, layout)
        is_double_spaced = not "".join(lines[start.above + 1 :: 2]).strip()
        # Which rows are left out must not depend on null values, since `forget` numbers rows without them.
        has_rows_left_out = layout.column_range or layout.stacked_tables
        nulls, late_nulls = ([], layout.null_values) if has_rows_left_out else (list(layout.null_values), ())
        file = _DelimitedFile(
            path,
            encoding,
            separator,
            start,
            nulls,
            layout.quoting,
            is_double_spaced,
            layout.short_rows == "pad",
        )
        proposed = {"separator": separator} if separator == " " else {}
        if layout.quoting is None:
            file, is_only_reading = file.with_its_quoting(may_have_none=layout.proposes)
            proposed |= {"quoting": "none"} if file.quoting == "none" and is_only_reading else {}
        table = start.table(replace(file.to_batch([]), proposed=proposed), lines[: start.above], file.read())
        yield from (batch.with_nulls(late_nulls) for batch in one_table(within_range(table, layout), layout))
    except UnicodeError:
        raise batches.undecodable(encoding, path) from None


class _JoinedLines(BadFile):
    """Quotes join lines that would each be a record."""


@dataclass(frozen=True)
class _DelimitedFile:
    """A file, and how its table is written."""

    path: Path
    encoding: str
    separator: str
    start: TableStart
    nulls: list[str]
    quoting: str | None
    is_double_spaced: bool  # then a blank line says nothing of where a table ends
    pads_short_rows: bool

    @property
    def _spaced(self) -> bool:
        """Whether the space in a file typed as "a, b, c" is part of the separator."""
        titles = self.start.header[1:]
        return self.separator == " " or (bool(titles) and all(title.startswith(" ") for title in titles))

    def with_its_quoting(self, *, may_have_none: bool) -> tuple["_DelimitedFile", bool]:
        """Return the file under another way of quoting if the usual one fails, and whether only that one reads it."""
        others = ["backslash"] if self._contains(b'\\\0"' if "16" in self.encoding else b'\\"') else []
        if may_have_none and self.separator in "\t|" and self._contains(b'"'):
            others.append("none")
        for other in (replace(self, quoting=quoting) for quoting in others):
            if not other._fault() and (fault := self._fault()):
                return other, not isinstance(fault, _JoinedLines)
        return self, True

    def read(self) -> Iterator[Batch]:
        """Yield the rows below the header. Arrow reads them up to the first irregular one, and Python's csv the rest."""
        done = 0
        with suppress(pa.ArrowInvalid, UnicodeError):
            for batch in self._regular_rows():
                if batch is None:
                    break
                yield Batch(self.start.header, batch.columns, batch.num_rows, separator=self.separator)
                done += batch.num_rows
            else:
                return
        rows = islice(self._rows_and_gaps(), done, None)
        for chunk in chunks(rows, len(self.start.header), itemgetter(1)):
            gaps = [at for at, (_, follows_blank) in enumerate(chunk) if follows_blank]
            yield replace(self.to_batch([self._completed(row) for row, _ in chunk]), gaps=gaps)

    def _completed(self, row: list[str]) -> list[str]:
        """Return a row with the empty fields that it may leave out at its end."""
        if self.pads_short_rows and (missing := len(self.start.header) - len(row)) > 0:
            return row if row == self._unfinished_row else row + [""] * missing
        is_short = len(row) == len(self.start.header) - 1 and self.start.header[-1].strip()
        return [*row, ""] if is_short and self._may_omit_last_separator else row

    @cached_property
    def _unfinished_row(self) -> list[str] | None:
        """The last row, if no line break ends it, as in a file that was cut short."""
        return None if self._tail().rstrip(b"\0").endswith((b"\n", b"\r")) else deque(self._any_rows(), 1)[0]

    @cached_property
    def _may_omit_last_separator(self) -> bool:
        """Whether the last column is always empty, and rows that lack a field just lack the separator before it."""
        width, full, short = len(self.start.header), 0, 0
        for row in self._any_rows():
            if len(row) in (width, width - 1) and (len(row) == width) == bool(row[-1].strip()):
                return False
            full, short = full + (len(row) == width), short + (len(row) == width - 1)
        return full > 0 and (short > 1 or len(self._unfinished_row or ()) != width - 1)

    def _regular_rows(self) -> Iterator[pa.RecordBatch | None]:
        """Yield Arrow's batches, or None where Arrow may misread rows, as when a stray quote joins lines."""
        names = [str(position) for position in range(len(self.start.header))]
        # A file with no quote in it needs none of the checks for them.
        has_quotes = self.quoting != "none" and self._contains(b'"')
        if (
            self._spaced
            or self.quoting in ("backslash", "escaped")
            or not self.separator.isascii()
            or not self.start.header[-1].strip()
            or (has_quotes and (self._ends_inside_quotes() or self._has_stray_quote()))
            or {"\n", "\r"} & set("".join(self.start.header))
        ):
            yield None
        encoding = "utf8" if self.encoding.replace("-", "_").startswith("utf_8") else self.encoding
        # Any blank line but those at the end is left to the slower reader, which notes where it is.
        tail = self._tail() if encoding in ("utf8", "cp1252") else b""
        size = self.path.stat().st_size - max(len(tail) - len(tail.rstrip(b"\r\n")) - 1, 0)
        with pyarrow.csv.open_csv(
            pa.OSFile(str(self.path)).get_stream(0, size),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=self.start.above + self.start.has_header,
                block_size=_BLOCK_SIZE,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=has_quotes,
                quote_char=has_quotes and '"',
                ignore_empty_lines=self.is_double_spaced,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=self.nulls,
                strings_can_be_null=True,
            ),
        ) as reader:
            for batch in reader:
                yield None if (has_quotes and _has_line_break(batch)) or _may_have_blank_row(batch) else batch

    def _any_rows(self) -> Iterator[list[str]]:
        return (row for row, _ in self._rows_and_gaps())

    def _rows_and_gaps(self) -> Iterator[tuple[list[str], bool]]:
        """Yield each row that is not blank, and whether it follows one that is."""
        with self._open() as text:
            lines = islice(_lines(text), self.start.above, None)
            line = blanks = 0
            try:
                for row, last in records(lines, self.separator, self.quoting, spaced=self._spaced):
                    if line or not self.start.has_header:
                        if (
                            last > line + 1
                            and self.quoting is None
                            and is_several_records(row, self.separator)
                        ):
                            raise self._joined(line + 1, last)
                        if "".join(row).strip():
                            yield row, blanks > self.is_double_spaced
                            blanks = 0
                        else:
                            blanks += 1
                    line = last
            except csv.Error as error:
                place = f"the record that starts on line {self.start.above + line + 1}"
                if "field limit" in str(error):
                    raise BadFile("limit", f"has a field of over 16 MiB in {place}") from None
                advice = "" if self.quoting else ". If its quotes are plain text, set 'quoting: none'"
                raise BadFile(
                    "format", f"has a quote that is stray or never closed in {place}{advice}"
                ) from None

    def _joined(self, first: int, last: int) -> BadFile:
        return _JoinedLines(
            "format",
            f"has quotes that join lines {self.start.above + first} to {self.start.above + last}, though each "
            "looks like a record. Set 'quoting: none' if they are records, or 'quoting: standard' if they are one",
        )

    def _fault(self) -> BadFile | None:
        """Return why the file is not a table under its quoting, if it is not. Only a footer's rows may be short."""
        width, has_ended = len(self.start.header), False
        try:
            for row in self._any_rows():
                if filled(row[width:]) or (has_ended and len(row) >= width):
                    return BadFile("format", "has rows of different widths")
                has_ended = len(row) < len(filled(self.start.header)) and not self.pads_short_rows
        except BadFile as problem:
            return problem
        return None

    def _contains(self, text: bytes) -> bool:
        with self.path.open("rb") as file:
            starts = range(0, self.path.stat().st_size, _SEARCHED)
            blocks = (os.pread(file.fileno(), _SEARCHED + len(text), start) for start in starts)
            # A search for one byte is many times faster, and most files have no backslash.
            return any(text[:1] in block and text in block for block in blocks)

    def _blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while block := file.read(_BLOCK_SIZE) + file.readline(MAX_FIELD_SIZE):
                yield block

    def to_batch(self, rows: list[list[str]]) -> Batch:
        values, malformed = batches.rectangular(self.start.header, rows, "")
        columns = [pa.array(column, pa.string()) for column in values]
        return Batch(self.start.header, columns, len(rows), malformed, self.separator).with_nulls(self.nulls)

    def _has_stray_quote(self) -> bool:
        """Whether any field goes on after its closing quote, which Arrow would accept."""
        end = f"\\x{ord(self.separator):02x}\r\n"
        pattern = f'(?m)^(("([^"]|"")*"|([^"{end}][^{end}]*)?)[{end[:-2]}])*"([^"]|"")*"[^"{end}]'
        quoted = (pa.scalar(block, pa.binary()) for block in self._blocks() if b'"' in block)
        return any(pc.match_substring_regex(block, pattern).as_py() for block in quoted)

    def _ends_inside_quotes(self) -> bool:
        return self._tail().rpartition(b"\n")[2].count(b'"') % 2 == 1

    def _tail(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - batches.SAMPLE_SIZE))
            return file.read()

    def _open(self) -> TextIO:
        return self.path.open(encoding=self.encoding, newline="")


def _lines(text: TextIO) -> Iterator[str]:
    limit = 4 * MAX_FIELD_SIZE
    mark = "\ufeff"
    while line := text.readline(limit):
        if len(line) == limit:
            raise BadFile("limit", "has a line of over 64 MiB")
        yield line.removeprefix(mark)
        mark = ""


def _find_table(lines: list[str], layout: Layout) -> tuple[str, TableStart]:
    """Return the separator under which a file's first lines hold the best table, and where that starts."""
    separators = layout.separator or _SEPARATORS
    if lines and (named := _SEPARATOR_LINE.fullmatch(lines[0])):
        separators, lines = layout.separator or named[1], ["\n", *lines[1:]]
    best = (separators[0], TableStart())
    for separator in separators:
        if separator != separators[0] and not any(separator in line for line in lines):
            continue
        first = _record_at(lines, 0, separator, layout)
        # Most files start with a header that names every column, and then few other lines need splitting.
        named_first = {layout.titles.get(header_key(title)) for title in first}
        if (
            layout.titles
            and layout.header
            and not layout.skip_rows
            and named_first >= set(layout.titles.values())
        ):
            top = [_record_at(lines, number, separator, layout) for number in range(len(lines[:_TOP_LINES]))]
            return separator, find_start(top, layout, by_line=True)
        start = find_start(_records_at(lines, separator, layout), layout, by_line=True)
        if start.score > best[1].score:
            best = (separator, start)
    if layout.proposes and not layout.titles and len(best[1].header) == 1 and _is_aligned(lines):
        return " ", find_start(_records_at(lines, " ", layout), layout, by_line=True)
    return best


def _is_aligned(lines: list[str]) -> bool:
    """Whether the lines are space-separated columns, many of them numbers."""
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")][1:]
    shapes = [shape_of(cell) for row in rows for cell in row]
    return len(set(map(len, rows))) == 1 and len(rows[0]) > 2 and 3 * shapes.count(NUMBER) > len(shapes)


def _records_at(lines: list[str], separator: str, layout: Layout) -> list[list[str]]:
    """Return the record that would start on each line."""
    rows = [_record_at(lines, number, separator, layout) for number in range(len(lines))]
    # R quotes its titles and row names, and gives the column of row names no title, not even an empty one.
    if (
        layout.header
        and (not layout.titles or untitled(0) in layout.titles)
        and {len(row) for row in rows[1:] if row} == {len(rows[0]) + 1}
        and all(line.startswith('"') for line in lines if line.strip())
        and any(row[-1] for row in rows[1:] if row)
    ):
        rows[0].insert(0, "")
    return rows


def _record_at(lines: list[str], number: int, separator: str, layout: Layout) -> list[str]:
    rest, spaced = islice(lines, number, None), separator == " "
    try:
        if layout.quoting in (None, "standard"):
            row = next(csv.reader(rest, delimiter=separator, skipinitialspace=spaced), [])
        else:
            row, _ = next(records(rest, separator, layout.quoting, spaced=spaced), ([], 0))
    except csv.Error:
        return []
    return row[:-1] if spaced and row[-1:] == [""] else row


def _has_line_break(batch: pa.RecordBatch) -> bool:
    contents = (buffer.to_pybytes() for column in batch.columns if (buffer := column.buffers()[2]))
    return any(b"\n" in content or b"\r" in content for content in contents)


def _may_have_blank_row(batch: pa.RecordBatch) -> bool:
    columns = batch.columns
    while columns:
        blank = pc.fill_null(pc.or_(pc.utf8_is_space(columns[0]), pc.equal(columns[0], "")), True)
        if not blank.true_count:
            return False
        columns = [column.filter(blank) for column in columns[1:]]
    return True
