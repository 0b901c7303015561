"""Runs a training query once, into a table that DuckDB may spill, and holds some of its rows out."""

from dataclasses import dataclass

from headwater.extensions.models.roles import Roles, TooLittleData
from headwater.extensions.models.spec import ModelSpec
from headwater.lake import duck
from headwater.project.errors import StepError

ROWS = "headwater_rows"  # the label and the features, and _held_out
_QUERIED = "headwater_queried"
_SPLIT_FROM = 500  # rows, for auto_split
_AUTO_HELD_OUT_AT_MOST = 10_000


@dataclass(frozen=True)
class Class:
    """One of the two values of a logistic model's label, and the weight of its rows."""

    text: str
    weight: float


@dataclass(frozen=True)
class TrainingSplit:
    """How many rows are trained on and how many are held out, with the label's classes if it has any."""

    training: int
    held_out: int
    classes: tuple[Class, ...]  # the negative, then the positive


def stage_rows(connection: duck.Connection, query: str, spec: ModelSpec, roles: Roles) -> TrainingSplit:
    """Fill the temporary table ROWS with the query's labelled rows. Raises TooLittleData if too few are left."""
    label = duck.quote(roles.label)
    columns = [
        f"{label}::varchar as {label}" if roles.is_logistic else f"{label}::double as {label}",
        *(f"if(isfinite({n}::double), {n}::double, null) as {n}" for n in map(duck.quote, roles.numeric)),
        *(f"{name}::varchar as {name}" for name in map(duck.quote, roles.categorical)),
        *([f"{duck.quote(roles.split)} as _split"] if roles.split else []),
    ]
    is_known = f"isfinite({label})" if roles.label_type in ("FLOAT", "DOUBLE") else f"{label} is not null"
    [(total,)] = connection.execute(
        f"create or replace temp table {_QUERIED} as "
        f"select {', '.join(columns)} from (from {query} where {is_known})"
    ).fetchall()
    if not total:
        raise TooLittleData(f"the query has no row whose {roles.label} is known")
    connection.execute(
        f"create or replace temp table {ROWS} as "
        f"select *, coalesce({_held_out(spec, roles, total)}, false) as _held_out from {_QUERIED};"
        f"drop table {_QUERIED}"
    )
    [(training,)] = connection.execute(f"select count(*) from {ROWS} where not _held_out").fetchall()
    if training < spec.min_rows:
        raise TooLittleData(f"min_rows is {spec.min_rows:,}, and it has {training:,} to train on")
    return TrainingSplit(
        training, total - training, _classes(connection, spec, roles) if roles.is_logistic else ()
    )


def _held_out(spec: ModelSpec, roles: Roles, total: int) -> str:
    """Return the SQL condition for a row to be held out. It depends on the rows' values, never on their order."""
    method, share = spec.data_split_method, spec.data_split_eval_fraction
    if method == "no_split" or (method == "auto_split" and total < _SPLIT_FROM):
        return "false"
    if method == "custom":
        return "_split"
    if method == "seq":
        so_far = (
            f"select _split, sum(count(*)) over (order by _split nulls first) as n from {_QUERIED} group by 1"
        )
        return f"_split > (select min(_split) from ({so_far}) where n >= {total - round(total * share)})"
    if method == "auto_split":
        share = min(share, _AUTO_HELD_OUT_AT_MOST / total)
    values = f"hash({', '.join(map(duck.quote, (roles.label, *roles.features)))})"
    # Identical rows are numbered. Otherwise all copies of a row would fall on the same side of the split.
    key = (
        "_split::varchar"
        if roles.split
        else f"xor({values}, row_number() over (partition by {values})::ubigint)"
    )
    return f"hash(hash({key})) < {int(share * 2**64)}::ubigint"


def _classes(connection: duck.Connection, spec: ModelSpec, roles: Roles) -> tuple[Class, ...]:
    """Return the negative and the positive class. No error quotes a value from the rows, which may be personal."""
    label, kind = duck.quote(roles.label), roles.label_type
    counts = dict(
        connection.execute(
            f"select {label}, count(*) filter (not _held_out) from {ROWS} group by 1 order by {label}::{kind} limit 3"
        ).fetchall()
    )
    if len(counts) > 2:
        raise StepError(f"the label {roles.label} has more than two values, and logistic_reg tells two apart")
    if len(counts) < 2 or not all(counts.values()):
        raise TooLittleData(f"the label {roles.label} has only one value in the rows to train on")

    def named(setting: str, value: object) -> str:
        [(text,)] = connection.execute(f"select try_cast(? as {kind})::varchar", [value]).fetchall()
        if text not in counts:
            raise StepError(f"{setting}: {value!r} is not a value of the label {roles.label}")
        return str(text)

    weights = {named("class_weights", value): weight for value, weight in spec.class_weights.items()}
    if spec.auto_class_weights:
        weights = {text: sum(counts.values()) / (2 * rows) for text, rows in counts.items()}
    positive = None if spec.positive_class is None else named("positive_class", spec.positive_class)
    return tuple(Class(text, weights.get(text, 1.0)) for text in sorted(counts, key=lambda t: t == positive))
