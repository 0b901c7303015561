"""The `segment` check: one store, station or region that is missing, zero, rescaled or the same as yesterday.

A table has many segments, so something is always happening to one. Each sign is therefore weighed against what all
the segments of its column have done before: where stores often close for a day, a closed store only warns.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from headwater.checks.learned.history import ProfileHistory, Sign
from headwater.checks.learned.levels import Levels, have_moved
from headwater.checks.learned.panel import Panel, panels_of
from headwater.checks.learned.segments import Sum
from headwater.checks.learned.statistics import least_fault
from headwater.project.public_holidays import holiday_on

_LEAST_FACTOR = float(np.log(1.4))
_MANY_ROWS = 10
_SURPRISE = 11  # the negative logarithm of a probability that is too small to put down to chance
Found = Iterator[tuple[int, Sign]]  # each with the number of segments that it names


def segment(history: ProfileHistory) -> Iterator[Sign]:
    """Yield a sign for segments that are missing, zero, rescaled or repeated.

    Several columns can name the same segments, so each kind of sign is given once, for the column that shows it
    best.
    """
    tuned = [(panel, t) for panel in panels_of(history) if (t := history.tolerance("segment", panel.name))]
    for check in (_missing, _zero, _rescaled, _repeated):
        if found := [pair for panel, tolerance in tuned for pair in check(panel, tolerance)]:
            yield min(found, key=lambda pair: (not pair[1].holds, pair[0]))[1]


def _unless_a_holiday(panel: Panel, sign: Sign) -> Sign:
    holiday = sign.holds and holiday_on(panel.history.context.country, panel.series.day)
    return replace(sign, message=f"{sign.message}, on {holiday}", holds=False) if holiday else sign


def _short_history_factor(panel: Panel) -> float:
    """Return how much wider the bounds must be, since a short history has not shown how far segments wander."""
    return max(1.0, 21 / len(panel.days))


def _missing(panel: Panel, tolerance: float) -> Found:
    """Yield a sign for segments that had rows on every earlier day, and have none today."""
    past, today = panel.rows[:-1], panel.rows[-1]
    gone = (today == 0) & (past > 0).all(axis=0)
    if not gone.any() or gone.mean() > 0.5:
        return
    shares = past.sum(axis=0) / panel.totals[:-1].sum()
    expected = shares * panel.totals[:, None]
    # The chance of no rows, under a negative binomial distribution.
    # A segment may by luck have been steadier than its column's others, so their dispersion is its least.
    squares, means = (past - expected[:-1]) ** 2, expected[:-1].mean(axis=0)
    shared = np.median((squares.mean(axis=0) - means) / means**2) * means
    excess = np.maximum(np.maximum((squares / expected[:-1]).mean(axis=0) - 1, shared), 1e-6)
    surprise = np.minimum(expected[-1], past[-7:].mean(axis=0)) * np.log1p(excess) / excess
    is_sure = (surprise > _SURPRISE * tolerance * np.sqrt(_short_history_factor(panel))) | panel.is_fixed
    if not (gone := gone & is_sure).any():
        return
    has_left = (past[1:] == 0) & (past[:-1] > 0) & is_sure & (shares >= shares[gone].max() / 2)
    holds = _is_unheard_of(has_left, gone) and (shares[gone].sum() > 0.01 or not _may_have_turnover(panel))
    message = f"there are no rows {panel.describe(gone)}, which had some on each of the last {len(past)} days"
    sign = Sign(panel.name, message, holds)
    is_metered = panel.is_fixed and past[-1, gone].min() > 1
    yield int(gone.sum()), sign if is_metered else _unless_a_holiday(panel, sign)


def _may_have_turnover(panel: Panel) -> bool:
    """Return whether segments come and go from a list, as shares do from an exchange's, or it is too soon to tell."""
    return panel.is_fixed and (
        int(np.count_nonzero(np.diff(panel.sizes[:-1]))) > 1 or _short_history_factor(panel) > 1
    )


def _is_unheard_of(before: Any, today: Any) -> bool:
    """Return whether something has not happened to any segment before, or only rarely and to far fewer."""
    by_day = before.sum(axis=1)
    return bool(not by_day.any() or (today.sum() > 3 * by_day.max() and np.count_nonzero(by_day) <= 2))


