"""The `volume` check: a partial or doubled delivery, or a step that fans out or drops rows.

Rain, a sale or a holiday changes how many rows there are too. So a count alone holds a day only where counts are
steady. Elsewhere it takes the mark of a fault: rows that repeat each other, or hours with no rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from headwater.checks.learned import row_model
from headwater.checks.learned.baseline import ENOUGH_DAYS, ENOUGH_DAYS_FOR_SHAPES
from headwater.checks.learned.history import ProfileHistory, Sign
from headwater.checks.learned.row_model import RowModel
from headwater.checks.learned.shares import Share
from headwater.checks.learned.signs.times import empty_hours
from headwater.checks.learned.statistics import least_fault
from headwater.project.public_holidays import holiday_near, holiday_on
from headwater.state.profiles import Profile

# As logarithms: 23% fewer rows delivered, or 10% fewer from a step or a feed that always has as many.
_DELIVERY_MARGIN, _EXACT_MARGIN = 0.265, 0.1
_FIXED_MARGIN = 0.2  # a sensor misses a few readings now and then, which only warns
_FEWEST_ROWS_OFF = 10
# By whether the table is built from others, and whether it has more rows.
_CAUSES = {
    (False, False): "part of a delivery is missing",
    (False, True): "a delivery is doubled",
    (True, False): "a filter or join drops rows",
    (True, True): "a join fans out",
}


def volume(history: ProfileHistory) -> Iterator[Sign]:
    """Yield a sign if many rows repeat each other, or if there are far more or fewer rows than expected."""
    today, days, tolerance = history.today, history.whole_days, history.tolerance("volume", None)
    if tolerance is None or len(days) < ENOUGH_DAYS_FOR_SHAPES:
        return
    if (sign := _repeated_rows(today, days, tolerance)) or (
        len(days) >= ENOUGH_DAYS and (sign := _count(history, tolerance))
    ):
        yield sign


def _repeated_rows(today: Profile, days: Sequence[Profile], tolerance: float) -> Sign | None:
    """Return a sign if the share of rows that duplicate another has surged."""
    if not today.duplicates or not (past := [(p.duplicates * p.rows, p.rows) for p in days if p.rows]):
        return None
    share = Share(today.duplicates * today.rows, today.rows, *np.array(past).T)
    # Where rows often repeat, a busier day has more that do.
    if not share.surges(0.08 + min(3 * share.usual, 0.25), tolerance):
        return None
    cause = _CAUSES[today.rows_read > 0, True]
    message = f"{share.today:.0%} of rows repeat another, and {share.usual:.0%} usually do, as when {cause}"
    return Sign(None, message, size=share.today)


def _count(history: ProfileHistory, tolerance: float) -> Sign | None:
    """Return a sign if there are far fewer or more rows than the row model expects."""
    today, days = history.today, history.whole_days
    model = row_model.fit(days)
    if today.rows_read and _has_as_many_as_the_day_before(history, model, _EXACT_MARGIN):
        return None  # known before the model's weights are fitted, which is the slow part
    is_fixed = not model.proportional and _is_fixed(days)
    is_as_before = is_fixed and days[-1].rows == days[-2].rows
    expected = days[-1].rows if is_as_before else model.predict(today.day, today.rows_read)
    change, size = _log_ratio(today.rows, expected), today.rows / max(expected, 0.5)
    if abs(change) < tolerance * _EXACT_MARGIN:
        return None
    if change < 0 and not today.rows_read and (hours := empty_hours(history, expected, tolerance)):
        message = f"there are {today.rows:,} rows of the {expected:,.0f} expected, and {hours}"
        return _unless_a_holiday(history, is_fixed, Sign(None, message, size=size))
    if not model.proportional and sum(profile.day.weekday() == today.day.weekday() for profile in days) < 3:
        # So few of this weekday say little, so anything like some recent day will do as well.
        nearest = min(abs(_log_ratio(today.rows, profile.rows)) for profile in days[-7:])
        change = float(np.clip(change, -nearest, nearest))
    margin = _EXACT_MARGIN if model.proportional or (is_fixed and change < 0) else _DELIVERY_MARGIN
    stands_out = abs(change) >= tolerance * max(margin, (5 if model.proportional else 4) * model.spread)
    is_many_rows = abs(today.rows - expected) >= (2 if is_fixed else _FEWEST_ROWS_OFF)
    if not (stands_out and is_many_rows) or _is_like_the_day_before(history, model, change, margin):
        return None
    basis = (
        f"from the {today.rows_read:,} rows that it read" if model.proportional else f"on a {today.day:%A}"
    )
    message = f"there are {today.rows:,} rows, {size:.2f}x the {expected:,.0f} expected {basis}"
    sign = Sign(None, f"{message}, as when {_CAUSES[today.rows_read > 0, change > 0]}", size=size)
    if model.proportional:
        return sign
    if today.rows_read or _may_be_real(history, model, change, tolerance):
        return Sign(None, message, holds=False, size=size)
    return _unless_a_holiday(history, is_fixed, sign)


def _error(model: RowModel, profile: Profile) -> float:
    return _log_ratio(profile.rows, model.predict(profile.day, profile.rows_read))


def _is_like_the_day_before(history: ProfileHistory, model: RowModel, change: float, margin: float) -> bool:
    """Return whether the day before was as far off, so that today's count is no new change."""
    is_as_far_off = abs(change - _error(model, history.whole_days[-1])) < margin
    return is_as_far_off or _has_as_many_as_the_day_before(history, model, margin)


