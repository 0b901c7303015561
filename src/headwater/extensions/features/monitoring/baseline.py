"""What is learned once from the reference: how to lay rows out as columns, and what outcome each row suggests.

The model's own predictions play no part, so verdicts are the same for a good model, a bad one, or a new one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from headwater.checks.learned.statistics import Floats
from headwater.extensions.features.monitoring.fitting import Scale, left_out, logistic, spline
from headwater.extensions.features.monitoring.summaries import Bins, Coding, PeriodSummary

FEWEST_LABELS = 100
_GRID = np.linspace(0.001, 0.999, 101)
_COMMON = 0.03  # a rarer level is adjusted for, but is no direction of its own
_MOST_PAIRS, _ROWS_A_PAIR = 30, 100


@dataclass(frozen=True)
class Laid:
    """A sample as columns."""

    summary: PeriodSummary
    columns: Floats  # enough to fit a curve in each feature, and the products that bear on the outcome
    directions: Floats  # a few for each feature, with unit variance
    outcomes: Floats  # the label as a number, or a column for each class
    scores: Floats  # the outcomes that the features suggest


class _Feature:
    def __init__(self, bins: Bins, values: Floats) -> None:
        self._bins = bins
        present = values[~np.isnan(values)]
        self._grid = np.quantile(present, _GRID, method="nearest") if len(present) else np.zeros(len(_GRID))

    def lay(self, values: Floats) -> tuple[Floats, Floats]:
        if self._bins.edges is None:
            levels = (values[:, None] == np.arange(self._bins.size)).astype(float)
            return levels, levels
        missing, (low, middle, high) = np.isnan(values), self._grid[[0, 50, -1]]
        filled = np.where(missing, middle, values)
        rank = (self._grid.searchsorted(filled, "left") + self._grid.searchsorted(filled, "right")) / 202
        # Far values are kept apart from the last of the reference's, but cannot take over a fit.
        width = (high - low) or 1
        curve = spline(
            (np.clip(filled, low - width, high + width) - middle) / width, (self._grid - middle) / width
        )
        directions = np.column_stack([rank, np.abs(rank - 0.5), missing])
        return np.column_stack([curve, missing]), directions


class Baseline:
    def __init__(self, coded: Coding, reference: PeriodSummary) -> None:
        self.is_regression = coded.label.edges is not None
        self._features = [_Feature(b, v) for b, v in zip(coded.features, reference.values.T, strict=True)]
        known = reference.known
        self.has_labels = bool(known.sum() >= FEWEST_LABELS)
        columns, directions, owners = self._blocks(reference)
        self._kept = np.flatnonzero(directions.var(axis=0) >= _COMMON / 2)
        self.owners = [owners[at] for at in self._kept]  # the feature of each direction
        self._scales = Scale(columns), Scale(directions[:, self._kept])
        self._pairs = np.zeros((2, 0), int)
        self._fit = np.zeros((columns.shape[1] + 1, 1))
        labels = reference.labels[known] if self.has_labels else np.zeros(1)
        self._label = _Feature(coded.label, labels)
        self._label_scale = Scale(labels[:, None])
        # Of two classes, one says all.
        classes = np.unique(labels)
        self._classes = classes[:1] if len(classes) == 2 else classes
        if not self.has_labels:
            self.reference = self.lay(reference)
            return
        self._fit = np.zeros((columns.shape[1] + 1, 1 if self.is_regression else len(self._classes)))
        laid = self.lay(reference)
        left = laid.outcomes[known] - self._learn(laid)[1]
        self._pairs = _strongest_pairs(laid.directions[known], left, np.array(self.owners))
        self._fit = np.zeros((len(self._fit) + self._pairs.shape[1], left.shape[1]))
        self._fit, unseen = self._learn(self.lay(reference))
        self.reference = self.lay(reference)
        # A row's own label must not raise its score, as it cannot in a later period.
        self.reference.scores[known] = unseen

    def lay(self, summary: PeriodSummary) -> Laid:
        columns, directions, _ = self._blocks(summary)
        directions = self._scales[1](directions[:, self._kept])
        products = directions[:, self._pairs[0]] * directions[:, self._pairs[1]]
        columns = np.column_stack([np.ones(len(columns)), self._scales[0](columns), products])
        if self.is_regression:
            outcomes = np.clip(self._label_scale(summary.labels[:, None]), -20, 20)
        else:
            outcomes = (summary.labels[:, None] == self._classes).astype(float)
        return Laid(summary, columns, directions, outcomes, columns @ self._fit)

    def label_columns(self, labels: Floats) -> Floats:
        return self._label.lay(labels)[0]

    @cached_property
    def _labelling(self) -> Floats | None:
        return labelling(self.reference)

    def chance_of_label(self, laid: Laid) -> Floats:
        """For each row, had it been in the reference."""
        return chance_of_label(laid, self._labelling)

    def _learn(self, laid: Laid) -> tuple[Floats, Floats]:
        columns, outcomes = laid.columns[laid.summary.known], laid.outcomes[laid.summary.known]
        fits = (left_out(columns, outcomes, strength) for strength in (1, 30, 1000))
        return min(fits, key=lambda fit: ((fit[1] - outcomes) ** 2).sum())

    def _blocks(self, summary: PeriodSummary) -> tuple[Floats, Floats, list[int]]:
        laid = [feature.lay(values) for feature, values in zip(self._features, summary.values.T, strict=True)]
        owners = [at for at, (_, directions) in enumerate(laid) for _ in directions.T]
        return np.column_stack([c for c, _ in laid]), np.column_stack([d for _, d in laid]), owners


def labelling(laid: Laid) -> Floats | None:
    """A fit of which rows have a label, or None if all have."""
    known = laid.summary.known
    return None if known.all() else logistic(laid.columns, known.astype(float), laid.summary.weights)


def chance_of_label(laid: Laid, fit: Floats | None) -> Floats:
    return np.ones(len(laid.columns)) if fit is None else np.asarray(expit(laid.columns @ fit))


def _strongest_pairs(directions: Floats, left: Floats, owners: np.ndarray) -> np.ndarray:
    """The products of two features' directions that explain most of what each alone leaves."""
    strength = sum(((directions.T * column) @ directions) ** 2 for column in left.T)
    strength = strength / np.maximum((directions.T**2 * (left**2).sum(axis=1)) @ directions**2, 1e-9)
    pairs = np.array(np.nonzero(owners[:, None] < owners))
    found = strength[pairs[0], pairs[1]]
    best = np.argsort(-found, kind="stable")[: min(_MOST_PAIRS, len(left) // _ROWS_A_PAIR)]
    return pairs[:, best[found[best] > 9]]
