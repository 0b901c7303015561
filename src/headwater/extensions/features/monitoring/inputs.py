"""Tests that need no label values: whether P(x) has moved, and whether labelled rows are like the rest."""

from collections.abc import Sequence

import numpy as np

from headwater.checks.learned.statistics import Floats, chance_psi, psi
from headwater.extensions.features.monitoring.baseline import Baseline, EncodedSample
from headwater.extensions.features.monitoring.fitting import Scale, spline
from headwater.extensions.features.monitoring.shifts import DailySums, Gaps, plain
from headwater.extensions.features.monitoring.summaries import PeriodSummary
from headwater.state.verdicts import FeatureShift, Shift

_MOST_CROSSED = 20


def feature_shifts(
    names: Sequence[str], reference: PeriodSummary, period: PeriodSummary, tolerance: float
) -> list[FeatureShift]:
    """Return each feature's population stability index (PSI) over all rows, the moved features first.

    The square root of a PSI is about the shift of a mean, in standard deviations, that would give it.
    """
    found = []
    for name, *counts in zip(names, reference.counts, period.counts, strict=True):
        before, now = (days.sum(axis=1) for days in counts)
        shares = [days.sum(axis=0) / days.sum() for days in (before, now)]
        used = int(np.count_nonzero(shares[0] + shares[1]))
        index = max(float(psi(*shares)) - chance_psi(used, before.sum(), now.sum()), 0)
        is_real = plain(_binned(before), _binned(now)).beyond_chance(len(names)).any()
        found.append(FeatureShift(name, index, bool(is_real and index >= tolerance**2)))
    return sorted(found, key=lambda shift: (not shift.moved, -shift.psi))


def input_shift(
    baseline: Baseline, period: EncodedSample, features: Sequence[FeatureShift], tolerance: float
) -> Shift:
    """Return the overall shift of the inputs.

    It also catches features that move together, each too little to show, and changes in their correlations.
    """
    owners = np.array(baseline.owners)
    firsts = np.unique(owners, return_index=True)[1][:_MOST_CROSSED]
    left, right = (firsts[side] for side in np.triu_indices(len(firsts), 1))
    crossed = (
        np.column_stack([encoded.scores, encoded.directions[:, left] * encoded.directions[:, right]])
        for encoded in (baseline.reference, period)
    )
    joint = of_all_rows(baseline.reference, period, *crossed)
    jointly = float(np.abs(joint.sizes)[joint.beyond(tolerance)].max(initial=0))
    size = features[0].psi ** 0.5
    if features[0].moved or not jointly:
        return Shift(size, features[0].moved, features[0].feature)
    return Shift(jointly, True)


def of_all_rows(reference: EncodedSample, period: EncodedSample, before: Floats, now: Floats) -> Gaps:
    scale = Scale(before)
    return plain(
        *(
            DailySums.of(scale(columns) * encoded.summary.weights[:, None], encoded.summary.days)
            for encoded, columns in ((reference, before), (period, now))
        )
    )


def is_selective(period: EncodedSample) -> bool:
    """Return whether labelled rows differ from unlabelled ones. It errs towards yes, which only delays a verdict."""
    known = period.summary.known
    if min(known.sum(), (~known).sum()) < 2:
        return False
    curves = [spline(score, score) for score in period.scores.T]
    spreads = np.abs(period.scores - np.median(period.scores, axis=0))
    sides = []
    for columns in (np.column_stack([*curves, spreads]), period.directions):
        one_day = np.zeros(len(known), np.int64)
        sides.append(plain(*(DailySums.of(columns[side], one_day[side]) for side in (known, ~known))))
    return bool((sides[0].z > 2.8).any() or (sides[1].z > 3.5).any())


def _binned(counts: Floats) -> DailySums:
    """Return the daily counts of each bin, and the cumulative counts."""
    sums = np.column_stack([counts, counts.cumsum(axis=1)[:, 1:-1]])
    return DailySums(counts.sum(axis=1), sums, sums.sum(axis=0))
