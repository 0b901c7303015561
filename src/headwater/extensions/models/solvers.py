"""Finds the weights that minimise the summed loss + l1 * |w| + l2 * w² / 2. The intercept goes unpenalised."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.sparse.linalg import LinearOperator, cg

from headwater.extensions.models.design import Design, Vector
from headwater.extensions.models.passes import loss_and_gradient, products, validation_loss
from headwater.extensions.models.spec import ModelSpec
from headwater.lake import duck

NORMAL_EQUATION, DESCENT = "normal_equation", "batch_gradient_descent"
_MOST_FEATURES = 10_000
_FEWEST_ROWS_PER_FEATURE = 10
_MOST_COLUMNS = 100  # each pair of them is a sum of its own
_DENSE_UP_TO = 1_000  # weights, beyond which matrices stay sparse
_SINGULAR = 1e-12  # an eigenvalue below this share of the largest counts as zero
_FLAT = 1e-8  # the gradient of the mean loss, at which descent has converged


@dataclass(frozen=True)
class Fit:
    """The weights that a solver found, in standardised units, and how it found them."""

    weights: Vector
    strategy: str
    iterations: int = 1
    converged: bool = True


def solve(connection: duck.Connection, design: Design, spec: ModelSpec, start: Vector) -> Fit:
    """Fit the weights, by the normal equation where that is asked for or suits, or else by descent from `start`."""
    features = design.size - 1
    suits = (
        not spec.needs_descent
        and features <= _MOST_FEATURES
        and design.rows.training >= _FEWEST_ROWS_PER_FEATURE * features
        and _is_narrow(design)
    )
    if spec.optimize_strategy == NORMAL_EQUATION or (suits and spec.optimize_strategy != DESCENT):
        return Fit(_normal_equation(connection, design, spec.l2), NORMAL_EQUATION)
    return _Descent(connection, design, spec).run(start)


def _is_narrow(design: Design) -> bool:
    return len(design.numeric) + len(design.categories) <= _MOST_COLUMNS


def _normal_equation(connection: duck.Connection, design: Design, l2: float) -> Vector:
    """Return the least-squares weights.

    Collinear features, which a full set of categories always is, have many solutions. The smallest is taken.
    """
    found, rows = products(connection, design), design.rows.training
    xx, means = found.xx[1:, 1:], found.xx[[0], 1:].toarray()[0] / rows
    target = found.xy[1:] - means * found.xy[0]
    if design.size <= _DENSE_UP_TO:
        centred = xx.toarray() - rows * np.outer(means, means) + l2 * np.eye(len(means))
        weights = linalg.pinvh(centred, rtol=_SINGULAR) @ target
    else:
        times = LinearOperator(xx.shape, lambda v: xx @ v - rows * means * (means @ v) + l2 * v, dtype=float)
        weights, _ = cg(times, target, rtol=1e-11)
    return np.concatenate([[found.xy[0] / rows - means @ weights], weights])


class _Descent:
    """Gradient descent by L-BFGS. It is preconditioned, so that it needs few passes over the rows."""

    def __init__(self, connection: duck.Connection, design: Design, spec: ModelSpec) -> None:
        self._connection, self._design, self._spec = connection, design, spec
        penalised = np.arange(design.size) > 0
        self._l1, self._l2 = penalised * spec.l1_reg / design.label.scale, penalised * spec.l2
        self._best: tuple[float, Vector] | None = None
        self._stopped = False

    def run(self, start: Vector) -> Fit:
        design, rows, l1 = self._design, self._design.rows.training, self._spec.l1_reg > 0
        steepness = 0.2 if design.is_logistic else 1
        scales = np.sqrt(rows / (steepness * design.counts + self._l2))
        offset, first, slope = start, np.zeros(design.size), np.zeros(design.size)
        if l1:  # |w| is smooth as the sum of a positive and a negative part, each bounded at zero
            basis = sparse.hstack([sparse.diags_array(scales), sparse.diags_array(-scales)]).tocsr()
            offset, first = np.zeros(design.size), np.concatenate([start / scales, -start / scales]).clip(0)
            slope = np.tile(self._l1 * scales, 2)
        elif design.size <= _DENSE_UP_TO and _is_narrow(design):
            curvature = steepness * products(self._connection, design).xx.toarray() + np.diag(self._l2)
            values, vectors = linalg.eigh(curvature / rows)
            kept = values > _SINGULAR * values[-1]
            basis, first, slope = vectors[:, kept] / np.sqrt(values[kept]), first[kept], slope[kept]
        else:
            basis = sparse.diags_array(scales)

        def objective(point: Vector) -> tuple[float, Vector]:
            weights = offset + basis @ point
            loss, gradient = loss_and_gradient(self._connection, design, weights)
            loss += self._l2 @ weights**2 / 2 + slope @ point
            return loss / rows, (basis.T @ (gradient + self._l2 * weights) + slope) / rows

        found = optimize.minimize(
            objective,
            first,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0, np.inf) if l1 else None,
            callback=(lambda point: self._stop_early(offset + basis @ point))
            if self._spec.early_stop
            else None,
            options={"maxiter": self._spec.max_iterations, "gtol": _FLAT, "ftol": 1e-14, "maxcor": 20},
        )
        weights = self._best[1] if self._best else offset + basis @ found.x
        if not l1 and not self._spec.l2:
            # Any constant could move between a feature's categories and the intercept. An unknown one gets 0.
            for places in design.categories:
                weights[0] += weights[places].mean()
                weights[places] -= weights[places].mean()
        return Fit(weights, DESCENT, found.nit, self._stopped or found.status != 1)

    def _stop_early(self, weights: Vector) -> None:
        """Keep the best weights so far, and stop early once the loss no longer falls enough."""
        loss = validation_loss(self._connection, self._design, weights)
        before = self._best[0] if self._best else np.inf
        if loss < before:
            self._best = (loss, weights)
        if loss >= before * (1 - self._spec.min_rel_progress):
            self._stopped = True
            raise StopIteration
