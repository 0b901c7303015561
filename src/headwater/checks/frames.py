"""Reads rows into pandas, for the expectations and the parts of row conditions that DuckDB cannot judge."""

from collections.abc import Iterable, Mapping

import pandas as pd
import pyarrow as pa

from headwater.checks.conditions import find_column
from headwater.checks.plans import ExpectationPlan
from headwater.checks.values import Family, as_instant, family_of
from headwater.lake import duck

POSITION = "__position"


def frame_for(connection: duck.Connection, plan: ExpectationPlan, rows: str, zone: str) -> pd.DataFrame:
    """Return the columns that an expectation needs, indexed by POSITION if the rows carry it."""
    types, expectation = plan.types, plan.expectation
    if not expectation.is_core:
        names = plan.columns if plan.columns and not plan.where else types
        shown = {name: duck.quote(name) for name in names}
    elif plan.reads_text:
        shown = {name: _as_text(name, types[name]) for name in plan.columns}
    else:
        shown = _comparable(plan.columns or types, types)
        families = {name: family_of(types[name]) for name in plan.columns}
        if Family.INSTANT in families.values() and not hasattr(expectation.gx, "value_pairs_set"):
            shown |= {n: as_instant(duck.quote(n), f, zone) for n, f in families.items() if f.has_date}
    if POSITION in types:
        shown[POSITION] = POSITION
    # Python finds a time in the hour that a zone repeats unequal to the same instant in another zone.
    frame = _read(connection, shown, rows, zone if plan.reads_text or not expectation.is_core else "UTC")
    if expectation.is_core and not plan.reads_text:
        frame = _without_masks(frame)
    return frame.set_index(POSITION) if POSITION in types else frame


def evaluate_expressions(
    connection: duck.Connection, plan: ExpectationPlan, rows: str, zone: str
) -> pa.Table:
    """Return a column for each part of the row condition that is pandas' to evaluate, in the order of the rows."""
    results = {}
    for expression in plan.expressions:
        names = {key: find_column(name, plan.types) for key, name in expression.columns.items()}
        shown = _comparable(names.values(), plan.types)
        frame = _without_masks(
            _read(connection, {key: shown[name] for key, name in names.items()}, rows, zone)
        )
        met = pd.Series(frame.eval(expression.text, engine="python"))
        if not met.dropna().isin([True, False]).all():
            raise TypeError(f"{expression.text} is not true or false")
        results[expression.result] = pa.array(met.fillna(False).astype(bool), pa.bool_())
    return pa.table(results)


def _as_text(name: str, kind: str) -> str:
    """Return SQL that reads a column for a check on text. A decimal is cast, so that it keeps its trailing zeros."""
    return duck.quote(name) + "::varchar" * kind.startswith("DECIMAL")


def _comparable(names: Iterable[str], types: Mapping[str, str]) -> dict[str, str]:
    """Return SQL for each column, with dates as timestamps, which pandas can compare."""
    return {name: duck.quote(name) + "::timestamp" * (types[name] == "DATE") for name in names}


def _read(connection: duck.Connection, shown: Mapping[str, str], rows: str, zone: str) -> pd.DataFrame:
    listed = ", ".join(f"{sql} as {duck.quote(name)}" for name, sql in shown.items())
    relation = connection.sql(f"select {listed} from ({rows})")
    texts = [name for name, kind in zip(shown, relation.types, strict=True) if kind.id == "varchar"]
    # pandas hands the regular expressions of its default text type to Arrow's RE2.
    frame = relation.df(date_as_object=True).astype(
        dict.fromkeys(texts, pd.StringDtype("python", float("nan")))
    )
    for name in frame.select_dtypes("datetimetz"):
        frame[name] = frame[name].dt.tz_convert(zone)
    return frame


def _without_masks(frame: pd.DataFrame) -> pd.DataFrame:
    """Hold missing numbers and booleans as NaN. A comparison with pandas' NA is neither true nor false."""
    for name, column in frame.items():
        if getattr(column.dtype, "na_value", None) is pd.NA:
            is_exact = column.dtype.kind == "b" or not (column.abs() > 2**53).any()
            frame[name] = column.to_numpy(float if is_exact else object, na_value=float("nan"))
    return frame
