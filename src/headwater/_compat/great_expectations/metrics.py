"""Computes an expectation's metrics through GX's own providers, or gives them as SQL that can be grouped by day."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pandas as pd
import sqlalchemy as sa
from great_expectations.execution_engine.pandas_batch_data import PandasBatchData
from great_expectations.execution_engine.pandas_execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation_configuration import parse_result_format
from great_expectations.expectations.registry import get_metric_provider
from great_expectations.validator.metric_configuration import MetricConfiguration
from great_expectations.validator.validation_graph import ValidationGraph
from sqlalchemy.sql import visitors

from headwater._compat.great_expectations.expectations import validate
from headwater._compat.great_expectations.sql_engine import QueryRefused, SqlAlchemyExecutionEngine

# GX works these out from other metrics, or otherwise than pandas. DuckDB's median of decimals has only their digits.
_STATISTICS: dict[str, Callable[[Any], Any]] = {
    "column.median": lambda column: sa.func.median(sa.cast(column, sa.Double)),
    "column.standard_deviation": sa.func.stddev_samp,
    "column.sum": lambda column: sa.func.coalesce(sa.func.sum(column), sa.literal_column("0")),
}
_UNIQUENESS = ("column_values.unique.condition", "compound_columns.unique.condition")


@dataclass(frozen=True)
class Aggregate:
    """A metric that one GROUP BY can work out for every day at once."""

    rows: Any
    key: str  # equal for aggregates over the same rows
    value: Any


@dataclass(frozen=True)
class Condition:
    """The rows that fail a row-level expectation, as a SQL condition."""

    rows: Any
    key: str
    where: Any
    repeated: tuple[str, ...] = ()  # if set, only rows that share these columns' values with another


class _DiffersByDay:
    """Stands in for the row count, which GX hands to every column metric though hardly any uses it."""

    def __bool__(self) -> bool:
        raise QueryRefused

    def __eq__(self, other: object) -> bool:
        raise QueryRefused

    def __str__(self) -> str:
        raise QueryRefused


class Metrics:
    """The metrics of one batch. With `many_days`, it gives only what is the same on each of the batch's days."""

    def __init__(self, engine: Any, *, many_days: bool = False) -> None:
        self._engine, self._many_days = engine, many_days
        self.on_pandas = not isinstance(engine, SqlAlchemyExecutionEngine)
        self._values: dict[Any, Any] = {}

    def needed_by(self, expectation: Any) -> dict[str, MetricConfiguration]:
        """Return the metrics that an expectation's verdict needs, by name, with their dependencies filled in."""
        runtime = {"result_format": parse_result_format("BOOLEAN_ONLY")}
        dependencies = expectation.get_validation_dependencies(self._engine, runtime)
        graph = ValidationGraph(self._engine)
        for metric in dependencies.get_metric_configurations():
            graph.build_metric_dependency_graph(metric, runtime)
        return dict(dependencies.metric_configurations)

    def value(self, metric: MetricConfiguration) -> Any:
        """Compute a metric, and those that it depends on."""
        key = metric.id
        if key not in self._values:
            if metric.metric_name == "table.column_types" and not self.on_pandas:
                self._values[key] = self._engine.column_types
            elif metric.metric_name == "table.row_count" and self._many_days:
                self._values[key] = _DiffersByDay()
            elif metric.metric_name in _STATISTICS and not self.on_pandas:
                form = self._statistic(metric)
                value = self._engine.execute_query(sa.select(form.value).select_from(form.rows)).scalar()
                self._values[key] = plain(value)
            else:
                given = {other.id: self.value(other) for other in metric.metric_dependencies.values()}
                self._values[key] = plain(self._engine.resolve_metrics([metric], given)[key])
        return self._values[key]

    def verdict(self, expectation: Any, values: dict[str, Any]) -> tuple[bool, Any]:
        """Return whether the expectation holds, and what it observed."""
        return validate(expectation, values, self._engine)

    def aggregate(self, metric: MetricConfiguration) -> Aggregate | Condition | None:
        """Return a metric as SQL that can be grouped by day, or None if it has no such form."""
        name = metric.metric_name
        if name.endswith(".unexpected_count") and (condition := self.condition(metric)):
            if condition.repeated:
                return condition
            return Aggregate(
                condition.rows, condition.key, sa.func.count(sa.case((_row_wise(condition.where), sa.true())))
            )
        if name.endswith(".filtered_row_count"):
            return Aggregate(*self._domain(metric.metric_domain_kwargs), sa.func.count())
        if name in _STATISTICS:
            return self._statistic(metric)
        if get_metric_provider(name, self._engine)[1] is None:
            value, domain, _ = self.value(metric.metric_dependencies["metric_partial_fn"])
            return Aggregate(*self._domain(domain), _row_wise(value))
        return None

    def condition(self, unexpected_count: MetricConfiguration) -> Condition | None:
        """Return the condition whose rows an `unexpected_count` metric counts, if it has one."""
        metric = _condition_of(unexpected_count)
        if metric is None:
            return None
        where, compute, accessor = self.value(metric)
        rows, key = self._domain({**compute, **accessor})
        if metric.metric_name not in _UNIQUENESS:
            return Condition(rows, key, where)
        if "column" in accessor:
            return Condition(rows, key, self._column(accessor["column"]).is_not(None), (accessor["column"],))
        return Condition(rows, key, sa.true(), tuple(accessor["column_list"]))

    def failing_mask(self, unexpected_count: MetricConfiguration) -> Any:
        """Return which rows an `unexpected_count` metric counts, as a series of booleans.

        It is for the pandas engine.
        """
        metric = _condition_of(unexpected_count)
        assert metric is not None
        return self.value(metric)[0].fillna(False).astype(bool)

    def _statistic(self, metric: MetricConfiguration) -> Aggregate:
        domain = metric.metric_domain_kwargs
        return Aggregate(
            *self._domain(domain), _STATISTICS[metric.metric_name](self._column(domain["column"]))
        )

    def _domain(self, domain: Any) -> tuple[Any, str]:
        rows = self._engine.get_domain_records(dict(domain))
        if isinstance(rows, sa.Table):
            return rows, ""
        return rows.subquery() if isinstance(rows, sa.Select) else rows, repr(sorted(dict(domain).items()))

    def _column(self, name: str) -> Any:
        return sa.column(sa.quoted_name(name, quote=True))


