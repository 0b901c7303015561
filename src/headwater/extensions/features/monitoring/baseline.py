"""The baseline that is fitted once to the reference period: how to encode rows, and what outcome to expect.

The monitored model's predictions play no part, so verdicts are the same for a good model, a bad one, or a new one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from headwater.checks.learned.statistics import Floats
from headwater.extensions.features.monitoring.fitting import Scale, left_out, logistic, spline
from headwater.extensions.features.monitoring.summaries import Bins, Coding, PeriodSummary

FEWEST_LABELS = 100
_GRID = np.linspace(0.001, 0.999, 101)
_COMMON = 0.03  # a rarer level is adjusted for, but is not tested as a direction
_MOST_PAIRS, _ROWS_A_PAIR = 30, 100


@dataclass(frozen=True)
class EncodedSample:
    """A period's sample as numeric matrices, with one row for each sampled row."""

    summary: PeriodSummary
    columns: Floats  # a spline basis for each feature, and the interactions that affect the outcome
    directions: Floats  # a few summaries of each feature, with unit variance, along which shifts are tested
    outcomes: Floats  # the label as a number, or a column for each class
    scores: Floats  # the outcomes that the baseline predicts from the features


class _Feature:
    """Encodes one column as basis columns and directions, by the reference's quantiles or levels."""

    def __init__(self, bins: Bins, values: Floats) -> None:
        self._bins = bins
        present = values[~np.isnan(values)]
        self._grid = np.quantile(present, _GRID, method="nearest") if len(present) else np.zeros(len(_GRID))

    def encode(self, values: Floats) -> tuple[Floats, Floats]:
        if self._bins.edges is None:
            levels = (values[:, None] == np.arange(self._bins.size)).astype(float)
            return levels, levels
        missing, (low, middle, high) = np.isnan(values), self._grid[[0, 50, -1]]
        filled = np.where(missing, middle, values)
        rank = (self._grid.searchsorted(filled, "left") + self._grid.searchsorted(filled, "right")) / 202
        # Clipping keeps outliers distinct from the reference's extremes, but stops them from dominating a fit.
        width = (high - low) or 1
        curve = spline(
            (np.clip(filled, low - width, high + width) - middle) / width, (self._grid - middle) / width
        )
        directions = np.column_stack([rank, np.abs(rank - 0.5), missing])
        return np.column_stack([curve, missing]), directions


class Baseline:
    """A regression of the label on the features, fitted to the reference period."""

    def __init__(self, coded: Coding) -> None:
        self._coded, self.is_regression = coded, coded.label.edges is not None

    def fit(self, reference: PeriodSummary) -> Self:
        """Learn the encoding from the reference, and the regression too if it has enough labels."""
        coded = self._coded
        self._features = [_Feature(b, v) for b, v in zip(coded.features, reference.values.T, strict=True)]
        known = reference.known
        self.has_labels = bool(known.sum() >= FEWEST_LABELS)
        columns, directions, owners = self._blocks(reference)
        self._kept = np.flatnonzero(directions.var(axis=0) >= _COMMON / 2)
        self.owners = [owners[at] for at in self._kept]  # the feature of each direction
        self._scales = Scale(columns), Scale(directions[:, self._kept])
        self._pairs = np.zeros((2, 0), int)
        self._coefficients = np.zeros((columns.shape[1] + 1, 1))
        labels = reference.labels[known] if self.has_labels else np.zeros(1)
        self._label = _Feature(coded.label, labels)
        self._label_scale = Scale(labels[:, None])
        # Of two classes, one column is enough.
        classes = np.unique(labels)
        self._classes = classes[:1] if len(classes) == 2 else classes
        if not self.has_labels:
            self.reference = self.encode(reference)
            return self
        self._coefficients = np.zeros((columns.shape[1] + 1, 1 if self.is_regression else len(self._classes)))
        encoded = self.encode(reference)
        left = encoded.outcomes[known] - self._learn(encoded)[1]
        self._pairs = _strongest_pairs(encoded.directions[known], left, np.array(self.owners))
        self._coefficients = np.zeros((len(self._coefficients) + self._pairs.shape[1], left.shape[1]))
        self._coefficients, unseen = self._learn(self.encode(reference))
        self.reference = self.encode(reference)
        # A row's own label must not raise its score, as it cannot in a later period.
        self.reference.scores[known] = unseen
        return self

    def encode(self, summary: PeriodSummary) -> EncodedSample:
        columns, directions, _ = self._blocks(summary)
        directions = self._scales[1](directions[:, self._kept])
        products = directions[:, self._pairs[0]] * directions[:, self._pairs[1]]
        columns = np.column_stack([np.ones(len(columns)), self._scales[0](columns), products])
        if self.is_regression:
            outcomes = np.clip(self._label_scale(summary.labels[:, None]), -20, 20)
        else:
            outcomes = (summary.labels[:, None] == self._classes).astype(float)
        return EncodedSample(summary, columns, directions, outcomes, columns @ self._coefficients)

    def label_columns(self, labels: Floats) -> Floats:
        return self._label.encode(labels)[0]

    @cached_property
    def _labelling(self) -> Floats | None:
        return labelling(self.reference)

    def chance_of_label(self, encoded: EncodedSample) -> Floats:
        """Return the probability that each row would have had a label in the reference period."""
        return chance_of_label(encoded, self._labelling)

    def _learn(self, encoded: EncodedSample) -> tuple[Floats, Floats]:
        columns, outcomes = encoded.columns[encoded.summary.known], encoded.outcomes[encoded.summary.known]
        fits = (left_out(columns, outcomes, strength) for strength in (1, 30, 1000))
        return min(fits, key=lambda fit: ((fit[1] - outcomes) ** 2).sum())

    def _blocks(self, summary: PeriodSummary) -> tuple[Floats, Floats, list[int]]:
        encoded = [
            feature.encode(values) for feature, values in zip(self._features, summary.values.T, strict=True)
        ]
        owners = [at for at, (_, directions) in enumerate(encoded) for _ in directions.T]
        return np.column_stack([c for c, _ in encoded]), np.column_stack([d for _, d in encoded]), owners


def labelling(encoded: EncodedSample) -> Floats | None:
    """Return the coefficients of a logistic fit of which rows have a label, or None if all have."""
    known = encoded.summary.known
    return None if known.all() else logistic(encoded.columns, known.astype(float), encoded.summary.weights)


def chance_of_label(encoded: EncodedSample, fit: Floats | None) -> Floats:
    return np.ones(len(encoded.columns)) if fit is None else np.asarray(expit(encoded.columns @ fit))


def _strongest_pairs(directions: Floats, left: Floats, owners: np.ndarray) -> np.ndarray:
    """Return the pairs of directions, of different features, whose products best explain the residuals `left`."""
    strength = sum(((directions.T * column) @ directions) ** 2 for column in left.T)
    strength = strength / np.maximum((directions.T**2 * (left**2).sum(axis=1)) @ directions**2, 1e-9)
    pairs = np.array(np.nonzero(owners[:, None] < owners))
    found = strength[pairs[0], pairs[1]]
    best = np.argsort(-found, kind="stable")[: min(_MOST_PAIRS, len(left) // _ROWS_A_PAIR)]
    return pairs[:, best[found[best] > 9]]