def _has_as_many_as_the_day_before(history: ProfileHistory, model: RowModel, margin: float) -> bool:
    """Return whether a table whose rows do not follow its input's has about as many as it had."""
    return (
        not model.proportional
        and abs(_log_ratio(history.today.rows, history.whole_days[-1].rows)) < margin / 2
    )


def _may_be_real(history: ProfileHistory, model: RowModel, change: float, tolerance: float) -> bool:
    """Return whether a delivery's count is within what a real event, such as a storm or a sale, could do to it."""
    # Extra rows that repeat no other are taken as real, unless there are just twice or three times as many.
    if change > 0 and abs(np.exp(change) - round(np.exp(change))) > 0.1 + 2 * model.spread:
        return True
    days, country = history.whole_days, history.context.country
    errors = sorted(abs(_error(model, p)) for p in days if not holiday_near(country, p.day))
    shown = 1.5 * max(errors[:-1], default=0)
    within = max(float(least_fault(_cautious(model.spread, days))), shown, _FIXED_MARGIN)
    return abs(change) < tolerance * within


def _cautious(spread: float, days: Sequence[Profile]) -> float:
    """Return the spread to go by. With under three weeks, a model that knows each weekday fits any history."""
    if len(days) >= 3 * ENOUGH_DAYS:
        return spread
    rows = {profile.day.toordinal(): profile.rows for profile in days}
    weekly = [_log_ratio(count, rows[day - 7]) for day, count in rows.items() if day - 7 in rows]
    by_week = np.std(weekly) * (1 + 3 / len(weekly)) if len(weekly) > 2 else np.inf
    return max(spread, float(min(np.std([_log_ratio(count, 1) for count in rows.values()]), by_week)))


def _is_fixed(days: Sequence[Profile]) -> bool:
    """Return whether most days have just as many rows as the day before, as a feed of timed readings has."""
    return sum([a.rows == b.rows for a, b in pairwise(days)]) > 0.75 * (len(days) - 1)


def _unless_a_holiday(history: ProfileHistory, is_fixed: bool, sign: Sign) -> Sign:
    """Return the sign as a warning if the day is a public holiday or next to one.

    A feed with a fixed number of rows, such as a list of stores, is excused only on the holiday itself.
    """
    holiday = holiday_on(history.context.country, history.today.day) if is_fixed else history.holiday
    message = f"{sign.message.partition(', as when')[0]}, around {holiday}"
    return replace(sign, message=message, holds=False) if holiday else sign


def _log_ratio(rows: float, expected: float) -> float:
    return float(np.log(max(rows, 0.5) / max(expected, 0.5)))
