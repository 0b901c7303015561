"""The `nulls` check: a column that is missing in many more rows than usual."""

from collections.abc import Iterator

import numpy as np

from headwater.checks.learned.baseline import ENOUGH_DAYS
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.panel import Panel, explained_by_segments, panels_of
from headwater.checks.learned.shares import Share

_LEAST_RISE = 0.06


def nulls(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a sign if a column's nulls surge.

    Its companions are the columns that usually go missing with it, as a cancelled flight's times do. A surge that
    they share may be a real event, and one that they do not share is a fault.
    """
    if len(series.past) < ENOUGH_DAYS or series.now.nulls / series.rows < tolerance * _LEAST_RISE:
        return
    share = series.nulls
    # Where gaps are part of every day, it takes more of them to say that something broke.
    least = _LEAST_RISE if share.median < 0.002 else 0.1
    if _rise(series) < tolerance * least:
        return
    message = f"{series.name} is null in {share.today:.0%} of rows, and usually in {share.median:.1%}"
    companions = [other for other in history.columns.values() if _go_missing_together(series, other)]
    companion = max(companions, key=_rise, default=None)
    if companion and _rise(companion) < _rise(series) / 4:
        alone = _without(series, companion)
        if alone.usual < 0.03 and alone.surges(least, tolerance):
            yield Sign(
                series.name,
                f"{message}; {companion.name}, which goes missing with it, has not",
                size=share.today,
            )
            return
        companion = None
    if not share.surges(least, tolerance):
        return
    if companion and share.today < 0.95 and any(map(_has_gaps_on_most_days, (series, *companions))):
        # As when a storm cancels flights: the same gaps as ever, in more rows. One warning does for them all.
        surging = [one for one in (series, *companions) if one.nulls.surges(least, tolerance)]
        if series is min(surging, key=lambda one: (-one.nulls.today, one.name)):
            message += f"; {companion.name} went missing with it, as it always has"
            yield Sign(series.name, message, holds=False, size=share.today)
        return
    excuse = explained_by_segments(panels_of(history), series, share, Panel.nulls)
    yield Sign(series.name, message + excuse, holds=not excuse, size=share.today)


def _rise(series: Series) -> float:
    return series.nulls.today - series.nulls.median


def _has_gaps_on_most_days(series: Series) -> bool:
    return bool(np.count_nonzero(series.nulls.past_counts) > len(series.past) / 2)


def _go_missing_together(a: Series, b: Series) -> bool:
    """Return whether two columns' daily shares of nulls are correlated."""
    days = min(len(a.past), len(b.past))
    if a is b or days < ENOUGH_DAYS:
        return False
    x, y = a.nulls.daily[-days:], b.nulls.daily[-days:]
    return bool(x.std() and y.std() and np.corrcoef(x, y)[0, 1] > 0.7)


def _without(series: Series, companion: Series) -> Share:
    """Return the share of rows by which a column's nulls outnumber its companion's."""
    days = min(len(series.past), len(companion.past))
    ours, theirs = series.nulls, companion.nulls
    excess = np.maximum(ours.daily[-days:] - theirs.daily[-days:], 0) * ours.past_of[-days:]
    return Share(max(ours.count - theirs.count, 0), ours.of, excess, ours.past_of[-days:])
