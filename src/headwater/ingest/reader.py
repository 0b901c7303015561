"""Reads one delivered file under its contract."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.binding import Binder
from headwater.ingest.cells import CellConverter
from headwater.ingest.formats import read_file
from headwater.ingest.formats.batches import Batch, Cells, Conventions, Layout, texts_of
from headwater.ingest.formats.headers import has_values
from headwater.ingest.formats.plain_json import plain_schema
from headwater.ingest.formats.pushed import read_kept, read_request
from headwater.ingest.formats.stacked import REPEATED_HEADER, header_again
from headwater.ingest.problems import BadFile
from headwater.ingest.typed_cells import shown_values
from headwater.ingest.values import Converted, arrow_type
from headwater.project.columns import Column, spellings, walk
from headwater.project.contracts import LAYOUT_SETTINGS, Source

_FOOTER = (
    "the row looks like a total or a note. If it is one, set 'footer' in the contract to the words that it "
    "starts with, or to the number of such rows. If it is data, or is not at the end, set 'footer: 0' to load it"
)


@dataclass(frozen=True)
class RefusedRecord:
    """Why a record cannot be read, and what it said."""

    reasons: list[tuple[str | None, str]]  # each with its column, if it has one
    unparsed: dict[str, Any]
    was_told: bool = False  # a pushed line that was rejected on arrival, as its sender was told


@dataclass(frozen=True)
class RecordBatch:
    """A batch of typed records. Refused and erased records keep their positions, and are listed by them."""

    size: int
    columns: dict[str, pa.Array]
    refused: dict[int, RefusedRecord]
    erased: dict[int, date | None]


def _is_local(column: Column) -> bool:
    return bool(column.timezone) or column.type == "timestamp_ntz"


def layout_of(source: Source) -> Layout:
    """Return the layout by which a source's files are parsed."""
    contract = source.contract
    # What a query or an API returned is kept as plain JSON Lines, however it came.
    kept = {} if contract.path is not None else {"format": "json", "encoding": "utf-8", "records": None}
    settings: dict[str, Any] = {name: getattr(contract, name) for name in LAYOUT_SETTINGS} | kept
    return Layout(
        spellings(contract.columns),
        null_values=contract.null_values,
        source=source.table.name,
        zoned=[n for n, c in contract.columns.items() if any(_is_local(part) for _, part in walk({n: c}))],
        **settings,
    )


