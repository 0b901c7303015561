"""The `scale` check: numbers in another unit, or with the opposite sign.

A real event, such as a sale, can multiply a column too. So the more a column has moved from day to day, the further
it must move to hold a day. The exception is when the step between its values changes too, which only a change of
unit does.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import chain

import numpy as np

from headwater.checks.learned.baseline import ENOUGH_DAYS
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.statistics import Floats, least_fault, means, middle
from headwater.state.profiles import LEVELS, ColumnProfile

_LEAST = float(np.log(1.4))
_EXTREME = 30
_CLEAR_OF_EVERY_DAY = 0.1
_BEYOND_A_HOLIDAY = float(np.log(50))

Bounds = tuple[Floats, Floats]  # the lowest and the highest that each level has been


def scale(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a sign if a column's numbers have changed sign or unit, moved clear of their past, or gained an extreme."""
    # Zeros say nothing of a unit, and in many columns they are most of the rows.
    if not series.now.levels or len(columns := [c for c in series.past if c.levels]) < ENOUGH_DAYS:
        return
    if series.labels_the_day and series.rows > 1 and (series.starts_a_month or _is_small_and_whole(series)):
        return
    levels = np.fromiter(chain(*[c.levels for c in columns], series.now.levels), float).reshape(
        -1, len(LEVELS)
    )
    now, past = levels[-1], levels[:-1]
    bounds = past.min(axis=0), past.max(axis=0)
    sign = (
        _opposite_sign(series, now, past, bounds, tolerance)
        or _another_unit(history, series, columns, levels, bounds, tolerance)
        or _moved_clear(series, now, past, bounds, tolerance)
        or _extreme(series, tolerance)
    )
    if sign:
        yield sign


def _is_small_and_whole(series: Series) -> bool:
    """Return whether it could be the number of a day, a week or a month."""
    values = np.append(series.past_quantiles[:, 50], series.quantiles[50])
    return bool((values % 1 == 0).all() and values.min() >= 0 and values.max() <= 366)


def _another_unit(
    history: ProfileHistory,
    series: Series,
    columns: list[ColumnProfile],
    levels: Floats,
    bounds: Bounds,
    tolerance: float,
) -> Sign | None:
    """Return a sign if the numbers have all been multiplied by about the same factor."""
    has_one_sign = bool(bounds[0][0] > 0 or bounds[1][-1] < 0)
    sizes = means(np.log(np.abs(levels))) if has_one_sign else np.log(means(np.abs(levels)))
    size, past = sizes[-1], sizes[:-1]
    beyond, step = np.abs(size - past).min(), _new_step(series, columns)
    if not step and beyond <= tolerance * _CLEAR_OF_EVERY_DAY:
        return None
    days = [profile.day for profile, c in zip(series.days, series.past, strict=True) if c.levels]
    usual, spread = _forecast(days, past, series.day, history.context.rulings.days_of(series.name))
    # A few values wander further than many, and a short history has not yet shown how far.
    counts = np.array([_nonzero(column) for column in columns])
    within = middle(np.abs(levels[:-1, 4] - levels[:-1, 2]) / np.abs(levels[:-1]).mean(axis=1))
    spread = np.hypot(spread, 1.5 * within * np.sqrt(max(1 / _nonzero(series.now) - 1 / middle(counts), 0)))
    spread *= max(1, np.sqrt(21 / len(past)))
    move = float(size - usual)
    stands_out = abs(move) > tolerance * max(_LEAST, 4.5 * spread) and beyond > tolerance * (
        _CLEAR_OF_EVERY_DAY + spread
    )
    factor = float(np.exp(move))
    sign = Sign(series.name, f"{series.name} is about {factor:.3g}x its usual level", size=factor)
    if (
        stands_out
        and abs(move) > tolerance * least_fault(spread)
        and (not has_one_sign or _keeps_its_shape(series, levels))
    ):
        if abs(move) > _BEYOND_A_HOLIDAY or spread < 0.03 or not history.holiday:
            return sign
        sign = replace(sign, message=f"{sign.message}, around {history.holiday}")
    if step and abs(np.log(step)) > _LEAST * tolerance and _explains(step, move, spread):
        message = f"{series.name} is about {step:.3g}x its usual level, as is the step between its values"
        return Sign(series.name, message, size=step)
    return replace(sign, holds=False) if stands_out else None


def _explains(step: float, move: float, spread: float) -> bool:
    """Return whether a new step between values came with a move of that size, and so is no mere change of rounding."""
    error = abs(move - np.log(step))
    is_round = abs(np.log10(step) - round(np.log10(step))) < 1e-6 or step in (2, 5, 0.5, 0.2, 0.25)
    return bool(
        error < 3.5 * spread + 0.1 and (not is_round or (error < abs(move) / 2 and abs(move) > 2 * spread))
    )


def _forecast(days: list[date], sizes: Floats, today: date, approved: set[date]) -> tuple[float, float]:
    """Return today's expected level and its error, by the best of three forecasts.

    They are the median, the day before and the week before.
    """
    usual = middle(sizes)
    # The step into an approved change says nothing of how the column moves by itself.
    steps = np.diff(sizes)[[day not in approved for day in days[1:]]]
    forecasts = [(usual, sizes - usual), (sizes[-1], steps if len(steps) > 2 else np.diff(sizes))]
    by_day = dict(zip(map(date.toordinal, days), sizes.tolist(), strict=True))
    weekly = [size - by_day[day - 7] for day, size in by_day.items() if day - 7 in by_day]
    if today.toordinal() - 7 in by_day and len(weekly) >= 2 * ENOUGH_DAYS:
        forecasts.append((by_day[today.toordinal() - 7], np.array(weekly)))
    return min(
        ((float(value), float(np.sqrt(np.mean(errors**2)))) for value, errors in forecasts),
        key=lambda f: f[1],
    )


