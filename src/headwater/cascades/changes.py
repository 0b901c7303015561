"""Finds the spells in which a measure left the range of the days before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from headwater.cascades.measures import Floats, Measure

BASELINE_DAYS = 28
_SETTLED_AFTER = 12  # days; a shorter baseline has not yet shown how far a measure wanders
FAINT = 0.25


@dataclass(frozen=True)
class Change:
    measure: Measure
    first: int  # positions in the table's timeline
    last: int
    # How far beyond the usual range it lies, in widths of that range. At 1 it is hardly ever chance.
    strength: float
    before: float
    after: float


def find_changes(
    measures: Sequence[Measure], days: Sequence[date], ordinary: Sequence[bool], *, daily: bool
) -> Iterator[Change]:
    """Only `ordinary` days make up a baseline."""
    values = np.column_stack([measure.values for measure in measures])
    noise = np.column_stack([measure.noise for measure in measures])
    numbers = np.array([day.toordinal() for day in days])
    for start in range(1, len(days)):
        before = np.flatnonzero(ordinary[:start])[-BASELINE_DAYS:]
        if not len(before):
            continue
        usual = _Usual(values[before], noise[before], numbers[before], daily)
        eve, onset = usual.distance(values[start - 1 : start + 1], numbers[start - 1 : start + 1])
        # A held day joins no baseline, so the days of a spell after it would each look like its first.
        is_new = ~(eve * np.sign(onset) > np.abs(onset) / 4)
        if daily and len(before) < _SETTLED_AFTER:
            is_new &= ~_keeps_going(values[start - 1 : start + 3])
        if not len(moved := np.flatnonzero((np.abs(onset) >= FAINT) & is_new)):
            continue
        size = np.abs(onset[moved])
        later = usual.distance(values[start:], numbers[start:])[:, moved] * np.sign(onset[moved])
        lengths, strengths = _spells(later, size)
        for at, length, strength in zip(moved.tolist(), lengths.tolist(), strengths.tolist(), strict=True):
            after = float(np.sort(values[start : start + length, at])[(length - 1) // 2])
            yield Change(
                measures[at], start, start + length - 1, strength, usual.level(at, numbers[start]), after
            )


def _keeps_going(values: Floats) -> NDArray[np.bool_]:
    """A counter leaves a short baseline behind on every day, and not in one step."""
    first, *later = np.diff(values, axis=0)
    going: NDArray[np.bool_] = np.all([step * np.sign(first) > np.abs(first) / 3 for step in later], axis=0)
    return going & bool(later)


def _spells(distances: Floats, onset: Floats) -> tuple[NDArray[np.int_], Floats]:
    """A spell lasts until two days in a row are back to normal, or the last day is."""
    back = ~(distances > np.minimum(onset / 4, 1))
    ended = back & np.vstack((back[1:], np.ones_like(back[:1])))
    lasting = np.cumprod(~ended, axis=0).astype(bool)
    lengths = lasting.sum(axis=0)
    # A faint first day is not the start of a strong spell that happens to follow it.
    mean = (np.clip(np.nan_to_num(distances), 0, 2 * onset) * lasting).sum(axis=0) / lengths
    return lengths, mean * (1 + np.log2(np.minimum(lengths, 8)) / 5)


class _Usual:
    """The range of each measure over a baseline: of all its days, and of each weekday."""

    def __init__(self, values: Floats, noise: Floats, days: NDArray[np.int_], daily: bool) -> None:
        ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
        trimmed = known // 10
        self._middle = _at(ordered, (known - 1) // 2)
        self._low, self._high = _at(ordered, trimmed), _at(ordered, known - 1 - trimmed)
        least, most = ordered[0], _at(ordered, known - 1)
        floor = _at(np.sort(noise, axis=0), (known - 1) // 2)
        # A column that is mostly 0 has no noise to go by, but has shown what sizes it takes.
        floor = np.maximum(floor, 0.01 * (most - least))
        self._floor = np.where(floor > 0, floor, np.maximum(np.nan_to_num(noise).max(axis=0), 1))
        # What has happened once is half expected again.
        self._below, self._above = (self._low - least) / 2, (most - self._high) / 2
        self._trust = np.minimum(known / _SETTLED_AFTER, 1) ** 0.75 if daily else 1
        self._weekly = self._weekdays(values, days) if daily else None

    def distance(self, values: Floats, days: NDArray[np.int_]) -> Floats:
        width = self._high - self._low + self._floor
        found = np.maximum(values - self._high, 0) / (width + self._above)
        found -= np.maximum(self._low - values, 0) / (width + self._below)
        if self._weekly:
            levels, wander = self._weekly
            off = values - levels[days % 7]
            weekly = np.sign(off) * np.maximum(np.abs(off) - wander, 0) / (2 * wander + self._floor)
            found = np.where(np.isnan(weekly), found, weekly)
        distances: Floats = found * self._trust
        return distances

    def level(self, at: int, day: int) -> float:
        on_weekday = self._weekly[0][day % 7, at] if self._weekly else np.nan
        return float(self._middle[at] if np.isnan(on_weekday) else on_weekday)

    def _weekdays(self, values: Floats, days: NDArray[np.int_]) -> tuple[Floats, Floats] | None:
        """Each weekday's level, and how far days stray from a week before. NaN where weekdays are alike."""
        later, sooner = np.nonzero(days[:, None] - days == 7)
        if len(later) < 6:
            return None
        steps = np.sort(np.abs(values[later] - values[sooner]), axis=0)
        wander = steps[-1 - len(steps) // 8]
        levels = np.full((7, values.shape[1]), np.nan)
        for weekday in range(7):
            if len(alike := np.sort(values[days % 7 == weekday], axis=0)) >= 2:
                levels[weekday] = (alike[len(alike) // 2] + alike[(len(alike) - 1) // 2]) / 2
        return np.where(3 * wander < self._high - self._low, levels, np.nan), wander


def _at(ordered: Floats, positions: NDArray[np.int_]) -> Floats:
    return ordered[np.maximum(positions, 0), np.arange(ordered.shape[1])]
