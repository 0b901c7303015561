"""Turns a table's profiles into series of numbers, each with how far it moves by chance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from headwater.lake.duck import literal, quote
from headwater.state.profiles import LEVELS, ColumnProfile, Profile

Floats = NDArray[np.float64]
Form = Literal["share", "number", "count", "seconds"]

_PERCENTILES = (50, 90, 10, 75, 25, 95, 5, 99, 1)
_VALUES_FOLLOWED = 40
_VALUES_TO_TELL_DIGITS, _DAYS_TO_TELL_CHANCE = 8, 12
_UNKNOWN = ColumnProfile("other", 0)
_NO_QUANTILES = np.full(101, np.nan).tobytes()


@dataclass(frozen=True)
class Measure:
    """A series of one statistic, such as a column's mean, over a table's profiles.

    A column's measures are yielded with the most informative first, and that order picks the one to report.
    """

    column: str | None
    label: str
    form: Form
    values: Floats  # NaN where unknown
    noise: Floats
    sql: str | None = None  # the expression whose mean it is or, for a count, whose sum
    is_size: bool = False  # it moves by factors, so while it is positive it is judged on a log scale
    # For a percentile, which `sql` follows only roughly: the share of rows between it and the nearer end.
    depth: float | None = None
    harmless: int = 0  # 1 if a rise is no sign of a fault, and -1 if a fall is none

    @property
    def is_central(self) -> bool:
        return self.depth is None or self.depth >= 0.25


def of_rows(profiles: Sequence[Profile | None], *, daily: bool) -> Iterator[Measure]:
    """Yield the measures of a table's rows as a whole: their number, repeats, and when they end."""
    rows = _series(profiles, lambda p: p.rows)
    weekdays = _series(profiles, lambda p: p.day.weekday())
    for alike in (weekdays == weekday for weekday in range(7) if daily):
        if alike.sum() > 1 and not np.median(rows[alike]) and np.nanmedian(rows):
            rows[alike & (rows == 0)] = np.nan  # the feed does not come on this weekday
    chance = _as_seen(np.sqrt(rows), rows) * daily
    yield Measure(
        None, "the number of rows", "count", rows, 0.03 * rows * daily + chance + 0.5, "1", is_size=True
    )
    if daily:
        kept = _series(profiles, lambda p: p.rows / p.rows_read if p.rows_read else np.nan)
        yield Measure(
            None, "the number of rows for each row read", "number", kept, kept * (0.02 + 2 / (rows + 1))
        )
        again = [
            later.overlap(sooner) if later and later.rows and sooner else np.nan
            for sooner, later in zip([None, *profiles], profiles, strict=False)
        ]
        label = "the share of rows that repeat the day before"
        yield Measure(None, label, "share", np.array(again), 0.15 + 1 / np.sqrt(rows + 1), harmless=-1)
        yield from _end_of_the_day(profiles, rows)
    doubled = _series(profiles, lambda p: p.duplicates if p.rows else np.nan)
    yield Measure(None, "the share of rows that repeat another", "share", doubled, 0.08 + 2 / (rows + 1))


