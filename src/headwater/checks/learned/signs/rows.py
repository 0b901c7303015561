"""The `repeat` and `swap` checks, which look at several columns at once."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from headwater.checks.learned.baseline import ENOUGH_DAYS, ENOUGH_DAYS_FOR_SHAPES
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.state.profiles import LEVELS


def repeat(history: ProfileHistory) -> Iterator[Sign]:
    """Yield a sign if the day's rows have the values of an earlier day's."""
    today, earlier, tolerance = history.today, history.earlier, history.tolerance("repeat", None)
    if tolerance is None or not today.sketch or len(earlier) < ENOUGH_DAYS_FOR_SHAPES:
        return
    match = next(
        (p for p in reversed(earlier) if p.sketch == today.sketch and p.rows == today.rows), earlier[-1]
    )
    share = today.overlap(match)
    if share < 0.45:
        return
    numbers = [column for column in today.columns.values() if column.kind == "number"]
    if numbers and all(column.distinct <= 1 for column in numbers):
        return  # it has no values to repeat
    ordinary = {profile.day for profile in history.whole_days}
    usual = [later.overlap(sooner) for sooner, later in pairwise(earlier) if later.day in ordinary] or [1.0]
    if len(usual) >= ENOUGH_DAYS:
        usual.remove(max(usual[:-1]))  # one repeat that was let through hides no other
    message = f"{share:.0%} of rows repeat the values of {match.day}"
    if match is not earlier[-1] and len({profile.sketch for profile in earlier}) < len(earlier):
        return  # its days recur, as a timetable's do
    if share >= 0.9 and 1 - share < (1 - max(usual) - 0.05 * tolerance) / 4:
        yield Sign(None, f"{message}, and no more than {max(usual):.0%} usually do", size=share)
    elif len(usual) > 1 and share > 2 * tolerance * max(usual[-2:]):
        yield Sign(None, f"{message}, and lately {max(usual[-2:]):.0%} have", holds=False, size=share)


def swap(history: ProfileHistory) -> Iterator[Sign]:
    """Yield a sign for each two columns that look like each other's past, and not like their own."""
    kinds = [series.now.kind for series in history.to_check]
    strange = [
        (series, series.unusual_distance / tolerance)
        for series in history.to_check
        if kinds.count(series.now.kind) > 1
        and (tolerance := history.tolerance("swap", series.name))
        and series.now.sampled >= 10
        and series.unusual_distance
    ]
    for (a, a_off), (b, b_off) in combinations(strange, 2):
        if a.now.kind != b.now.kind or a.labels_the_day or b.labels_the_day:
            continue
        if _have_each_others_values(a, b, a_off, b_off) or _have_changed_order(a, b):
            yield Sign(
                a.name, f"{a.name} and {b.name} look swapped: each has the other's usual values", also=b.name
            )


def _have_each_others_values(a: Series, b: Series, a_off: float, b_off: float) -> bool:
    if b.distance(a.now) >= a_off / 2 or a.distance(b.now) >= b_off / 2:
        return False
    # Two restless columns can cross by chance, so each must be further out than it has ever been.
    restless = any(off < 1.5 * max(map(s.distance, s.filled)) for s, off in ((a, a_off), (b, b_off)))
    return not restless or min(a_off, b_off) > 0.95


def _have_changed_order(a: Series, b: Series) -> bool:
    """Return whether the column that has always been the greater, however both move, is now the lesser by as much."""
    if a.now.kind != "number" or len(a.filled) != len(b.filled):
        return False
    now = a.quantiles[LEVELS] - b.quantiles[LEVELS]
    past = a.past_quantiles[:, LEVELS] - b.past_quantiles[:, LEVELS]
    side = np.sign(past.sum())
    if (side * now > 0).any() or (side * past < 0).mean() > 0.02 or (side * past.mean(axis=1) <= 0).any():
        return False
    gaps = side * past.mean(axis=1)
    own = sum(abs(s.quantiles[LEVELS] - s.past_quantiles[-1, LEVELS]).mean() for s in (a, b))
    crossed = sum(abs(s.quantiles[LEVELS] - o.past_quantiles[-1, LEVELS]).mean() for s, o in ((a, b), (b, a)))
    move_together = gaps.std() < min(s.past_quantiles[:, LEVELS].mean(axis=1).std() for s in (a, b))
    return bool(
        gaps.min() < -side * now.mean() < 1.5 * gaps.max() and crossed < own * (1 if move_together else 0.4)
    )