def _zero(panel: Panel, tolerance: float) -> Found:
    """Yield a sign for segments whose values in a column are all zero, and have never been."""
    if not panel.measures:
        return
    all_filled, all_nonzero = panel.sums(Sum.FILLED), panel.sums(Sum.NONZERO)
    hits = (all_filled[-1] > 0) & (all_nonzero[-1] == 0) & (all_nonzero[:-1] > 0).all(axis=0)
    has_hits = hits.any(axis=0)
    for at in panel.measures:
        if not has_hits[at] or panel.history.columns[panel.columns[at]].quantiles[0] > 0:
            continue
        filled, nonzero, hit = all_filled[:, :, at], all_nonzero[:, :, at], hits[:, at]
        is_zero = (filled > 0) & (nonzero == 0)
        if is_zero[-1].mean() > 0.5 + is_zero[:-1].mean():
            continue
        # A few values are zero by chance in a column that has many zeros, and so is a count that is often small.
        rate = 1 - (nonzero[:-1].sum(axis=0) + 0.5) / (filled[:-1].sum(axis=0) + 1)
        means = panel.sums(Sum.VALUES)[:, :, at] / np.maximum(filled, 1)
        has_many_rows = (filled[-1] >= 5) & (-filled[-1] * np.log(rate) > 2 * _SURPRISE * tolerance)
        never_zero = (
            filled[:-1].sum() > 1000 and (nonzero[:-1] == filled[:-1]).all() and (means[:-1] >= 0).all()
        )
        if not (hit := hit & (has_many_rows | never_zero | _is_far_from_zero(panel, at, means[:-1]))).any():
            continue
        # Where zero is a value that segments take, only one that matters to the total is news.
        weight = np.abs(means[-2] * filled[-2])
        if is_zero[:-1].any() and weight[hit].sum() < 0.02 * weight.sum():
            continue
        has_fallen = is_zero[1:-1] & (np.abs(means[:-2]) > np.abs(means[-2, hit]).max() / 10)
        holds = _is_unheard_of(has_fallen, hit)
        message = f"{panel.columns[at]} is 0 in every row {panel.describe(hit)}, as it has never been"
        sign = Sign(panel.columns[at], message, holds, size=0, also=panel.name)
        yield int(hit.sum()), _unless_a_holiday(panel, sign)


def _is_far_from_zero(panel: Panel, at: int, means: Any) -> Any:
    """Return which segments' daily means have always kept well away from zero."""
    is_whole = not (panel.history.columns[panel.columns[at]].past_quantiles[-1] % 1).any()
    keeps_its_sign = (means > 0).all(axis=0) | (means < 0).all(axis=0)
    sizes = np.abs(means)
    return keeps_its_sign & (sizes.min(axis=0) >= np.maximum(8 * is_whole, sizes.mean(axis=0) / 10))


def _rescaled(panel: Panel, tolerance: float) -> Found:
    """Yield a sign for segments whose numbers have left their usual level, while the other segments' have not."""
    # Its rows must be the ones it had: a region that is split into many rows has smaller numbers in each.
    if panel.is_fixed:
        is_comparable = panel.rows[-1] == panel.rows[-2]
    else:
        is_comparable = (panel.rows[-1] >= 3) | (panel.rows.max(axis=0) == 1)
    if not panel.measures:
        return
    moved = is_comparable[:, None] & have_moved(panel, _LEAST_FACTOR * tolerance)
    has_moves = moved.any(axis=0)
    for at in panel.measures:
        if has_moves[at] and (moved[:, at] & ((levels := Levels(panel, at)).beyond > 0)).any():
            yield from _judge_levels(panel, levels, moved[:, at], tolerance)


def _judge_levels(panel: Panel, levels: Levels, moved: Any, tolerance: float) -> Found:
    change, spread = levels.change, levels.spread * np.sqrt(_short_history_factor(panel))
    size, series = np.abs(change), levels.series
    # A value near zero has any logarithm.
    crosses_zero = series.past_quantiles[:, 10].min() < 0 < series.past_quantiles[:, 90].max()
    hit = moved & levels.stand_out & (size > tolerance * np.maximum(3 * spread, _LEAST_FACTOR))
    if not (hit := hit & ((change > 0) | ~crosses_zero)).any():
        return
    wildest = levels.wildest_like(hit)
    # One number can be corrected, or catch up. Many rows that move as one, in a steady column, have been changed.
    is_steady = size > tolerance * np.maximum(least_fault(spread), 3.5 * wildest)
    is_steady &= levels.counts[-1] >= _MANY_ROWS
    is_steady &= levels.is_calm and not crosses_zero and not series.is_saturated
    holds = hit & (is_steady | _is_a_unit(levels, spread, wildest, tolerance))
    hit = holds if holds.any() else hit & (size > np.maximum(max(1.5 * wildest, 1), 6 * spread))
    if hit.any():
        factor = float(np.exp(np.median(change[hit])))
        message = f"{series.name} is about {factor:.3g}x its usual level {panel.describe(hit)}"
        sign = Sign(series.name, message, bool(holds.any()), factor, panel.name)
        yield int(hit.sum()), sign if factor > 50 else _unless_a_holiday(panel, sign)


