"""Runs expectations on all the days of a batch in one scan.

GX is asked for each metric's SQL while its own queries are refused. The SQL is then grouped by day, and GX gives
each day's verdict from that day's values. An expectation that needs a query of its own is left out.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import duckdb
import pyarrow as pa
import sqlalchemy as sa
from great_expectations.exceptions.exceptions import GreatExpectationsError
from great_expectations.expectations.row_conditions import Column

from headwater._compat.great_expectations.metrics import Aggregate, Condition, Metrics, failure_count_name
from headwater._compat.great_expectations.sql_engine import QueryRefused
from headwater.checks.expectations import Expectation
from headwater.checks.plans import ExpectationPlan
from headwater.checks.sql_batch import SqlBatch
from headwater.checks.verdicts import Verdict, crashed_with, verdict_of
from headwater.project.code import digest

# What GX raises when it needs the rows themselves, or has no SQL for a metric.
_NEEDS_ITS_OWN_QUERIES = (QueryRefused, GreatExpectationsError, sa.exc.SQLAlchemyError, duckdb.Error)


def verdicts(
    batch: SqlBatch, plans: Sequence[ExpectationPlan], rows: str, days: Sequence[date]
) -> dict[Expectation, dict[date, Verdict]]:
    """Return each day's verdict for those of the plans that one scan can settle."""
    metrics = Metrics(batch.engine, many_days=True)
    found: dict[Expectation, dict[date, Verdict]] = {}
    prepared: dict[Expectation, tuple[Any, dict[str, Any]]] = {}
    sql: dict[Any, Aggregate | Condition | None] = {}
    for plan, gx in zip(plans, _load(batch, plans, rows), strict=True):
        try:
            with batch.engine.refusing_queries():
                prepared[plan.expectation] = gx, _metric_forms(gx, metrics, sql)
        except _NEEDS_ITS_OWN_QUERIES:
            continue
        except (Exception, SystemExit) as error:  # a custom expectation's code can raise anything
            found[plan.expectation] = dict.fromkeys(days, crashed_with(error))
    try:
        values = batch.scan([form for form in sql.values() if form], days)
    except (sa.exc.SQLAlchemyError, duckdb.Error):
        return found  # only a query for each expectation and day can tell whose values DuckDB refused
    for expectation, (gx, forms) in prepared.items():
        with suppress(*_NEEDS_ITS_OWN_QUERIES), batch.engine.refusing_queries():
            found[expectation] = _by_day(gx, metrics, forms, values, days)
    return found


def failing_rows(batch: SqlBatch, plan: ExpectationPlan, rows: str, *, by_day: bool) -> pa.Array | None:
    """Return the POSITION of every row that fails, or None if one scan cannot find them."""
    (gx,) = _load(batch, [plan], rows)
    with suppress(*_NEEDS_ITS_OWN_QUERIES):
        with batch.engine.refusing_queries():
            metrics = Metrics(batch.engine, many_days=True)
            counted = metrics.needed_by(gx)[failure_count_name(gx)]
            metrics.aggregate(counted)  # refuses a condition that would look across days
            condition = metrics.condition(counted)
        return batch.positions(condition, by_day=by_day) if condition else None
    return None


def _load(batch: SqlBatch, plans: Sequence[ExpectationPlan], rows: str) -> list[Any]:
    """Make the rows the batch, and return each plan's GX expectation with its row condition."""
    names = {plan.where: f"__meets_{digest(plan.where)}" for plan in plans if plan.where}
    batch.load(rows, {name: f"({sql})::integer" for sql, name in names.items()})
    return [
        p.on_sql.copy(update={"row_condition": Column(names[p.where]) == 1}) if p.where else p.on_sql
        for p in plans
    ]


def _metric_forms(gx: Any, metrics: Metrics, sql: dict[Any, Aggregate | Condition | None]) -> dict[str, Any]:
    """Return each metric of an expectation as SQL or, if it is the same on every day, as its value.

    `sql` collects the SQL of all the expectations, so that a metric which they share is computed once.
    """
    needed = metrics.needed_by(gx)
    for metric in needed.values():
        if metric.id not in sql:
            sql[metric.id] = metrics.aggregate(metric)
    return {name: sql[metric.id] or metrics.value(metric) for name, metric in needed.items()}


def _by_day(
    gx: Any, metrics: Metrics, forms: dict[str, Any], values: dict[int, dict[date, Any]], days: Sequence[date]
) -> dict[date, Verdict]:
    varying = {n: values[id(form)] for n, form in forms.items() if isinstance(form, Aggregate | Condition)}
    cache: dict[str, Verdict] = {}  # most days have the same values, such as no failing rows
    found = {}
    for day in days:
        given = {name: by_day[day] for name, by_day in varying.items()}
        if (key := repr(given)) not in cache:
            try:
                cache[key] = verdict_of(gx, metrics, forms | given)
            except _NEEDS_ITS_OWN_QUERIES:
                raise
            except (Exception, SystemExit) as error:
                cache[key] = crashed_with(error)
        found[day] = cache[key]
    return found
