"""The small regressions that the drift tests use to adjust for other columns."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from headwater.checks.learned.statistics import Floats

Codes = NDArray[np.int64]

_RIDGE = 1.0  # on columns of unit variance, it weighs as much as one row
_KNOTS = (0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97)
_MOST_STEPS = 12


class Scale:
    """Standardises columns by the mean and deviation of the rows that it was made from."""

    def __init__(self, columns: Floats) -> None:
        self._mean, spread = columns.mean(axis=0), columns.std(axis=0)
        self._spread = np.where(spread > 1e-9, spread, 1)

    def __call__(self, columns: Floats) -> Floats:
        return np.asarray((columns - self._mean) / self._spread)


def spline(values: Floats, like: Floats) -> Floats:
    """Return a linear spline basis for `values`, with knots at quantiles of `like`."""
    knots = np.unique(np.quantile(like, _KNOTS))
    return np.column_stack([values, np.maximum(values[:, None] - knots, 0)])


def design(*blocks: Floats) -> Floats:
    """Return a design matrix: an intercept, then the standardised blocks."""
    columns = np.column_stack(blocks)
    return np.column_stack([np.ones(len(columns)), Scale(columns)(columns)])


def residuals(columns: Floats, targets: Floats, weights: Floats, groups: Codes) -> tuple[Floats, Floats]:
    """Return the residuals of a ridge fit to all rows, and each group's residuals under a fit to the other groups."""
    root = np.sqrt(weights)[:, None]
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    both = np.column_stack([columns, targets]) * root
    products = [(block := both[rows]).T @ block for rows in members]
    total, width = np.sum(products, axis=0), columns.shape[1]

    def fit(sums: Floats) -> Floats:
        return np.asarray(np.linalg.solve(sums[:width, :width] + _penalty(columns), sums[:width, width:]))

    unseen = np.empty_like(targets)
    for rows, own in zip(members, products, strict=True):
        unseen[rows] = targets[rows] - columns[rows] @ fit(total - own)
    return targets - columns @ fit(total), unseen


def left_out(columns: Floats, targets: Floats, strength: float) -> tuple[Floats, Floats]:
    """Return the coefficients of a ridge fit, and its leave-one-out predictions."""
    inverse = np.linalg.inv(columns.T @ columns + strength * _penalty(columns))
    coefficients = inverse @ (columns.T @ targets)
    leverage = ((columns @ inverse) * columns).sum(axis=1, keepdims=True)
    return coefficients, targets - (targets - columns @ coefficients) / (1 - leverage)


def logistic(columns: Floats, events: Floats, weights: Floats) -> Floats:
    """Return the coefficients of a logistic regression, by Newton's method. A step that worsens the fit is halved."""
    # The Hessian costs the most and only sets the direction, so it is computed in single precision.
    penalty, coarse = _penalty(columns), columns.astype(np.float32)

    def loss(attempt: Floats) -> float:
        odds = columns @ attempt
        return float(weights @ (np.logaddexp(0, odds) - events * odds) + attempt @ penalty @ attempt / 2)

    found = np.zeros(columns.shape[1])
    found[0] = np.log((weights @ events + 0.5) / (weights @ (1 - events) + 0.5))
    for _ in range(_MOST_STEPS):
        chance = expit(columns @ found)
        slope = columns.T @ (weights * (events - chance)) - penalty @ found
        rooted = coarse * np.sqrt(weights * chance * (1 - chance) + 1e-9).astype(np.float32)[:, None]
        step, before = np.linalg.solve(rooted.T @ rooted + penalty, slope), loss(found)
        while loss(found + step) > before and np.abs(step).max() > 1e-6:
            step /= 2
        found += step
        if slope @ step < 0.5:
            break
    return found


def _penalty(columns: Floats) -> Floats:
    return np.diag([1e-6, *[_RIDGE] * (columns.shape[1] - 1)])