def pandas_metrics(frame: pd.DataFrame) -> Metrics:
    """Return the metrics of a frame, on GX's pandas engine."""
    engine = PandasExecutionEngine()
    engine.load_batch_data("batch", PandasBatchData(engine, frame))
    return Metrics(engine)


def failure_count_name(expectation: Any) -> str:
    """Return the name of the metric that counts an expectation's failing rows. Only a row-level one has it."""
    return f"{getattr(expectation, 'map_metric', None)}.unexpected_count"


def plain(value: Any) -> Any:
    """Return a value with its decimals as floats. GX holds a suite's numbers so, and 0.1 is not Decimal("0.1")."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value


def _condition_of(unexpected_count: MetricConfiguration) -> MetricConfiguration | None:
    name = unexpected_count.metric_name.replace(".unexpected_count", ".condition")
    return next((metric for metric in _within(unexpected_count) if metric.metric_name == name), None)


def _within(metric: MetricConfiguration) -> Iterator[MetricConfiguration]:
    for other in metric.metric_dependencies.values():
        yield other
        yield from _within(other)


def _row_wise(expression: Any) -> Any:
    """Return an expression, or raise QueryRefused if it has a subquery or a window, which would look across days."""
    parts = list(visitors.iterate(expression))
    if any(
        isinstance(part, sa.SelectBase | sa.Over) or getattr(part, "table", None) is not None
        for part in parts
    ):
        raise QueryRefused
    return expression
