"""Names a period's drift by what has stayed the same.

Covariate drift keeps P(y|x), and label drift keeps P(x|y). Both move P(x) and P(y), so those alone cannot tell
them apart. Concept drift is a move in P(y|x) that label drift does not account for.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from headwater.checks.learned.statistics import Floats
from headwater.extensions.features.monitoring import inputs
from headwater.extensions.features.monitoring.baseline import (
    FEWEST_LABELS,
    Baseline,
    EncodedSample,
    chance_of_label,
    labelling,
)
from headwater.extensions.features.monitoring.fitting import Scale, design, spline
from headwater.extensions.features.monitoring.shifts import DailySums, Gaps, given, plain, worst_case
from headwater.extensions.features.monitoring.spec import Monitor
from headwater.extensions.features.monitoring.summaries import PeriodSummary
from headwater.state.verdicts import AS_GOOD_AS_ALL, Judgement, Kind, Shift

FEWEST_ROWS = 100
_VAGUEST = 0.25  # the standard error, in standard deviations, above which "no drift" cannot be concluded


def judge(monitor: Monitor, baseline: Baseline, summary: PeriodSummary) -> Judgement:
    """Return the kind of drift between the baseline's reference and a period, with the evidence."""
    if summary.rows < FEWEST_ROWS:
        return Judgement("unknown")
    period, tolerance = baseline.encode(summary), monitor.tolerance
    features = inputs.feature_shifts(monitor.features, baseline.reference.summary, summary, tolerance)
    moved = inputs.input_shift(baseline, period, features, tolerance)
    expected = float(summary.weights @ baseline.chance_of_label(period))
    outstanding = max(0.0, float(1 - summary.weights @ summary.known / max(expected, 1e-9)))
    drift: Kind = "covariate" if moved.moved else "none"
    so_far = Judgement(drift, outstanding=outstanding, inputs=moved, features=tuple(features))
    if not baseline.has_labels or summary.known.sum() < FEWEST_LABELS:
        return so_far
    selective = outstanding > AS_GOOD_AS_ALL and inputs.is_selective(period)
    return _with_labels(monitor, _Labelled(baseline, period), replace(so_far, selective=selective))


