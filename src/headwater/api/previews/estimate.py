"""A preview's plan, with a rough estimate of how long it takes."""

from dataclasses import dataclass

from headwater.lake.drafts import Published
from headwater.plan.tasks import Plan, PlannedTable

_LONG_SECONDS = 60
# Round figures for building, checking and comparing on a small machine.
_SECONDS_A_TABLE, _SECONDS_A_PARTITION, _ROWS_A_SECOND = 0.05, 0.005, 100_000


@dataclass(frozen=True)
class PreviewPlan:
    """All that a preview may have to build. A table whose inputs come out the same is not built after all."""

    tables: tuple[PlannedTable, ...]
    rows: int  # that production has in those partitions
    estimated_seconds: float

    @property
    def is_long(self) -> bool:
        return self.estimated_seconds >= _LONG_SECONDS


def estimated(plan: Plan, base: Published) -> PreviewPlan:
    """Return a plan's tables, with a time that goes by how many partitions and rows they have."""
    lines, partitions, rows = plan.by_table(), 0, 0
    for line in lines:
        tasks = plan.tasks(line.table)
        published = sorted({task.day for task in tasks}.intersection(base.days(line.table)))

        partitions += len(tasks)
        rows += sum(partition.rows for partition in base.partitions(line.table, published))
    seconds = len(lines) * _SECONDS_A_TABLE + partitions * _SECONDS_A_PARTITION + rows / _ROWS_A_SECOND
    return PreviewPlan(lines, rows, round(seconds, 1))
