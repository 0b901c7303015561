"""Checks the partitions that an erasure rebuilt with newer code, since no check has seen that code's rows."""

from collections.abc import Sequence
from datetime import date

from headwater.execute.context import RunContext
from headwater.maintenance.rewriting.history import RewrittenDraft
from headwater.project.errors import StepError
from headwater.project.tables import Table, TableKind
from headwater.state.findings import Check
from headwater.state.partitions import Partition


def require_no_new_failure(
    context: RunContext,
    state: RewrittenDraft,
    table: Table,
    old: Sequence[Partition],
    new: Sequence[Partition],
) -> None:
    """Raise StepError if the new rows fail the table's suite, or one of its own dbt tests, where the old ones pass."""
    if failing := _failing(context, state, table, new):
        for check, _ in sorted(failing - _failing(context, state, table, old), key=str):
            raise StepError(f"its rows fail {check.name}{f' on {check.column}' if check.column else ''}")


def _failing(
    context: RunContext, state: RewrittenDraft, table: Table, partitions: Sequence[Partition]
) -> set[tuple[Check, date | None]]:
    schema, by_day = (
        context.lake.schema(partitions[0].schema),
        {partition.day: partition for partition in partitions if not partition.absent},
    )

    def rows_of(days: Sequence[date]) -> str:
        return context.lake.select([by_day[day] for day in days], schema)

    rules, found = context.definitions.rules.get(table.name), set[tuple[Check, date | None]]()
    if rules and by_day:
        findings = context.engines.gate.check(table, rules, rows_of, list(by_day)).findings
        # Removing the person's rows may rightly leave none.
        found.update((f.check, f.day) for f in findings if f.holds and f.check.name != "not_empty")
    for test in (t for t in context.definitions.tests.get(table.name, ()) if set(t.tables) == {table.name}):
        # A test across days sees the table's other days as they stand.
        others = (
            [p for p in state.read(table.name) if p.day not in by_day]
            if table.kind is TableKind.DAILY
            else []
        )
        relations = {table.name: context.lake.select([*others, *by_day.values()], schema)}
        finding = context.engines.tester.run(
            test, relations, list(by_day) if table.kind is TableKind.DAILY else (), None
        )
        if finding and finding.holds:
            found.add((finding.check, None))
    return found
