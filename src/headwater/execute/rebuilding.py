"""Builds stored partitions again outside a run, under the schemas that they have, for erasure and restoring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from headwater.execute.batch_checks import CheckedBatch, check_batch
from headwater.execute.builders.builder import OutputColumns, Target
from headwater.execute.builders.stages import BUILDERS, as_built
from headwater.execute.checkers.checker import WrittenBatch, checkers_for
from headwater.execute.checkers.suites import SuiteChecker
from headwater.execute.context import RunContext
from headwater.execute.quarantine import Quarantine, remove_files
from headwater.execute.reuse.bindings import bindings
from headwater.execute.table_builder import merged
from headwater.lake.drafts import Draft
from headwater.plan.tasks import Task
from headwater.project.tables import Table
from headwater.state.partitions import Partition


@dataclass(frozen=True)
class Rebuilt:
    """Stored partitions with new files, and their quarantine's partitions, by day."""

    partitions: dict[date, Partition]
    quarantined: dict[date, Partition]
    lost_columns: tuple[str, ...]  # with `leave_out_misfits`: those of the schema that are now empty


def rebuild(
    context: RunContext,
    draft: Draft,
    table: Table,
    tasks: Sequence[Task],
    stored: Sequence[Partition],
    quarantine_schema: str | None,
    *,
    leave_out_misfits: bool = False,
) -> Rebuilt:
    """Build each task in place of its partition in `stored`. Raises StepError if the table's code fails.

    With a `quarantine_schema`, the suite is run only to move failing rows there, and its findings are dropped.
    `leave_out_misfits` leaves a column empty if today's code gives it a type that the stored schema cannot hold.
    """
    lake, loaded, key, lost = context.lake, as_built(table), stored[0].schema, list[str]()

    def choose_target(columns: OutputColumns) -> Target:
        if not leave_out_misfits:
            return Target(key)
        schema = lake.schema(key)
        retyped = schema.evolve(columns.types, keep_wider=True).retyped_since(schema)
        usable = {name.lower() for name in columns.types if name not in retyped}
        lost.extend(name for name in schema.names if name.lower() not in usable)
        return Target(key, tuple(retyped))

    output = BUILDERS[table.stage](context, draft, loaded).build(tasks, choose_target)
    partitions = {
        task.day: replace(
            partition,
            files=output.files[task.day],
            provenance=output.provenance,
            bindings=partition.bindings and bindings(context.definitions.graph, draft, table, task.inputs),
        )
        for task, partition in zip(tasks, stored, strict=True)
    }
    batch = WrittenBatch(draft, loaded, {task.day: task for task in tasks}, partitions, output.sql)
    checked = CheckedBatch(batch)
    if quarantine_schema:
        checkers = checkers_for([SuiteChecker(context.definitions.rules, context.engines)], batch)
        quarantine = Quarantine(lake, context.connection, loaded, lambda _: quarantine_schema)
        checked = check_batch(checkers, batch, output, quarantine)
    remove_files(lake, output.rejected)
    partitions = merged(context, checked.batch) if table.is_merge else dict(checked.batch.partitions)
    return Rebuilt(partitions, checked.quarantined, tuple(lost))
