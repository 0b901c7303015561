"""The file format of a redacted delivery: a zip of each source's parsed batches, with erased records blank.

Cells are stored before they are typed, so columns that the contract lacks are kept, and a later contract reads them
as it would have read the file.
"""

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa

from headwater.ingest.formats.batches import Batch, Broken, Cells, Conventions, Layout, Padded, SheetNumber
from headwater.ingest.formats.json_records import parse_json, to_json
from headwater.ingest.problems import BadFile
from headwater.state import codec

_MAGIC = b"\x89Headwater redacted 1\n"  # a zip is read from its end, so anything may come before it
_INDEX = "index.json"


@dataclass(frozen=True)
class SourceReading:
    """The index entry for one source's copy of a redacted file."""

    place: str  # the settings by which its table was found
    batches: tuple[int, ...] = ()  # how many each table has
    problem: tuple[str, str, str | None] | None = None  # of a file that could not be read, and so was dropped


@dataclass(frozen=True)
class _RedactionIndex:
    readings: dict[str, SourceReading] = field(default_factory=dict)


def layout_key(layout: Layout) -> str:
    """Return, as text, the layout settings that decide where a table is found in a file."""
    place: list[Any] = [layout.format, layout.encoding, layout.records, layout.sheet]
    names: tuple[str, ...] = ("header", "skip_rows", "footer", "separator", "quoting", "merged_numbers")
    names += ("header_rows", "stacked_tables", "column_range", "sheet_column", "short_rows")
    changed = {
        name: getattr(layout, name) for name in names if getattr(layout, name) != getattr(Layout, name)
    }
    return to_json([*place, repr(changed)] if changed else place)


def readings_in(path: Path) -> dict[str, SourceReading] | None:
    """Return a redacted file's index by source, or None if the file is not redacted."""
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            return None
    with zipfile.ZipFile(path) as archive:
        return codec.load(_RedactionIndex, archive.read(_INDEX)).readings


def read_redacted(path: Path, reading: SourceReading | None, layout: Layout) -> Iterator[Iterator[Batch]]:
    if reading is None:
        raise BadFile("format", "was redacted for another source before this one took it. Deliver it again")
    if reading.problem:
        raise BadFile(*reading.problem)
    with zipfile.ZipFile(path) as archive:
        for table, size in enumerate(reading.batches):
            names = [f"{layout.source}/{table}/{number}" for number in range(size)]
            yield (_read_batch(archive, name).with_nulls(layout.null_values) for name in names)


@contextmanager
def writing(target: Path, earlier: Path | None) -> Iterator["Writer"]:
    """Yield a writer for a new redacted file. Sources that it is not given are copied from the `earlier` one."""
    target.write_bytes(_MAGIC)
    with zipfile.ZipFile(target, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        yield (writer := Writer(archive))
        writer.finish(earlier)


class Writer:
    """Adds each source's batches to a redacted file."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._index = archive, _RedactionIndex()

    def add(self, layout: Layout, place: str, tables: Iterable[Iterable[Batch]]) -> None:
        """Store a source's tables, which must have been read with no null values applied."""
        sizes = [
            len([self._write(f"{layout.source}/{at}/{n}", batch) for n, batch in enumerate(table)])
            for at, table in enumerate(tables)
        ]
        self._index.readings[layout.source] = SourceReading(place, tuple(sizes))

    def refuse(self, layout: Layout, problem: BadFile) -> None:
        """Record that a source could not read the file, and store none of its data."""
        reading = SourceReading(layout_key(layout), problem=(problem.check, str(problem), problem.column))
        self._index.readings[layout.source] = reading

    def finish(self, earlier: Path | None) -> None:
        if earlier:
            others = {s: r for s, r in (readings_in(earlier) or {}).items() if s not in self._index.readings}
            self._index.readings.update(others)
            with zipfile.ZipFile(earlier) as archive:
                for name in (name for name in archive.namelist() if name.partition("/")[0] in others):
                    self._archive.writestr(name, archive.read(name))
        self._archive.writestr(_INDEX, codec.dump(self._index))

    def _write(self, name: str, batch: Batch) -> str:
        columns: list[Any] | None = None
        if batch.columns and isinstance(batch.columns[0], pa.Array):
            rows = pa.record_batch(list(batch.columns), [str(n) for n in range(len(batch.columns))])
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, rows.schema) as stream:
                stream.write_batch(rows)
            self._archive.writestr(f"{name}.arrow", sink.getvalue().to_pybytes())
        else:
            columns = [cells if batch.keyed else list(map(_tagged, cells)) for cells in batch.columns]
        document = {
            **vars(batch),
            "columns": columns,
            "outside": [],
            "gaps": [],
            "sheet": None,
            "totals": list(batch.totals),
            "conventions": batch.conventions and codec.dump(batch.conventions),
        }
        self._archive.writestr(f"{name}.json", to_json(document).encode(errors="surrogatepass"))
        return name


