"""Forecasts each measure for each day, and estimates how far it usually strays from the forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headwater.diagnose.measures import Floats

Positions = NDArray[np.int_]

BASELINE_DAYS = 28
# The forecast methods: the baseline's median, the previous day plus the trend, the median of the same
# weekday, and that median plus the previous day's deviation from its own.
LEVEL, LATEST, WEEKDAY, WEEKDAY_MOVED = range(4)
_WEEKS = 4
_FEWEST_ERRORS = 5  # before another forecast is trusted over the median
_OUTLIER = 6  # an error of this many typical ones may be a fault, so it widens the range no further
_COLLAPSE = 8  # a storm or a holiday may divide a number by up to about this


@dataclass(frozen=True)
class Forecasts:
    """Forecasts as arrays by day and measure. Each uses the method that had been best until that day."""

    method: Positions
    expected: Floats
    spread: Floats  # about the largest error that an ordinary day has
    trend: Floats  # for each day that passes
    weekday: Floats  # the median of the earlier days of the same weekday
    baseline: Positions  # by day, the positions of the days in its baseline, with -1 where there are too few

    @property
    def follows_previous(self) -> NDArray[np.bool_]:
        """Mark the forecasts that start from the previous day's value."""
        return np.isin(self.method, (LATEST, WEEKDAY_MOVED))


def forecast(
    values: Floats,
    logs: NDArray[np.bool_],
    floor: Floats,
    days: Positions,
    ordinary: Sequence[bool],
    daily: bool,
) -> Forecasts:
    """Forecast each day from the `ordinary` days before it. `logs` marks the measures that are logarithms."""
    earlier = np.tri(len(days), k=-1, dtype=bool) & np.asarray(ordinary)
    baseline = _last(earlier, BASELINE_DAYS)
    # Each measure's last known day, which skips a day with no delivery.
    known = np.where(np.asarray(ordinary)[:, None] & ~np.isnan(values), np.arange(len(days))[:, None], -1)
    previous = np.vstack((np.full_like(known[:1], -1), np.maximum.accumulate(known)[:-1]))

    def previous_of(figures: Floats) -> Floats:
        return np.where(previous < 0, np.nan, np.take_along_axis(figures, previous, 0))

    latest, gap = previous_of(values), days[:, None] - days[previous]
    trend = np.nan_to_num(median(take((values - latest) / gap, baseline[:, -7:]))) if daily else 0 * values
    # Of an even number of weekdays, half may have been faulty, so either middle one will do.
    alike = take(values, _last(earlier & ((days[:, None] - days) % 7 == 0), _WEEKS))
    low, high = middle_two(alike)
    weekday = (low + high) / 2
    options = [median(take(values, baseline)), latest + trend * gap]
    if daily:
        options += [weekday, weekday + previous_of(values - weekday)]
    expected = np.stack(options)
    errors = np.abs(damp_falls(values - expected, logs))
    spreads = np.stack([_spread(take(error, baseline), floor, at) for at, error in enumerate(errors)])
    # The median is the steadiest, so another must be clearly better.
    handicaps = np.array([1, 1.2, 1.3, 1.45])[: len(options), None, None]
    method = np.argmin(np.where(np.isnan(expected), np.inf, (spreads + floor / 2) * handicaps), axis=0)
    expected[WEEKDAY : WEEKDAY + 1] = np.where(high - low > spreads[-1], np.clip(values, low, high), weekday)
    chosen = (np.take_along_axis(each, method[None], 0)[0] for each in (expected, spreads))
    return Forecasts(method, next(chosen), next(chosen), trend, weekday, baseline)


def damp_falls(errors: Floats, logs: NDArray[np.bool_]) -> Floats:
    """Return the errors, with a fall on a log scale counted as the share lost, unless it is a collapse.

    Real falls are larger than real rises: rain may cut a day's trips to a third, but nothing triples them.
    """
    damped = np.expm1(np.minimum(errors, 0)) + np.minimum(errors + np.log(_COLLAPSE), 0)
    return np.where(logs & (errors < 0), damped, errors)


def take(values: Floats, positions: Positions) -> Floats:
    """Return the rows at these positions, and NaN for -1."""
    taken: Floats = np.vstack((values, np.full_like(values[:1], np.nan)))[positions]
    return taken


def median(values: Floats) -> Floats:
    """Return the median along the second axis, ignoring NaN. numpy's `nanmedian` is many times slower."""
    low, high = middle_two(values)
    return (low + high) / 2


def middle_two(values: Floats) -> tuple[Floats, Floats]:
    """Return the lower and upper medians along the second axis, ignoring NaN."""
    ordered, known = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1)
    return _at(ordered, (known - 1) // 2), _at(ordered, known // 2)


def _spread(errors: Floats, floor: Floats, method: int) -> Floats:
    """Return the usual range of errors: a typical one plus half of the worst, to allow for heavy tails."""
    ordered, known = np.sort(errors, axis=1), (~np.isnan(errors)).sum(axis=1)
    typical, worst = _at(ordered, 3 * (known - 1) // 4), _at(ordered, known - 1)
    # An error that has occurred three times is not treated as an outlier.
    worst = np.minimum(worst, np.maximum(_OUTLIER * (typical + floor), 2 * _at(ordered, known - 3)))
    spread = typical + worst / 2
    return np.nan_to_num(spread) if method == LEVEL else np.where(known < _FEWEST_ERRORS, np.inf, spread)


def _at(ordered: Floats, positions: Positions) -> Floats:
    return np.take_along_axis(ordered, np.maximum(positions, 0)[:, None], 1)[:, 0]


def _last(marked: NDArray[np.bool_], most: int) -> Positions:
    """Return the positions of each row's last few marks."""
    return np.sort(np.where(marked, np.arange(len(marked)), -1), axis=1)[:, -most:]
