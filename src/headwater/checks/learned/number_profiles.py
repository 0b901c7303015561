"""Profiles numbers and times, for many days and columns at once."""

from collections.abc import Iterator, Sequence
from itertools import compress, islice, pairwise
from math import isfinite
from typing import Any, Literal, NamedTuple

import numpy as np

from headwater.checks.learned.samples import ColumnTotals
from headwater.checks.learned.statistics import Floats
from headwater.state.profiles import LEVELS, TOP_VALUES, ColumnProfile

_PERCENT, _STEPS = np.linspace(0, 1, 101), np.linspace(0, 1, 21)[1:-1]
_LEVELS = _PERCENT[LEVELS]
_KINDS: dict[str, Literal["number", "time", "other"]] = {
    "number": "number",
    "instant": "time",
    "clock": "time",
    "other": "other",
}


class DayOfNumbers(NamedTuple):
    """One column's values on one day, with NaN for null."""

    values: Floats
    kind: str
    origin: float  # for times, the second at which the day began
    private: bool
    whole: ColumnTotals | None

    def nulls(self, filled: int) -> int:
        return self.whole.nulls if self.whole else len(self.values) - filled


@np.errstate(over="ignore", invalid="ignore")  # a sum that overflows is left out
def profile_numbers(days: Sequence[DayOfNumbers]) -> list[ColumnProfile]:
    """Return a profile of each of the days."""
    ordered = [_ordered(day) for day in days]
    is_full = [len(values) > 0 and day.kind != "other" for day, values in zip(days, ordered, strict=True)]
    full = _full_profiles([*compress(days, is_full)], [*compress(ordered, is_full)])
    return [
        next(full) if has_values else ColumnProfile(_KINDS[day.kind], day.nulls(len(values)), len(values))
        for day, values, has_values in zip(days, ordered, is_full, strict=True)
    ]


def _ordered(day: DayOfNumbers) -> Floats:
    values: Floats = day.values[day.values == day.values]
    values.sort()
    return values - day.origin if day.origin else values


def _full_profiles(days: Sequence[DayOfNumbers], ordered: Sequence[Floats]) -> Iterator[ColumnProfile]:
    """Yield the profiles of days that have values, which are given in order."""
    flat, sizes = np.concatenate(ordered), np.array([len(values) for values in ordered])
    ends = sizes.cumsum()
    firsts = ends - sizes
    quantiles = flat[firsts[:, None] + _ranks(_PERCENT, sizes)]
    # Each day is searched for the edges of its histogram, then for its first zero and for what follows its last.
    sought = np.zeros((len(days), len(_STEPS) + 2))
    sought[:, :-2] = quantiles[:, :1] * (1 - _STEPS) + quantiles[:, -1:] * _STEPS
    sought[:, -1] = np.nextafter(0, 1)
    below = np.array([values.searchsorted(edges) for values, edges in zip(ordered, sought, strict=True)])
    histograms = np.column_stack((below[:, :-2], sizes))
    histograms[:, 1:] -= below[:, :-2]
    negatives, zeros = below[:, -2], below[:, -1] - below[:, -2]
    ranks = _ranks(_LEVELS, sizes - zeros)
    levels = flat.take(firsts[:, None] + ranks + zeros[:, None] * (ranks >= negatives[:, None]), mode="clip")
    tops = _tops(flat, firsts)
    figures = zip(quantiles, levels.tolist(), histograms.tolist(), zeros.tolist(), tops, strict=True)
    for day, values, (percentiles, level, histogram, zero, (distinct, top)) in zip(
        days, ordered, figures, strict=True
    ):
        filled, is_number = len(values), day.kind == "number"
        if day.private:
            yield ColumnProfile("other", day.nulls(filled), filled, distinct)
            continue
        # Sorted values have one sum, whatever order the rows came in.
        total = day.whole.total if day.whole else float(np.add.reduce(values))
        yield ColumnProfile(
            _KINDS[day.kind],
            day.nulls(filled),
            filled,
            distinct,
            percentiles.tobytes(),
            tuple(level) if is_number and zero < filled else (),
            tuple(histogram),
            top,
            total=total if is_number and isfinite(total) else None,
        )


def _ranks(shares: Floats, sizes: Any) -> Any:
    """Return the position of each share among each day's sorted values."""
    return (shares * (sizes[:, None] - 1) + 0.5).astype(int)


def _tops(flat: Floats, firsts: Any) -> Iterator[tuple[int, dict[str, int]]]:
    """Yield each day's number of distinct values, and the counts of its commonest."""
    is_new = np.ones(len(flat) + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_new[1:-1])
    is_new[firsts] = True
    (starts,) = is_new.nonzero()
    fewer = starts[:-1] - starts[1:]  # each value's count, negated so that the commonest sorts first
    bounds = [*starts.searchsorted(firsts).tolist(), len(fewer)]
    chosen = [fewer[first:end].argsort(kind="stable")[:TOP_VALUES] + first for first, end in pairwise(bounds)]
    together = np.concatenate(chosen)
    pairs = zip(map(repr, flat[starts[together]].tolist()), (-fewer[together]).tolist(), strict=True)
    for first, end in pairwise(bounds):
        yield end - first, dict(islice(pairs, min(end - first, TOP_VALUES)))
