"""Reads the rows that are profiled: all of a small day's, and a random sample of a large day's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headwater.checks.faults import reading_rows
from headwater.checks.learned.conversions import as_sql, from_stored, kind_of
from headwater.lake import duck
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY

_CELLS_AT_ONCE = 10_000_000


class ColumnTotals(NamedTuple):
    """A column's nulls and sum over all its rows, for a day whose other figures come from a sample."""

    nulls: int
    total: float


@dataclass(frozen=True)
class ProfileSample:
    """The rows that are profiled, in order of day."""

    kinds: Mapping[str, str]
    columns: Sequence[
        Any
    ]  # Arrow's texts, or numpy's doubles, in which whatever is not finite stands for null
    days: Sequence[date]
    bounds: list[int]  # where each day's rows begin, and where the last day's end
    sizes: list[int]  # each day's rows, sampled or not
    whole: list[ColumnTotals] | None = None  # by column, for a day that is only sampled


@dataclass(frozen=True)
class StoredRows:
    """Rows that are in the lake's files, and whose number on each day is known exactly."""

    types: Mapping[str, str]
    # Returns some columns of some days, in order of day, or None if Arrow cannot read them as DuckDB would.
    read: Callable[[Sequence[date], Sequence[str]], pa.Table | None]


def samples(
    connection: duck.Connection,
    rows_of: Callable[[Sequence[date]], str],
    sizes: Mapping[date, int],
    most: int,
    stored: StoredRows | None,
) -> Iterator[ProfileSample]:
    """Yield the days in groups, with up to `most` rows of each day."""
    types = stored.types if stored else duck.columns_of(connection, rows_of([min(sizes)]))
    kinds = {name: kind_of(kind) for name, kind in types.items() if name not in (DAY, *ID_COLUMNS)}
    for days in _groups(sizes, _CELLS_AT_ONCE // len(types), most):
        counts = [sizes[day] for day in days]
        if stored and counts[0] <= most and (sample := _from_files(stored, kinds, days, counts)):
            yield sample
            continue
        with reading_rows():
            if len(days) > 1:
                sample = _several_days(connection, rows_of(days), kinds, days)
            else:
                sample = _one_day(connection, rows_of(days), kinds, days[0], most)
        yield sample


def _groups(sizes: Mapping[date, int], together: int, most: int) -> Iterator[list[date]]:
    """Yield the days in groups of up to `together` rows. A day that must be sampled goes alone."""
    group: list[date] = []
    rows = 0
    for day, size in sizes.items():
        if size > most:
            yield [day]
            continue
        if group and rows + size > together:
            yield group
            group, rows = [], 0
        group.append(day)
        rows += size
    if group:
        yield group


def _from_files(
    stored: StoredRows, kinds: Mapping[str, str], days: list[date], sizes: list[int]
) -> ProfileSample | None:
    """Read small days without DuckDB, which takes longer to plan their query than Arrow takes to read them."""
    if (table := stored.read(days, list(kinds))) is None:
        return None
    columns = [from_stored(column, kind) for column, kind in zip(table.columns, kinds.values(), strict=True)]
    if any(column is None for column in columns):
        return None
    return ProfileSample(kinds, columns, days, [0, *accumulate(sizes)], sizes)


def _several_days(
    connection: duck.Connection, query: str, kinds: Mapping[str, str], days: list[date]
) -> ProfileSample:
    table = connection.sql(_scan(query, kinds, DAY)).to_arrow_table()
    places = pc.index_in(table[DAY], pa.array(days)).fill_null(len(days)).to_numpy()
    sizes = np.bincount(places, minlength=len(days))[: len(days)].tolist()
    if (np.diff(places) < 0).any():
        table = table.take(np.argsort(places, kind="stable"))
    return ProfileSample(
        kinds, _columns(table.slice(0, sum(sizes)), kinds), days, [0, *accumulate(sizes)], sizes
    )


def _one_day(
    connection: duck.Connection, query: str, kinds: Mapping[str, str], day: date, most: int
) -> ProfileSample:
    ((size,),) = connection.execute(f"select count(*) from ({query})").fetchall()
    scan = _scan(query, kinds, "true")
    if size <= most:
        table, whole = connection.sql(scan).to_arrow_table(), None
    else:
        # With room for a whole batch, DuckDB's threads read the next while this one is sampled.
        connection.execute("set streaming_buffer_size = '128MB'")
        table, whole = _sampled(connection.sql(scan).to_arrow_reader(), size, most)
    return ProfileSample(kinds, _columns(table, kinds), [day], [0, table.num_rows], [size], whole)


def _scan(query: str, kinds: Mapping[str, str], last: str) -> str:
    selected = [f"{as_sql(duck.quote(name), kind)} as c{n}" for n, (name, kind) in enumerate(kinds.items())]
    return f"select {', '.join([*selected, last])} from ({query})"


def _columns(table: pa.Table, kinds: Mapping[str, str]) -> list[Any]:
    pairs = zip(table.columns, kinds.values(), strict=False)
    return [column if kind == "text" else column.to_numpy() for column, kind in pairs]


def _sampled(reader: pa.RecordBatchReader, size: int, most: int) -> tuple[pa.Table, list[ColumnTotals]]:
    """Return `most` of the rows, chosen at random but the same each time, and the nulls and sums of them all."""
    chosen = np.sort(np.random.default_rng(0).choice(size, most, replace=False))
    batches, start = [], 0
    nulls, totals = np.zeros(len(reader.schema), int), np.zeros(len(reader.schema))
    for batch in reader:
        found = [_totals(column) for column in batch.columns]
        nulls += [each.nulls for each in found]
        totals += [each.total for each in found]
        first, last = chosen.searchsorted([start, start + batch.num_rows])
        batches.append(batch.take(chosen[first:last] - start))
        start += batch.num_rows
    return pa.Table.from_batches(batches, reader.schema), list(
        map(ColumnTotals, nulls.tolist(), totals.tolist())
    )


def _totals(values: pa.Array) -> ColumnTotals:
    """Return some values' nulls and sum, in which infinities and NaN count as nulls."""
    if not pa.types.is_floating(values.type):
        return ColumnTotals(values.null_count, 0)
    if not isfinite(total := pc.sum(values, min_count=0).as_py()):
        values = pc.if_else(pc.is_finite(values), values, None)
        total = pc.sum(values, min_count=0).as_py()
    return ColumnTotals(values.null_count, total)
