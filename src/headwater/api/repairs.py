"""Plans a repair, and runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from headwater.execute.context import RunContext
from headwater.execute.repair import damaged_files, repair_run
from headwater.execute.results import RunResult
from headwater.execute.runner import Progress, Runner
from headwater.lake.drafts import Draft, Published
from headwater.plan.tasks import PlannedTable
from headwater.project.errors import UsageError


@dataclass(frozen=True)
class Repair:
    """A repair's plan, and the result of its run."""

    table: str
    pipeline: str
    plan: tuple[PlannedTable, ...]
    result: RunResult | None  # None after a dry run, or if there was nothing to do


def repair(
    context: RunContext,
    table: str,
    days: Sequence[date],
    progress: Progress,
    planned: Callable[[tuple[PlannedTable, ...]], None],
    pipeline: str | None,
    *,
    dry_run: bool,
    force: bool,
    refetch: bool,
) -> Repair:
    """Plan the rebuilding of a table's days, show the plan to `planned`, and run it unless `dry_run`."""
    graph = context.definitions.graph
    published = Draft(Published(context.lake))
    run = replace(repair_run(graph, published, table, days, force=force), refetch=refetch)
    if pipeline not in (None, run.pipeline):
        raise UsageError(f"{table} is repaired through the pipeline {run.pipeline}, not {pipeline}.")
    if damaged := damaged_files(published, table, run.days):
        run = replace(run, force=True)
        if not dry_run:
            from headwater.maintenance.verification.mending import put_back

            # Earlier releases, and other versions, may share the files.
            put_back(context, damaged, progress)
    runner = Runner(context, run, progress)
    plan = runner.plan().by_table()
    if not plan and not run.whole_days:
        everything = Runner(context, replace(run, whole_days=run.days), progress).plan().by_table()
        for above in (step for step in everything if step.table in graph.ancestors[table]):
            raise UsageError(
                f"{table} has the same code and inputs as before, but upstream {above.table} has "
                f"{above.why}. Repair {above.table}, which rebuilds {table} too."
            )
    planned(plan)
    return Repair(
        table, run.pipeline, plan, None if dry_run or not (plan or run.whole_days) else runner.run()
    )
