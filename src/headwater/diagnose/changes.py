"""Detects the runs of days on which a measure left the range of the days before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from headwater.diagnose.forecasts import (
    LATEST,
    WEEKDAY,
    Forecasts,
    Positions,
    damp_falls,
    forecast,
    median,
    take,
)
from headwater.diagnose.measures import Floats, Measure

FAINT = 0.25
FEWEST_DAYS = 7  # needed to tell what is usual
_SETTLED_AFTER = 12  # days; a shorter baseline has not yet shown how far a measure wanders
UNCONVINCING = 1.5  # the highest strength of a change that may well be real, and no fault


@dataclass(frozen=True)
class MeasureChange:
    """A run of days on which one measure was outside its usual range."""

    measure: Measure
    first: int  # positions in the table's timeline
    last: int
    # The distance beyond the usual range, in widths of that range. From 1 up it is hardly ever chance.
    strength: float
    before: float  # the usual value
    after: float  # on the first day

    def is_beyond(self, factor: float) -> bool:
        """Return whether a number changed its sign, or grew or shrank by more than this factor."""
        return (
            self.measure.form == "number" and not 1 / factor <= np.divide(self.after, self.before) <= factor
        )


def find_changes(
    measures: Sequence[Measure], days: Sequence[date], ordinary: Sequence[bool], *, daily: bool
) -> list[MeasureChange]:
    """Return the changes in order of first day. Only `ordinary` days make up a baseline."""
    series = _Series(measures, days, ordinary, daily)
    starts, moved = np.nonzero(series.onsets >= FAINT)
    offsets = series.offsets(starts, moved)
    each = np.arange(len(starts))
    steps = offsets[each, starts]
    is_off = offsets * np.sign(steps)[:, None] > series.halfway(starts, moved, np.abs(steps))[:, None]
    is_known, positions = ~np.isnan(offsets), np.arange(len(days))
    lasting = _lasting(is_off, is_known, starts)
    lasts = np.where(lasting, positions, 0).max(axis=1)
    strengths = series.strengths(starts, moved, offsets, lasting)
    # A held day joins no baseline, so each later day of the same change would look like a new start.
    previous_days = np.where(is_known & (positions < starts[:, None]), positions, 0).max(axis=1)
    is_new = ~is_off[each, previous_days] & ~series.keeps_going(starts, moved)
    found: list[MeasureChange] = []
    # By measure, the position in `found` and the step of each of its changes.
    earlier: dict[int, list[tuple[int, float]]] = {}
    for start, previous, last, at, step, strength in zip(
        *(figures[is_new].tolist() for figures in (starts, previous_days, lasts, moved, steps, strengths)),
        strict=True,
    ):
        recent = [
            (n, other / step) for n, other in earlier.setdefault(at, []) if found[n].last >= previous - 1
        ]
        if any(found[n].last <= start and ratio < -0.5 for n, ratio in recent):
            continue  # it is going back to what it was
        for n, ratio in recent:
            if 0 < ratio < 0.5 and strength > UNCONVINCING:  # a far larger step is a change of its own
                found[n] = replace(found[n], last=min(found[n].last, previous))
        earlier[at].append((len(found), step))
        before, after = series.usual(start, at), float(measures[at].values[start])
        found.append(MeasureChange(measures[at], start, last, strength, before, after))
    return [change for change in found if change.strength >= FAINT]


def _lasting(is_off: NDArray[np.bool_], is_known: NDArray[np.bool_], starts: Positions) -> NDArray[np.bool_]:
    """Mark the days of each change. It lasts until two days in a row are back to normal, or the last day is.

    A day with nothing to measure, such as a Sunday with no delivery, is skipped.
    """
    begun = np.arange(is_off.shape[1]) >= starts[:, None]
    normal = (begun & is_known & ~is_off).cumsum(axis=1)
    in_a_row = normal - np.maximum.accumulate(np.where(is_off, normal, 0), axis=1)
    lasting: NDArray[np.bool_] = begun & is_off & (np.maximum.accumulate(in_a_row, axis=1) < 2)
    return lasting


class _Series:
    """A table's measures by day, scaled for comparison, with each day's distance from its forecast."""

    def __init__(
        self, measures: Sequence[Measure], days: Sequence[date], ordinary: Sequence[bool], daily: bool
    ) -> None:
        self._shown = np.column_stack([measure.values for measure in measures])
        noise = np.column_stack([measure.noise for measure in measures])
        self._days, self._daily = np.array([day.toordinal() for day in days]), daily
        sizes = np.where(
            [measure.form == "count" for measure in measures], np.maximum(self._shown, 1), self._shown
        )
        self.logs = np.array([measure.is_size and daily for measure in measures]) & ~(sizes <= 0).any(axis=0)
        self._values = np.where(self.logs, np.log(sizes), self._shown)
        noise = np.where(self.logs, noise / sizes, noise)
        floor = self._floor(noise, ordinary)
        self._found: Forecasts = forecast(self._values, self.logs, floor, self._days, ordinary, daily)
        known = take(self._values, self._found.baseline)
        self._known = (~np.isnan(known)).sum(axis=1)
        self._trust = np.minimum(self._known / _SETTLED_AFTER, 1) ** 0.75 if daily else np.sign(self._known)
        # After a day a hundred times too large, the steps from day to day are a hundred times larger too.
        previous = take(noise, self._found.baseline[:, -1])
        swollen = np.where(previous > 5 * floor, 4 * previous, floor)
        self._width = 1.2 * self._found.spread + np.where(self.logs, np.fmax(floor, noise), swollen)
        errors = damp_falls(self._values - self._found.expected, self.logs)
        self.onsets = self._beyond(np.abs(errors), (slice(None), slice(None)))
        # A holiday looks like a Sunday, so a level that other weekdays have reached is weak evidence.
        outside = np.fmax(self._values - np.fmax.reduce(known, 1), np.fmin.reduce(known, 1) - self._values)
        unseen = UNCONVINCING + np.maximum(outside, 0) / self._width
        self._most = np.where(self._found.method >= WEEKDAY, unseen, np.inf)
        is_harmless = errors * np.array([measure.harmless for measure in measures]) > 0
        # A measure that has been 0 so far, such as rainfall, has no known scale.
        is_first_seen = np.array([m.form == "number" for m in measures]) & (self._found.expected == 0)
        self._most[daily & (is_first_seen | (self._known < FEWEST_DAYS))] = UNCONVINCING
        self._most[is_harmless] = UNCONVINCING / 2

    def offsets(self, starts: Positions, moved: Positions) -> Floats:
        """For each start, return how far every day is from where the measure would have been without it."""
        found, at = self._found, moved[:, None]
        method, apart = found.method[starts, moved][:, None], self._days - self._days[starts, None]
        # Use each weekday's first forecast from the start on, since it rests only on good days.
        alike = (self._days[:, None] - self._days) % 7 == 0
        upcoming = np.array([alike[:, start:].argmax(axis=1) + start for start in range(len(alike))])
        positions = np.where(apart < 0, np.arange(len(alike)), upcoming[starts])
        weekly = found.weekday[positions, at] - found.weekday[starts, moved][:, None]
        # A trend is extrapolated for a week at most.
        trend = found.trend[starts, moved][:, None] * np.minimum(apart, 7)
        course = np.where(method >= WEEKDAY, np.nan_to_num(weekly), np.where(method == LATEST, trend, 0))
        offsets: Floats = self._values.T[moved] - found.expected[starts, moved][:, None] - course
        return offsets

    def halfway(self, starts: Positions, moved: Positions, steps: Floats) -> Floats:
        """Return the offset beyond which a later day is more like the change's first day than a usual one."""
        # Without logarithms, the days of a wrong unit differ from each other as widely as from the usual.
        linear = np.minimum(steps / 2, 4 * self._width[starts, moved])
        return np.where(self.logs[moved], steps / 2, linear)

    def strengths(
        self, starts: Positions, moved: Positions, offsets: Floats, lasting: NDArray[np.bool_]
    ) -> Floats:
        """Return each change's strength: the mean over its days, raised a little for its length."""
        where, lengths = (starts[:, None], moved[:, None]), lasting.sum(axis=1)
        signs = np.sign(offsets[np.arange(len(starts)), starts])[:, None]
        distances = self._beyond(damp_falls(offsets, self.logs[moved, None]) * signs, where)
        # Clipped, so that a faint first day gains nothing from a strong change that happens to follow it.
        clipped = np.clip(np.nan_to_num(distances), 0, 1.5 * self.onsets[where])
        mean = np.where(lasting, clipped, 0).sum(axis=1) / lengths
        # A random walk stays wherever it got to, so for such a measure length is no evidence.
        is_steady = ~self._found.follows_previous[starts, moved]
        strengths = mean * (1 + is_steady * np.log2(np.minimum(lengths, 8)) / 8)
        return np.asarray(np.minimum(strengths, self._most[starts, moved]))

    def keeps_going(self, starts: Positions, moved: Positions) -> NDArray[np.bool_]:
        """Mark the starts that are steady growth and not a step, as when a counter outruns a short baseline."""
        steps = np.pad(np.diff(self._values, axis=0), ((0, 2), (0, 0)), constant_values=np.nan)
        first, second, third = (steps[starts + ahead, moved] for ahead in (-1, 0, 1))
        going = (second / first > 1 / 3) & ~(third / first <= 1 / 3)
        return np.asarray(going & (self._known[starts, moved] < _SETTLED_AFTER) & self._daily)

    def usual(self, start: int, at: int) -> float:
        """Return the value of a typical day before the start."""
        days, method = [day for day in self._found.baseline[start].tolist() if day >= 0], self._found.method
        if method[start, at] >= WEEKDAY:
            days = [day for day in days if (self._days[start] - self._days[day]) % 7 == 0] or days
        known = [value for value in self._shown[days, at].tolist() if value == value] or [np.nan]
        return float(known[-1] if method[start, at] == LATEST else sorted(known)[(len(known) - 1) // 2])

    def _beyond(self, errors: Floats, where: tuple[Positions | slice, Positions | slice]) -> Floats:
        """Return how far each error is beyond the usual range, discounted where the baseline is short."""
        beyond: Floats = (errors - self._found.spread[where] / 2) / self._width[where] * self._trust[where]
        return beyond

    def _floor(self, noise: Floats, ordinary: Sequence[bool]) -> Floats:
        """Return how far chance alone moves each measure, judged by the days before each day."""
        counted = np.where(np.asarray(ordinary)[:, None], noise, np.nan)
        floor = median(take(counted, np.maximum(np.arange(len(noise))[:, None] - np.arange(1, 8), -1)))
        floor = np.where(np.isnan(floor), median(counted[None]), floor)
        # A column that is mostly 0 has no median noise, so its largest so far is used.
        largest = take(np.fmax.accumulate(counted), np.arange(len(noise)) - 1)
        return np.where(floor > 0, floor, np.fmax(largest, 1))
