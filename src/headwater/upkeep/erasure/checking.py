"""Checks table-days that an erasure built with other code than they had, since no gate has seen that code's rows."""

from collections.abc import Sequence
from datetime import date

from headwater.project.errors import StepError
from headwater.project.tables import Grain, Table
from headwater.records.findings import Check
from headwater.records.table_days import TableDay
from headwater.run.tools import Tools
from headwater.upkeep.erasure.history import State


def require_no_new_failure(
    tools: Tools, state: State, table: Table, old: Sequence[TableDay], new: Sequence[TableDay]
) -> None:
    """Raise StepError if the new rows fail the table's suite, or one of its own dbt tests, where the old ones pass."""
    if failing := _failing(tools, state, table, new):
        for check, _ in sorted(failing - _failing(tools, state, table, old), key=str):
            raise StepError(f"its rows fail {check.name}{f' on {check.column}' if check.column else ''}")


def _failing(
    tools: Tools, state: State, table: Table, parts: Sequence[TableDay]
) -> set[tuple[Check, date | None]]:
    schema, by_day = tools.lake.schema(parts[0].schema), {part.day: part for part in parts if not part.absent}

    def rows_of(days: Sequence[date]) -> str:
        return tools.lake.select([by_day[day] for day in days], schema)

    rules, found = tools.definitions.rules.get(table.name), set[tuple[Check, date | None]]()
    if rules and by_day:
        findings = tools.gate.check(table, rules, rows_of, list(by_day)).findings
        # To lose the person's rows may well leave none.
        found.update((f.check, f.day) for f in findings if f.holds and f.check.name != "not_empty")
    for test in (t for t in tools.definitions.tests.get(table.name, ()) if set(t.tables) == {table.name}):
        # A test across days sees the table's other days as they stand.
        others = (
            [p for p in state.read(table.name) if p.day not in by_day] if table.grain is Grain.DAILY else []
        )
        relations = {table.name: tools.lake.select([*others, *by_day.values()], schema)}
        finding = tools.tester.run(test, relations, list(by_day) if table.grain is Grain.DAILY else (), None)
        if finding and finding.holds:
            found.add((finding.check, None))
    return found
