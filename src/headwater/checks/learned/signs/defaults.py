"""The `default` check: real values that have given way to a zero, a placeholder or a code."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.panel import Panel, explained_by_segments, panels_of
from headwater.checks.learned.shares import Share
from headwater.checks.learned.statistics import middle
from headwater.checks.learned.texts import PLACEHOLDERS

# Nines, -1, and the limits of integer types, as a profile spells them.
_SENTINEL = re.compile(r"-?9{2,}\.[09]+|-1\.0|-?(32767|32768|65535|2147483647|2147483648|4294967295)\.0")
_ZERO = "0.0"


def default(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a sign if a placeholder, a sentinel number or any one value has taken the place of real values."""
    if series.now.kind not in ("text", "number") or not series.has_history:
        return
    sign = _placeholders(series, tolerance) if series.now.kind == "text" else _sentinel(series, tolerance)
    if sign := sign or _one_value(history, series, tolerance):
        yield sign


def _placeholders(series: Series, tolerance: float) -> Sign | None:
    """Return a sign if texts such as "n/a" or "unknown" have surged."""
    share = series.trait("placeholder")
    if not share or not share.surges(0.08 if share.usual < 0.002 else 0.13, tolerance):
        return None
    names = (name for name in series.now.names.values() if name.strip().lower() in PLACEHOLDERS)
    such_as = next((f", such as {name!r}," for name in names), "")
    message = f"{series.name} is a placeholder{such_as} in {share.today:.0%} of rows"
    return Sign(series.name, f"{message}, and usually in {share.usual:.1%}", size=share.today)


def _sentinel(series: Series, tolerance: float) -> Sign | None:
    """Return a sign for a code such as 9999 or -1, well outside all other values. A few rows of it spoil a sum."""
    for key in filter(_SENTINEL.fullmatch, series.now.top):
        low, high = series.past_quantiles[:, 0].min(), series.past_quantiles[:, -1].max()
        value, count = float(key), series.now.top[key]
        is_outside = value < 0 <= low or max(low - value, value - high) > high - low
        share = count / series.now.sampled
        if is_outside and count >= 3 and share > 0.01 * tolerance and not series.labels_the_day:
            message = f"{series.name} is {value:.15g} in {share:.0%} of rows, as it has never been"
            return Sign(series.name, message, size=share)
    return None


def _one_value(history: ProfileHistory, series: Series, tolerance: float) -> Sign | None:
    """Return a sign if one of the commonest values has surged, and stands in for others."""
    now, last = series.now, series.filled[-1]
    for key, count in list(now.top.items())[:3]:
        rise = count / now.sampled - last.top.get(key, 0) / last.sampled
        if rise < 0.08 * tolerance or series.labels_the_day:
            continue
        share = series.share(lambda column: column.top.get(key, 0))  # noqa: B023
        least = 0.15 if share.usual else 0.1
        if share.surges(least, tolerance) and _is_a_stand_in(series, key, share, tolerance):
            message = f"{series.name} is {series.show(key) or 'one value'} in {share.today:.0%} of rows"
            excuse = (
                explained_by_segments(panels_of(history), series, share, Panel.zeros) if key == _ZERO else ""
            )
            message += f", and usually in {share.usual:.1%}{excuse}"
            return Sign(series.name, message, holds=not excuse, size=share.today)
    return None


def _is_a_stand_in(series: Series, key: str, share: Share, tolerance: float) -> bool:
    """Return whether a value that has surged stands in for others, as opposed to having become popular."""
    # A value that a few rows have on many days can fill a small day, as a clear sky does.
    if np.count_nonzero(share.past_counts) >= 3 and share.count < 30 and share.today < 1:
        return False
    distinct = middle(np.array([column.distinct for column in series.filled]))
    # Today's share of this value, beside each earlier day's share of its own commonest.
    dominance = replace(series.share(lambda column: max(column.top.values(), default=0)), count=share.count)
    if share.today >= 0.9 and distinct > 1 and (distinct >= 10 or share.count >= 100):
        return dominance.surges(0.1, tolerance)
    if series.now.kind == "text":
        # Among texts that seldom repeat, one that was unknown does not become popular overnight.
        was_unknown = dominance.usual < 0.15 and share.usual < 0.01
        return was_unknown and share.today > 0.35 and dominance.surges(0.25, tolerance)
    if float(key) == 0:
        return _zeros_replace_values(series, share)
    if distinct >= 5 and _lies_apart(series, float(key)):
        return True
    # A mean put in for missing values lies among the others. At their edge is a limit, as humidity has at 100.
    is_imputed = series.quantiles[0] < float(key) < series.quantiles[-1] and not share.usual
    return bool(distinct >= 10 and is_imputed and dominance.surges(0.25, tolerance))


def _zeros_replace_values(series: Series, share: Share) -> bool:
    """Return whether the values that are not zero are as large as ever. On a day that is really quiet they fall too."""
    now, past = series.quantiles, series.past_quantiles
    passes_through_zero = min(past[:, 25].min(), now[10]) < 0 < max(past[:, 75].max(), now[90])
    if passes_through_zero and share.today < 0.2:
        return False
    lowest = min((abs(column.levels[3]) for column in series.filled if column.levels), default=0)
    return not share.usual or not series.now.levels or abs(series.now.levels[3]) >= 0.8 * lowest


def _lies_apart(series: Series, value: float) -> bool:
    """Return whether a number is well outside the column's other values, or is its only negative one."""
    others, past = series.quantiles[series.quantiles != value], series.past_quantiles
    low, high = others.min(initial=past[:, 1].min()), others.max(initial=past[:, -2].max())
    return bool(max(low - value, value - high) > (high - low) / 4 or (value < 0 <= low and value % 1 == 0))
