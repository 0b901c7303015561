"""Runs expectations on each day of a table, each by the route that its plan names, and finds the rows that fail."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import duckdb
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from great_expectations.exceptions.exceptions import GreatExpectationsError, MetricProviderError

from headwater._compat.great_expectations.metrics import Metrics, failure_count_name, pandas_metrics
from headwater._compat.great_expectations.sql_engine import SqlAlchemyExecutionEngine
from headwater.checks import one_scan
from headwater.checks.expectations import Expectation
from headwater.checks.frames import evaluate_expressions, frame_for
from headwater.checks.plans import ExpectationPlan, Route, plan_for
from headwater.checks.sql_batch import SqlBatch
from headwater.checks.type_names import type_test
from headwater.checks.values import Family, family_of
from headwater.checks.verdicts import Verdict, crashed_with, verdict_of
from headwater.lake import duck
from headwater.project.code import digest
from headwater.project.errors import StepError

T = TypeVar("T")

# A query for the rows of the given days.
RowsOf = Callable[[Sequence[date]], str]


class Judge:
    """Gives the verdicts of GX on pandas, and uses DuckDB wherever that gives the same."""

    def __init__(self, connection: duck.Connection, zone: str) -> None:
        self._connection, self._zone = connection, zone

    @cached_property
    def _sql(self) -> SqlBatch:
        return SqlBatch(self._connection, SqlAlchemyExecutionEngine(self._connection))

    def verdicts(
        self, expectations: Sequence[Expectation], rows_of: RowsOf, days: Sequence[date]
    ) -> dict[Expectation, dict[date, Verdict]]:
        """Return each expectation's verdict on each day."""
        types = duck.columns_of(self._connection, query := rows_of(days))
        all_rows, found, plans = _as_pandas_sees(query, types), {}, []
        for expectation in expectations:
            try:
                plan = plan_for(expectation, types, self._zone)
            except StepError as error:
                found[expectation] = dict.fromkeys(days, Verdict(False, error=error))
                continue
            if plan.route is Route.COLUMN_TYPE:
                found[expectation] = dict.fromkeys(days, _on_type(plan))
            elif plan.route is Route.COLUMN_NAMES:
                found[expectation] = dict.fromkeys(days, self._on_names(plan, all_rows))
            else:
                plans.append(plan)
        found |= one_scan.verdicts(self._sql, [p for p in plans if p.route is Route.ONE_SCAN], all_rows, days)
        by_day = [plan for plan in plans if plan.expectation not in found]
        for day in days if by_day else ():
            rows = _as_pandas_sees(rows_of([day]), types)
            for plan in by_day:
                found.setdefault(plan.expectation, {})[day] = self._verdict(plan, rows)
        return {expectation: found[expectation] for expectation in expectations}

    def failing_rows(self, expectation: Expectation, rows_of: RowsOf, days: Sequence[date]) -> pa.Array:
        """Return the POSITION of every row that fails. The rows must have that column."""
        types = duck.columns_of(self._connection, query := rows_of(days))
        plan = plan_for(expectation, types, self._zone)
        if plan.route is Route.ONE_SCAN:
            found = one_scan.failing_rows(
                self._sql, plan, _as_pandas_sees(query, types), by_day=len(days) > 1
            )
            if found is not None:
                return found
        return pa.concat_arrays(
            [self._on_one_day(plan, _as_pandas_sees(rows_of([day]), types), self._failing) for day in days]
        )

    def _on_names(self, plan: ExpectationPlan, rows: str) -> Verdict:
        verdict = self._verdict(plan, rows)
        names = ", ".join(name for name in plan.types if name not in plan.hidden)
        return replace(verdict, found=f"the table has {names}") if verdict.observed is None else verdict

    def _verdict(self, plan: ExpectationPlan, rows: str) -> Verdict:
        def judge(gx: Any, metrics: Metrics) -> Verdict:
            return verdict_of(
                gx, metrics, {name: metrics.value(m) for name, m in metrics.needed_by(gx).items()}
            )

        try:
            return self._on_one_day(plan, rows, judge)
        except (Exception, SystemExit) as error:  # a custom expectation's code can raise anything
            return crashed_with(error)

    def _on_one_day(self, plan: ExpectationPlan, rows: str, work: Callable[[Any, Metrics], T]) -> T:
        """Do some work with a plan's GX expectation, on the rows that it sees and the engine that suits it."""
        rows = self._seen_by(plan, rows)
        if plan.route is not Route.PANDAS_BY_DAY:
            self._sql.load(rows)
            try:
                return work(plan.on_sql, Metrics(self._sql.engine))
            except (GreatExpectationsError, sa.exc.SQLAlchemyError, duckdb.Error) as error:
                if not _only_pandas_can(plan, error):
                    raise
        metrics = pandas_metrics(frame_for(self._connection, plan, rows, self._zone))
        # With Arrow's strings, pandas may hand a regular expression to RE2.
        with pd.option_context("mode.string_storage", "python"):
            return work(plan.on_pandas, metrics)

    def _seen_by(self, plan: ExpectationPlan, rows: str) -> str:
        """Return a query for the rows that meet a plan's condition, without the columns that it does not see."""
        hidden = [*plan.hidden, *(expression.result for expression in plan.expressions)]
        if plan.expressions:
            self._connection.execute(f"create or replace temp table gated_day as {rows}")
            results = evaluate_expressions(self._connection, plan, "from gated_day", self._zone)
            self._connection.register("pandas_results", results)
            rows = "from gated_day positional join pandas_results"
        without = f" exclude ({', '.join(hidden)})" if hidden else ""
        return f"select *{without} from ({rows}) where {plan.where or 'true'}"

    def _failing(self, gx: Any, metrics: Metrics) -> pa.Array:
        """Return the POSITION of each failing row of one day."""
        counted = metrics.needed_by(gx)[failure_count_name(gx)]
        if metrics.on_pandas:
            failing = metrics.failing_mask(counted)
            return pa.array(failing.index[failing], pa.int64())
        condition = metrics.condition(counted)
        return self._sql.positions(condition, by_day=False) if condition else pa.array([], pa.int64())


def _only_pandas_can(plan: ExpectationPlan, error: Exception) -> bool:
    """Return whether an error of the SQL engine is a reason to use the pandas engine, and not a failure.

    There are two. A custom metric may be written only for pandas. And the SQL of a core expectation may fail on
    values that pandas takes, such as a sum that overflows or an infinite deviation.
    """
    if isinstance(error, MetricProviderError):
        return True
    crashed_with(error)  # raises a fault of the machine, which pandas must not hide
    return plan.expectation.is_core and plan.has_pandas_form


def _as_pandas_sees(query: str, types: dict[str, str]) -> str:
    """Return a query in which NaN is null, and an enum, a UUID or JSON is text, as they are to pandas."""

    def shown(name: str, kind: str) -> str:
        if kind in ("FLOAT", "DOUBLE"):
            return f"nullif({name}, 'NaN') as {name}"
        return f"{name}::varchar as {name}" if family_of(kind) is Family.TEXT and kind != "VARCHAR" else name

    return f"select {', '.join(shown(duck.quote(name), kind) for name, kind in types.items())} from ({query})"


def _on_type(plan: ExpectationPlan) -> Verdict:
    """Return the verdict of an expectation on a column's type."""
    names, kind = plan.expectation.type_names, plan.types[plan.columns[0]]
    success = not names or any(test(kind) for test in map(type_test, names) if test)
    return Verdict(success, marks=(int(digest(kind)[:15], 16),), found=f"its type is {kind}")
