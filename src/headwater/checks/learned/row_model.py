"""Predicts a day's number of rows, by a small Poisson regression on its input rows, the weekday and the trend."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np

from headwater.checks.learned.statistics import Floats, middle
from headwater.state.profiles import Profile

_HALF_LIFE_DAYS = 10
_ENOUGH_TO_TELL_A_HOLIDAY = 15  # the days needed to tell a holiday from a weekday that is always quiet
# How firmly the intercept, input rows, trend and weekdays are pulled to no effect, in days' worth of evidence.
_RIDGE = np.array([0, 0.05, 0.05, *[0.01] * 7])


@dataclass(frozen=True)
class RowModel:
    """A fitted model of a table's daily number of rows."""

    weights: Floats
    proportional: bool  # whether rows follow the input's, as a filter's or a join's do and a summary's do not
    last: date
    usual_input: float
    spread: float  # of the logarithm of past days' rows around its predictions

    def predict(self, day: date, rows_read: int) -> float:
        """Return the expected number of rows on a day, given how many rows its inputs have."""
        features, offset = _features([day], [rows_read], self.last, self.usual_input)
        return float(np.exp(features[0] @ self.weights + offset[0] * self.proportional))


def fit(history: Sequence[Profile]) -> RowModel:
    """Fit a model to the profiles of some days, oldest first."""
    return _fit(*zip(*((profile.day, profile.rows_read, profile.rows) for profile in history), strict=True))


@lru_cache(4096)  # a step that keeps every row has the history of the step before it
def _fit(days: Sequence[date], read: Sequence[int], counts: Sequence[int]) -> RowModel:
    rows, usual_input = np.array(counts, float), middle(np.array(read))
    features, offset = _features(days, read, days[-1], usual_input)
    logs = np.log(np.maximum(rows, 0.5))
    proportional = bool(
        usual_input and (np.std(logs - offset) <= np.std(logs) and (offset.any() or rows[-1] >= read[-1] / 2))
    )
    offset = offset * proportional
    recency = 0.5 ** (np.array([(days[-1] - day).days for day in days]) / _HALF_LIFE_DAYS)
    fitted, trust = logs, np.ones(len(rows))
    # Iteratively reweighted least squares. A day far from the fit, such as a holiday, loses weight.
    for step in range(5):
        mean = np.exp(fitted)
        weight = recency * trust * mean / mean.mean()
        target = fitted - offset + (rows - mean) / mean
        weights = np.linalg.solve(
            features.T * weight @ features + np.diag(_RIDGE), features.T * weight @ target
        )
        fitted = features @ weights + offset
        errors = np.abs(logs - fitted)
        # The fit has spent some of the days on itself, so new days stray further than these did.
        spread = 1.4826 * middle(errors) * np.sqrt(len(rows) / max(len(rows) - 7, 1))
        if step and len(rows) >= _ENOUGH_TO_TELL_A_HOLIDAY:
            trust = np.minimum(1, (2 * spread + 0.02) / np.maximum(errors, 1e-9)) ** 2
    return RowModel(weights, proportional, days[-1], usual_input, float(spread))


def _features(
    days: Sequence[date], read: Sequence[int], last: date, usual_input: float
) -> tuple[Floats, Floats]:
    offset = np.log((np.array(read) + 0.5) / (usual_input + 0.5))
    features = np.zeros((len(days), len(_RIDGE)))
    features[:, 0], features[:, 1] = 1, offset
    # The trend is not carried far past the last day seen.
    features[:, 2] = [min((day - last).days, 7) / 28 for day in days]
    features[np.arange(len(days)), [3 + day.weekday() for day in days]] = 1
    return features, offset