def _nonzero(column: ColumnProfile) -> int:
    return max(column.sampled - column.top.get("0.0", 0), 1)


def _keeps_its_shape(series: Series, levels: Floats) -> bool:
    """Return whether all the percentiles moved alike, as under a factor, and not only one tail."""
    if series.is_saturated and series.quantiles[60] != series.quantiles[-1]:
        return False
    logs = np.log(np.abs(levels))
    moves = logs[-1] - np.median(logs[-4:-1], axis=0)
    return bool((moves * moves.mean() > 0.5 * moves.mean() ** 2).mean() > 0.7)


def _new_step(series: Series, past: list[ColumnProfile]) -> float | None:
    """Return the factor by which the step between possible values has changed, if it has always been the same.

    Prices go in steps of 0.01, and in cents in steps of 1. Readings in steps of 0.1, divided by 1,000, go in 0.0001s.
    """
    step = _step(series.now.quantiles)
    if not step or step == _step(past[-1].quantiles):
        return None
    steps = Counter(_step(column.quantiles) for column in past)
    usual, days = steps.most_common(1)[0]
    # A few values can share a factor by chance.
    is_chance = usual and step > usual and (usual / step) ** (series.now.distinct - 1) > 1e-6
    if not usual or step in steps or days < 0.6 * len(past) or is_chance:
        return None
    return float(f"{step / usual:.9g}")


@lru_cache(4096)
def _step(quantiles: bytes) -> float:
    """Return the greatest common divisor of a day's percentiles, or 0 if they have more than ten digits."""
    values = np.abs(np.frombuffer(quantiles)[2:-2])
    largest = max(values[0], values[-1])
    if not 1e-100 < largest < 1e100:
        return 0
    unit = 10.0 ** (np.ceil(np.log10(largest)) - 13)
    divisor = int(np.gcd.reduce(np.rint(values / unit).astype(np.int64)))
    return float(f"{divisor * unit:.9g}") if divisor >= 1000 else 0


def _opposite_sign(
    series: Series, now: Floats, past: Floats, bounds: Bounds, tolerance: float
) -> Sign | None:
    """Return a sign if today's percentiles mirror the usual ones."""
    low, high = bounds
    beyond = np.maximum(now - high, low - now)
    if not np.count_nonzero(beyond > 0):
        return None
    width, mirrored = high - low, -now[::-1]
    if (low[0] > 0 > now[-1]) or (high[-1] < 0 < now[0]):
        # Temperatures cross zero by degrees. Amounts have none near it, or pile up against it and stop.
        is_a_usual_move = abs(now[3] - past[-1, 3]) < 5 * np.diff(past[:, 3]).std()
        could_cross = is_a_usual_move and middle(np.abs(past).min(axis=1) / np.abs(past[:, 3])) > 0.4
        is_flipped = not could_cross or _is_skewed(now) * _is_skewed(np.median(past, axis=0)) < 0
    else:
        fits = (np.maximum(mirrored - high, low - mirrored) <= 0.25 * width).all()
        room = tolerance * (1 + 16 / _nonzero(series.now)) * max(1, 21 / len(past))
        is_flipped = bool(fits and (beyond > room * width).sum() >= 2)
    return (
        Sign(series.name, f"{series.name} has its usual values with the opposite sign", size=-1)
        if is_flipped
        else None
    )


def _is_skewed(levels: Floats) -> int:
    """Return 1 if the upper tail is much the longer, -1 if the lower is, and otherwise 0."""
    upper, lower = levels[-1] - levels[3], levels[3] - levels[0]
    return int(upper > 1.5 * lower) - int(lower > 1.5 * upper)


def _moved_clear(series: Series, now: Floats, past: Floats, bounds: Bounds, tolerance: float) -> Sign | None:
    """Return a sign if the values have left their past behind, as from Celsius to Kelvin."""
    low, high = bounds
    gap, usual = max(now[1] - high[-2], low[1] - now[-2]), middle(past[-ENOUGH_DAYS:, 3])
    if gap <= 0.3 * tolerance * abs(usual) or gap <= 3 * tolerance * (high[-2] - low[1]) * max(
        1, 21 / len(past)
    ):
        return None
    if (
        _nonzero(series.now) < 5
        or abs(np.log((now[-2] - now[1] + 1e-9) / (middle(past[:, -2] - past[:, 1]) + 1e-9))) > 1.2
    ):
        return None
    return Sign(
        series.name,
        f"{series.name} has moved to about {now[3]:,.6g}, from its usual {usual:,.6g}",
        size=now[3] - usual,
    )


def _extreme(series: Series, tolerance: float) -> Sign | None:
    """Return a warning if a few values are far larger than any before them."""
    largest, past = max(-series.quantiles[0], series.quantiles[-1]), series.past_quantiles
    if largest < _EXTREME * tolerance * max(-past[-1, 0], past[-1, -1]):
        return None
    before = np.abs(past[:, [0, -1]]).max()
    if largest < _EXTREME * tolerance * before:
        return None
    message = (
        f"{series.name} has a value {largest / before:,.0f}x its largest in the last {len(series.past)} days"
    )
    return Sign(series.name, message, holds=False, size=float(largest / before))
