"""Runs a pipeline: checks out the lake, plans, executes and commits."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count

from headwater.execute import after_release
from headwater.execute.checkout import Checkout, check_out
from headwater.execute.context import RunContext
from headwater.execute.day_outcomes import day_outcomes, to_show
from headwater.execute.executor import Executor
from headwater.execute.lineage_reporter import LineageReporter
from headwater.execute.results import RunResult, StageResult
from headwater.execute.table_builder import TableBuilder, open_builder
from headwater.holds.incidents import open_incidents, touching
from headwater.lake.commits.commit_queue import CommitConflict, commit
from headwater.lineage.release_events import ReleaseEvents
from headwater.plan.planner import Planner
from headwater.plan.tasks import Plan
from headwater.project.days import describe_days
from headwater.project.errors import HeadwaterError
from headwater.project.tables import Stage
from headwater.state import outcomes, runs
from headwater.state.outcomes import Status
from headwater.state.runs import BuildCache, Run

Progress = Callable[[str], None]


class Runner:
    """One run of a pipeline. It holds the run's lock until `context` is closed."""

    def __init__(self, context: RunContext, run: Run, progress: Progress) -> None:
        self._context, self._requested, self._progress = context, run, progress
        self._database = context.lake.database

    def run(self) -> RunResult:
        """Build the run's days, publish those that pass as one release, and hold the rest."""
        self._begin()
        events = ReleaseEvents(self._reporter.emitter)
        for restarts in count():
            base = check_out(self._context, self._run, self._cache)
            planner = self._planner(base)
            plan = planner.plan(base.intake.ready)
            changes = Executor(self._run, self._builder, base, planner).run(plan)
            if changes.request.release:
                self._progress("publishing")
            try:
                release = commit(self._context.lake, replace(changes.request, restarts=restarts), events)
                break
            except CommitConflict:  # what is still good comes from the build cache
                self._progress("another run replaced what this one read; taking its release in")
        return self._end(replace(changes.result, release=release))

    def plan(self) -> Plan:
        """Return what would be built if every check passed."""
        self._context.callback(self._cache.clear)
        base = check_out(self._context, self._run, self._cache)
        return self._planner(base).plan(base.intake.ready)

    def stage(self, through: Stage) -> StageResult:
        """Build and check up to a stage, and leave the work in the build cache for `run`, in any process."""
        base = check_out(self._context, self._run, self._cache)
        waiting = [finding for waits in base.intake.waiting.values() for finding in waits]
        if len(base.intake.waiting) == len(self._run.days):
            self._end_as_waiting(base)
            return StageResult(self._run.id, tuple(waiting), self._run.days)
        self._begin()
        planner = self._planner(base)
        plan = planner.plan(base.intake.ready, through)
        found = Executor(self._run, self._builder, base, planner).build_into_cache(
            plan, with_tests=through is Stage.DBT
        )
        return StageResult(self._run.id, (*(to_show(self._context, each) for each in waiting), *found))

    def _planner(self, base: Checkout) -> Planner:
        return Planner(self._context.definitions.graph, self._run, base.release, base.intake)

    @cached_property
    def _run(self) -> Run:
        """The run, once it has joined the run lock."""
        return self._context.run_lock.join(self._requested)

    @cached_property
    def _cache(self) -> BuildCache:
        return BuildCache(self._database, self._run)

    @cached_property
    def _reporter(self) -> LineageReporter:
        reporter = LineageReporter(self._context, self._run)
        self._context.callback(reporter.emitter.close)
        return reporter

    @cached_property
    def _builder(self) -> TableBuilder:
        return open_builder(self._context, self._run, self._cache, self._reporter, self._progress)

    def _begin(self) -> None:
        emitter = self._reporter.emitter  # made before `_on_exit` is pushed, so that it is closed after it
        self._context.definitions.graph.sources(self._run.pipeline)  # refuses a pipeline that does not exist
        if runs.unfinished(self._database, self._run.id) is None:
            runs.begin(self._database, self._run)
            emitter.run_started()
        self._context.push(self._on_exit)
        self._context.dbt_log.begin()

    def _end(self, result: RunResult) -> RunResult:
        """Report a run that is committed, and do what waited for its release."""
        held = [outcome.day for outcome in result.days if outcome.status is Status.HELD]
        self._reporter.emitter.run_ended(f"Held {describe_days(held)}" if held else None)
        incidents = open_incidents(self._database, self._run.pipeline) if held else []
        self._context.dbt_log.write_artifacts(self._run)
        failed_hooks = after_release.carry_out(self._context, self._progress)
        return replace(result, incidents=touching(incidents, held), failed_hooks=failed_hooks)

    def _end_as_waiting(self, base: Checkout) -> None:
        """End a run whose days all wait, so that the next looks at every source again.

        A scheduler asks often, so the run is recorded only if it has news.
        """
        results = day_outcomes(self._context, self._run.pipeline, base, None, {})
        known = outcomes.unsettled(self._database, self._run.pipeline)
        if all(result in known for result in results) and not runs.unfinished(self._database, self._run.id):
            self._cache.clear()
            return
        self._begin()
        with self._database.transaction() as connection:
            outcomes.record(connection, self._run.id, results)
            runs.finish(connection, [self._run.id])
        self._reporter.emitter.run_ended()

    def _on_exit(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            with suppress(HeadwaterError):  # the database may be what failed
                self._reporter.emitter.run_ended(kind.__name__)