def _end_of_the_day(profiles: Sequence[Profile | None], rows: Floats) -> Iterator[Measure]:
    """Yield the time of day at which the rows end, which tells a truncated delivery from a quiet day."""
    latest = next((profile.columns for profile in reversed(profiles) if profile and profile.rows), {})
    for name in [name for name, c in latest.items() if c.kind == "time" and c.quantiles and c.distinct > 2][
        :1
    ]:
        columns = [profile.columns.get(name, _UNKNOWN) if profile else _UNKNOWN for profile in profiles]
        quantiles = _quantiles(columns)
        starts = np.sort(quantiles[~np.isnan(quantiles[:, 2]), 2])
        # Times that were all shifted start early too, which is the column's fault and not the rows'.
        ends = quantiles[:, 98] + np.maximum(starts[len(starts) // 4] - quantiles[:, 2], 0)
        label = "the time of day at which the rows end"
        yield Measure(None, label, "seconds", ends, 2400 + 86400 / rows, harmless=1)


def of_column(profiles: Sequence[Profile | None], name: str, *, daily: bool) -> Iterator[Measure]:
    """Yield a column's measures.

    Only a daily table's measures have sampling noise, since each day has new rows. Other tables keep theirs.
    """
    found = [profile.columns.get(name) if profile else None for profile in profiles]
    kind = next((column.kind for column in reversed(found) if column), "other")
    rows = np.array([p.rows if p and c and p.rows else np.nan for p, c in zip(profiles, found, strict=True)])
    nulls = np.array([column.nulls if column else 0 for column in found]) / rows
    yield replace(_share(name, "null", nulls, rows, daily, f"{quote(name)} is null"), harmless=-1)
    columns = [c if c and c.kind == kind and c.sampled else _UNKNOWN for c in found]
    sizes = np.array([column.sampled or np.nan for column in columns])
    if kind == "text":
        yield from _of_text(name, columns, sizes, daily)
    elif kind == "number":
        yield from _of_numbers(name, columns, sizes, rows * (1 - nulls), daily)
    elif kind == "time" and daily:
        for label, values, noise in _percentiles(_quantiles(columns), sizes, daily, _PERCENTILES[:3]):
            sql = f"epoch({quote(name)}) - epoch(_day)"
            yield Measure(name, f"{label}, from the start of the day,", "seconds", values, noise + 2400, sql)
    distinct = np.array([column.distinct or np.nan for column in columns], float)
    if kind != "other" or not daily:
        # How many values there are follows the number of rows, unless they are few.
        noise = 0.25 * distinct + 2 if daily else 0.02 * distinct + 0.5
        yield Measure(name, "the number of distinct values", "count", distinct, noise, is_size=True)


def means(columns: Sequence[ColumnProfile], counts: Floats) -> tuple[Floats, bool]:
    """Return a column's mean in each profile, given its `counts` of values, and whether the means are exact.

    If a profile has no sum, all are estimated from percentiles, so that they can still be compared.
    """
    if all(column.total is not None for column in columns if column.quantiles):
        return np.array([column.total for column in columns], float) / counts, True
    return np.asarray(np.trapezoid(_quantiles(columns), axis=1)) / 100, False


def _of_numbers(
    name: str, columns: Sequence[ColumnProfile], sizes: Floats, counts: Floats, daily: bool
) -> Iterator[Measure]:
    quantiles, value = _quantiles(columns), f"{quote(name)}::double"
    zeros = np.array([column.top.get("0.0", 0) for column in columns]) / sizes
    least = 0.01 + _unseen(columns) / sizes
    yield replace(_share(name, "0", zeros, sizes, daily, f"{value} = 0", least), harmless=-1)
    # Profiles count only the commonest numbers, so follow the share of each day's mode, whatever its value.
    modes = [next(((key, n) for key, n in c.top.items() if key != "0.0"), ("nan", 0)) for c in columns]
    shares = np.array([number for _, number in modes]) / sizes
    key = modes[int(np.nan_to_num(shares).argmax())][0]
    commonest = _share(name, f"{float(key):g}", shares, sizes, daily, f"{value} = '{key}'::double", 0.05)
    yield replace(commonest, harmless=-1)
    is_size = not (quantiles[:, 10] < 0).any()
    mean, is_exact = means(columns, counts)
    chance = _as_seen(2 * quantiles[:, 1:-1].std(axis=1) / np.sqrt(sizes), mean)
    # One outlier can move a mean. That is treated as noise here, since the minimum and maximum report it.
    outlier = np.abs(quantiles[:, [0, -1]] - quantiles[:, [1, -2]]).max(axis=1) / sizes
    noise = 0.02 * np.abs(mean) + (chance + outlier) * daily
    yield Measure(
        name, "the mean" if is_exact else "the estimated mean", "number", mean, noise, value, is_size
    )
    # Whole numbers move by one or not at all.
    step = 1.5 * (quantiles == quantiles.round()).all(axis=1) * daily
    for level, (label, values, noise) in zip(
        _PERCENTILES, _percentiles(quantiles, sizes, daily, _PERCENTILES), strict=True
    ):
        noise = np.maximum(noise + 0.03 * np.abs(values), step)
        yield Measure(
            name, label, "number", values, noise, value, is_size, depth=min(level, 100 - level) / 100
        )
    if daily:
        yield from _signs_of_a_new_unit(name, columns, sizes * (1 - zeros))
    for label, end, near in (("the maximum", 100, 95), ("the minimum", 0, 5)):
        values = quantiles[:, end]
        noise = np.abs(values - quantiles[:, near]) / 4 * daily + 0.05 * np.abs(values) + step
        yield Measure(name, label, "number", values, noise, value, is_size or end == 100, depth=0)


def _signs_of_a_new_unit(name: str, columns: Sequence[ColumnProfile], sizes: Floats) -> Iterator[Measure]:
    """Yield the measures that show a new unit or sign, where a column is too noisy or skewed for its mean to."""
    value = f"nullif({quote(name)}::double, 0)"
    levels = np.array([column.levels or [np.nan] * len(LEVELS) for column in columns])
    logs = np.log(np.abs(levels))
    size = np.exp(logs[:, 1:-1].mean(axis=1))
    noise = size * (0.03 + _as_seen((0.3 + logs.std(axis=1)) / np.sqrt(sizes), np.log(size)))
    yield Measure(
        name,
        "the typical size of a value",
        "number",
        size,
        noise,
        f"abs({value})",
        is_size=True,
        depth=0.25,
    )
    quantiles = _quantiles(columns)
    nonzero = np.where(quantiles == 0, np.nan, quantiles)
    known = (~np.isnan(nonzero)).sum(axis=1)
    # Count signs only on days that are clear of zero: a temperature crosses it gradually, unlike a flipped
    # sign.
    is_clear = np.abs(levels[:, 3]) > levels[:, 4] - levels[:, 2]
    negative = np.where(
        is_clear | (levels[:, 0] * levels[:, -1] > 0), (nonzero < 0).sum(axis=1) / known, np.nan
    )
    yield _share(name, "negative, by estimate,", negative, sizes, True, f"{value} < 0", least=0.1)
    # Whole cents, or readings to one decimal, end in other digits once they are multiplied by a power of ten.
    places = np.arange(-6, 7)
    shifted = nonzero[:, :, None] / 10.0**places
    is_multiple = (np.abs(shifted - shifted.round()) < 1e-6) & (np.abs(shifted) > 0.5)
    fits = is_multiple.sum(axis=1) >= 0.9 * known[:, None]
    distinct = np.array([column.distinct for column in columns])
    digit = np.where(
        distinct >= _VALUES_TO_TELL_DIGITS, 10.0 ** np.where(fits, places, -7).max(axis=1), np.nan
    )
    yield Measure(name, "the last digit's worth", "number", digit, 0.9 * digit, is_size=True)


def _of_text(name: str, columns: Sequence[ColumnProfile], sizes: Floats, daily: bool) -> Iterator[Measure]:
    text = f"{quote(name)}::varchar"
    names = {key: value for column in columns for key, value in column.names.items()}
    unseen = _unseen(columns) / sizes
    for key in _risers([column.top for column in columns], sizes, 0.015):
        shares = np.array([column.top.get(key, 0) for column in columns]) / sizes
        label, sql = (
            (repr(names[key]), f"{text} = {literal(names[key])}") if key in names else ("one value", None)
        )
        yield _share(name, label, shares, sizes, daily, sql, least=0.01 + unseen)
    shape = text
    for pattern, stands_for in ((r"\p{Lu}", "A"), (r"\p{Ll}|\p{Lo}", "a"), (r"\d", "9")):
        shape = f"regexp_replace({shape}, '{pattern}', '{stands_for}', 'g')"
    for pattern in _risers([column.patterns for column in columns], sizes, 0.015):
        shares = np.array([column.patterns.get(pattern, 0) for column in columns]) / sizes
        yield _share(name, f"shaped like {pattern!r}", shares, sizes, daily, f"{shape} = {literal(pattern)}")
    garbled = np.array([column.garbled for column in columns]) / sizes
    yield _share(name, "garbled", garbled, sizes, daily, None)


def _as_seen(chance: Floats, values: Floats) -> Floats:
    """Return the sampling noise, reduced if days really differ by less, as when the same stores report daily."""
    steps = np.abs(np.diff(values[np.isfinite(values)]))
    if len(steps) < _DAYS_TO_TELL_CHANCE or not (usual := np.median(chance[np.isfinite(values)])):
        return chance
    return chance * min(1, 2 * float(np.median(steps)) / float(usual))


def _unseen(columns: Sequence[ColumnProfile]) -> Floats:
    """Return the most rows that an unlisted value may have, since a profile counts only the commonest values."""
    return np.array([min(c.top.values()) if len(c.top) < c.distinct else 0 for c in columns], float)


def _risers(counts: Sequence[dict[str, int]], sizes: Floats, least: float) -> list[str]:
    """Return the commonest keys that ever reach the share `least`, with the latest to appear first."""
    peaks: dict[str, float] = {}
    for found, size in zip(counts, sizes.tolist(), strict=True):
        for key, number in found.items():
            if number < least * size:
                break
            peaks[key] = max(peaks.get(key, 0), number / size)
    largest = set(sorted(peaks, key=peaks.__getitem__)[-_VALUES_FOLLOWED:])
    return [key for key in reversed(peaks) if key in largest]


def _share(
    name: str,
    what: str,
    shares: Floats,
    sizes: Floats,
    daily: bool,
    condition: str | None,
    least: float | Floats = 0.01,
) -> Measure:
    chance = (2 * np.sqrt(np.abs(shares * (1 - shares)) / sizes) + 2 / sizes) * daily
    sql = condition and f"({condition})::integer"
    return Measure(name, f"the share that is {what}", "share", shares, least + chance, sql)


def _percentiles(
    quantiles: Floats, sizes: Floats, daily: bool, levels: Sequence[int]
) -> Iterator[tuple[str, Floats, Floats]]:
    days = np.arange(len(sizes))
    for level in levels:
        # Among few values a percentile lands on its neighbours by chance.
        points = np.nan_to_num(2 * np.sqrt(level * (100 - level) / sizes) + 100 / sizes) * daily
        reach = np.maximum(points.round().astype(int), 1)
        around = (
            quantiles[days, np.minimum(level + reach, 100)] - quantiles[days, np.maximum(level - reach, 0)]
        )
        label = "the median" if level == 50 else f"the {level}{'st' if level == 1 else 'th'} percentile"
        yield label, quantiles[:, level], around / 2


def _quantiles(columns: Sequence[ColumnProfile]) -> Floats:
    packed = b"".join(column.quantiles or _NO_QUANTILES for column in columns)
    return np.frombuffer(packed).reshape(len(columns), -1)


def _series(profiles: Sequence[Profile | None], value: Callable[[Profile], float]) -> Floats:
    return np.array([value(profile) if profile else np.nan for profile in profiles], float)