class FileReader:
    """Reads one source's files and pushes as batches of typed records."""

    def __init__(self, source: Source, timezone: str, scratch: Path) -> None:
        contract, self._layout = (
            source.contract,
            replace(layout_of(source), plain=plain_schema(source.contract.columns)),
        )
        self._contract, self._timezone, self._scratch = contract, timezone, scratch
        self._types = {name: arrow_type(column) for name, column in contract.columns.items()}

    def read(self, path: Path, name: str, day: date, unknown: dict[str, None]) -> Iterator[RecordBatch]:
        """Yield the records of a file that was delivered for `day`. Raises BadFile.

        The titles of columns that the contract lacks are added to `unknown`.
        """
        for table in read_file(path, name, self._layout, self._scratch):
            # Pushed rows come a few at a time, and any of them may leave out what is null.
            yield from self._read(table, None if self._contract.push else day, unknown)

    def read_pushes(self, content: bytes) -> Iterator[RecordBatch]:
        """Read pushes that have been acknowledged and joined."""
        for table in read_kept(BytesIO(content), self._layout):
            yield from self._read(table, None, {})

    def read_request(self, content: bytes) -> tuple[list[RecordBatch], Conventions]:
        """Return the records of a new push, and the conventions by which its numbers and dates were read.

        Under those conventions each line reads the same later, whatever other lines it is stored with.
        """
        contract, batches = self._contract, list(read_request(content, self._layout))
        paths = (path for path, c in walk(contract.columns) if c.is_number or c.is_temporal)
        conventions = Conventions(tuple(paths), contract.decimal, contract.dates)
        converter = CellConverter(contract, self._timezone, Batch((), (), 0))
        rows = list(self._read(batches, None, {}, converter))
        if converter.has_chosen:
            conventions = replace(conventions, styles=converter.styles)
            rows = list(self._read((replace(batch, conventions=conventions) for batch in batches), None, {}))
        return rows, conventions

    def _read(
        self,
        table: Iterable[Batch],
        day: date | None,
        unknown: dict[str, None],
        converter: CellConverter | None = None,
    ) -> Iterator[RecordBatch]:
        """Yield one table's records. If `day` is None, missing columns are not an error."""
        binder = Binder(self._contract.columns)
        for batch in table:
            if batch.data_above and self._contract.skip_rows is None:
                raise BadFile(
                    "format",
                    f"has rows that look like data above its header, which is row {batch.data_above + 1}. "
                    f"If they are not data, set 'skip_rows: {batch.data_above}' in the contract",
                )
            positions = binder.bind(batch.header) if batch.header or not batch.keyed else {}
            if converter is None:
                converter = CellConverter(self._contract, self._timezone, batch)
                if day and not batch.keyed:
                    binder.require_all(day)
            if batch.size:
                cells = {column: batch.columns[position] for column, position in positions.items()}
                unknown.update(dict.fromkeys(_untitled_with_values(batch)))
                yield self._rows(batch, cells, converter.convert(cells, batch.styles))
        for level in (binder, *(converter.binders.values() if converter else ())):
            if day:
                level.require_all(day)
            unknown.update(dict.fromkeys(level.unknown))

    def _rows(
        self, batch: Batch, cells: Mapping[str, Cells], converted: Mapping[str, Converted]
    ) -> RecordBatch:
        refused: dict[int, RefusedRecord] = defaultdict(lambda: RefusedRecord([], {}))
        for name, column in converted.items():
            if column.problems is None:
                continue
            at = pc.indices_nonzero(column.problems.is_valid())
            given, positions = cells[name], at.to_pylist()
            originals = (
                [given[n] for n in positions] if isinstance(given, list) else shown_values(given.take(at))
            )
            for position, reason, original in zip(
                positions, column.problems.take(at).to_pylist(), originals, strict=True
            ):
                refused[position].reasons.append((name, f"{name} {reason}"))
                refused[position].unparsed[name] = getattr(original, "shown", original)
        for position, fields in batch.malformed.items():
            if told := batch.rejected.get(position):
                unparsed = {**refused[position].unparsed, "_line": fields}
                refused[position] = RefusedRecord(
                    [(None, reason) for reason in told], unparsed, was_told=True
                )
            else:
                refused[position] = RefusedRecord([(None, _misfit(batch, fields))], {"fields": fields})
        for position in header_again(batch):
            refused[position] = RefusedRecord([(None, REPEATED_HEADER)], {})
        for position, doubt in batch.doubted.items():
            refused[position] = RefusedRecord([(None, doubt)], {"fields": batch.row(position)})
        for position in batch.totals:
            fields = [
                cells[position] if isinstance(cells, list) else cells[position].as_py()
                for cells in batch.columns
            ]
            shown = [None if value is None else str(getattr(value, "shown", value)) for value in fields]
            refused[position] = RefusedRecord(
                [(None, _FOOTER)], {"fields": batch.malformed.get(position, shown)}
            )
        columns = {
            n: converted[n].values if n in converted else pa.nulls(batch.size, t)
            for n, t in self._types.items()
        }
        return RecordBatch(batch.size, columns, dict(refused), batch.erased)


def _misfit(batch: Batch, fields: Any) -> str:
    """Return why a malformed record is refused."""
    if batch.keyed:
        return "the row is not a whole JSON object"
    own = slice(-1 if batch.has_sheet_column else None)
    titled, used = (
        max((n for n, text in enumerate(texts_of(list(cells[own])), 1) if text.strip()), default=0)
        for cells in (batch.header, fields)
    )
    if used > titled:
        return f"the row has more fields than the header ({used:,}, not {titled:,})"
    advice = "If rows only leave out empty fields at their end, set 'short_rows: pad' in the contract"
    if used == 1:
        advice = "If it is a note under the table, set 'footer' in the contract"
    return f"the row has fewer fields than the header ({len(fields):,}, not {titled:,}). {advice}"


def _untitled_with_values(batch: Batch) -> Iterator[str]:
    """Yield a name for each untitled column that has values, except the first, which is taken for a pandas index."""
    for number, (title, cells) in enumerate(zip(batch.header, batch.columns, strict=False), 1):
        if number > 1 and not title.strip() and has_values(cells):
            yield f"(untitled, number {number})"
