"""Runs dbt's tests over the lake's files, and reports their failures as findings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import duckdb

from headwater.dbt.building.narrowing import Excluded, as_narrowed
from headwater.dbt.outline import DataTest, UnitTest
from headwater.dbt.plain.compiled import Thresholds
from headwater.dbt.plain.session import PlainSession
from headwater.dbt.sessions import Sessions
from headwater.dbt.testing.failures import as_query
from headwater.lake import duck
from headwater.project.errors import StepError
from headwater.project.phrases import count
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY
from headwater.state.findings import MAX_MARKS, SAMPLE_SIZE, Check, Finding, Severity, crashed

_DIFF_LINES = 40
# Where a project overrides one of these, only dbt's own runner gives a test's verdict.
_JUDGING_MACROS = re.compile(r"[._](get_test_sql|get_limit_(subquery_)?sql|materialization_test_\w+)$")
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
    """Runs data tests and unit tests over the relations that each call is given."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._compiled: dict[str, tuple[str, Thresholds]] = {}

    def failing_days(self, test: DataTest, relations: duck.Relations, days: Sequence[date]) -> list[date]:
        """Return those of `days` on which a built-in test has a failing row, found in one query."""
        self._choose_session(test)
        try:
            failures = self._prepare(test, relations)[0]
            if self._finds_nothing(failures):
                return []
            rows = self._failing_rows(test, failures, days)
            return [day for (day,) in self._fetch(f"select distinct {DAY} from ({rows}) order by 1")]
        except StepError:
            return list(days)

    def run(
        self, test: DataTest, relations: duck.Relations, days: Sequence[date], before: duck.Relations | None
    ) -> Finding | None:
        """Run a data test, and return its finding, or None if it passes.

        With `days`, a built-in test counts only the failures that involve rows of those days. With `before`, it
        counts only the values that do not also fail over those relations.
        """
        if test.lacks:
            missing = " and ".join(test.lacks)
            return Finding(test.check, f"dbt test {test.check.name} was skipped: nothing is named {missing}")
        self._choose_session(test)
        try:
            return self._run(test, relations, days, before)
        except StepError as error:
            return crashed(test.check, error)

    def run_unit_test(self, test: UnitTest, relations: duck.Relations) -> Finding | None:
        """Run a unit test, and return its finding, or None if it passes.

        The relations must have no rows, since dbt's diff and error messages are stored with the finding.
        """
        about = f"unit test {test.check.name} in {test.file}"
        dbt = self._sessions.for_dbt()
        try:
            self._show(relations)
            result = dbt.run_test(test.id)
        except StepError as error:
            message = f"{about} could not run: {error.detail or error.summary.removeprefix(f'{test.file}: ')}"
            return Finding(test.check, message, approvable=False, every_day=True)
        if not result.failures:
            return None
        lines = [line for line in result.message.splitlines() if line]
        more = [f"and {count(len(lines) - _DIFF_LINES, 'more line')}"] if lines[_DIFF_LINES:] else []
        diff = "\n    ".join([*lines[:_DIFF_LINES], *more])
        return Finding(test.check, f"{about} failed: {diff}", approvable=False, every_day=True)

    def _run(
        self, test: DataTest, relations: duck.Relations, days: Sequence[date], before: duck.Relations | None
    ) -> Finding | None:
        if before is not None:
            self._fetch(f"create or replace temp table known_failures as {self._prepare(test, before)[0]}")
        failures, thresholds = self._prepare(test, relations)
        if _is_judged_by_dbt(test):
            return self._run_by_dbt(test, failures)
        if test.builtin and thresholds == Thresholds() and self._finds_nothing(failures):
            return None
        samples = self._failing_rows(test, failures, days) if test.builtin else failures
        if before is not None:
            failures = f"from ({failures}) where #1 not in (from known_failures)"
        rows = self._failing_rows(test, failures, days) if test.builtin else failures
        if test.builtin and days:
            failures = _NARROWED[test.builtin].format(column=test.check.column, rows=rows, failures=failures)
        if thresholds.limit is not None:
            failures = f"from ({failures}) limit {int(thresholds.limit)}"
        calc = thresholds.fail_calc
        ((number, warns, errs),) = self._fetch(
            f"select {calc}, {calc} {thresholds.warn_if}, {calc} {thresholds.error_if} "
            f"from ({failures}) dbt_internal_test"
        )
        if number is None and self._fetch(f"from ({failures}) limit 1"):
            raise StepError(f"it returns rows, but its fail_calc, {calc}, is null")
        is_strict = self._sessions.outline.warnings_are_errors
        is_error = (errs and test.check.severity is Severity.ERROR) or (warns and is_strict)
        if not (is_error or warns):
            return None
        check = _with_severity(test.check, is_error=is_error)
        marks = self._fetch(
            f"select hash(row(*columns(*))::varchar) >> 1 from ({failures}) order by 1 limit {MAX_MARKS * bool(is_error)}"
        )
        ((failed,),) = self._fetch(f"select count(*) from ({rows})")
        has_ids = duck.columns_of(self._session.connection, rows).get(ROW_ID) == "BIGINT"
        ids = f"select {ROW_ID} from ({rows}) where {ROW_ID} is not null order by 1 limit {SAMPLE_SIZE}"
        if test.builtin:
            parent = next((table for table in test.tables if table != check.table), check.table)
            rule = _RULES[test.builtin].format(parent=parent)
            message = f"in {count(failed, 'row')}, {check.column} {rule}: dbt test {_title(test)}"
        else:
            message = _counted(test, int(number or 0))
        return Finding(
            check,
            message,
            rows=failed,
            row_ids=tuple(row_id for (row_id,) in (self._fetch(ids) if has_ids else ())),
            marks=tuple(sorted(mark for (mark,) in marks)),
            sample_query=samples,
        )

    def _run_by_dbt(self, test: DataTest, failures: str) -> Finding | None:
        """Leave the verdict to dbt's own runner, for a project that overrides how tests are judged."""
        result = self._sessions.for_dbt().run_test(test.id)
        if result.status == "pass":
            return None
        check = _with_severity(test.check, is_error=result.status == "fail")
        return Finding(check, _counted(test, result.failures), rows=result.failures, sample_query=failures)

    def _show(self, relations: duck.Relations, hidden: Excluded | None = None) -> Excluded:
        try:
            return self._session.show_only(relations, hidden or {})
        except duckdb.Error as error:
            raise duck.explain(error) from error

    def _choose_session(self, test: DataTest) -> None:
        """Start dbt if a test needs it. Its queries then all run in dbt's database."""
        if not test.sql and (test.id not in self._sessions.outline.compiled or _is_judged_by_dbt(test)):
            self._sessions.for_dbt()

    @property
    def _session(self) -> PlainSession:
        return self._sessions.for_plain()

    def _prepare(self, test: DataTest, relations: duck.Relations) -> tuple[str, Thresholds]:
        """Show a test its relations, and return the query for its failures, and its thresholds."""
        plain = self._sessions.outline.compiled.get(test.id)
        # Other tests than the built-in ones may look at the tables while they compile.
        if test.sql or (test.id in self._compiled and test.builtin and not plain):
            self._show(relations)
            return (test.sql, Thresholds()) if test.sql else self._compiled[test.id]
        excluded = self._show(relations, test.hidden_columns)
        if plain:
            sql, thresholds = self._session.sql_of(test.id, plain), plain.thresholds
        else:
            dbt = self._sessions.for_dbt()
            sql, thresholds = dbt.compile(test.id), dbt.thresholds(test.id)
        if excluded:
            self._show(relations)
        self._compiled[test.id] = as_narrowed(as_query(sql), excluded), thresholds
        return self._compiled[test.id]

    def _finds_nothing(self, failures: str) -> bool:
        """Return whether a built-in test has no failure at all. That takes one scan, and narrowing them takes three."""
        with suppress(StepError):  # the rows that count may not raise it
            return not self._fetch(f"from ({failures}) limit 1")
        return False

    def _failing_rows(self, test: DataTest, failures: str, days: Sequence[date] | None) -> str:
        """Return a query for the table's rows behind a built-in test's failures, which list only values."""
        column = test.check.column
        conditions = [
            f"{column} is null"
            if test.builtin == "not_null"
            else f"({column}) in (select #1 from ({failures}))"
        ]
        conditions += [test.where] if test.where else []
        conditions += [f"{DAY} in {duck.day_list(days)}"] if days else []
        return f"from {duck.quote_table(test.check.table)} where ({') and ('.join(conditions)})"

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        try:
            return self._session.connection.execute(query).fetchall()
        except duckdb.Error as error:
            raise duck.explain(error) from error


def _is_judged_by_dbt(test: DataTest) -> bool:
    return any(map(_JUDGING_MACROS.search, test.code))


def _with_severity(check: Check, *, is_error: bool) -> Check:
    return replace(check, severity=Severity.ERROR if is_error else Severity.WARNING)


def _title(test: DataTest) -> str:
    """Return a test's kind, after its own name if that is not the one that dbt makes up."""
    kind, own = test.check.name, test.check.rule
    return kind if test.sql or own == kind or f"{kind}_" in own else f"{own} ({kind})"


def _counted(test: DataTest, failures: int) -> str:
    about = f" on {test.check.column}" if test.check.column else ""
    return f"dbt test {_title(test)}{about} found {count(failures, 'failure')}"
