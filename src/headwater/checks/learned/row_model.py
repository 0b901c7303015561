"""Predicts a day's number of rows, by a small Poisson regression on its input rows, the weekday and the trend."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache

import numpy as np

from headwater.checks.learned.statistics import Floats, middle
from headwater.state.profiles import Profile

_HALF_LIFE_DAYS = 10
_ENOUGH_TO_TELL_A_HOLIDAY = 15  # the days needed to tell a holiday from a weekday that is always quiet
# How firmly the intercept, input rows, trend and weekdays are pulled to no effect, in days' worth of evidence.
_RIDGE = np.diag([0, 0.05, 0.05, *[0.01] * 7])


@dataclass(frozen=True)
class RowModel:
    """A model of a table's daily number of rows, from its history. It is fitted when that is first needed."""

    days: tuple[date, ...]
    read: tuple[int, ...]
    rows: tuple[int, ...]
    _predictions: dict[tuple[date, int], float] = field(default_factory=dict, compare=False)

    def predict(self, day: date, rows_read: int) -> float:
        """Return the expected number of rows on a day, given how many rows its inputs have."""
        if (day, rows_read) not in self._predictions:
            offset, (weights, _) = self._offsets([rows_read]), self._fitted
            logarithm = self._features([day], offset)[0] @ weights + offset[0] * self.proportional
            self._predictions[day, rows_read] = float(np.exp(logarithm))
        return self._predictions[day, rows_read]

    @property
    def spread(self) -> float:
        """The spread of the logarithm of past days' rows around its predictions."""
        return self._fitted[1]

    @cached_property
    def proportional(self) -> bool:
        """Whether rows follow the input's, as a filter's or a join's do and a summary's do not."""
        if not self._usual_input:
            return False
        offset, logs = self._offsets(self.read), self._logs
        if not offset.any():
            return self.rows[-1] >= self.read[-1] / 2
        return bool(np.std(logs - offset) <= np.std(logs))

    @cached_property
    def _usual_input(self) -> float:
        return middle(np.array(self.read))

    @cached_property
    def _logs(self) -> Floats:
        logs: Floats = np.log(np.maximum(self.rows, 0.5))
        return logs

    @cached_property
    def _fitted(self) -> tuple[Floats, float]:
        """The weights and the spread, by iteratively reweighted least squares."""
        rows, logs, offset = np.array(self.rows, float), self._logs, self._offsets(self.read)
        features, offset = self._features(self.days, offset), offset * self.proportional
        recency = 0.5 ** (np.array([(self.days[-1] - day).days for day in self.days]) / _HALF_LIFE_DAYS)
        # The fit spends some of the days on itself, so new days stray further than these do.
        further = np.sqrt(len(rows) / max(len(rows) - 7, 1))
        fitted, trust = logs, np.ones(len(rows))
        for step in range(5):
            mean = np.exp(fitted)
            weighted = features.T * (recency * trust * mean / (mean.sum() / len(mean)))
            target = fitted - offset + (rows - mean) / mean
            weights = np.linalg.solve(weighted @ features + _RIDGE, weighted @ target)
            fitted = features @ weights + offset
            errors = np.abs(logs - fitted)
            spread = 1.4826 * middle(errors) * further
            if step and len(rows) >= _ENOUGH_TO_TELL_A_HOLIDAY:
                # A day far from the fit, such as a holiday, loses weight.
                trust = np.minimum(1, (2 * spread + 0.02) / np.maximum(errors, 1e-9)) ** 2
        return weights, float(spread)

    def _offsets(self, read: Sequence[int]) -> Floats:
        return np.log((np.array(read) + 0.5) / (self._usual_input + 0.5))

    def _features(self, days: Sequence[date], offsets: Floats) -> Floats:
        features = np.zeros((len(days), len(_RIDGE)))
        features[:, 0], features[:, 1] = 1, offsets
        # The trend is not carried far past the last day seen.
        features[:, 2] = [min((day - self.days[-1]).days, 7) / 28 for day in days]
        features[np.arange(len(days)), [3 + day.weekday() for day in days]] = 1
        return features


_shared_model = lru_cache(4096)(RowModel)  # a step that keeps every row has the history of the step before it


def fit(history: Sequence[Profile]) -> RowModel:
    """Return the model of the profiles of some days, oldest first."""
    return _shared_model(
        *zip(*[(profile.day, profile.rows_read, profile.rows) for profile in history], strict=True)
    )
