"""Trains a model on a query's rows, and writes the result as a table."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pyarrow as pa

from headwater.extensions.models.design import CODES, DESIGN, Design, Vector, encode
from headwater.extensions.models.roles import Roles, TooLittleData, roles_of
from headwater.extensions.models.rows import ROWS, stage_rows
from headwater.extensions.models.solvers import Fit, solve
from headwater.extensions.models.spec import ModelSpec
from headwater.extensions.models.stored import COLUMNS, INTERCEPT, settings_of
from headwater.extensions.models.sums import numbers
from headwater.lake import duck
from headwater.project.days import UNTRAINED

MODEL = "headwater_model"
Row = Mapping[str, object]


def train(
    connection: duck.Connection,
    query: str,
    spec: ModelSpec,
    earlier: str | None = None,
    version: date | None = None,
) -> str | None:
    """Train a model into the temporary table MODEL, and return a query for the rows to evaluate it on.

    `earlier` is the table of the model to warm-start from. The UNTRAINED version is not trained, and neither is a
    dated one with too little data. For those it returns None.
    """
    query = f"(\n{query.strip().removesuffix(';')}\n)"
    roles = roles_of(spec, duck.columns_of(connection, f"from {query}"))
    columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    connection.execute(f"create or replace temp table {MODEL} ({columns})")
    if version == UNTRAINED:
        _insert(connection, _untrained(roles, None))
        return None
    try:
        design = encode(connection, roles, stage_rows(connection, query, spec, roles))
    except TooLittleData as error:
        if version is None:
            raise
        _insert(connection, _untrained(roles, f"Not trained, so its predictions are null: {error}"))
        return None
    start = (
        _warm_start(connection, roles, design, earlier)
        if spec.warm_start and earlier
        else np.zeros(design.size)
    )
    fit = solve(connection, design, spec, start)
    _insert(connection, _trained(roles, design, fit))
    weights = numbers(fit.weights * design.label.scale)
    connection.execute(
        f"insert into {MODEL} by name select 'category' as part, name, category, "
        f"{weights}[place + 1] as weight, weight as standardized_weight from {CODES};"
        f"drop table {DESIGN}; drop table {CODES}"
    )
    connection.execute(f"update {MODEL} set trained_through = ?", [version])
    return f"from {ROWS} where _held_out" if design.rows.held_out else f"from {ROWS}"


def _warm_start(connection: duck.Connection, roles: Roles, design: Design, earlier: str) -> Vector:
    """Return starting weights that predict as the earlier model does, for the features that the two share."""
    start, label = np.zeros(design.size), design.label
    if not COLUMNS.keys() <= duck.columns_of(connection, f"from {earlier}").keys():
        return start
    found = (
        f"select name, weight from {earlier} where part in ('intercept', 'numeric') and weight is not null"
    )
    if not (known := dict(connection.execute(found).fetchall())):
        return start
    start[0] = known[INTERCEPT] - label.mean
    for at, (name, scaling) in enumerate(zip(roles.numeric, design.numeric, strict=True), 1):
        start[at] = known.get(name, 0) * scaling.scale
        start[0] += known.get(name, 0) * scaling.mean
    shared = connection.execute(
        f"select place, weight from {CODES} c join {earlier} e "
        "on e.part = 'category' and e.name = c.name and e.category is not distinct from c.category"
    ).fetchnumpy()
    start[np.asarray(shared["place"])] = shared["weight"]
    return start / label.scale


def _untrained(roles: Roles, warning: str | None) -> list[Row]:
    """Return the rows of a model that has its features and settings, but no weights."""
    return [
        *_settings(roles, {"warning": warning}),
        {"part": "intercept", "name": INTERCEPT},
        *({"part": "numeric", "name": name} for name in roles.numeric),
        *({"part": "category", "name": name} for name in roles.categorical),
    ]


def _trained(roles: Roles, design: Design, fit: Fit) -> list[Row]:
    """Return the rows of a fitted model, except those of its categories, which are inserted by SQL."""
    standardized = fit.weights[: 1 + len(roles.numeric)] * design.label.scale
    standardized[0] += design.label.mean
    means = np.array([scaling.mean for scaling in design.numeric])
    slopes = standardized[1:] / [scaling.scale for scaling in design.numeric]
    warning = None if fit.converged else "It reached max_iterations before it converged"
    counts = {"training_rows": design.rows.training, "held_out_rows": design.rows.held_out}
    return [
        *_settings(roles, {"optimize_strategy": fit.strategy, "warning": warning}),
        *(
            {"part": "training", "name": n, "metric": v}
            for n, v in {**counts, "iterations": fit.iterations}.items()
        ),
        *(
            {"part": "class", "name": name, "label_value": known.text}
            for name, known in zip(("negative", "positive"), design.rows.classes, strict=False)
        ),
        {
            "part": "intercept",
            "name": INTERCEPT,
            "weight": standardized[0] - slopes @ means,
            "standardized_weight": standardized[0],
        },
        *(
            {"part": "numeric", "name": name, "weight": slope, "standardized_weight": weight, "mean": mean}
            for name, slope, weight, mean in zip(roles.numeric, slopes, standardized[1:], means, strict=True)
        ),
    ]


def _settings(roles: Roles, others: Mapping[str, str | None]) -> list[Row]:
    return [{"part": "setting", "name": n, "setting": v} for n, v in settings_of(roles, others).items()]


def _insert(connection: duck.Connection, rows: list[Row]) -> None:
    connection.register(
        "headwater_found", pa.table({name: [row.get(name) for row in rows] for name in COLUMNS})
    )
    connection.execute(f"insert into {MODEL} from headwater_found")
    connection.unregister("headwater_found")
