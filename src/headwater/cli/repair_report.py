"""What `repair` prints: its plan, and what changed. `run --dry-run` prints a plan in the same form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import isclose
from typing import TYPE_CHECKING

from headwater.cli.output import table_lines
from headwater.project.days import describe_days
from headwater.project.partitioning import Unpartitioned
from headwater.project.phrases import count, some

if TYPE_CHECKING:
    from headwater.lake.compare import ColumnChange, Comparison
    from headwater.plan.tasks import PlannedTable

_COLUMNS_NAMED = 4


def plan_lines(table: str, plan: Sequence[PlannedTable]) -> Iterator[str]:
    if not plan:
        yield f"Nothing to repair: {table} has the same files, code and inputs as when it was built."
        if table.startswith("raw."):
            yield "If it comes from a database or an API, --refetch asks again for old days."
        return
    yield from plan_table(plan)


def plan_table(plan: Sequence[PlannedTable]) -> Iterator[str]:
    rows = [(step.table, describe_days(step.days) or "the whole table", step.why) for step in plan]
    yield from table_lines(("rebuild", "days", "because"), rows)


def change_lines(changes: Sequence[Comparison]) -> Iterator[str]:
    """Yield a table of what a repair changed in each table."""
    rows = []
    for change in (change for change in changes if change.changed):
        days = "the whole table" if change.changed == (Unpartitioned.KEY,) else describe_days(change.changed)
        if change.rows_before is None:
            rows.append((change.table, days, f"built anew, with {count(change.rows_after, 'row')}"))
            continue
        resized = change.rows_before != change.rows_after
        columns = [column for column in change.columns if not resized or _moved_apart(change, column)]
        differences = [f"rows: {change.rows_before:,} → {change.rows_after:,}"] if resized else []
        differences += map(_column_change, columns[:_COLUMNS_NAMED])
        if others := columns[_COLUMNS_NAMED:]:
            differences.append(some((column.column for column in others), _COLUMNS_NAMED))
        for at, difference in enumerate(differences or ["values moved between rows"]):
            rows.append(("", "", difference) if at else (change.table, days, difference))
    yield from table_lines(("changed", "days", "what"), rows) if rows else ()
    if same := [c.table for c in changes if not c.changed and not c.table.startswith("quarantine.")]:
        yield f"Came out the same: {', '.join(same)}"
    yield ""


def _moved_apart(change: Comparison, column: ColumnChange) -> bool:
    """Return whether a column's mean has moved. When the number of rows changes, every sum does, which says little."""
    if not (column.before and column.after and change.rows_before and change.rows_after):
        return False
    means = float(column.before) / change.rows_before, float(column.after) / change.rows_after
    return not isclose(*means, rel_tol=0.25)


def _column_change(change: ColumnChange) -> str:
    if change.before is None or change.after is None or change.before == change.after:
        return change.column
    before, after = (
        f"{sum:,}" if isinstance(sum, int) else f"{sum:,.2f}" for sum in (change.before, change.after)
    )
    return f"sum of {change.column}: {before} → {after}"
