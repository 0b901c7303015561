"""Runs dbt's data tests over lake files, and words their failures as findings."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import duckdb
from dbt.artifacts.resources.v1.config import TestConfig

from headwater.dbt.outline import DataTest
from headwater.dbt.session import Session
from headwater.lake import duck
from headwater.project.errors import StepError
from headwater.project.phrases import count
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY
from headwater.records.findings import MAX_MARKS, SAMPLE_SIZE, Finding, Severity, crashed

_RULES = {
    "not_null": "is null",
    "unique": "is not unique",
    "accepted_values": "is not an accepted value",
    "relationships": "has no match in {parent}",
}
# The failures that dbt would count, given only the table's failing rows on some days.
_NARROWED = {
    "not_null": "select {column} from ({rows})",
    "relationships": "select {column} from ({rows})",
    "accepted_values": "select {column}, count(*) from ({rows}) group by 1",
    "unique": "from ({failures}) where unique_field in (select {column} from ({rows}))",
}


class Tester:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._compiled: dict[str, tuple[str, Any]] = {}

    def failing_days(self, test: DataTest, relations: duck.Relations, days: Sequence[date]) -> list[date]:
        """Those of `days` on which a built-in test has any failing row, found in one query."""
        try:
            rows = self._failing_rows(test, self._prepare(test, relations)[0], days)
            return [day for (day,) in self._fetch(f"select distinct {DAY} from ({rows}) order by 1")]
        except StepError:
            return list(days)

    def run(
        self, test: DataTest, relations: duck.Relations, days: Sequence[date], before: duck.Relations | None
    ) -> Finding | None:
        """With `days`, a built-in test counts only the failures that rows of those days have a part in.

        With `before`, it counts only the values that do not fail over those relations too.
        """
        try:
            return self._run(test, relations, days, before)
        except StepError as error:
            return crashed(test.check, error)

    def _run(
        self, test: DataTest, relations: duck.Relations, days: Sequence[date], before: duck.Relations | None
    ) -> Finding | None:
        if before is not None:
            self._fetch(f"create or replace temp table known_failures as {self._prepare(test, before)[0]}")
        failures, config = self._prepare(test, relations)
        samples = self._failing_rows(test, failures, days) if test.builtin else failures
        if before is not None:
            failures = f"from ({failures}) where #1 not in (from known_failures)"
        rows = self._failing_rows(test, failures, days) if test.builtin else failures
        if test.builtin and days:
            failures = _NARROWED[test.builtin].format(column=test.check.column, rows=rows, failures=failures)
        if config.limit is not None:
            failures = f"from ({failures}) limit {int(config.limit)}"
        calc = config.fail_calc
        ((number, warns, errs),) = self._fetch(
            f"select {calc}, {calc} {config.warn_if}, {calc} {config.error_if} from ({failures})"
        )
        is_error = errs and test.check.severity is Severity.ERROR
        if not (is_error or warns):
            return None
        check = replace(test.check, severity=Severity.ERROR if is_error else Severity.WARNING)
        marks = self._fetch(
            f"select hash(row(*columns(*))::varchar) >> 1 from ({failures}) order by 1 limit {MAX_MARKS * bool(is_error)}"
        )
        ((failed,),) = self._fetch(f"select count(*) from ({rows})")
        has_ids = duck.columns_of(self._session.connection, rows).get(ROW_ID) == "BIGINT"
        ids = f"select {ROW_ID} from ({rows}) where {ROW_ID} is not null order by 1 limit {SAMPLE_SIZE}"
        if test.builtin:
            parent = next((table for table in test.tables if table != check.table), check.table)
            rule = _RULES[test.builtin].format(parent=parent)
            message = f"in {count(failed, 'row')}, {check.column} {rule}: dbt test {check.name}"
        else:
            about = f" on {check.column}" if check.column else ""
            message = f"dbt test {check.name}{about} found {count(int(number or 0), 'failure')}"
        return Finding(
            check,
            message,
            rows=failed,
            row_ids=tuple(row_id for (row_id,) in (self._fetch(ids) if has_ids else ())),
            marks=tuple(sorted(mark for (mark,) in marks)),
            sample_query=samples,
        )

    def _prepare(self, test: DataTest, relations: duck.Relations) -> tuple[str, Any]:
        try:
            self._session.show_only(relations)
        except duckdb.Error as error:
            raise duck.explain(error) from error
        if test.sql:
            return test.sql, TestConfig()
        # Other tests may look at the tables while they compile.
        if test.id not in self._compiled or not test.builtin:
            sql, config = self._session.compile(test.id)
            self._compiled[test.id] = sql.strip().rstrip(";") + "\n", config
        return self._compiled[test.id]

    def _failing_rows(self, test: DataTest, failures: str, days: Sequence[date] | None) -> str:
        """The table's own rows behind a built-in test's failures, which are only values."""
        column = test.check.column
        conditions = [
            f"{column} is null"
            if test.builtin == "not_null"
            else f"{column} in (select #1 from ({failures}))"
        ]
        conditions += [test.where] if test.where else []
        conditions += [f"{DAY} in {duck.day_list(days)}"] if days else []
        return f"from {duck.quote_table(test.check.table)} where ({') and ('.join(conditions)})"

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        try:
            return self._session.connection.execute(query).fetchall()
        except duckdb.Error as error:
            raise duck.explain(error) from error
