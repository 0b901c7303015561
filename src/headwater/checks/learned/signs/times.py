"""The `shift` check, and the search for missing hours that the `volume` check uses."""

from collections.abc import Iterator

import numpy as np

from headwater.checks.learned.baseline import ENOUGH_DAYS
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.statistics import middle
from headwater.state.profiles import LEVELS

_HOUR, _DAY = 3600, 86_400
# More than an hour, since daylight saving moves local events by that much in UTC.
_LEAST_SHIFT = 1.5 * _HOUR


def shift(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a sign if a column's times have all moved by about the same amount, as under another time zone."""
    if series.now.kind != "time" or not series.has_history:
        return
    by = _moved_together(series, tolerance) or _moved_out_of_hours(series, tolerance)
    if abs(by) <= _LEAST_SHIFT * tolerance:
        return
    amount = f"{abs(by) / _HOUR:.1f} hours" if abs(by) < 2 * _DAY else f"{abs(by) / _DAY:,.0f} days"
    message = f"{series.name} is about {amount} {'later' if by > 0 else 'earlier'} than usual"
    # One time for all rows says when they were published, which may be at another hour. A date has no such leeway.
    past = series.past_quantiles
    is_stamp = middle(past[:, 75] - past[:, 25]) == 0 and np.ptp(past[:, 50]) > 0 and abs(by) < 7 * _DAY
    yield Sign(series.name, message, holds=not is_stamp, size=by)


def _moved_together(series: Series, tolerance: float) -> float:
    """Return the seconds by which every percentile has moved, if each is well clear of its past."""
    now, past = series.quantiles[LEVELS], series.past_quantiles[:, LEVELS]
    beyond = np.maximum(now - past.max(axis=0), past.min(axis=0) - now)
    if not (beyond > 0).all():
        return 0
    moved = now - np.median(past[-ENOUGH_DAYS:], axis=0)
    by = middle(moved)
    is_even = (np.abs(moved - by) <= 0.5 * abs(by)).all()
    # Times that stand still fall a day further behind each day, or three over a weekend.
    stood_still = abs(by) > _DAY / 2 and middle(np.diff(past[:, 3])) < -_DAY / 2
    return by if is_even and not stood_still and middle(beyond - np.ptp(past, axis=0) * tolerance) > 0 else 0


def _moved_out_of_hours(series: Series, tolerance: float) -> float:
    """Return the seconds by which the day's first and last times have moved, if one is where no time has been."""
    now, past = series.quantiles[[1, -2]], series.past_quantiles
    if middle(past[:, -2] - past[:, 1]) > 2 * _DAY or series.now.sampled < 5:
        return 0
    early, late = past[:, 0].min() - now[0], now[1] - past[:, -2].max()
    starts, ends = now[0] - middle(past[:, 1]), now[1] - middle(past[:, -2])
    if max(early, late) < _HOUR * tolerance * 1.25 or starts * ends <= 0:
        return 0
    return float(starts + ends) / 2 if min(abs(starts), abs(ends)) > 0.3 * max(abs(starts), abs(ends)) else 0


def empty_hours(history: ProfileHistory, expected: float, tolerance: float) -> str | None:
    """Describe hours that always have rows and have none today, if the other hours are as busy as ever.

    A storm thins out the whole day. A delivery that was cut off has its usual rows up to some time, and then none.
    """
    today = history.today
    for series in history.columns.values():
        if series.now.kind != "time" or not series.has_history or series.now.sampled < today.rows / 2:
            continue
        past = series.past_quantiles
        if not _HOUR < middle(past[:, -2] - past[:, 1]) < 1.5 * _DAY:
            continue
        if abs(series.quantiles[50] - middle(past[:, 50])) > _DAY:
            continue  # they have all moved
        edges = np.concatenate(([-np.inf], np.unique(series.quantiles), [np.inf]))
        # For each earlier day, the share of its rows that lay between each two of today's neighbouring times.
        between = (
            np.array([day.searchsorted(edges[1:]) - day.searchsorted(edges[:-1], "right") for day in past])
            / 101
        )
        least = np.sort(between, axis=0)[len(past) // 10]
        at = int(least.argmax())
        usual = middle(between[:, at])
        if least[at] < 0.19 * tolerance or between[-1, at] < usual / 3 or usual * expected < 5:
            continue
        if not _is_fixed_or_many(series, least[at] * expected) or today.rows < 0.7 * (1 - usual) * expected:
            continue
        start, end = edges[at : at + 2]
        span = (
            f"before {_clock(end)}"
            if at == 0
            else f"after {_clock(start)}"
            if end == np.inf
            else f"between {_clock(start)} and {_clock(end)}"
        )
        return f"{series.name} has no time {span}, where {usual:.0%} of rows usually are"
    return None


def _is_fixed_or_many(series: Series, missing: float) -> bool:
    """Return whether chance could not leave so many rows out. Readings taken by the clock leave none to chance."""
    return missing >= 20 or np.ptp(series.sizes) <= 0.1 * series.sizes.max()


def _clock(seconds: float) -> str:
    hours, minutes = divmod(int(seconds % _DAY // 60), 60)
    return f"{hours:02}:{minutes:02}"
