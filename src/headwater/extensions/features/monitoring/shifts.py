"""Tests of whether means differ between the reference and a period, plainly or given other columns.

Rows of one day are often alike, so the error of a mean includes how the reference's days differ among themselves.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, fdtrc, stdtr

from headwater.checks.learned.statistics import Floats
from headwater.extensions.features.monitoring.fitting import Codes, logistic, residuals

Flags = NDArray[np.bool_]

CHANCE = 0.001  # the false positive rate of one family of tests
_TINY = 1e-12
_FOLDS = 29  # of the reference's days; a prime, so that no fold is one day of the week
_LEAST_OVERLAP = 30  # roughly, the fewest rows of a period that must resemble rows of the reference


@dataclass(frozen=True)
class Gaps:
    """Differences of means, each with its standard error and that error's degrees of freedom."""

    sizes: Floats
    errors: Floats
    freedom: Floats

    @property
    def z(self) -> Floats:
        return np.abs(self.sizes) / self.errors

    def beyond_chance(self, families: int = 1) -> Flags:
        found: Flags = 2 * stdtr(self.freedom, -self.z) * self.sizes.size * families < CHANCE
        return found

    def beyond(self, tolerance: float) -> Flags:
        return self.beyond_chance() & (np.abs(self.sizes) >= tolerance)

    def less(self, allowance: Floats) -> "Gaps":
        return replace(self, sizes=np.maximum(np.abs(self.sizes) - allowance, 0))


@dataclass(frozen=True)
class DailySums:
    """Sufficient statistics of some columns: each day's row count and sums, and the overall sums of squares."""

    rows: Floats
    sums: Floats
    squares: Floats

    @staticmethod
    def of(columns: Floats, days: Codes) -> "DailySums":
        order = np.argsort(days, kind="stable")
        _, starts, rows = np.unique(days[order], return_index=True, return_counts=True)
        return DailySums(
            rows.astype(float), np.add.reduceat(columns[order], starts), (columns**2).sum(axis=0)
        )

    @property
    def mean(self) -> Floats:
        return np.asarray(self.sums.sum(axis=0) / self.rows.sum())

    @property
    def variance(self) -> Floats:
        return np.asarray(np.maximum(self.squares / self.rows.sum() - self.mean**2, 0))

    def between(self) -> Floats:
        """Return the variance between days, by analysis of variance, or 0 where chance explains it."""
        days, total = len(self.rows), self.rows.sum()
        if days < 3 or total <= days:
            return np.zeros_like(self.squares)
        among = (self.rows @ (self.sums / self.rows[:, None] - self.mean) ** 2) / (days - 1)
        within = np.maximum((self.variance * total - among * (days - 1)) / (total - days), _TINY)
        found = (among - within) * (days - 1) / (total - self.rows @ self.rows / total)
        return np.where(fdtrc(days - 1, total - days, among / within) < 0.05, found, 0)


def plain(reference: DailySums, period: DailySums) -> Gaps:
    """Return the unadjusted differences between a period's means and the reference's."""
    n, m = reference.rows.sum(), period.rows.sum()
    noise = reference.variance / n + np.maximum(reference.variance, period.variance) / m
    # A few odd days show in how the period's own days differ, even if the reference had none like them.
    noise += np.maximum(period.between() - reference.between(), 0) / len(period.rows)
    return _with_days(period.mean - reference.mean, noise, reference, [reference.rows, period.rows])


def given(
    columns: Floats, outcomes: Floats, directions: Floats, later: Flags, days: Codes, weights: Floats
) -> tuple[Gaps, Floats]:
    """Return how each outcome differs in the `later` rows at equal `columns`, and the reference's terms.

    The differences are taken along each direction, by the generalised covariance measure. It adjusts for the
    columns twice, in the outcome and in the odds of being a later row, so it is right if either fit is. Rows that
    resemble none on the other side get no weight.
    """
    # Features that are the same all day can fit a day's own level, so days are compared by fits that lack them.
    left, unseen = residuals(columns, outcomes, weights, np.where(later, -1, days % _FOLDS))
    scale = np.maximum(np.sqrt(np.average(left[~later] ** 2, axis=0, weights=weights[~later])), 0.05)
    left, unseen = left / scale, unseen[~later] / scale
    chance = expit(columns @ logistic(columns, later.astype(float), weights))
    pull, overlap = weights * (later - chance), weights * chance * (1 - chance)
    # Along a direction that is far from 0 in the period, a size is in that direction's own deviations.
    mass = np.sqrt(np.maximum((overlap @ directions**2) * overlap.sum(), _TINY))
    sizes = (left.T * pull) @ directions / mass
    # A period in which a rare class happens to be missing would seem to have no variance of its own.
    noise = np.maximum((left.T**2 * pull**2) @ directions**2, pull**2 @ directions**2) / mass**2
    terms = (unseen[:, :, None] * directions[~later, None, :]).reshape(len(unseen), -1)
    shares = [
        np.asarray(np.bincount(days[side] - days.min(), np.abs(pull[side]) + _TINY), float)
        for side in (~later, later)
    ]
    gaps = _with_days(sizes, noise, DailySums.of(terms, days[~later]), shares)
    if overlap.sum() < _LEAST_OVERLAP:
        gaps = replace(gaps, errors=np.full_like(sizes, np.inf))
    return gaps, terms


def worst_case(terms: Floats, missing: float) -> Floats:
    """Return how far each column's mean can move when any share `missing` of its rows is left out."""
    kept = max(1, round(len(terms) * (1 - missing)))
    ordered = np.sort(terms - terms.mean(axis=0), axis=0)
    return np.asarray(np.maximum(-ordered[:kept].mean(axis=0), ordered[-kept:].mean(axis=0)))


def _with_days(sizes: Floats, noise: Floats, reference: DailySums, sides: list[Floats]) -> Gaps:
    """Return gaps whose errors include the variance between days. `sides` has each side's weights by day."""
    share = sum(days @ days / days.sum() ** 2 for days in sides)
    of_days = reference.between().reshape(sizes.shape) * share
    total = np.maximum(noise + of_days, _TINY)
    freedom = max(len(reference.rows) - 1, 1) / np.maximum(of_days / total, 0.01) ** 2
    return Gaps(sizes, np.sqrt(total), freedom)
