"""Turns a source's rows into series of numbers, one for each segment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from headwater.diagnose.forecasts import median
from headwater.diagnose.measures import Floats, Form
from headwater.diagnose.segments import by_segment
from headwater.lake import duck
from headwater.project.tables import DAY
from headwater.state.profiles import NAMED_FROM

_SUMS = {
    "counted": "count({})",
    "total": "sum({})",
    "zeros": "count_if({} = 0)",
    "negative": "count_if({} < 0)",
    "logs": "sum(ln(abs(nullif({}, 0))))",
    "squared_logs": "sum(ln(abs(nullif({}, 0))) ** 2)",
}


@dataclass(frozen=True)
class Tallies:
    """The sums for one segment column, as arrays by day and value. A day with no rows at all is NaN."""

    name: str
    values: list[str]  # those present on most days; the arrays have one more entry, for all other rows
    rows: Floats
    sums: dict[tuple[str, str], Floats]  # by column and the name of the sum

    def moved_elsewhere(self, day: int, at: int) -> bool:
        """Return whether the rows that a segment lost turned up under another value, as when it is renamed."""
        rows = self.rows
        usual = median(rows[None, max(day - 7, 0) : day])[0]
        gained = np.where(rows[day] > 1.5 * usual, rows[day] - usual, 0)
        return bool(gained.max() / (usual[at] - rows[day, at]) > 0.6)


@dataclass(frozen=True)
class SegmentMeasure:
    """One measure of every segment, as arrays by day and value."""

    tallies: Tallies
    column: str | None
    label: str
    form: Form  # of `judged`, which is a share or a size
    judged: Floats
    noise: Floats  # of a size, as a share of it
    shown_as: Form
    shown: Floats
    sql: str | None = None


def tally(
    connection: duck.Connection,
    query: str,
    names: Sequence[str],
    columns: Sequence[str],
    days: Sequence[date],
) -> list[Tallies]:
    """Sum the number `columns` by day and by each value of the named segment columns, in one scan."""
    keys = [(column, name) for column in columns for name in _SUMS]
    finite = {c: f"if(isfinite({duck.quote(c)}::double), {duck.quote(c)}::double, null)" for c in columns}
    sums = ["count(*)", *(_SUMS[name].format(finite[column]) for column, name in keys)]
    table = connection.sql(by_segment(query, names, sums, DAY)).to_arrow_table()
    which, values, dates, *figures = (column.to_numpy() for column in table.columns)
    positions, figured = np.searchsorted(np.array(days, dates.dtype), dates), np.nan_to_num(np.array(figures))
    is_named = table.column(1).is_valid().to_numpy()
    found = []
    for number, name in enumerate(names if len(which) else ()):
        own = (which == number) & is_named
        seen, codes = np.unique(values[own].astype(str), return_inverse=True)
        grid = np.zeros((len(sums), len(days), len(seen) + 1))
        grid[:, positions[own], codes] = figured[:, own]
        grid[:, positions[(which == number) & ~is_named], -1] = figured[:, (which == number) & ~is_named]
        has_rows = grid[0].sum(axis=1) > 0
        # Being regular in the earlier half of the days is enough, since a segment may be missing from the
        # rest.
        present = grid[0, has_rows] > 0
        is_regular = np.maximum(present.mean(axis=0), present[: len(present) // 2 + 1].mean(axis=0)) > 0.6
        is_regular &= (grid[0].sum(axis=0) >= NAMED_FROM) & (np.arange(len(seen) + 1) < len(seen))
        if is_regular.any():
            kept = np.concatenate(
                (grid[:, :, is_regular], grid[:, :, ~is_regular].sum(2, keepdims=True)), axis=2
            )
            kept[:, ~has_rows] = np.nan
            by_key = dict(zip(keys, kept[1:], strict=True))
            found.append(Tallies(name, seen[is_regular[:-1]].tolist(), kept[0], by_key))
    return found


def of_segment_rows(tallies: Tallies) -> Iterator[SegmentMeasure]:
    """Yield two measures of each segment's rows: whether there are none, and how many there are."""
    rows, label = tallies.rows, "the number of rows"
    is_missing = np.where(np.isnan(rows), np.nan, rows == 0)
    # A segment of a few rows a day has none now and then, unless their number never varies.
    usual = median(rows[None])
    is_fixed = median(np.abs(rows - usual)[None]) == 0
    chance = np.where(is_fixed, 0, 2 * np.exp(-usual / 4)) + 0.15 + 0 * rows
    yield SegmentMeasure(tallies, None, label, "share", is_missing, chance, "count", rows)
    counts = np.where(rows > 0, rows, np.nan)
    yield SegmentMeasure(tallies, None, label, "count", counts, 0.1 + 2 / np.sqrt(counts), "count", rows)


def of_segment_values(tallies: Tallies, column: str) -> Iterator[SegmentMeasure]:
    """Yield each segment's measures of a number column: its mean, and its shares of suspicious values."""
    counted, total, zeros, negative, logs, squares = (tallies.sums[column, name] for name in _SUMS)
    rows, value, nonzero = tallies.rows, f"{duck.quote(column)}::double", counted - zeros
    # The geometric mean is judged, since one large value hardly moves it.
    scatter = np.sqrt(np.abs(squares / nonzero - (logs / nonzero) ** 2))
    noise = 0.04 + median(scatter[None]) / np.sqrt(nonzero)
    if (total % 1 == 0).sum() > np.isfinite(total).sum() / 2:
        noise = noise + 0.7 / np.sqrt(np.abs(total) + 1)  # a small count moves by large factors
    size = np.exp(logs / nonzero)
    yield SegmentMeasure(tallies, column, "the mean", "number", size, noise, "number", total / counted, value)
    is_same = (np.diff(total, axis=0) == 0) & (np.diff(counted, axis=0) == 0) & (total[1:] != 0)
    repeated = np.vstack((np.nan * rows[:1], is_same * rows[1:]))
    for what, counts, condition in (
        ("is null", rows - counted, f"{value} is null"),
        ("is 0", zeros, f"{value} = 0"),
        ("is negative", negative, f"{value} < 0"),
        ("repeats the day before", repeated, None),
    ):
        shares, usual = counts / rows, np.nansum(counts) / np.nansum(rows)
        # A whole segment repeats or does not, however many rows it has.
        noise = 0.12 + np.sqrt(usual * (1 - usual)) * (
            2.5 / np.sqrt(rows) if condition else np.full_like(rows, 6)
        )
        sql = condition and f"({condition})::integer"
        yield SegmentMeasure(
            tallies, column, f"the share that {what}", "share", shares, noise, "share", shares, sql
        )
