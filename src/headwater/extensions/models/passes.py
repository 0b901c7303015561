"""The passes that a solver makes over the rows. Each is SQL that returns only sums."""

from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy import sparse

from headwater.extensions.models.design import DESIGN, Design, Vector
from headwater.extensions.models.sums import exact_sum, number, numbers, total
from headwater.lake import duck

_TRAINING = f"{DESIGN} where not held_out"


@dataclass(frozen=True)
class Products:
    """The sufficient statistics of least squares."""

    xx: sparse.csr_array
    xy: Vector


def products(connection: duck.Connection, design: Design) -> Products:
    """Return X'X and X'y over the training rows."""
    dense, size = len(design.bounds), design.size
    # The label goes as one more column, after all the others.
    columns = [(at, f"z{at}", bound) for at, bound in enumerate(design.bounds)]
    columns.append((size, "y", design.label.bound))
    pairs = list(combinations_with_replacement(columns, 2))
    sums = ", ".join(exact_sum(f"{a} * {b}", p * q) for (_, a, p), (_, b, q) in pairs)
    [found] = connection.execute(f"select {sums} from {_TRAINING}").fetchall()
    cells = [(np.array([a[0] for a, _ in pairs]), np.array([b[0] for _, b in pairs]), np.array(found))]
    sums = ", ".join(f"{exact_sum(name, bound)} as {name}" for _, name, bound in columns)
    for at in range(len(design.categories)):
        by = connection.execute(
            f"select c{at} as c, {sums} from {_TRAINING} group by 1 order by 1"
        ).fetchnumpy()
        cells += [(np.full(len(by["c"]), place), by["c"], by[name]) for place, name, _ in columns]
    for a, b in combinations(range(len(design.categories)), 2):
        by = connection.execute(
            f"select c{a} as a, c{b} as b, count(*) as n from {_TRAINING} group by 1, 2 order by 1, 2"
        ).fetchnumpy()
        cells.append((by["a"], by["b"], by["n"]))
    cells.append((np.arange(dense, size), np.arange(dense, size), design.counts[dense:]))
    down, across, values = (np.concatenate([np.asarray(cell[at]) for cell in cells]) for at in range(3))
    half = sparse.csr_array((values, (down, across)), shape=(size + 1, size + 1))
    whole = half + half.T - sparse.diags_array(half.diagonal())
    return Products(whole[:size, :size], whole[[size], :size].toarray()[0])


def loss_and_gradient(connection: duck.Connection, design: Design, weights: Vector) -> tuple[float, Vector]:
    """Return the loss and its gradient, summed over the training rows, without penalties."""
    errors = _Errors(design, weights)
    sums = [exact_sum(f"r * z{at}", errors.residual_bound * z) for at, z in enumerate(design.bounds)]
    # The loss goes in the place after the last weight's.
    places = [*range(len(sums)), design.size]
    sums.append(exact_sum(errors.loss, errors.loss_bound))
    parts = [
        f"select unnest({places}) as place, unnest([{', '.join(sums)}]) as sum from errors",
        *(
            f"select c{at}, {exact_sum('r', errors.residual_bound)} from errors group by 1"
            for at in range(len(design.categories))
        ),
    ]
    found = connection.execute(
        f"with errors as materialized {errors.rows('not held_out')} {' union all '.join(parts)}"
    ).fetchnumpy()
    totals = np.zeros(design.size + 1)
    totals[np.asarray(found["place"])] = found["sum"]
    return float(totals[-1]), totals[:-1]


def validation_loss(connection: duck.Connection, design: Design, weights: Vector) -> float:
    """Return the summed loss of the held-out rows, or of all rows if none is held out."""
    errors = _Errors(design, weights)
    rows = errors.rows("held_out" if design.rows.held_out else "true")
    [(worst,)] = connection.execute(f"select max({errors.loss}) from {rows}").fetchall()
    return float(connection.execute(f"select {exact_sum(errors.loss, worst)} from {rows}").fetchall()[0][0])


class _Errors:
    """SQL for each row's residual and loss under some weights, with the bounds that `exact_sum` needs."""

    def __init__(self, design: Design, weights: Vector) -> None:
        terms = [f"{number(weights[at])} * z{at}" for at in range(len(design.bounds))]
        terms += (
            f"coalesce({numbers(weights[places])}[c{at} - {places.start - 1}], 0)"
            for at, places in enumerate(design.categories)
        )
        self._score = total(terms)
        furthest = float(np.abs(weights[: len(design.bounds)]) @ design.bounds)
        furthest += sum(np.abs(weights[places]).max() for places in design.categories) + design.label.bound
        if design.is_logistic:
            self.residual_bound = max(known.weight for known in design.rows.classes)
            self._residual = "w * (1 / (1 + exp(least(-s, 700))) - y)"
            self.loss = "w * (greatest(s, 0) - y * s + ln(1 + exp(-abs(s))))"
            self.loss_bound = self.residual_bound * furthest
        else:
            self.residual_bound, self._residual = furthest, "s - y"
            self.loss, self.loss_bound = "r * r / 2", furthest * furthest

    def rows(self, where: str) -> str:
        return f"(select *, {self._residual} as r from (select *, {self._score} as s from {DESIGN} where {where}))"
