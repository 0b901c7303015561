"""Predicts how many rows tasks will give, which sizes batches and Spark sessions."""

from collections.abc import Sequence
from dataclasses import replace

from headwater.checks.learned.baseline import BASELINE_DAYS, ENOUGH_DAYS
from headwater.execute.profiling import rows_read
from headwater.lake.drafts import Draft
from headwater.plan.tasks import Task
from headwater.project.graph import Graph
from headwater.project.tables import Table, TableKind
from headwater.state.profiles import Profiles


def with_expected_rows(
    graph: Graph, profiles: Profiles, draft: Draft, table: Table, tasks: Sequence[Task]
) -> list[Task]:
    """Return the tasks with `expected_rows` set, if the table is daily and has enough profiled days."""
    if table.kind is not TableKind.DAILY or table.name not in draft.heads:
        return list(tasks)
    recent = draft.partitions(table.name, draft.list_untracked(table.name)[-BASELINE_DAYS:])
    keys = [partition.profile for partition in recent if partition.profile]
    if len(keys) < ENOUGH_DAYS:
        return list(tasks)
    from headwater.checks.learned.row_model import fit

    model = fit(profiles.get(keys))
    return [
        replace(task, expected_rows=round(model.predict(task.day, rows_read(graph, table, task))))
        for task in tasks
    ]
