"""How large one column's numbers are in each segment, and how far that has moved."""

from functools import cached_property
from typing import Any

import numpy as np

from headwater.checks.learned.panel import Panel
from headwater.checks.learned.segments import Sum


class Levels:
    """The level of one column in each segment of a panel, by day.

    A level is the mean logarithm of the values' sizes.
    """

    def __init__(self, panel: Panel, at: int) -> None:
        self.series = panel.history.columns[panel.columns[at]]
        self.counts, self._logs, self.totals = (
            panel.sums(which)[:, :, at] for which in (Sum.NONZERO, Sum.LOGS, Sum.VALUES)
        )

    @cached_property
    def _known(self) -> Any:
        return self.counts > 0

    @cached_property
    def _levels(self) -> Any:
        return self._logs / np.maximum(self.counts, 1)

    @cached_property
    def _own(self) -> Any:
        """How far each segment is from its own mean."""
        return (self._levels - _mean(self._levels[:-1], self._known[:-1])) * self._known

    @cached_property
    def _moves(self) -> Any:
        """How far each segment is from its own mean, less what that day did to all the segments."""
        ordered, count = np.sort(np.where(self._known, self._own, np.inf), axis=1), self._known.sum(axis=1)
        shared = np.where(count > 2, ordered[np.arange(len(count)), count // 2], 0)
        return (self._own - shared[:, None]) * self._known

    @property
    def is_calm(self) -> bool:
        """Whether the segments seldom move together. If they do, a real event can also move just one of them."""
        shared = _mean((self._own - self._moves)[:-1].T, self._known[:-1].T)
        return bool(shared.std() < 0.12)

    @cached_property
    def _steps(self) -> Any:
        """Each earlier day's move from the day before it, or 0 where either is unknown."""
        return np.diff(self._moves[:-1], axis=0) * (self._known[1:-1] & self._known[:-2])

    @cached_property
    def _errors(self) -> tuple[Any, Any]:
        """Each segment's error when it is predicted by its mean, and when by its day before."""
        known = self._known[:-1]
        return np.sqrt(_mean(self._moves[:-1] ** 2, known)), np.sqrt(
            _mean(self._steps**2, known[1:] & known[:-1])
        )

    @cached_property
    def change(self) -> Any:
        """Each segment's distance today from the better of those two predictions."""
        by_mean, by_step = self._errors
        return self._moves[-1] - np.where(by_step < by_mean, self._moves[-2], 0)

    @property
    def spread(self) -> Any:
        """The usual size of `change`, which is greater on a day with fewer rows."""
        fewer = self.counts[:-1].mean(axis=0) / np.maximum(self.counts[-1], 1)
        return np.minimum(*self._errors) * np.sqrt(np.maximum(fewer, 1))

    @cached_property
    def beyond(self) -> Any:
        """How far each segment is outside all that it has shown."""
        past, today = self._moves[:-1], self._moves[-1]
        return np.maximum(today - past.max(axis=0), past.min(axis=0) - today)

    @property
    def stand_out(self) -> Any:
        """Which regular segments are well outside all that they have shown, by a move of their own."""
        half = np.abs(self.change) / 2
        return (self._known[:-1].mean(axis=0) >= 0.9) & (self.beyond > half) & (np.abs(self._own[-1]) > half)

    def wildest_like(self, segments: Any) -> float:
        """Return the largest earlier jump in a day by any segment that is about as large as these, or larger."""
        level, count = self._levels[-2], self.counts[-2]
        alike = (level > level[segments].max() - 1.5) & (count >= count[segments].min() / 2)
        return float(np.abs(self._steps[:, alike]).max(initial=0))


def have_moved(panel: Panel, by: float) -> Any:
    """Return which levels, by segment and column, differ from the day before by over `by`, with their means too."""
    filled, logs, totals = (panel.sums(which)[-2:] for which in (Sum.NONZERO, Sum.LOGS, Sum.VALUES))
    counts = np.maximum(filled, 1)
    levels, means = logs / counts, np.log(np.maximum(np.abs(totals) / counts, 1e-30))
    typical, in_sum = levels[1] - levels[0], means[1] - means[0]
    return (filled > 0).all(axis=0) & (np.abs(typical) > by) & (in_sum * typical > 0.5 * typical**2)


def _mean(values: Any, known: Any) -> Any:
    return values.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
