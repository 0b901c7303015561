"""Profiles every column of each day of a table, in one scan."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headwater.checks.faults import reading_rows
from headwater.checks.learned.columns import ColumnSample, ColumnTotals, Hashes, ProfileCache
from headwater.checks.learned.segments import summarise_segments
from headwater.lake import duck
from headwater.lake.schemas import is_number, parse_type
from headwater.project.days import start_of
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY
from headwater.state.profiles import SKETCH_SIZE, ColumnProfile, Profile

SAMPLE_ROWS = 100_000
_CELLS_AT_ONCE = 10_000_000


def profile_days(
    connection: duck.Connection,
    rows_of: Callable[[Sequence[date]], str],
    sizes: Mapping[date, int],
    timezone: str,
    private: Collection[str] = (),
    cache: ProfileCache | None = None,
    *,
    by_segment: bool = False,
) -> Iterator[Profile]:
    """Yield a profile of each day in `sizes`, which says roughly how many rows each day has.

    No value of a `private` column is kept. If calls share a `cache`, a column that passes unchanged through several
    tables is profiled once.
    """
    cache = {} if cache is None else cache
    first = rows_of([min(sizes)])
    types = duck.columns_of(connection, first)
    kinds = {name: _kind(kind) for name, kind in types.items() if name not in (DAY, *ID_COLUMNS)}
    for days in _chunks(sizes, _CELLS_AT_ONCE // len(types)):
        with reading_rows():
            sample = _read(connection, rows_of(days) if len(sizes) > 1 else first, kinds, days)
        midnights = [start_of(min(day, date(9999, 1, 1)), timezone) for day in days]
        profiles: dict[str, list[ColumnProfile]] = {}
        keys = {}
        undated, whole = np.zeros((2, sample.table.num_rows), np.uint64)
        for n, (name, kind) in enumerate(kinds.items()):
            column = ColumnSample(kind, sample.table.column(n), sample.bounds, name in private)
            profiles[name] = column.profiles(midnights, sample.whole[n] if sample.whole else None, cache)
            undated += column.undated_hash_terms(name, profiles[name], sample.sizes)
            whole += column.row_hash_terms(name)
            if by_segment and kind in ("text", "number") and name not in private:
                keys[name] = column.keys
        for n, (day, (start, end)) in enumerate(zip(days, pairwise(sample.bounds), strict=True)):
            hashed = undated[start:end][undated[start:end] != 0]
            columns = {name: each[n] for name, each in profiles.items()}
            yield Profile(
                day,
                sample.sizes[n],
                columns,
                round(1 - len(_distinct(whole[start:end])) / (end - start), 4) if end > start else 0,
                sketch=_distinct(hashed)[:SKETCH_SIZE].tobytes(),
                segments=summarise_segments({name: each[start:end] for name, each in keys.items()}, columns),
            )


def _distinct(hashes: Hashes) -> Hashes:
    """Return the distinct hashes in order. This is several times quicker than `numpy.unique`."""
    ordered = np.sort(hashes)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


@dataclass(frozen=True)
class _Sample:
    """The rows that are profiled, in order of day."""

    table: pa.Table
    bounds: list[int]  # where each day's rows begin, and where the last day's end
    sizes: list[int]  # each day's rows, sampled or not
    whole: list[ColumnTotals] | None = None  # by column, for a day that is only sampled


def _read(connection: duck.Connection, query: str, kinds: Mapping[str, str], days: list[date]) -> _Sample:
    """Read all the rows of some small days, or a sample of one large day."""
    selected = [
        f"{_expression(duck.quote(name), kind)} as c{n}" for n, (name, kind) in enumerate(kinds.items())
    ]
    scan = f"select {', '.join([*selected, DAY if len(days) > 1 else 'true'])} from ({query})"
    if len(days) == 1:
        ((size,),) = connection.execute(f"select count(*) from ({query})").fetchall()
        if size <= SAMPLE_ROWS:
            return _Sample(_finite(connection.sql(scan).to_arrow_table()), [0, size], [size])
        table, whole = _sample(connection.sql(scan).to_arrow_reader(), size)
        return _Sample(table, [0, table.num_rows], [size], whole)
    table = _finite(connection.sql(scan).to_arrow_table())
    places = pc.index_in(table[DAY], pa.array(days)).fill_null(len(days)).to_numpy()
    sizes = np.bincount(places, minlength=len(days))[: len(days)].tolist()
    if (np.diff(places) < 0).any():
        table = table.take(np.argsort(places, kind="stable"))
    return _Sample(table.slice(0, sum(sizes)), [0, *accumulate(sizes)], sizes)


def _chunks(sizes: Mapping[date, int], most: int) -> Iterator[list[date]]:
    """Yield the days in groups of up to `most` rows, to be read together. A day that must be sampled goes alone."""
    chunk: list[date] = []
    rows = 0
    for day, size in sizes.items():
        if size > SAMPLE_ROWS:
            yield [day]
            continue
        if chunk and rows + size > most:
            yield chunk
            chunk, rows = [], 0
        chunk.append(day)
        rows += size
    if chunk:
        yield chunk


def _sample(reader: pa.RecordBatchReader, size: int) -> tuple[pa.Table, list[ColumnTotals]]:
    """Return SAMPLE_ROWS of the rows, chosen at random but the same each time, and the nulls and sums of them all."""
    chosen = np.sort(np.random.default_rng(0).choice(size, SAMPLE_ROWS, replace=False))
    batches, start = [], 0
    nulls, totals = np.zeros(len(reader.schema), int), np.zeros(len(reader.schema))
    for batch in map(_finite, reader):
        nulls += [column.null_count for column in batch.columns]
        totals += [
            pc.sum(c, min_count=0).as_py() if pa.types.is_floating(c.type) else 0 for c in batch.columns
        ]
        first, last = chosen.searchsorted([start, start + batch.num_rows])
        batches.append(batch.take(chosen[first:last] - start))
        start += batch.num_rows
    return pa.Table.from_batches(batches, reader.schema), list(
        map(ColumnTotals, nulls.tolist(), totals.tolist())
    )


def _kind(sql_type: str) -> str:
    """Return how a column of a DuckDB type is profiled. "clock" is a date or a time with no zone."""
    name = parse_type(sql_type).id
    if name == "timestamp with time zone":
        return "instant"
    if name == "date" or name.startswith("timestamp"):
        return "clock"
    if name in ("varchar", "enum", "boolean", "uuid") and sql_type != "JSON":
        return "text"
    return "number" if is_number(sql_type) else "other"


def _expression(name: str, kind: str) -> str:
    if kind == "text":
        return f"{name}::varchar"
    if kind == "other":
        return f"case when {name} is not null then 0::double end"
    return f"{name}::double" if kind == "number" else f"try(epoch({name}))"


def _finite(rows: Any) -> Any:
    """Return a table or a batch with null for infinities and NaN.

    In SQL this would name each column twice, which DuckDB plans in time that grows with the square of their number.
    """
    columns = [
        pc.if_else(finite, values, None)
        if pa.types.is_floating(values.type)
        and not pc.all(finite := pc.is_finite(values), min_count=0).as_py()
        else values
        for values in rows.columns
    ]
    return type(rows).from_arrays(columns, schema=rows.schema)
