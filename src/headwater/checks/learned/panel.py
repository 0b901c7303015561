"""The history of a table's segments. A segment is the rows that share a value, such as one store's."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from headwater.checks.learned.baseline import ENOUGH_DAYS
from headwater.checks.learned.history import ProfileHistory, Series
from headwater.checks.learned.segments import NAMES_A_KEY, Sum, unpack
from headwater.checks.learned.shares import Share
from headwater.project.phrases import some
from headwater.state.profiles import Profile


class Panel:
    """The rows and sums of one column's regular segments, which are those that have rows on most days.

    Arrays are indexed by day first, with today last.
    """

    def __init__(self, history: ProfileHistory, name: str, days: Sequence[Profile]) -> None:
        self.history, self.name, self.days = history, name, days
        self.series = history.columns[name]
        self.columns = history.today.segments[name].columns

    @cached_property
    def _stacked(self) -> tuple[Any, Any, Any, Any]:
        """Every day's segments, one after another: the day's position, the key, the rows and the sums."""
        keys, rows, sums = zip(
            *(unpack(p.segments[self.name]) for p in (*self.days, self.history.today)), strict=True
        )
        return (
            np.repeat(np.arange(len(keys)), [*map(len, keys)]),
            np.concatenate(keys),
            np.concatenate(rows),
            sums,
        )

    @cached_property
    def _regular(self) -> tuple[Any, Any, Any]:
        """The regular segments' keys, which of the stacked ones are theirs, and the position of each of those."""
        day, keys, _, _ = self._stacked
        distinct, position = np.unique(keys, return_inverse=True)
        is_regular = np.bincount(position, day < len(self.days)) >= 0.7 * len(self.days)
        theirs = is_regular[position]
        return distinct[is_regular], theirs, (is_regular.cumsum() - 1)[position[theirs]]

    @property
    def keys(self) -> Any:
        """The key of each regular segment's value."""
        return self._regular[0]

    @cached_property
    def rows(self) -> Any:
        """The number of rows, by day and segment."""
        (day, _, counts, _), (keys, theirs, position) = self._stacked, self._regular
        rows = np.zeros((len(self.days) + 1, len(keys)))
        rows[day[theirs], position] = counts[theirs]
        return rows

    @cached_property
    def _sums(self) -> Any:
        (day, _, _, each), (_, theirs, position) = self._stacked, self._regular
        sums = np.zeros((*self.rows.shape, len(Sum), len(self.columns)), np.float32)
        sums[day[theirs], position] = np.concatenate(each)[theirs]
        return sums if np.isfinite(sums).all() else np.nan_to_num(sums, copy=False)

    def sums(self, which: Sum) -> Any:
        """Return one kind of sum, by day, segment and column."""
        return self._sums[:, :, which]

    @cached_property
    def totals(self) -> Any:
        """Each day's rows, in any segment."""
        day, _, counts, _ = self._stacked
        return np.bincount(day, counts)

    @property
    def sizes(self) -> Any:
        """Each day's number of segments, regular or not."""
        return np.bincount(self._stacked[0])

    @cached_property
    def is_fixed(self) -> bool:
        """Whether segments nearly always have as many rows as the day before, as timed readings or a list do."""
        return bool((self.rows[1:-1] == self.rows[:-2]).mean() > 0.85)

    @cached_property
    def names_things(self) -> bool:
        """Whether its values are ids. A measurement in whole numbers has other values, in other shares, each day."""
        if self.series.now.kind == "text" or NAMES_A_KEY.search(self.name):
            return True
        if (self.rows[:-1].sum(axis=1) < 0.95 * self.totals[:-1]).any():
            return False
        shares = self.rows[:-1] / self.totals[:-1, None]
        is_steady = np.abs(np.diff(shares, axis=0)).sum(axis=1).mean() < 0.5
        return self.is_fixed or bool(is_steady and self.series.quantiles[0] > 0)  # a count is often 0

    @cached_property
    def measures(self) -> list[int]:
        """The positions of the columns of numbers that are judged by these segments."""
        history = self.history
        return [
            at
            for at, name in enumerate(self.columns)
            if name != self.name
            and history.columns[name].now.kind == "number"
            and history.columns[name].has_history
            and not history.columns[name].labels_the_day
            and history.tolerance("segment", name) is not None
        ]

    def nulls(self) -> Any:
        """Return the number of nulls, by day, segment and column."""
        return self.rows[..., None] - self.sums(Sum.FILLED)

    def zeros(self) -> Any:
        """Return the number of zeros, by day, segment and column."""
        return self.sums(Sum.FILLED) - self.sums(Sum.NONZERO)

    def describe(self, segments: Any) -> str:
        """Return "where store is 7", for the segments that a mask picks."""
        keys = self.keys[segments]
        if self.series.now.kind == "number":
            return f"where {self.name} is {some((f'{value:.15g}' for value in keys.view(np.float64)), 3)}"
        names = [self.series.show(f"{key:x}") for key in keys.tolist()]
        if not all(names):
            texts = self.history.texts(self.name, self.days[-1].day)
            names = [repr(texts[key]) for key in map("{:x}".format, keys.tolist()) if key in texts] or [None]
        return (
            f"where {self.name} is {some(names, 3)}"
            if all(names)
            else f"for {len(keys)} of the values of {self.name}"
        )


def panels_of(history: ProfileHistory) -> list[Panel]:
    """Return a panel for each column whose history shows it to name segments."""
    if history.panels is not None:
        return history.panels
    found = []
    for name, today in history.today.segments.items():
        days = [
            p
            for p in history.columns[name].days
            if name in p.segments and p.segments[name].columns == today.columns
        ]
        if (
            len(days) >= ENOUGH_DAYS
            and len((panel := Panel(history, name, days)).keys) > 1
            and panel.names_things
        ):
            found.append(panel)
    history.panels = found
    return found


def explained_by_segments(
    panels: Sequence[Panel], series: Series, share: Share, counts: Callable[[Panel], Any]
) -> str:
    """Return a remark if a surge is only more rows in the segments that always have such values, and otherwise "".

    Guests have no birthday on record, so a day with many guests has many nulls.
    """
    for panel in panels:
        if series.name in panel.columns and series.name != panel.name:
            past = counts(panel)[:-1, :, panel.columns.index(series.name)]
            expected = (past.sum(axis=0) / panel.rows[:-1].sum(axis=0)) @ panel.rows[-1] / panel.totals[-1]
            if share.today - expected < 0.3 * (share.today - share.usual):
                return f"; more rows have the values of {panel.name} with which it usually is"
    return ""
