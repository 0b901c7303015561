"""Turns a table's profiles into series of numbers, each with how far it moves by chance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from headwater.lake.duck import literal, quote
from headwater.records.profiles import LEVELS, ColumnProfile, Profile

Floats = NDArray[np.float64]
Form = Literal["share", "number", "count", "seconds"]

_PERCENTILES = (50, 90, 10, 75, 25, 95, 5, 99, 1)
_VALUES_FOLLOWED = 40
_UNKNOWN = ColumnProfile("other", 0)
_NO_QUANTILES = np.full(101, np.nan).tobytes()


@dataclass(frozen=True)
class Measure:
    """A column's measures come in the order in which people would rather be told of them."""

    column: str | None
    label: str
    form: Form
    values: Floats  # NaN where unknown
    noise: Floats
    sql: str | None = None  # what it is the average of, or for a count the sum


def of_rows(profiles: Sequence[Profile | None], *, daily: bool) -> Iterator[Measure]:
    rows = _series(profiles, lambda p: p.rows)
    chance = np.sqrt(rows) * daily
    yield Measure(None, "the number of rows", "count", rows, 0.03 * rows * daily + chance + 0.5, "1")
    if daily:
        kept = _series(profiles, lambda p: p.rows / p.rows_read if p.rows_read else np.nan)
        yield Measure(
            None, "the number of rows for each row read", "number", kept, kept * (0.02 + 2 / (rows + 1))
        )
        again = [
            later.overlap(sooner) if later and sooner else np.nan
            for sooner, later in zip([None, *profiles], profiles, strict=False)
        ]
        label = "the share of rows that repeat the day before"
        yield Measure(None, label, "share", np.array(again), 0.15 + 1 / np.sqrt(rows + 1))
    doubled = _series(profiles, lambda p: p.duplicates)
    yield Measure(None, "the share of rows that repeat another", "share", doubled, 0.08 + 2 / (rows + 1))


def of_column(profiles: Sequence[Profile | None], name: str, *, daily: bool) -> Iterator[Measure]:
    """Each day of a daily table is a fresh draw of rows. Other tables keep theirs, so chance plays no part."""
    found = [profile.columns.get(name) if profile else None for profile in profiles]
    kind = next((column.kind for column in reversed(found) if column), "other")
    rows = np.array([p.rows if p and c and p.rows else np.nan for p, c in zip(profiles, found, strict=True)])
    nulls = np.array([column.nulls if column else 0 for column in found]) / rows
    yield _share(name, "null", nulls, rows, daily, f"{quote(name)} is null")
    columns = [c if c and c.kind == kind and c.sampled else _UNKNOWN for c in found]
    sizes = np.array([column.sampled or np.nan for column in columns])
    if kind == "text":
        yield from _of_text(name, columns, sizes, daily)
    elif kind == "number":
        yield from _of_numbers(name, columns, sizes, daily)
    elif kind == "time" and daily:
        for label, values, noise in _percentiles(_quantiles(columns), sizes, daily, _PERCENTILES[:3]):
            sql = f"epoch({quote(name)}) - epoch(_day)"
            yield Measure(name, f"{label}, from the start of the day,", "seconds", values, noise + 2400, sql)
    distinct = np.array([column.distinct or np.nan for column in columns], float)
    if kind != "other" or not daily:
        # How many values there are follows the number of rows, unless they are few.
        noise = 0.25 * distinct + 2 if daily else 0.02 * distinct + 0.5
        yield Measure(name, "the number of distinct values", "count", distinct, noise)


def _of_numbers(name: str, columns: Sequence[ColumnProfile], sizes: Floats, daily: bool) -> Iterator[Measure]:
    quantiles, value = _quantiles(columns), f"{quote(name)}::double"
    zeros = np.array([column.top.get("0.0", 0) for column in columns]) / sizes
    yield _share(name, "0", zeros, sizes, daily, f"{value} = 0", least=0.01 + _unseen(columns) / sizes)
    # Only the commonest numbers are counted, so what is followed is the commonest, whichever it is.
    modes = [next(((key, n) for key, n in c.top.items() if key != "0.0"), ("nan", 0)) for c in columns]
    shares = np.array([number for _, number in modes]) / sizes
    key = modes[int(np.nan_to_num(shares).argmax())][0]
    yield _share(name, f"{float(key):g}", shares, sizes, daily, f"{value} = '{key}'::double", least=0.05)
    mean = np.asarray(np.trapezoid(quantiles, axis=1)) / 100
    chance = 2 * quantiles[:, 1:-1].std(axis=1) / np.sqrt(sizes) * daily
    yield Measure(name, "the mean", "number", mean, 0.02 * np.abs(mean) + chance, value)
    # Whole numbers move by one or not at all.
    step = (quantiles == quantiles.round()).all(axis=1) * daily
    for label, values, noise in _percentiles(quantiles, sizes, daily, _PERCENTILES):
        yield Measure(name, label, "number", values, np.maximum(noise + 0.03 * np.abs(values), step), value)
    if np.nanmax([0, *zeros]) > 0.3:
        levels = np.array([column.levels or [np.nan] * len(LEVELS) for column in columns])
        noise = 2 * (levels[:, 5] - levels[:, 1]) / np.sqrt(sizes * (1 - zeros) + 1) + 0.05 * np.abs(
            levels[:, 3]
        )
        yield Measure(name, "the median of those not 0", "number", levels[:, 3], noise, f"nullif({value}, 0)")
    for label, end, near in (("the maximum", 100, 95), ("the minimum", 0, 5)):
        values = quantiles[:, end]
        noise = np.abs(values - quantiles[:, near]) / 4 * daily + 0.05 * np.abs(values) + step
        yield Measure(name, label, "number", values, noise, value)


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


def _unseen(columns: Sequence[ColumnProfile]) -> Floats:
    """Of a column with many values only the commonest are counted, so a rarer one may be in so many rows."""
    return np.array([min(c.top.values()) if len(c.top) < c.distinct else 0 for c in columns], float)


def _risers(counts: Sequence[dict[str, int]], sizes: Floats, least: float) -> list[str]:
    """The keys worth following, newcomers first."""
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
