"""Builds the design matrix: imputes, standardises and encodes the rows, by statistics of the training rows alone.

The weights are one vector: the intercept, the numeric features, then each category of each categorical feature.
A `place` is an index into that vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from headwater.extensions.models.roles import Roles
from headwater.extensions.models.rows import ROWS, TrainingSplit
from headwater.extensions.models.sums import exact_sum, number
from headwater.lake import duck
from headwater.project.errors import StepError

Vector = NDArray[np.float64]

# A temporary table. Its columns are z0 (always 1), the numeric features z1..., the categorical features c0...
# (each the category's place, or null if training never saw it), the label y, the row's weight w, and held_out.
DESIGN = "headwater_design"
CODES = "headwater_codes"  # a temporary table: each category's feature, value, place and count of rows
MAX_CATEGORIES = 1_000_000


@dataclass(frozen=True)
class Scaling:
    """How one numeric column is standardised."""

    mean: float = 0
    scale: float = 1
    bound: float = 1  # the largest absolute standardised value in the training rows

    def apply(self, name: str) -> str:
        """Return SQL for the standardised column. A null becomes the mean, which is 0."""
        return f"coalesce(({duck.quote(name)} - {number(self.mean)}) / {number(self.scale)}, 0)"


@dataclass(frozen=True)
class Design:
    """What a solver needs to know of the design matrix, whose rows are in the table DESIGN."""

    rows: TrainingSplit
    is_logistic: bool
    numeric: tuple[Scaling, ...]
    categories: tuple[slice, ...]  # the places of each categorical feature
    counts: Vector  # for each place, the training rows that it bears on
    label: Scaling

    @property
    def size(self) -> int:
        """The number of weights."""
        return len(self.counts)

    @property
    def bounds(self) -> list[float]:
        """The largest absolute value of each of the columns z0, z1 and so on."""
        return [1, *(scaling.bound for scaling in self.numeric)]


def encode(connection: duck.Connection, roles: Roles, rows: TrainingSplit) -> Design:
    """Create the tables DESIGN and CODES from the staged rows, and describe them."""
    scaled = [*roles.numeric, *([] if roles.is_logistic else [roles.label])]
    scalings = dict(zip(scaled, _scalings(connection, scaled, rows.training), strict=True))
    first = 1 + len(roles.numeric)
    categories = _number_categories(connection, roles.categorical, first)
    counts = connection.execute(f"select n from {CODES} order by place").fetchnumpy()["n"]
    if roles.is_logistic:
        negative, positive = rows.classes
        is_positive = f"r.{duck.quote(roles.label)} = {duck.literal(positive.text)}"
        y, w = (
            f"({is_positive})::double",
            f"if({is_positive}, {number(positive.weight)}, {number(negative.weight)})",
        )
    else:
        y, w = scalings[roles.label].apply(roles.label), "1::double"
    columns = [
        f"_held_out as held_out, {y} as y, {w} as w, 1::double as z0",
        *(f"{scalings[name].apply(name)} as z{at}" for at, name in enumerate(roles.numeric, 1)),
        *(f"_place{at} as c{at}" for at in range(len(categories))),
    ]
    joins = (
        f"left join (select category as _category{at}, place as _place{at} from {CODES} "
        f"where name = {duck.literal(name)}) on _category{at} is not distinct from r.{duck.quote(name)}"
        for at, name in enumerate(roles.categorical)
    )
    connection.execute(
        f"create or replace temp table {DESIGN} as select {', '.join(columns)} from {ROWS} r {' '.join(joins)}"
    )
    return Design(
        rows,
        roles.is_logistic,
        tuple(scalings[name] for name in roles.numeric),
        categories,
        np.concatenate([np.full(first, rows.training), counts]).astype(float),
        scalings.get(roles.label, Scaling()),
    )


def _scalings(connection: duck.Connection, names: Sequence[str], rows: int) -> list[Scaling]:
    """Return each column's scaling. The standard deviation is that after nulls are filled with the mean."""
    if not names:
        return []
    columns = list(map(duck.quote, names))

    def each(aggregates: Sequence[str]) -> list[float]:
        [found] = connection.execute(
            f"select {', '.join(aggregates)} from {ROWS} where not _held_out"
        ).fetchall()
        return [value or 0.0 for value in found]

    starts, ends = each([f"min({c})" for c in columns]), each([f"max({c})" for c in columns])
    for name, low, high in zip(names, starts, ends, strict=True):
        if max(-low, high) > 1e100:
            raise StepError(f"{name} has values beyond 1e100, which are too large to train on")
    spans = [end - start for start, end in zip(starts, ends, strict=True)]
    means = each(
        [
            f"{number(start)} + {exact_sum(f'{c} - {number(start)}', span)} / count({c})"
            for c, start, span in zip(columns, starts, spans, strict=True)
        ]
    )
    squares = each(
        [
            exact_sum(f"({c} - {number(mean)}) * ({c} - {number(mean)})", span * span)
            for c, mean, span in zip(columns, means, spans, strict=True)
        ]
    )
    scales = [sqrt(square / rows) or 1.0 for square in squares]
    return [
        Scaling(mean, scale, max(high - mean, mean - low) / scale)
        for mean, scale, low, high in zip(means, scales, starts, ends, strict=True)
    ]


def _number_categories(connection: duck.Connection, names: Sequence[str], first: int) -> tuple[slice, ...]:
    """Give each category a place in CODES, from `first` on, and return the places of each feature."""
    connection.execute(
        f"create or replace temp table {CODES} (name varchar, category varchar, place integer, n bigint)"
    )
    found, place = [], first
    for name in names:
        values = (
            f"select {duck.quote(name)} as category, count(*) as n from {ROWS} where not _held_out group by 1"
        )
        [(added,)] = connection.execute(
            f"insert into {CODES} select ?, category, {place - 1} + row_number() over (order by category), n "
            f"from ({values} limit {MAX_CATEGORIES + 1})",
            [name],
        ).fetchall()
        found.append(slice(place, place := place + added))
        if place - first > MAX_CATEGORIES:
            raise StepError(
                f"with {name}, the features have over {MAX_CATEGORIES:,} categories. Group them, or leave ids out"
            )
    return tuple(found)
