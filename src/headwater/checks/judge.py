"""Judges expectations on each day of a table, and finds the rows that fail them.

Most are judged for all days in one scan. Those that GX answers with queries of its own are judged
day by day, and those for which SQL would not give pandas' answer go to its pandas engine.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any, TypeVar

import duckdb
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from great_expectations.exceptions.exceptions import MetricError, MetricProviderError
from great_expectations.execution_engine.pandas_batch_data import PandasBatchData
from great_expectations.execution_engine.pandas_execution_engine import PandasExecutionEngine
from great_expectations.expectations.row_conditions import Column

from headwater.checks.engine import QueryRefused, SqlAlchemyExecutionEngine
from headwater.checks.expectations import ON_COLUMN_NAMES, Expectation
from headwater.checks.frames import POSITION, evaluate_expressions, frame_for
from headwater.checks.metrics import Aggregate, Condition, Metrics, plain
from headwater.checks.plans import Plan, plan_for
from headwater.checks.type_names import type_test
from headwater.checks.values import Family, family_of
from headwater.lake import duck
from headwater.project.code import digest
from headwater.project.errors import StepError, TransientError
from headwater.project.tables import DAY

T = TypeVar("T")

# A query for the rows of the given days.
RowsOf = Callable[[Sequence[date]], str]


@dataclass(frozen=True)
class Verdict:
    success: bool
    failed_rows: int | None = None  # for an expectation on rows
    observed: float | None = None
    marks: tuple[int, ...] = ()  # a hash of what was observed, where that is not a number
    error: StepError | None = None


class Judge:
    def __init__(self, connection: duck.Connection, zone: str) -> None:
        self._connection, self._zone = connection, zone
        self._engine = SqlAlchemyExecutionEngine(connection)

    def verdicts(
        self, expectations: Sequence[Expectation], rows_of: RowsOf, days: Sequence[date]
    ) -> dict[Expectation, dict[date, Verdict]]:
        types = duck.columns_of(self._connection, query := rows_of(days))
        found, plans = {}, []
        for expectation in expectations:
            try:
                plan = plan_for(expectation, types, self._zone)
            except StepError as error:
                found[expectation] = dict.fromkeys(days, Verdict(False, error=error))
                continue
            if expectation.type_names is not None:
                found[expectation] = dict.fromkeys(days, _on_type(plan))
            elif expectation.kind in ON_COLUMN_NAMES:
                found[expectation] = dict.fromkeys(days, self._alone(plan, _as_pandas_sees(query, types)))
            else:
                plans.append(plan)
        found |= self._in_one_scan([p for p in plans if _is_all_sql(p)], _as_pandas_sees(query, types), days)
        rest = [plan for plan in plans if plan.expectation not in found]
        for day in days if rest else ():
            rows = _as_pandas_sees(rows_of([day]), types)
            for plan in rest:
                found.setdefault(plan.expectation, {})[day] = self._alone(plan, rows)
        return {expectation: found[expectation] for expectation in expectations}

    def failing_rows(self, expectation: Expectation, rows_of: RowsOf, days: Sequence[date]) -> pa.Array:
        """The POSITION, which the rows must carry, of every row that fails."""
        types = duck.columns_of(self._connection, query := rows_of(days))
        plan = plan_for(expectation, types, self._zone)
        if _is_all_sql(plan):
            (gx,) = self._look_at_all([plan], _as_pandas_sees(query, types))
            with suppress(QueryRefused, MetricError, sa.exc.SQLAlchemyError):
                with self._engine.refusing_queries():
                    metrics = Metrics(self._engine, many_days=True)
                    counted = _failure_count(gx, metrics.needed_by(gx))
                    metrics.aggregate(counted)
                    condition = metrics.condition(counted)
                if condition:
                    return self._positions(condition, by_day=len(days) > 1)
        return pa.concat_arrays(
            [self._on_one_day(plan, _as_pandas_sees(rows_of([day]), types), self._failing) for day in days]
        )

    def _look_at_all(self, plans: Sequence[Plan], rows: str) -> list[Any]:
        """Make the rows the batch, and return each plan's GX expectation with its row condition."""
        names = {plan.where: f"__meets_{digest(plan.where)}" for plan in plans if plan.where}
        self._engine.look_at(rows, {name: f"({sql})::integer" for sql, name in names.items()})
        return [
            p.on_sql.copy(update={"row_condition": Column(names[p.where]) == 1}) if p.where else p.on_sql
            for p in plans
        ]

    def _in_one_scan(
        self, plans: Sequence[Plan], rows: str, days: Sequence[date]
    ) -> dict[Expectation, dict[date, Verdict]]:
        metrics = Metrics(self._engine, many_days=True)
        prepared: dict[Expectation, tuple[Any, dict[str, Any]]] = {}
        sql: dict[Any, Aggregate | Condition | None] = {}
        for plan, gx in zip(plans, self._look_at_all(plans, rows), strict=True):
            try:
                with self._engine.refusing_queries():
                    needed = metrics.needed_by(gx)
                    for metric in needed.values():
                        if metric.id not in sql:
                            sql[metric.id] = metrics.aggregate(metric)
                    prepared[plan.expectation] = (
                        gx,
                        {n: sql[m.id] or metrics.value(m) for n, m in needed.items()},
                    )
            except (Exception, SystemExit):
                continue  # judged alone, where any error is reported
        try:
            values = self._scan([form for form in sql.values() if form], days)
        except (sa.exc.SQLAlchemyError, duckdb.Error):
            return {}
        found = {}
        for expectation, (gx, forms) in prepared.items():
            try:
                with self._engine.refusing_queries():
                    found[expectation] = self._judge_days(gx, metrics, forms, values, days)
            except (Exception, SystemExit):
                continue
        return found

    def _scan(
        self, forms: Sequence[Aggregate | Condition], days: Sequence[date]
    ) -> dict[int, dict[date, Any]]:
        """Each form's value by day, under the form's identity."""
        values: dict[int, dict[date, Any]] = {}
        bundles: dict[str, list[Aggregate]] = defaultdict(list)
        for form in forms:
            if isinstance(form, Aggregate):
                bundles[form.key].append(form)
                continue
            values[id(form)] = self._repeats(form, days)
        for bundle in bundles.values():
            results = self._by_day([form.value for form in bundle], bundle[0].rows, days)
            values |= zip(map(id, bundle), results, strict=True)
        return values

    def _repeats(self, form: Condition, days: Sequence[date]) -> dict[date, int]:
        """How many rows of each day share their key with another."""
        keys: list[Any] = [
            sa.column(name) for name in dict.fromkeys((*form.repeated, *[DAY] * (len(days) > 1)))
        ]
        # Sorting the keys' hashes shows that none repeats in a quarter of the time that grouping takes.
        hashed = sa.select(sa.func.hash(*keys).label("key")).select_from(form.rows).where(form.where)
        hashes = self._engine.execute_raw(hashed).fetchnumpy()["key"]
        hashes.sort()
        if not (hashes[1:] == hashes[:-1]).any():
            return dict.fromkeys(days, 0)
        size = sa.func.count().label("size")
        repeats = (
            sa.select(*keys, size).select_from(form.rows).where(form.where).group_by(*keys).having(size > 1)
        )
        return self._by_day([sa.func.coalesce(sa.func.sum(sa.column("size")), 0)], repeats.subquery(), days)[
            0
        ]

    def _by_day(self, aggregates: Sequence[Any], rows: Any, days: Sequence[date]) -> list[dict[date, Any]]:
        query = sa.select(*(value.label(f"m{n}") for n, value in enumerate(aggregates))).select_from(rows)
        if len(days) == 1:
            found = {days[0]: self._engine.execute_query(query).one()}
        else:
            grouped = query.add_columns(sa.column(DAY)).group_by(sa.column(DAY))
            found = {row[-1]: row for row in self._engine.execute_query(grouped)}
            if empty := set(days) - found.keys():
                found |= dict.fromkeys(empty, self._engine.execute_query(query.where(sa.false())).one())
        return [{day: plain(found[day][n]) for day in days} for n in range(len(aggregates))]

    def _judge_days(
        self,
        gx: Any,
        metrics: Metrics,
        forms: dict[str, Any],
        values: dict[int, dict[date, Any]],
        days: Sequence[date],
    ) -> dict[date, Verdict]:
        varying = {
            n: values[id(form)] for n, form in forms.items() if isinstance(form, Aggregate | Condition)
        }
        known: dict[str, Verdict] = {}
        verdicts = {}
        for day in days:
            given = {name: by_day[day] for name, by_day in varying.items()}
            if (key := repr(given)) not in known:
                known[key] = _verdict(gx, metrics, forms | given)
            verdicts[day] = known[key]
        return verdicts

    def _alone(self, plan: Plan, rows: str) -> Verdict:
        def judge(gx: Any, metrics: Metrics) -> Verdict:
            return _verdict(
                gx, metrics, {name: metrics.value(m) for name, m in metrics.needed_by(gx).items()}
            )

        try:
            return self._on_one_day(plan, rows, judge)
        except (Exception, SystemExit) as error:
            return Verdict(False, error=_crash(error))

    def _on_one_day(self, plan: Plan, rows: str, work: Callable[[Any, Metrics], T]) -> T:
        """Do some work with a plan's GX expectation, on the rows that it sees and the engine that suits it."""
        rows = self._seen_by(plan, rows)
        if plan.on_sql:
            self._engine.look_at(rows)
            try:
                return work(plan.on_sql, Metrics(self._engine))
            except MetricProviderError:
                pass
            except Exception as error:
                # DuckDB refuses some values that pandas takes: a sum that overflows, or an infinite deviation.
                if not (plan.expectation.is_core and plan.has_pandas_form):
                    raise
                _crash(error)  # a fault of the machine is raised
        engine = PandasExecutionEngine()
        frame = frame_for(self._connection, plan, rows, self._zone)
        engine.load_batch_data("batch", PandasBatchData(engine, frame))
        # With Arrow's strings, pandas may hand a regular expression to RE2.
        with pd.option_context("mode.string_storage", "python"):
            return work(plan.on_pandas, Metrics(engine))

    def _seen_by(self, plan: Plan, rows: str) -> str:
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
        counted = _failure_count(gx, metrics.needed_by(gx))
        if metrics.on_pandas:
            failing = metrics.failing_mask(counted)
            return pa.array(failing.index[failing], pa.int64())
        condition = metrics.condition(counted)
        return self._positions(condition, by_day=False) if condition else pa.array([], pa.int64())

    def _positions(self, condition: Condition, *, by_day: bool) -> pa.Array:
        failing = condition.where
        if condition.repeated:
            keys: list[Any] = [sa.column(name) for name in (*condition.repeated, *[DAY] * by_day)]
            failing = failing & (sa.func.count().over(partition_by=keys) > 1)
        marked = (
            sa.select(sa.column(POSITION), failing.label("failing")).select_from(condition.rows).subquery()
        )
        query = sa.select(sa.func.list(marked.c[POSITION])).where(marked.c.failing)
        return pa.array(self._engine.execute_query(query).scalar() or [], pa.int64())


