"""Finds the changes in single segments, each judged beside the other segments of the same day."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from headwater.diagnose.causes import Segment
from headwater.diagnose.changes import MeasureChange, find_changes
from headwater.diagnose.forecasts import median
from headwater.diagnose.measures import Floats, Form, Measure
from headwater.diagnose.segment_measures import SegmentMeasure, Tallies, of_segment_rows, of_segment_values
from headwater.diagnose.signals import Signals

FEWEST_DAYS = 8
_MOST_FOLLOWED, _ROWS_TO_REPEAT = 10, 5
_FACTOR, _SHARE = 1.3, 0.3  # among hundreds of segments some stray by chance, so only a large step counts
_STRENGTH = 0.75
_LARGEST_REAL_STEP = np.log(8)  # a sale or a festival may move a store's trade by up to this factor


@dataclass(frozen=True)
class SegmentChange:
    """A change in one segment, with how much it matters."""

    change: MeasureChange
    segment: Segment
    kind: tuple[str, Form]  # the same for any segment's measure of the same thing
    weight: float  # the rows that moved, by the square of how far
    effect: float  # about how far it moves the whole table's sum, as a share
    is_clear_fault: bool  # whether it is a clear sign of a fault, and unlikely to be a real event


def segment_changes(
    signals: Signals, tallies: Sequence[Tallies], column: str | None, only: str | None = None
) -> Iterator[SegmentChange]:
    """Yield the changes in a column, or with None in the rows, of every segment or of `only` one."""
    families = (f for t in tallies for f in (of_segment_values(t, column) if column else of_segment_rows(t)))
    candidates = [
        (family, at, measure) for family in families for at, measure in _with_large_steps(family, only)
    ]
    places = {id(measure): (family, at) for family, at, measure in candidates}
    measures = [measure for _, _, measure in candidates]
    for change in find_changes(measures, signals.days, signals.ordinary, daily=True) if measures else ():
        is_clear = change.first >= FEWEST_DAYS and change.strength >= _STRENGTH
        if is_clear and (found := _in_own_terms(*places[id(change.measure)], change)):
            yield found


def _with_large_steps(family: SegmentMeasure, only: str | None = None) -> Iterator[tuple[int, Measure]]:
    """Yield the measures of the segments with the largest steps, relative to the other segments on each day."""
    is_size = family.form != "share"
    if not is_size and not (family.judged > _SHARE).any():
        return
    own = np.log(family.judged) if is_size else family.judged
    moves = own - median(own[None])
    apart = (own - _median_of_others(moves))[:, :-1]
    known = np.maximum.accumulate(np.where(np.isnan(apart), 0, np.arange(len(apart))[:, None]))
    steps = np.abs(apart[1:] - np.take_along_axis(apart, known[:-1], 0))
    least = np.fmax(np.log(_FACTOR) if is_size else _SHARE, 4 * median(steps[None])[0])
    largest = np.fmax.reduce(steps)
    is_wanted = np.array(family.tallies.values) == only if only is not None else largest >= least
    ranks = (np.nanmean(family.tallies.rows[:, :-1], axis=0) * largest**2, largest / least)
    firsts = (np.argsort(-np.where(is_wanted, rank, 0), kind="stable")[:_MOST_FOLLOWED] for rank in ranks)
    for at in (at for at in np.unique(np.concatenate([*firsts])).tolist() if is_wanted[at]):
        values = np.exp(apart[:, at]) if is_size else apart[:, at]
        noise = family.noise[:, at] * (values if is_size else 1)
        yield at, Measure(family.column, family.label, family.form, values, noise, is_size=is_size)


def _median_of_others(moves: Floats) -> Floats:
    count = moves.shape[1]
    if count > 8:  # one more among many hardly moves their median
        return median(moves)[:, None]
    return np.column_stack([median(np.delete(moves, at, axis=1)) for at in range(count)])


def _is_at_fault(
    family: SegmentMeasure, first: int, at: int, step: float, usual: Callable[[Floats], float]
) -> bool:
    """Return whether a segment's step is a fault of its own, and not a side effect of another change."""
    tallies, rows = family.tallies, family.tallies.rows[first]
    if family.column is None:
        return not tallies.moved_elsewhere(first, at)
    if family.form == "share":
        counts = np.nan_to_num(family.judged) * tallies.rows
        excess = counts[first] - median(counts[None, max(first - 7, 0) : first])[0]
        elsewhere = np.nansum(excess) - excess[at]
        return bool(elsewhere <= excess[at] and elsewhere <= step / 3 * (rows.sum() - rows[at]))
    # A row that is split into several moves the mean but not the sum, and one tiny value moves neither.
    mean = np.log(abs(family.shown[first, at] / usual(family.shown)))
    total = mean + np.log(rows[at] / usual(tallies.rows))
    is_split = abs(total) < abs(step) / 3
    return not (is_split or mean / step < 1 / 3)


def _in_own_terms(family: SegmentMeasure, at: int, change: MeasureChange) -> SegmentChange | None:
    """Return a relative change restated in the segment's own figures, or None if it is small or shared."""
    first, tallies, is_share = change.first, family.tallies, family.form == "share"
    step = change.after - change.before if is_share else np.log(change.after / change.before)
    if not (step >= _SHARE if is_share else abs(step) >= np.log(_FACTOR)):
        return None

    def usual(values: Floats) -> float:
        known = [value for value in values[max(first - 7, 0) : first, at].tolist() if value == value]
        return float(statistics.median_low(known or [np.nan]))

    was, now = usual(family.judged), family.judged[first, at]
    own = now - was if is_share else np.log(now / was)
    earlier = family.judged[:first, at]
    is_unseen = not np.nanmin(earlier) / 2 < now < 2 * np.nanmax(earlier)
    is_clear_fault = family.sql is not None and (is_share or (is_unseen and abs(step) > _LARGEST_REAL_STEP))
    if not 0.4 <= own / step <= (np.inf if is_clear_fault else 1.5):
        return None  # it was the other segments that moved, or they moved with it
    if (
        family.column
        and not family.sql
        and change.last == first
        and tallies.rows[first, at] < _ROWS_TO_REPEAT
    ):
        return None  # a few values add up to the same twice by chance
    if not _is_at_fault(family, first, at, own, usual):
        return None
    value, rows = (
        tallies.values[at],
        usual(tallies.rows) if family.column is None else tallies.rows[first, at],
    )
    label = f"{family.label} where {tallies.name} is {value!r}"
    shown = Measure(
        family.column, label, family.shown_as, family.shown[:, at], change.measure.noise, family.sql
    )
    told = replace(change, measure=shown, before=usual(family.shown), after=float(family.shown[first, at]))
    all_rows = tallies.rows[first].sum() + rows - tallies.rows[first, at]
    segment = Segment(tallies.name, value, None, float(rows / all_rows))
    effect = segment.share_of_rows * abs(own if is_share else np.expm1(own))
    # A segment that is all 0, or missing, weighs about as much as one that is a hundred times off.
    weight = rows * (min(abs(step), abs(own)) * (5 if is_share else 1)) ** 2
    return SegmentChange(
        told, segment, (family.label, family.form), float(weight), float(effect), bool(is_clear_fault)
    )
