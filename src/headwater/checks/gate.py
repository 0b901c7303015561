"""Runs a table's rules on its rows, and gives the findings and the rows that quarantine may take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import pyarrow as pa

from headwater.checks.expectations import Expectation, build_expectation, import_custom_expectations
from headwater.checks.faults import reading_rows
from headwater.checks.frames import POSITION
from headwater.checks.judge import Judge, RowsOf
from headwater.checks.pandas_habits import null_spelling_rules
from headwater.checks.row_split import RowSplit
from headwater.checks.source_judge import SourceJudge
from headwater.checks.suites import Rule
from headwater.checks.verdicts import Verdict
from headwater.lake import duck
from headwater.lake.store import Lake
from headwater.project.phrases import count
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY, REASON, Table, TableKind
from headwater.state.findings import MAX_MARKS, OBSERVED, SAMPLE_SIZE, Check, Finding, Severity, crashed


@dataclass(frozen=True)
class SuiteResult:
    """The checks that were run on a table, their findings, and the failing rows if any failed an error-level check."""

    checks: list[Check]
    findings: list[Finding] = field(default_factory=list)
    split: RowSplit | None = None


class Gate:
    """Checks tables against their contracts and suites. It builds each table's expectations once."""

    def __init__(self, root: Path, connection: duck.Connection, zone: str, lake: Lake | None = None) -> None:
        """`lake` has the deliveries, which only the suite of a source reads."""
        self._root, self._connection = root, connection
        self._judge = SourceJudge(Judge(connection, zone), connection, lake)
        self._expectations: dict[str, list[Expectation]] = {}
        self._warnings: dict[str, list[Expectation]] = {}  # about text that only pandas takes for null

    def check(
        self, table: Table, rules: Sequence[Rule], rows_of: RowsOf, days: Sequence[date]
    ) -> SuiteResult:
        """Check some days of a table. A table that is not daily must be given one version at a time."""
        if not self._expectations:
            import_custom_expectations(self._root)
        if table.name not in self._expectations:
            self._expectations[table.name] = [build_expectation(table.name, rule) for rule in rules]
            self._warnings[table.name] = [
                build_expectation(table.name, warning)
                for rule, expectation in zip(rules, self._expectations[table.name], strict=True)
                for column in expectation.columns
                for warning in null_spelling_rules(rule, column)
            ]
        expectations = self._expectations[table.name]
        verdicts = self._judge.verdicts([*expectations, *self._warnings[table.name]], rows_of, days)
        findings = []
        on_rows: dict[Expectation, list[date]] = {}
        for expectation, by_day in verdicts.items():
            for day, verdict in by_day.items():
                if not verdict.success and verdict.failed_rows:
                    on_rows.setdefault(expectation, []).append(day)
                elif not verdict.success:
                    findings.append(_on_table(expectation, verdict, day))
        checks = [expectation.check for expectation in expectations]
        if not on_rows:
            return SuiteResult(checks, findings)
        suspects = _FailingDays(
            self._connection, table, rows_of, sorted({d for ds in on_rows.values() for d in ds})
        )
        for expectation, failed_on in on_rows.items():
            findings += suspects.add(
                expectation, self._judge.failing_rows(expectation, suspects.rows_of, failed_on)
            )
        errors = {
            d for e, failed_on in on_rows.items() if e.check.severity is Severity.ERROR for d in failed_on
        }
        return SuiteResult(checks, findings, suspects.split(sorted(errors)) if errors else None)


def _on_table(expectation: Expectation, verdict: Verdict, day: date) -> Finding:
    """Return the finding of an expectation that failed as a whole, with no particular rows."""
    if verdict.error:
        return crashed(expectation.check, verdict.error, day)
    is_own_wording = not expectation.check.name.startswith(("expect_", "unexpected_"))
    seen = "" if verdict.observed is None or is_own_wording else f"{OBSERVED}{verdict.observed:,.10g}"
    seen += f": {verdict.found}" if verdict.found else ""
    return Finding(
        expectation.check, expectation.complaint + seen, day, observed=verdict.observed, marks=verdict.marks
    )


class _FailingDays:
    """The rows of the days that have failing rows, in a temporary table, and the errors that each row has."""

    def __init__(self, connection: duck.Connection, table: Table, rows_of: RowsOf, days: list[date]) -> None:
        self._connection, self._table = connection, table
        self._day = DAY if table.kind is TableKind.DAILY else f"date '{days[0]}'"
        with reading_rows():
            connection.execute(f"create or replace temp table suspects as {rows_of(days)}")
        connection.execute("create or replace temp table failures (position bigint, reason varchar)")
        self._has_ids = duck.columns_of(connection, "from suspects").get(ROW_ID) == "BIGINT"
        self._sizes = dict(
            connection.execute(f"select {self._day}, count(*) from suspects group by 1").fetchall()
        )

    def rows_of(self, days: Sequence[date]) -> str:
        return f"select *, rowid as {POSITION} from suspects where {self._day} in {duck.day_list(days)}"

    def add(self, expectation: Expectation, positions: pa.Array) -> list[Finding]:
        """Record the rows that fail an expectation, and return a finding for each of their days."""
        self._connection.register("failing", pa.table({"position": positions}))
        if expectation.check.severity is Severity.ERROR:
            self._connection.execute(
                "insert into failures select position, ? from failing", [expectation.complaint]
            )
        checked = ", ".join(map(duck.quote, expectation.columns)) or "1"
        is_error = expectation.check.severity is Severity.ERROR
        marks = f"min(hash(row({checked})::varchar) >> 1, {MAX_MARKS})" if is_error else "[]"
        by_day = self._connection.execute(f"""
            select __day, count(*), min({ROW_ID if self._has_ids else "null::bigint"}, {SAMPLE_SIZE}),
                   min(__number, {SAMPLE_SIZE}), {marks}
            from (
                select *, rowid as {POSITION}, {self._day} as __day,
                       row_number() over (partition by {self._day} order by rowid) as __number
                from suspects
            )
            where {POSITION} in (select position from failing) group by 1 order by 1
        """).fetchall()
        return [self._finding(expectation, *row) for row in by_day]

    def split(self, days: list[date]) -> RowSplit:
        """Return the rows of some days, split by whether any error was recorded for them."""
        rows = f"({self.rows_of(days)})"
        reasons = "select position, string_agg(distinct reason, '; ' order by reason) as reason from failures group by 1"
        return RowSplit(
            days,
            f"select * exclude ({POSITION}) from {rows} where {POSITION} not in (select position from failures) "
            f"order by {POSITION}",
            f"select s.* exclude ({POSITION}), f.reason as {REASON} from {rows} s join ({reasons}) f "
            f"on f.position = s.{POSITION}",
        )

    def _finding(
        self,
        expectation: Expectation,
        day: date,
        rows: int,
        ids: list[int] | None,
        numbers: list[int],
        marks: list[int],
    ) -> Finding:
        message = f"in {rows:,} of {count(self._sizes[day], 'row')}, {expectation.complaint}"
        own = f"from {duck.quote_table(self._table.name)}"
        own += f" where {DAY} = '{day}'" if self._table.kind is TableKind.DAILY else ""
        place = ""
        if ids:
            query = f"from ({own}) where {ROW_ID} in ({', '.join(map(str, ids))})"
        else:
            listed = ", ".join(map(str, numbers))
            query = f"{own} qualify row_number() over () in ({listed})"
            place = f"row{'s' * (rows > 1)} {listed}"
        return Finding(
            expectation.check,
            message,
            day,
            rows,
            row_ids=tuple(ids or ()),
            marks=tuple(marks),
            place=place,
            sample_query=query,
        )