class _Labelled:
    """The labelled rows of the reference followed by those of the period, with the tests that compare them."""

    def __init__(self, baseline: Baseline, period: EncodedSample) -> None:
        self.baseline, self.period, self.sides = baseline, period, (baseline.reference, period)
        self.later = self.pooled([np.full(len(encoded.scores), encoded is period) for encoded in self.sides])
        self.days = self.pooled([encoded.summary.days for encoded in self.sides])
        self.outcomes = self.pooled([encoded.outcomes for encoded in self.sides])
        self.scores = self.pooled([encoded.scores for encoded in self.sides])
        self.directions = self.standard(
            np.column_stack([self.scores, self.pooled([encoded.directions for encoded in self.sides])])
        )
        self.alike = np.ones(len(self.later))

    def pooled(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(
            [a[encoded.summary.known] for a, encoded in zip(arrays, self.sides, strict=True)]
        )

    def standard(self, columns: Floats) -> Floats:
        return np.clip(Scale(columns[~self.later])(columns), -10, 10)

    def outcome(self) -> Gaps:
        """Test for a shift in P(y)."""
        columns = self.outcomes
        if self.baseline.is_regression:
            columns = np.column_stack([columns, np.abs(columns - np.median(columns[~self.later]))])
        columns = Scale(columns[~self.later])(columns)
        return plain(*(DailySums.of(columns[side], self.days[side]) for side in (~self.later, self.later)))

    def relation(self) -> tuple[Gaps, Floats]:
        """Test for a shift in P(y|x). The first direction is constant, so it tests the overall level."""
        outcomes = self.outcomes
        if self.baseline.is_regression:
            errors = np.clip(self.standard(outcomes - self.scores), -5, 5)
            outcomes = np.column_stack([errors, np.abs(errors)])
        curves = [spline(score, score[~self.later]) for score in self.scores.T]
        columns = design(self.pooled([encoded.columns[:, 1:] for encoded in self.sides]), *curves)
        directions = np.column_stack([self.alike, self.directions])
        return given(columns, outcomes, directions, self.later, self.days, self.alike)

    def inputs_by_label(self, weights: Floats) -> Gaps:
        """Test for a shift in P(x|y). The first outcomes tested are the scores."""
        labels = self.baseline.label_columns(self.pooled([encoded.summary.labels for encoded in self.sides]))
        directions = np.column_stack([self.alike, self.standard(self.outcomes)])
        return given(design(labels), self.directions, directions, self.later, self.days, weights)[0]

    def selected_alike(self) -> Floats:
        """Return weights that give each side the other's chance of getting a label, so that selection cancels out."""
        before = chance_of_label(self.baseline.reference, labelling(self.period))
        weights = self.pooled([before, self.baseline.chance_of_label(self.period)])
        return np.asarray(
            weights / np.where(self.later, weights[self.later].mean(), weights[~self.later].mean())
        )

    def hidden_selection(self) -> float:
        """Return how far P(y|x) could seem to move if labels were selected by value in a way that the scores miss."""
        known, scores = self.period.summary.known, self.period.scores
        spread = np.maximum(scores.std(axis=0), 1e-9)
        gap = np.abs(scores[known].mean(axis=0) - scores[~known].mean(axis=0)) / spread
        gap += 3 * np.sqrt(1 / known.sum() + 1 / (~known).sum())
        first = ~self.later
        fit = (self.standard(self.scores)[first] * self.standard(self.outcomes)[first]).mean(axis=0)
        fit = np.clip(fit, 1e-3, 1)
        missing = np.average(~known, weights=self.period.summary.weights)
        return float((gap * missing * np.sqrt(1 - fit**2) / fit).max())


def _with_labels(monitor: Monitor, rows: _Labelled, so_far: Judgement) -> Judgement:
    tolerance, outcome = monitor.tolerance, rows.outcome()
    relation, terms = rows.relation()
    if np.isinf(relation.errors).all():
        return so_far
    allowance = np.zeros_like(relation.sizes)
    if so_far.outstanding and monitor.labels_depend_on == "anything":
        allowance = worst_case(terms, so_far.outstanding).reshape(allowance.shape)
        if (
            so_far.outstanding > AS_GOOD_AS_ALL
            and not so_far.selective
            and (~rows.period.summary.known).any()
        ):
            # The features would reveal selection by the label's value, but not selection by the size of the error.
            shown = allowance[:1] if rows.baseline.is_regression else allowance
            shown[:, 0], shown[:, 1:] = np.minimum(shown[:, 0], rows.hidden_selection()), 0
    certain = relation.less(allowance)
    owners = [None] * (1 + rows.scores.shape[1]) + [monitor.features[at] for at in rows.baseline.owners]
    along = np.unravel_index(np.argmax(relation.z * (1 + 100 * certain.beyond(tolerance))), allowance.shape)
    is_concept = bool(certain.beyond(tolerance).any())
    is_label = outcome.beyond(tolerance).any() and _label_drift_fits(rows, so_far, relation, tolerance)
    drift: Kind = "label" if is_label else "concept" if is_concept else so_far.drift
    is_clear = relation.errors[:, 0].min() < _VAGUEST and not relation.beyond(tolerance).any()
    is_partial = so_far.selective and monitor.labels_depend_on == "anything"
    return replace(
        so_far,
        drift=drift,
        decided=bool(is_label or is_concept or (is_clear and not is_partial)),
        outcome=Shift(float(np.abs(outcome.sizes).max()), bool(outcome.beyond(tolerance).any())),
        relation=Shift(float(abs(relation.sizes[along])), is_concept, owners[along[1]]),
    )


def _label_drift_fits(rows: _Labelled, so_far: Judgement, relation: Gaps, tolerance: float) -> bool:
    """Return whether label drift explains the period.

    P(x|y) must hold, and hold better than P(x) and P(y|x) do, since a small sample would fit any of them.
    """
    scores = inputs.of_all_rows(*rows.sides, *(encoded.scores for encoded in rows.sides)).z.max()
    # Labels that are chosen by their value also keep P(x|y), but they leave the inputs of all rows as they were.
    if so_far.outstanding > AS_GOOD_AS_ALL and scores < 3.5:
        return False
    rivals = min(scores, relation.z[:, :2].max())
    for weights in [rows.alike, *([rows.selected_alike()] if so_far.selective else [])]:
        found = rows.inputs_by_label(weights)
        if not found.beyond(tolerance).any() and found.z[: rows.scores.shape[1], 0].max() < rivals:
            return True
    return False