def blanked(batch: Batch, erased: Mapping[int, date | None]) -> Batch:
    """Return the batch with the records at these positions blank, keeping only their days."""
    if not erased:
        return batch
    places = [None if position in erased else position for position in range(batch.size)]

    def blank(cells: Cells) -> Cells:
        if isinstance(cells, list):
            return [None if at is None else cells[at] for at in places]
        return cells.cast(_unshared(cells.type)).take(indices)

    indices = pa.array(places, pa.int64())
    return replace(
        batch,
        columns=list(map(blank, batch.columns)),
        malformed={at: fields for at, fields in batch.malformed.items() if at not in erased},
        rejected={at: reasons for at, reasons in batch.rejected.items() if at not in erased},
        doubted={at: reason for at, reason in batch.doubted.items() if at not in erased},
        erased={**erased, **batch.erased},
    )


def _unshared(kind: pa.DataType) -> pa.DataType:
    """Return the type without dictionaries or views, which would keep erased values that no row points to."""
    if pa.types.is_dictionary(kind):
        return _unshared(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct([inner.with_type(_unshared(inner.type)) for inner in kind])
    if pa.types.is_map(kind):
        return pa.map_(_unshared(kind.key_type), _unshared(kind.item_type))
    if pa.types.is_nested(kind):
        return pa.list_(_unshared(kind.value_type))
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)


def _read_batch(archive: zipfile.ZipFile, name: str) -> Batch:
    found = parse_json(archive.read(f"{name}.json").decode(errors="surrogatepass"))
    if found["columns"] is None:
        found["columns"] = pa.ipc.open_stream(archive.read(f"{name}.arrow")).read_next_batch().columns
    elif not found["keyed"]:
        found["columns"] = [list(map(_untagged, cells)) for cells in found["columns"]]
    found["malformed"] = {int(at): fields for at, fields in found["malformed"].items()}
    found["erased"] = {int(at): day and date.fromisoformat(day) for at, day in found["erased"].items()}
    found["rejected"] = {int(at): reasons for at, reasons in found.get("rejected", {}).items()}
    found["doubted"] = {int(at): reason for at, reason in found.get("doubted", {}).items()}
    found["conventions"] = found.get("conventions") and codec.load(Conventions, found["conventions"])
    return Batch(**found)


_SHEET_KINDS = {k.__name__: k for k in (datetime, date, time, timedelta, Padded, Broken)}


def _tagged(cell: Any) -> Any:
    """Return a workbook's cell as JSON, tagged with its type, since the type decides how it is read."""
    if isinstance(cell, SheetNumber):
        return ["number", repr(float(cell))]
    return [type(cell).__name__, codec.dump(cell)] if type(cell).__name__ in _SHEET_KINDS else cell


def _untagged(cell: Any) -> Any:
    if not isinstance(cell, list):
        return cell
    return SheetNumber(cell[1]) if cell[0] == "number" else codec.load(_SHEET_KINDS[cell[0]], cell[1])
