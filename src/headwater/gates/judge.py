"""Judges expectations on each day of a table, and finds the rows that fail them.

Most are judged for all days in one scan. Those that GX answers with queries of its own are judged
day by day, and those that it has no SQL for go to its pandas engine.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

import duckdb
import pyarrow as pa
import sqlalchemy as sa
from great_expectations.exceptions.exceptions import MetricError, MetricProviderError
from great_expectations.execution_engine.pandas_batch_data import PandasBatchData
from great_expectations.execution_engine.pandas_execution_engine import PandasExecutionEngine

from headwater.gates.engine import QueryRefused, SqlAlchemyExecutionEngine
from headwater.gates.expectations import Expectation
from headwater.gates.metrics import Aggregate, Condition, Metrics
from headwater.lake import duck
from headwater.project.code import digest
from headwater.project.errors import StepError, TransientError, suggest
from headwater.project.tables import DAY

POSITION = "__position"
_PANDAS_ONLY = ("expect_column_quantile_values_to_be_between", "expect_column_values_to_not_be_outliers")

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
    def __init__(self, connection: duck.Connection) -> None:
        self._connection = connection
        self._engine = SqlAlchemyExecutionEngine(connection)

    def verdicts(
        self, expectations: Sequence[Expectation], rows_of: RowsOf, days: Sequence[date]
    ) -> dict[Expectation, dict[date, Verdict]]:
        self._engine.look_at(rows_of(days))
        columns = [column["name"] for column in self._engine.column_types]
        found = {e: dict.fromkeys(days, v) for e in expectations if (v := _lacks_column(e, columns))}
        found |= self._in_one_scan([e for e in expectations if e not in found], days)
        rest = [e for e in expectations if e not in found]
        for day in days if rest else ():
            self._engine.look_at(rows_of([day]))
            metrics = Metrics(self._engine)
            for expectation in rest:
                found.setdefault(expectation, {})[day] = self._alone(expectation, metrics)
        return {expectation: found[expectation] for expectation in expectations}

    def failing_rows(self, expectation: Expectation, rows_of: RowsOf, days: Sequence[date]) -> pa.Array:
        """The POSITION, which the rows must carry, of every row that fails."""
        self._engine.look_at(rows_of(days))
        try:
            if self._suits_sql(expectation):
                with self._engine.refusing_queries():
                    metrics = Metrics(self._engine, many_days=True)
                    counted = _failure_count(expectation, metrics.needed_by(expectation.gx))
                    metrics.aggregate(counted)
                    condition = metrics.condition(counted)
                if condition:
                    return self._positions(condition, by_day=len(days) > 1)
        except (QueryRefused, MetricError):
            pass
        return pa.concat_arrays([self._failing_alone(expectation, rows_of([day])) for day in days])

    def _in_one_scan(
        self, expectations: Sequence[Expectation], days: Sequence[date]
    ) -> dict[Expectation, dict[date, Verdict]]:
        metrics = Metrics(self._engine, many_days=True)
        plans: dict[Expectation, dict[str, Any]] = {}
        sql: dict[Any, Aggregate | Condition | None] = {}
        for expectation in filter(self._suits_sql, expectations):
            try:
                with self._engine.refusing_queries():
                    needed = metrics.needed_by(expectation.gx)
                    for metric in needed.values():
                        if metric.id not in sql:
                            sql[metric.id] = metrics.aggregate(metric)
                    plans[expectation] = {n: sql[m.id] or metrics.value(m) for n, m in needed.items()}
            except (Exception, SystemExit):
                continue  # judged alone, where any error is reported
        try:
            values = self._scan([form for form in sql.values() if form], days)
        except (sa.exc.SQLAlchemyError, duckdb.Error):
            return {}
        found = {}
        for expectation, plan in plans.items():
            try:
                with self._engine.refusing_queries():
                    found[expectation] = self._judge_days(expectation, metrics, plan, values, days)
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
        return [{day: _plain(found[day][n]) for day in days} for n in range(len(aggregates))]

    def _judge_days(
        self,
        expectation: Expectation,
        metrics: Metrics,
        plan: dict[str, Any],
        values: dict[int, dict[date, Any]],
        days: Sequence[date],
    ) -> dict[date, Verdict]:
        varying = {n: values[id(form)] for n, form in plan.items() if isinstance(form, Aggregate | Condition)}
        known: dict[str, Verdict] = {}
        verdicts = {}
        for day in days:
            given = {name: by_day[day] for name, by_day in varying.items()}
            if (key := repr(given)) not in known:
                known[key] = _verdict(expectation, metrics, plan | given)
            verdicts[day] = known[key]
        return verdicts

    def _alone(self, expectation: Expectation, metrics: Metrics) -> Verdict:
        try:
            metrics, needed = self._engine_for(expectation, metrics)
            return _verdict(expectation, metrics, {name: metrics.value(m) for name, m in needed.items()})
        except (Exception, SystemExit) as error:
            return Verdict(False, error=_crash(error))

    def _failing_alone(self, expectation: Expectation, query: str) -> pa.Array:
        self._engine.look_at(query)
        metrics, needed = self._engine_for(expectation, Metrics(self._engine))
        counted = _failure_count(expectation, needed)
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

    def _engine_for(self, expectation: Expectation, on_sql: Metrics) -> tuple[Metrics, dict[str, Any]]:
        if self._suits_sql(expectation):
            try:
                return on_sql, on_sql.needed_by(expectation.gx)
            except MetricProviderError:
                pass
        columns = [column["name"] for column in self._engine.column_types]
        if expectation.columns and not getattr(expectation.gx, "row_condition", None):
            columns = [name for name in columns if name in (*expectation.columns, POSITION)]
        frame = self._connection.sql(f"select {', '.join(map(duck.quote, columns))} from batch").df(
            date_as_object=True
        )
        engine = PandasExecutionEngine()
        engine.load_batch_data(
            "batch", PandasBatchData(engine, frame.set_index(POSITION) if POSITION in columns else frame)
        )
        on_pandas = Metrics(engine)
        return on_pandas, on_pandas.needed_by(expectation.gx)

    def _suits_sql(self, expectation: Expectation) -> bool:
        """False where SQL would refuse the expectation, or answer differently from pandas."""
        gx = expectation.gx
        if (
            "PassThrough" in type(getattr(gx, "row_condition", None)).__name__
            or gx.expectation_type in _PANDAS_ONLY
        ):
            return False
        for pattern in filter(None, [getattr(gx, "regex", None), *(getattr(gx, "regex_list", None) or ())]):
            # DuckDB's regular expressions have no look-arounds, and their word characters are ASCII.
            if re.search(r"\\[wWbB]", pattern):
                return False
            try:
                self._connection.execute("select regexp_matches('', ?)", [pattern]).fetchall()
            except duckdb.InvalidInputException:
                return False
        return True


def _failure_count(expectation: Expectation, needed: dict[str, Any]) -> Any:
    return needed[f"{expectation.gx.map_metric}.unexpected_count"]


def _verdict(expectation: Expectation, metrics: Metrics, values: dict[str, Any]) -> Verdict:
    success, result = metrics.verdict(expectation.gx, values)
    if (failed := values.get(f"{getattr(expectation.gx, 'map_metric', None)}.unexpected_count")) is not None:
        return Verdict(success, int(failed))
    observed = result.get("observed_value")
    if isinstance(observed, int | float | Decimal) and observed == observed:
        return Verdict(success, observed=float(observed))
    return Verdict(success, marks=(int(digest(result)[:15], 16),))


def _lacks_column(expectation: Expectation, columns: Sequence[str]) -> Verdict | None:
    if expectation.check.name != "expect_column_to_exist":
        for name in expectation.columns:
            if name.lower() not in map(str.lower, columns):
                problem = f"the table has no column {name}.{suggest(name, columns)}".rstrip(".")
                return Verdict(False, error=StepError(problem, structural=True))
    return None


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


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else value
