"""Searches every record of a delivery, including the unreadable ones, for erased people."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import compress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.binding import Binder
from headwater.ingest.cells import CellConverter
from headwater.ingest.erasing.marks import AT, Loose, is_mentioned, marked, name_today, text_of
from headwater.ingest.formats import read_file
from headwater.ingest.formats.archives import head_of, is_packed
from headwater.ingest.formats.batches import Batch, Cells
from headwater.ingest.formats.redacted import readings_in
from headwater.ingest.problems import BadFile
from headwater.ingest.reader import layout_of
from headwater.ingest.row_stream import days_of
from headwater.ingest.values import Converted, arrow_type
from headwater.lake.duck import Connection, quote
from headwater.project.columns import Column
from headwater.project.contracts import Source
from headwater.project.days import OPEN_END, OPEN_START
from headwater.state.erasures import Mark

_BINARY = (b"PK", b"PAR1", b"\xd0\xcf")


@dataclass
class MatchedRecords:
    """The result of scanning one file. Records are identified by their number in it, from 1."""

    records: dict[int, date | None] = field(default_factory=dict)  # each with its day, under `day_from`
    loose: set[int] = field(default_factory=set)  # those that were matched by their words, not their columns
    gone: set[int] = field(default_factory=set)  # erased before
    styles: list[dict[str, list[str]]] = field(
        default_factory=list
    )  # the number and date styles seen up to each batch
    problem: BadFile | None = None  # why the file could not be read
    is_suspect: bool = False  # it could not be read, and may hold the person
    is_outside: bool = False  # the person is named above the header or in the footer

    @property
    def needs_redacting(self) -> bool:
        return bool(self.records) or self.is_suspect or self.is_outside


@dataclass(frozen=True)
class Scanner:
    """Reads files under one source's contract, to find the records that match erasure marks."""

    source: Source
    timezone: str
    connection: Connection
    scratch: Path

    def tables(self, path: Path, name: str) -> Iterator[Iterator[Batch]]:
        """Return the file's tables with no null values applied, since a later contract may set others."""
        return read_file(path, name, replace(layout_of(self.source), null_values=()), self.scratch)

    def batches(self, path: Path, name: str) -> Iterator["ScannedBatch"]:
        """Yield the file's batches, ready to search. Unlike a load, it tolerates a missing column. Raises BadFile."""
        contract, first = self.source.contract, 1
        for table in self.tables(path, name):
            binder, converter = Binder(contract.columns), None
            for plain in table:
                batch = plain.with_nulls(contract.null_values)
                positions = binder.bind(batch.header)
                if not positions and not batch.keyed:
                    binder.require_all(OPEN_END)
                converter = converter or CellConverter(contract, self.timezone, batch)
                yield ScannedBatch(self, batch, first, positions, converter)
                first += batch.size

    def find(
        self, path: Path, name: str, marks: Sequence[Mark], also: frozenset[int] = frozenset()
    ) -> MatchedRecords:
        """Return the records that match the marks, plus those numbered in `also`, which are known to be the person's."""
        found = MatchedRecords()
        try:
            for batch in self.batches(path, name):
                batch.add_to(found, marks, also)
        except BadFile as problem:
            return MatchedRecords(problem=problem, is_suspect=self._may_hold(path, marks, also))
        return found

    def _may_hold(self, path: Path, marks: Sequence[Mark], also: frozenset[int]) -> bool:
        if (readings := readings_in(path)) is not None:
            own = readings.get(self.source.table.name)
            return own is not None and not own.problem
        head = head_of(path)
        if also or not marks or is_packed(head) or head.startswith(_BINARY):
            return bool(marks)
        # It may be unreadable because it mixes encodings, so each is tried.
        encodings = {self.source.contract.encoding or "utf_8", "utf_8", "cp1252"}
        encodings |= {"utf_16_le", "utf_16_be"} if b"\0" in head else set()
        return any(_mentions(path, encoding, marks) for encoding in encodings - {"utf-16"})


def _mentions(path: Path, encoding: str, marks: Sequence[Mark]) -> bool:
    with path.open(encoding=encoding, errors="replace") as text:
        blocks = iter(lambda: "".join(text.readlines(2**20)), "")
        return any(any(is_mentioned(mark, [Loose(block, block)])) for block in blocks for mark in marks)


