"""Small batches of days, which are written from Arrow and then kept in memory for the run's later steps.

Such a batch has a file for each day, and opening a file takes longer than reading its rows.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import accumulate
from threading import Lock
from typing import TYPE_CHECKING, Any

from headwater.lake.duck import Connection
from headwater.lake.schemas import Schema, parse_type
from headwater.project.tables import DAY
from headwater.state.partitions import DataFile

if TYPE_CHECKING:
    import pyarrow as pa

MEMORY_SHARE = 1 / 16  # of DuckDB's limit
_FEWEST_FILES, _CELLS_PER_FILE, _MOST_CELLS = 4, 30_000, 2_000_000
_MOST_BYTES, _ROWS_AT_ONCE = 32 * 2**20, 2**14


def is_small(files: int, cells: int) -> bool:
    """Return whether so many values, in so many files, are quicker to handle in memory."""
    return files >= _FEWEST_FILES and cells <= min(files * _CELLS_PER_FILE, _MOST_CELLS)


class RecentBatches:
    """The rows of the files that were written last, by path. A file never changes, so they are never stale."""

    def __init__(self) -> None:
        self._rows: dict[str, pa.Table] = {}
        self._batches: deque[tuple[list[str], int]] = deque()  # the paths and bytes of each, oldest first
        self._capacity, self._size, self._lock = 0, 0, Lock()

    @contextmanager
    def keeping(self, capacity: int) -> Iterator[None]:
        """Keep up to `capacity` bytes until the block ends. Outside it, nothing is kept."""
        self._capacity = capacity
        try:
            yield
        finally:
            self._capacity = 0
            self.add({})

    def add(self, batch: Mapping[str, pa.Table]) -> None:
        """Keep a batch's rows, and let go of the oldest batches that no longer fit."""
        size = sum(rows.nbytes for rows in batch.values())
        with self._lock:
            if batch and size <= self._capacity:
                self._rows.update(batch)
                self._batches.append((list(batch), size))
                self._size += size
            while self._size > self._capacity:
                paths, size = self._batches.popleft()
                self._size -= size
                for path in paths:
                    del self._rows[path]

    def rows(self, files: Sequence[DataFile]) -> pa.Table | None:
        """Return the rows of files of one schema, in order, or None unless all of them are kept."""
        with self._lock:
            found = [self._rows[file.path] for file in files if file.path in self._rows]
        if not found or len(found) < len(files):
            return None
        import pyarrow as pa

        return pa.concat_tables(found).combine_chunks()


def fetch_days(connection: Connection, query: str, schema: Schema, days: int) -> dict[date, pa.Table] | None:
    """Return a query's rows by day, with the schema's field ids. The query must give the types that files hold.

    Returns None if they are not a small batch, or if Arrow might not write one of the types as DuckDB does.
    """
    if not is_small(days, 0) or (stored := _arrow_schema(schema)) is None:
        return None
    import pyarrow as pa
    import pyarrow.compute as pc

    batches, cells, size = [], 0, 0
    with connection.sql(query).to_arrow_reader(_ROWS_AT_ONCE) as reader:
        for batch in reader:
            cells, size = cells + batch.num_rows * batch.num_columns, size + batch.get_total_buffer_size()
            if size > _MOST_BYTES or not is_small(days, cells):
                return None
            batches.append(batch)
        rows = pa.Table.from_batches(batches, reader.schema)
    # A session's settings can change the types that it gives to Arrow. Its time zone is only a label.
    if [kind.id for kind in rows.schema.types] != [kind.id for kind in stored.types] or rows[DAY].null_count:
        return None
    rows = rows.cast(stored).sort_by(DAY)  # which keeps the order within each day
    counts = pc.value_counts(rows[DAY]).to_pylist()
    starts = accumulate((each["counts"] for each in counts), initial=0)
    return {each["values"]: rows.slice(at, each["counts"]) for each, at in zip(counts, starts, strict=False)}


def as_parquet(days: Mapping[date, pa.Table]) -> Iterator[tuple[date, pa.Buffer]]:
    """Yield the content of each day's file."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow.parquet import write_table

    if not days:
        return
    whole = pa.concat_tables(days.values())
    # Arrow leaves NaN out of a maximum, so DuckDB would skip the file in a search for large values.
    has_nan = {
        f.name
        for f in whole.schema
        if pa.types.is_floating(f.type) and pc.any(pc.is_nan(whole[f.name])).as_py()
    }
    options: dict[str, Any] = {
        "use_dictionary": [f.name for f in whole.schema if f.type == pa.string() or f.name == DAY],
        "write_statistics": [name for name in whole.column_names if name not in has_nan],
    }
    for day, rows in days.items():
        content = pa.BufferOutputStream()
        write_table(rows, content, store_schema=False, store_decimal_as_integer=True, **options)
        yield day, content.getvalue()


def _arrow_schema(schema: Schema) -> pa.Schema | None:
    import pyarrow as pa

    types = {
        "boolean": pa.bool_(),
        "integer": pa.int32(),
        "bigint": pa.int64(),
        "float": pa.float32(),
        "double": pa.float64(),
        "date": pa.date32(),
        "timestamp": pa.timestamp("us"),
        "timestamp with time zone": pa.timestamp("us", "UTC"),
        "varchar": pa.string(),
        "blob": pa.binary(),
    }
    fields = []
    for field in schema.fields:
        kind = parse_type(field.stored_type)
        digits: Any = dict(kind.children) if kind.id == "decimal" else None
        if (arrow := pa.decimal128(**digits) if digits else types.get(kind.id)) is None:
            return None
        fields.append(pa.field(field.name, arrow, metadata={"PARQUET:field_id": str(field.id)}))
    return pa.schema(fields)