def _is_a_unit(levels: Levels, spread: Any, wildest: float, tolerance: float) -> Any:
    """Return which segments have moved by a power of ten, as from dollars to cents."""
    size, total = np.abs(levels.change), levels.totals[-1].astype(float)
    tens = np.round(levels.change / np.log(10))
    error = np.abs(levels.change - tens * np.log(10))
    is_a_power = (tens != 0) & (error < 3 * spread + 0.1)
    is_a_power &= size > tolerance * np.minimum(least_fault(np.maximum(spread, wildest / 2)), 3.3)
    if (levels.series.past_quantiles % 1).any():
        has_lost_its_decimals = (total % 1 == 0) & (levels.totals[:-1] % 1 != 0).any(axis=0)
        is_plain = (size > 1.2 * wildest) & (size > 6 * spread) & (error < 0.5)
        return is_a_power & (is_plain | (has_lost_its_decimals & (tens > 0)))
    # Whole numbers that were multiplied end in zeros, and those that were divided have decimals.
    ends_in_zeros = (total % 10.0 ** np.clip(tens, 1, 2) == 0) | (np.abs(total) > 2**24)
    return is_a_power & np.where(tens > 0, ends_in_zeros, total % 1 != 0)


def _repeated(panel: Panel, tolerance: float) -> Found:
    """Yield a sign for segments that have the day before's values, in every column in which they usually change."""
    if not (panel.rows[-1] == panel.rows[-2]).any():
        return
    columns = [at for at in panel.measures if not _counts_up(panel, at)]
    columns = columns or [
        at for at, name in enumerate(panel.columns) if not panel.history.columns[name].labels_the_day
    ]
    values, logs = panel.sums(Sum.VALUES)[:, :, columns], panel.sums(Sum.LOGS)[:, :, columns]
    same = (values[1:] == values[:-1]) & (logs[1:] == logs[:-1])
    is_repeat = same.all(axis=2) & (panel.rows[1:] == panel.rows[:-1]) & (panel.rows[1:] > 0)
    hit = is_repeat[-1] & ~is_repeat[:-1].any(axis=0)
    if not hit.any() or is_repeat[-1].mean() > 0.9:
        return
    # The chance of a tie in a column goes by how far it usually moves, in units of its last digit.
    moves = np.abs(np.diff(values[:-1], axis=0)).mean(axis=0)
    digit = np.where((values % 1 == 0).all(axis=(0, 1)), 1, 0.01)
    ties = np.maximum(np.minimum(digit / (2 * moves + 1e-12), 1), same[:-1].sum(axis=0) / len(same))
    ties = np.where(values[-1] == 0, 1, ties) ** np.where(panel.rows[-1] >= 5, 2, 1)[:, None]
    surprise = -np.log(np.maximum(ties, 1e-30)).sum(axis=1) - np.log(len(panel.keys))
    is_sure = (surprise > 0.7 * _SURPRISE * tolerance) & (panel.is_fixed or panel.rows[-1] >= 3)
    if (hit := hit & is_sure).any():
        # A segment that reports now and then shows that it is usual for one not to.
        before = is_repeat[:-1] & (surprise > 0) & (panel.is_fixed or panel.rows[1:-1] >= 3)
        message = f"the rows {panel.describe(hit)} repeat the values of {panel.days[-1].day}"
        yield int(hit.sum()), Sign(panel.name, message, _is_unheard_of(before, hit), 1)


def _counts_up(panel: Panel, at: int) -> bool:
    """Return whether a column is a serial number, which is new in a repeated segment too."""
    past = panel.history.columns[panel.columns[at]].past_quantiles
    return bool(len(past) > 1 and (past[1:, 50] > past[:-1, 90]).all())