class ScannedBatch:
    """One batch of a file that is being searched. Its first record has the number `first`."""

    def __init__(
        self, scanner: Scanner, batch: Batch, first: int, positions: dict[str, int], converter: CellConverter
    ) -> None:
        self._scanner, self._batch, self._first, self._positions = scanner, batch, first, positions
        self._cells = {name: batch.columns[at] for name, at in positions.items()}
        self._converted = converter.convert(self._cells, batch.styles) if batch.size else {}
        self._styles = converter.styles

    def query(self, columns: Mapping[str, Column]) -> str:
        """Return a query for the batch's records, with these columns typed as they were when the erasure was made."""
        arrays = {name: self._column(name, column).values for name, column in columns.items()}
        numbers = pa.arange(self._first, self._first + self._batch.size)
        self._scanner.connection.register("screened", pa.table({**arrays, AT: numbers}))
        typed = ", ".join(f"{quote(name)}::{c.sql_type} as {quote(name)}" for name, c in columns.items())
        return f"select {typed}, {AT} from screened"

    def loose_texts(self, columns: Mapping[str, Column]) -> dict[int, Loose]:
        """Return, by record number, the text of the records in which these columns cannot be read."""
        batch, source, found = self._batch, self._scanner.source, dict[int, Loose]()
        names = [name_today(source, name) for name in columns]
        places = [self._positions[name] for name in names if name in self._positions]
        refused = (self._column(name, column).problems for name, column in columns.items())
        unread = {at for p in refused if p is not None for at in pc.indices_nonzero(p.is_valid()).to_pylist()}
        shown: Sequence[int] = range(len(batch.columns))
        lacks_one = any(
            n not in self._positions and source.contract.columns[n].is_expected_on(OPEN_START) for n in names
        )
        if lacks_one and (unknown := [at for at in shown if at not in self._positions.values()]):
            # It may be there under another name.
            shown, unread = (places := places + unknown), set(range(batch.size))
        for at in unread:
            found[at] = Loose(
                *(text_of([_cell(batch.columns[n], at) for n in some]) for some in (shown, places))
            )
        for at, fields in batch.malformed.items():
            found[at] = Loose(text_of(fields), text_of(_in_place(batch, fields, places)))
        for at in batch.doubted:  # another table has its columns in other places
            found[at] = Loose(*[text_of(batch.row(at))] * 2)
        return {self._first + at: text for at, text in found.items()}

    def add_to(self, found: MatchedRecords, marks: Sequence[Mark], also: frozenset[int]) -> None:
        found.styles.append(self._styles)
        found.gone.update(self._first + at for at in self._batch.erased)
        exact = {number for number in also if 0 <= number - self._first < self._batch.size}
        loose = set[int]()
        outside = [Loose(text, text) for text in self._batch.outside]
        found.is_outside |= any(any(is_mentioned(mark, outside)) for mark in marks if outside)
        for mark in marks if self._batch.size else ():
            exact.update(marked(self._scanner.connection, mark, self.query(mark.columns)))
            if mark.phrases and (texts := self.loose_texts(mark.columns)):
                loose.update(compress(texts, is_mentioned(mark, texts.values())))
        found.loose |= loose - exact
        split = self._converted.get(self._scanner.source.contract.split_by or "")
        days = split and days_of(split.values, self._scanner.timezone)
        for number in (exact | loose) - found.gone:
            found.records[number] = days[number - self._first].as_py() if days else None

    def _column(self, name: str, then: Column) -> Converted:
        source = self._scanner.source
        today = name_today(source, name)
        if today not in self._converted:
            return Converted(pa.nulls(self._batch.size, arrow_type(then)))
        if source.contract.columns[today].sql_type == then.sql_type:
            return self._converted[today]
        # Under another type the same cell has another value, as 007 has.
        contract = source.contract.model_copy(update={"columns": {today: then}})
        converter = CellConverter(contract, self._scanner.timezone, self._batch)
        return converter.convert({today: self._cells[today]})[today]


def _cell(cells: Cells, at: int) -> object:
    return cells[at] if isinstance(cells, list) else cells[at].as_py()


def _in_place(batch: Batch, fields: object, places: Sequence[int]) -> object:
    """Return the part of a malformed record that may hold these columns.

    In JSON that is what follows their keys. In a row of fields, it is those that they may have shifted to.
    """
    if batch.keyed:
        keys = "|".join(re.escape(batch.header[at]) for at in places)
        return re.findall(rf"""\b(?:{keys})["']?\s*:([^,}}]*)""", text_of(fields)) if keys else fields
    assert isinstance(fields, list)
    slide = len(fields) - len(batch.header)
    # Nothing comes before the first column to push it along.
    ends = [(max(at + min(slide, 0), 0), at + max(slide, 0) * (at > 0) + 1) for at in places]
    return [fields[first:last] for first, last in ends]