def _is_all_sql(plan: Plan) -> bool:
    """Whether GX can judge it on the rows as they are, or they must first be narrowed for it."""
    # GX accepts a row condition for this one expectation, and then ignores it.
    drops_condition = plan.where and plan.expectation.kind == "expect_column_pair_values_to_be_in_set"
    return bool(plan.on_sql) and not (plan.expressions or plan.hidden or drops_condition)


def _as_pandas_sees(query: str, types: dict[str, str]) -> str:
    """NaN counts as missing, and an enum, a UUID or JSON compares as its text."""

    def shown(name: str, kind: str) -> str:
        if kind in ("FLOAT", "DOUBLE"):
            return f"nullif({name}, 'NaN') as {name}"
        return f"{name}::varchar as {name}" if family_of(kind) is Family.TEXT and kind != "VARCHAR" else name

    return f"select {', '.join(shown(duck.quote(name), kind) for name, kind in types.items())} from ({query})"


def _failure_count(gx: Any, needed: dict[str, Any]) -> Any:
    return needed[f"{gx.map_metric}.unexpected_count"]


def _on_type(plan: Plan) -> Verdict:
    names, kind = plan.expectation.type_names, plan.types[plan.columns[0]]
    success = not names or any(test(kind) for test in map(type_test, names) if test)
    return Verdict(success, marks=(int(digest(kind)[:15], 16),))


def _verdict(gx: Any, metrics: Metrics, values: dict[str, Any]) -> Verdict:
    success, result = metrics.verdict(gx, values)
    if (failed := values.get(f"{getattr(gx, 'map_metric', None)}.unexpected_count")) is not None:
        return Verdict(success, int(failed))
    observed = result.get("observed_value")
    if isinstance(observed, Real | Decimal) and observed == observed:
        return Verdict(success, observed=float(observed))
    return Verdict(success, marks=(int(digest(result)[:15], 16),))


def _crash(error: BaseException) -> StepError:
    while cause := getattr(error, "orig", None) or error.__cause__:
        error = cause
    if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
        raise KeyboardInterrupt  # DuckDB reports a signal so, and that is no fault of the day's
    if not isinstance(error, duckdb.Error):
        return StepError(f"it raised {type(error).__name__}", detail=str(error))
    explained = duck.explain(error)
    if isinstance(explained, TransientError):
        raise explained
    return explained
