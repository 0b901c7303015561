"""Gates a batch of table-days, and moves rows to quarantine where the table allows it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from headwater.execute.context import RunContext
from headwater.execute.producers import Output
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.places import DELIVERY_OF_ROW, with_place
from headwater.plan.tasks import Task, inputs_of, parents_of
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY, REASON, UNPARSED, Stage, Table, TableKind, quarantine_name
from headwater.state import deliveries
from headwater.state.findings import Check, Finding, Severity
from headwater.state.partitions import Partition
from headwater.state.pushes import REJECTED


class Gating:
    def __init__(
        self,
        context: RunContext,
        draft: Draft,
        table: Table,
        tasks: Sequence[Task],
        parts: dict[date, Partition],
        output: Output,
    ) -> None:
        self._context, self._draft, self._table, self._output = context, draft, table, output
        self._tasks = {task.day: task for task in tasks}
        self._rules = context.definitions.rules.get(table.name, ())
        self.parts = parts
        self.quarantined: dict[date, Partition] = {}
        self.checks: list[Check] = []
        self.findings = list(output.findings)
        # Pushed lines whose sender was told that they were rejected. No reader was promised them.
        self._turned_away = {f.day: f.rows or 0 for f in self.findings if f.check.name == REJECTED}

    @property
    def has_work(self) -> bool:
        return bool(self._rules or self.findings or self._table.quarantine_up_to)

    def judge(self, schema_for: Callable[[dict[str, str]], str]) -> None:
        """`schema_for` gives the key of the quarantine table's schema for some columns."""
        rejected = [self._output.rejected] if self._output.rejected else []
        set_aside = [finding for finding in self.findings if finding.rows]
        others = [finding for finding in self.findings if not finding.rows]
        days = [day for day, part in self.parts.items() if not part.absent]
        if self._rules and days:
            gate, connection = self._context.engines.gate, self._context.connection
            report = gate.check(self._table, self._rules, self.rows_of, days)
            self.checks, found = report.checks, report.findings
            if report.split and self._table.quarantine_up_to:
                sorting = report.split
                set_aside += [f for f in found if f.rows and f.holds]
                connection.execute(f"create or replace temp table failed_gate as {sorting.failing}")
                rejected.append("from failed_gate")
                self._rewrite(sorting.passing, sorting.days)
                # What remains is judged again: a statistic must not rest on rows that are not published.
                found = [finding for finding in found if finding.day not in sorting.days]
                found += gate.check(self._table, self._rules, self.rows_of, sorting.days).findings
            others += found
        if self.parts and (rejected or self._table.quarantine_up_to):
            self._write_quarantine(rejected, schema_for)
        weighed = list(map(self._weigh, set_aside))
        # A delivery did not come empty if its records were all erased or rejected, or hold the day themselves.
        emptied = {*self._output.erased, *self._turned_away, *(f.day for f in weighed if f.holds)}
        self.findings = [
            *weighed,
            *(self._explain_empty(f) for f in others if f.check.name != "not_empty" or f.day not in emptied),
        ]

    def _explain_empty(self, finding: Finding) -> Finding:
        """Reword the finding that a day has no rows, if that is because they all went to quarantine."""
        moved = self.quarantined.get(finding.day) if finding.day else None
        if finding.check.name != "not_empty" or not (moved and moved.rows):
            return finding
        return replace(
            finding, message="every row of the delivery is in quarantine, so none is left to publish"
        )

    def rows_of(self, days: Sequence[date]) -> str:
        parts = [self.parts[day] for day in days]
        if not self._table.is_view:
            return self._context.lake.select(parts, self._context.lake.schema(parts[0].schema))
        inputs = inputs_of([self._tasks[day] for day in days])
        duck.bind(self._context.connection, self._draft.relations(parents_of(self._table), inputs))
        narrowed = f" where {DAY} in {duck.day_list(days)}" if self._table.kind is TableKind.DAILY else ""
        return f"from ({self._output.sql}\n){narrowed}"

    def _rewrite(self, query: str, days: Sequence[date]) -> None:
        lake, table = self._context.lake, self._table
        files = lake.write(
            self._context.connection, query, table.name, self.parts[days[0]].schema, days, table.kind
        )
        lake.storage.remove([superseded.path for day in days for superseded in self.parts[day].files])
        for day in days:
            self.parts[day] = replace(self.parts[day], files=files.get(day, ()))

    def _write_quarantine(self, rejected: list[str], schema_for: Callable[[dict[str, str]], str]) -> None:
        lake, connection, table = self._context.lake, self._context.connection, self._table
        schema = lake.schema(next(iter(self.parts.values())).schema)
        notes = ", ".join(
            f"null::varchar as {name}" for name in (REASON, UNPARSED)[: 1 + (table.stage is Stage.INGEST)]
        )
        query = " union all by name ".join([f"select *, {notes} from ({lake.select([], schema)})", *rejected])
        if any(field.name == ROW_ID and field.type == "BIGINT" for field in schema.fields):
            query = self._with_place(query)
        if table.kind is TableKind.DAILY:
            query = f"from ({query}) where {DAY} in {duck.day_list(self.parts)}"
        name = quarantine_name(table.name)
        key = schema_for(duck.columns_of(connection, query))
        files = lake.write(connection, query, name, key, list(self.parts), table.kind) if rejected else {}
        for day, part in self.parts.items():
            if day in files or table.quarantine_up_to:
                self.quarantined[day] = Partition(
                    name, day, key, files.get(day, ()), part.code, version=part.version
                )

    def _with_place(self, query: str) -> str:
        """Adds the file and the record that each row came from."""
        ids = self._context.connection.execute(
            f"select distinct {DELIVERY_OF_ROW} from ({query}) where {ROW_ID} > 0"
        ).fetchall()
        return with_place(
            query, deliveries.lookup(self._context.lake.database, (number for (number,) in ids))
        )

    def _weigh(self, finding: Finding) -> Finding:
        """A finding whose rows were set aside only warns, as long as they are within the table's share."""
        if finding.day is None or finding.day not in self.quarantined:
            return finding
        name, limit = quarantine_name(self._table.name), self._table.quarantine_up_to
        rejected = self.quarantined[finding.day].rows - self._turned_away.get(finding.day, 0)
        share = rejected / max(rejected + self.parts[finding.day].rows + self._output.erased[finding.day], 1)
        conditions = [f"{DAY} = '{finding.day}'"] if self._table.kind is TableKind.DAILY else ["true"]
        conditions += [f"{ROW_ID} in ({', '.join(map(str, finding.row_ids))})"] if finding.row_ids else []
        finding = replace(
            finding, sample_query=f"from {duck.quote_table(name)} where {' and '.join(conditions)}"
        )
        if share <= limit + 1e-12 or finding.check.name == REJECTED:
            check = replace(finding.check, severity=Severity.WARNING)
            return replace(finding, check=check, remark=f"Moved to {name}")
        over = f"{share:.1%} of rows would be quarantined, and the limit is {limit * 100:g}%"
        return replace(finding, remark=over) if limit else finding
