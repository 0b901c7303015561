"""A repair, from its plan to its release."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from headwater.lake.state import Draft, Published
from headwater.project.errors import UsageError
from headwater.run.repair import Planned, damaged_files, repair_run
from headwater.run.runner import Progress, Runner, RunResult
from headwater.run.tools import Tools


@dataclass(frozen=True)
class Repair:
    table: str
    pipeline: str
    plan: tuple[Planned, ...]
    result: RunResult | None  # None after a dry run, or if there was nothing to do


def repair(
    tools: Tools,
    table: str,
    days: Sequence[date],
    progress: Progress,
    planned: Callable[[tuple[Planned, ...]], None],
    pipeline: str | None,
    *,
    dry_run: bool,
    force: bool,
    refetch: bool,
) -> Repair:
    graph = tools.definitions.graph
    published = Draft(Published(tools.lake))
    run = replace(repair_run(graph, published, table, days, force=force), refetch=refetch)
    if pipeline not in (None, run.pipeline):
        raise UsageError(f"{table} is repaired through the pipeline {run.pipeline}, not {pipeline}.")
    if damaged := damaged_files(published, table, run.days):
        run = replace(run, force=True)
        if not dry_run:
            from headwater.upkeep.verification.mending import put_back

            put_back(tools, damaged, progress)  # for earlier releases, and for versions that share the files
    runner = Runner(tools, run, progress)
    plan = runner.plan()
    if not plan and not run.whole_days:
        everything = Runner(tools, replace(run, whole_days=run.days), progress).plan()
        for above in (step for step in everything if step.table in graph.ancestors[table]):
            raise UsageError(
                f"{table} has the same code and inputs as before, but upstream {above.table} has "
                f"{above.why}. Repair {above.table}, which rebuilds {table} too."
            )
    planned(plan)
    return Repair(
        table, run.pipeline, plan, None if dry_run or not (plan or run.whole_days) else runner.finish()
    )
