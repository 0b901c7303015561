"""A table's profiles, as its columns stand now and as series over time."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from math import isclose, isfinite

import numpy as np

from headwater.api.views.reader import Reader
from headwater.api.views.tables import TableView
from headwater.diagnose.measures import Form, means, of_column, of_rows
from headwater.project.days import OPEN_END, shift
from headwater.project.intervals import ALWAYS, Interval
from headwater.project.tables import TableKind
from headwater.state import day_states, partitions
from headwater.state.partitions import Partition
from headwater.state.profiles import ColumnProfile, Profile, Profiles

_VALUES_SHOWN = 3


@dataclass(frozen=True)
class ColumnSummary:
    """A column's profile, as the page shows it. A masked column has only counts."""

    nulls: float  # as a share
    distinct: int
    extent: tuple[float, float] | None
    histogram: tuple[int, ...]
    commonest: list[tuple[str, float]]  # with their shares


@dataclass(frozen=True)
class ColumnProfiles:
    """The column summaries of a table's latest profiled partition."""

    day: date | None
    rows: int | None
    summaries: dict[str, ColumnSummary]


@dataclass(frozen=True)
class Point:
    """One day's, or one version's, value in a chart."""

    day: date
    release: int | None  # None if it is held
    value: float
    band: tuple[float, float] | None = None


@dataclass(frozen=True)
class ChartSeries:
    """One measure of a column, or of the table's rows, over time."""

    column: str | None
    measure: str
    form: Form
    points: list[Point]


def latest_columns(reader: Reader, table: TableView) -> ColumnProfiles:
    if not table.grant.is_whole:
        return ColumnProfiles(None, None, {})
    stored = partitions.history(reader.database, table.release.number, table.head.name, limit=7)
    for profile in Profiles(reader.database).get(
        [partition.profile for partition in stored if partition.profile][-1:]
    ):
        summaries = {name: _summary(profile, c, name in table.masked) for name, c in profile.columns.items()}
        return ColumnProfiles(profile.day, profile.rows, summaries)
    return ColumnProfiles(None, None, {})


def series(reader: Reader, table: TableView, length: int, until: date | None) -> list[ChartSeries]:
    """Return a chart of the row count and charts of each column, over `length` days or versions.

    Held days are shown as they were staged.
    """
    dated = _profiles(reader, table, length, until)
    if not dated:
        return []

    def of(name: str, measure: Callable[[Profile, ColumnProfile], float]) -> list[Point]:
        return [
            Point(p.day, r, measure(p, p.columns[name])) for r, p in dated if name in p.columns and p.rows
        ]

    found = [ChartSeries(None, "rows", "count", [Point(p.day, release, p.rows) for release, p in dated])]
    for name in table.schema.names:
        distinct = of(name, lambda _, column: column.distinct)
        if numbers := name not in table.masked and _means(dated, name):
            found.append(numbers)
        elif any(point.value for point in distinct):
            found.append(ChartSeries(name, "distinct values", "count", distinct))
        nulls = of(name, lambda profile, column: column.nulls / profile.rows)
        if any(point.value for point in nulls):
            found.append(ChartSeries(name, "null", "share", nulls))
    return found


def measured(
    reader: Reader, table: TableView, column: str | None, label: str, first: date, last: date
) -> ChartSeries | None:
    """Return the chart of one of the measures that a diagnosis follows, found by its label."""
    dated = _profiles(reader, table, (last - first).days + 1, last)
    profiles = [profile for _, profile in dated]
    if not profiles:
        return None
    with np.errstate(all="ignore"):
        measures = of_column(profiles, column, daily=True) if column else of_rows(profiles, daily=True)
        measure = next((found for found in measures if found.label == label), None)
    if measure is None:
        return None
    values = zip(dated, measure.values.tolist(), strict=True)
    points = [Point(profile.day, release, value) for (release, profile), value in values if isfinite(value)]
    name = label.removeprefix("the ").removesuffix(",") + (" in seconds" if measure.form == "seconds" else "")
    return ChartSeries(column, name, measure.form, points) if points else None


def _profiles(
    reader: Reader, table: TableView, length: int, until: date | None
) -> list[tuple[int | None, Profile]]:
    """Return the profiles to chart, each with the release that published it, or None if it is held."""
    reader.access.must_see_whole([table.head.name], "A profile")
    stored = [partition for partition in _partitions(reader, table, length, until) if partition.profile]
    profiles = Profiles(reader.database).get([partition.profile for partition in stored])
    return [(partition.release or None, profile) for partition, profile in zip(stored, profiles, strict=True)]


def _partitions(reader: Reader, table: TableView, length: int, until: date | None) -> list[Partition]:
    """Return the last `length` partitions up to `until`. A held day's replaces the published one."""
    database, name, release = reader.database, table.head.name, table.release.number
    if table.head.kind is not TableKind.DAILY:
        dated = Interval.through(until) if until and table.days else ALWAYS
        return partitions.history(database, release, name, dated, length)
    staged = {
        partition.day: partition
        for pipeline in table.pipelines
        for attempt in day_states.unsettled(database, pipeline, length, last=until or OPEN_END)
        for partition in attempt.outcome.staged
        if (partition.table, partition.day) == (name, attempt.outcome.day)
    }
    last = until or max([*table.days[-1:], *staged], default=OPEN_END)
    first = shift(last, 1 - length)
    found = {
        partition.day: partition
        for partition in partitions.between(database, release, name, Interval.between(first, last))
    } | staged
    return [found[day] for day in sorted(found) if day >= first]


def _means(dated: Sequence[tuple[int | None, Profile]], name: str) -> ChartSeries | None:
    """Return a number column's mean on each day, between its 10th and 90th percentiles."""
    points, estimates = [], 0
    for release, profile in dated:
        if (column := profile.columns.get(name)) and column.kind == "number" and column.quantiles:
            (mean,), is_exact = means([column], np.array([profile.rows - column.nulls]))
            quantiles = array("d", column.quantiles)
            if quantiles[0] == quantiles[-1] and isclose(mean, quantiles[0]):
                mean = quantiles[0]  # a constant, without the rounding of its sum
            if isfinite(mean):
                points.append(Point(profile.day, release, float(mean), (quantiles[10], quantiles[90])))
                estimates += not is_exact
    label = (
        "estimated mean" if estimates == len(points) else "mean, in part estimated" if estimates else "mean"
    )
    return ChartSeries(name, label, "number", points) if points else None


def _summary(profile: Profile, column: ColumnProfile, masked: bool) -> ColumnSummary:
    nulls = column.nulls / profile.rows if profile.rows else 0
    if masked:
        return ColumnSummary(nulls, column.distinct, None, (), [])
    quantiles = array("d", column.quantiles if column.kind == "number" else b"")
    named = [(text, column.top[key] / column.sampled) for key, text in column.names.items()]
    return ColumnSummary(
        nulls,
        column.distinct,
        (quantiles[0], quantiles[-1]) if quantiles else None,
        column.histogram if column.distinct > 1 else (),
        named[:_VALUES_SHOWN],
    )
