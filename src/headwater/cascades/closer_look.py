"""Looks into the rows of sources when their profiles show no clear change.

A wrong unit in one small segment hardly moves a whole column, yet is plain within that segment.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import Any

import duckdb
import numpy as np

from headwater.cascades.changes import Change, find_changes
from headwater.cascades.measures import Floats, Measure
from headwater.cascades.rows import rows_of
from headwater.cascades.segments import by_segment, segment_columns
from headwater.cascades.signals import Signals
from headwater.cascades.upstream import Upstream
from headwater.lake import duck
from headwater.lake.store import Lake
from headwater.project.tables import DAY, Grain
from headwater.records.profiles import NAMED_FROM

MOST_ROWS = 10_000_000
_MOST_COLUMNS, _FEWEST_DAYS = 6, 8
# Among hundreds of segments some stray by chance, so only a calm one counts, and only a large step.
_CALM, _STRENGTH, _FACTOR = 0.2, 0.75, 1.3
# A calm segment has no heavy tail to allow for, so a distance from its range says more than a column's.
_WEIGHT = 2.5


def look_closer(lake: Lake, upstream: Upstream) -> None:
    """Adds what it finds to the signals of the columns whose values flow into the symptom."""
    columns: dict[str, list[str]] = defaultdict(list)
    for table, column in upstream.direct_inputs():
        signals = upstream.signals[table]
        profile = signals.moments[-1].profile
        is_daily_source = signals.made.grain is Grain.DAILY and signals.made.kind == "source"
        if (
            is_daily_source
            and profile
            and column
            and column in profile.columns
            and profile.columns[column].kind == "number"
        ):
            columns[table].append(column)
    if not 0 < sum(map(len, columns.values())) <= _MOST_COLUMNS:
        return
    with lake.connect() as connection, suppress(duckdb.Error):
        for table, names in columns.items():
            for name in names:
                upstream.signals[table].add(list(_changes(lake, connection, upstream.signals[table], name)))


def _changes(lake: Lake, connection: duck.Connection, signals: Signals, column: str) -> Iterator[Change]:
    newest = [moment for moment in reversed(signals.moments) if moment.profile]
    sizes = accumulate(moment.part.rows for moment in newest if moment.part)
    moments = [moment for moment, rows in zip(newest, sizes, strict=True) if rows <= MOST_ROWS][::-1]
    names = segment_columns(newest[0].profile, column) if newest[0].profile else []
    if len(moments) < _FEWEST_DAYS or not names:
        return
    query = by_segment(rows_of(lake, connection, moments, ()), names, f"{duck.quote(column)}::double", DAY)
    measures = list(_means(column, connection.execute(query).fetchall(), signals))
    for change in find_changes(measures, signals.days, signals.ordinary, daily=True) if measures else ():
        low, high = sorted((abs(change.before), abs(change.after)))
        is_large = high >= _FACTOR * low or change.before * change.after < 0
        if is_large and change.strength >= _STRENGTH and change.first >= _FEWEST_DAYS:
            yield replace(change, strength=_WEIGHT * change.strength)


def _means(column: str, tallies: Sequence[tuple[Any, ...]], signals: Signals) -> Iterator[Measure]:
    positions = {day: at for at, day in enumerate(signals.days)}
    series: dict[tuple[str, str], Floats] = defaultdict(lambda: np.full((3, len(positions)), np.nan))
    for name, value, _, counted, total, spread, day in tallies:
        if value is not None and counted >= NAMED_FROM:
            series[name, value][:, positions[day]] = counted, total, spread
    for (name, value), (counted, total, spread) in sorted(series.items(), key=lambda item: item[0]):
        means = total / counted
        known = means[np.isfinite(means)]
        if len(known) >= _FEWEST_DAYS and np.median(np.abs(np.diff(known))) < _CALM * abs(np.median(known)):
            noise = spread / np.sqrt(counted) + 0.02 * np.abs(means)
            yield Measure(column, f"the mean where {name} is {value!r}", "number", means, noise)
