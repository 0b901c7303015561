"""Builds the project's code on a branch, over the latest release and from the deliveries that are kept."""

import getpass
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from uuid import uuid4

from headwater.execute.branching.reach import project_code, reaching, reasons, replayed, without_deliveries
from headwater.execute.checkout import check_out
from headwater.execute.context import RunContext
from headwater.execute.day_outcomes import rebuilt_outcomes, to_show
from headwater.execute.executor import Executor
from headwater.execute.lineage_reporter import LineageReporter
from headwater.execute.table_builder import TableBuilder, open_builder
from headwater.lake import branches
from headwater.lake.branches import Branch, BranchContents
from headwater.lake.commits import requests
from headwater.lake.drafts import Draft, Published
from headwater.lineage.emitter import Emitter
from headwater.plan.planner import Planner
from headwater.plan.tasks import Plan
from headwater.project.errors import UsageError
from headwater.state import declared_tags, runs
from headwater.state.findings import Finding
from headwater.state.releases import NOTHING_PUBLISHED
from headwater.state.runs import BuildCache, Run

# A branch's run keeps every release since it began, so after this long the next preview starts another.
_RUN_LASTS = timedelta(days=7)


class BranchBuilder:
    """Builds one branch. It holds the lock of the branch's run until `context` is closed."""

    def __init__(self, context: RunContext, run: Run, progress: Callable[[str], None]) -> None:
        self._context, self._run, self._progress = context, run, progress

    def build(
        self,
        days: Sequence[date] = (),
        *,
        among: Collection[str] | None = None,
        planned: Callable[[Plan, Published], None] = lambda plan, base: None,
        further_checks: Callable[[RunContext, Draft], Sequence[Finding]] = lambda context, draft: (),
    ) -> tuple[Branch, BranchContents]:
        """Build and check all that the code changes, or with `days` only those, and store it as the branch.

        Errors hold no day: they are among the branch's findings. `planned` is called before anything is built,
        and `further_checks` after.
        """
        context, lake, graph = self._context, self._context.lake, self._context.definitions.graph
        published = Draft(Published(lake))
        run = reaching(self._run, graph, published, days, among)
        base = check_out(context, run, self._builder.cache, published.base.release)
        planner = Planner(graph, run, base.release, base.intake)
        plan = planner.plan(base.intake.ready)
        planned(plan, base.release)
        executor = Executor(run, self._builder, base, planner)
        attempt = executor.build_whole(plan)
        attempt.blame.report(further_checks(context, attempt.draft), ())
        # All their days count as read, since one that is published later would be on the old code.
        for name in {name for table in run.selected or () for name in (table, *graph.ancestors[table])}:
            attempt.draft.days(name)
        request = executor.changes(attempt, rebuilt_outcomes(context, run, base, attempt)).request
        replays = replayed(graph, attempt.draft)
        findings = [*attempt.blame.findings, *replays, *without_deliveries(graph, published)]
        contents = BranchContents(
            request,
            tuple(to_show(context, finding, run) for finding in findings),
            reasons(graph, plan, base.release),
            declared_tags.changes(lake.database, graph.tables.values(), declared_tags.tightened),
            tuple(context.dbt_log.results()),
            {name: table.owner for name, table in graph.tables.items()},
            tuple(context.definitions.outline.exposures),
            dict(base.carried.renames.tables) if base.carried else {},
        )
        branch = Branch(
            name=run.branch,
            run_id=run.id,
            base=request.base,
            code=project_code(context.definitions),
            days=run.days if days else (),
            tables=tuple(attempt.draft.staged),
            errors=len(attempt.blame.errors),
            built_at=datetime.now(UTC),
            user=getpass.getuser(),
            replays=tuple(finding.check.table for finding in replays),
            is_private=context.settings.lake_under is not None,
        )
        lake.storage.make_durable(
            file.path for change in request.changes for each in change.written for file in each.files
        )
        branches.save(lake.database, branch, contents)
        return branch, contents

    @cached_property
    def _builder(self) -> TableBuilder:
        context, run = self._context, self._run
        reporter = LineageReporter(context, run)
        context.callback(reporter.emitter.close)
        context.dbt_log.begin()
        return open_builder(context, run, BuildCache(context.lake.database, run), reporter, self._progress)


def open_run(context: RunContext, name: str) -> Run:
    """Return the run in which to build a branch, locked and begun.

    It is the branch's last one if that had no errors, so that only what was edited since is built again.
    """
    database, now = context.lake.database, datetime.now(UTC)
    if not Published(context.lake).release:
        raise UsageError(NOTHING_PUBLISHED)
    branch = branches.find(database, name)
    last = runs.unfinished(database, branch.run_id) if branch and not branch.errors else None
    run_id = last.id if last and now - last.started_at < _RUN_LASTS else str(uuid4())
    return join_run(context, name, run_id)


def join_run(context: RunContext, name: str, run_id: str) -> Run:
    """Lock a branch's run, and begin it if it is new. If it has been finished meanwhile, a new one is returned."""
    database = context.lake.database
    run = context.run_lock.join(Run(run_id, "", (), datetime.now(UTC), from_kept=True, branch=name))
    requests.withdraw(database, [run.id])  # of a promotion that was killed
    if runs.unfinished(database, run.id) is None:
        runs.begin(database, run)
        Emitter(context.settings, database, run, context.parent).run_started()
    return run
