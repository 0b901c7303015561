"""Carries out a plan: builds it, checks it, and isolates the days that fail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

from headwater.execute import after_release
from headwater.execute.attempt import Attempt
from headwater.execute.checkers.learned import short_histories
from headwater.execute.checkout import Checkout
from headwater.execute.day_outcomes import day_outcomes, to_show
from headwater.execute.isolation import isolate_failures
from headwater.execute.repair import keep_what_is_the_same
from headwater.execute.results import RunResult
from headwater.execute.selected_days import as_selected
from headwater.execute.table_builder import TableBuilder
from headwater.execute.workers.jobs import jobs_of
from headwater.execute.workers.messages import AttemptState, Start
from headwater.execute.workers.pool import Pool
from headwater.execute.workers.scheduler import Scheduler
from headwater.lake.commits.requests import CommitRequest, table_change
from headwater.lake.compare import Comparison
from headwater.lake.drafts import Draft
from headwater.plan.planner import Planner
from headwater.plan.tasks import Plan
from headwater.project import extension_points
from headwater.state.findings import Finding, Severity
from headwater.state.outcomes import Outcome, Status
from headwater.state.releases import Note, Release
from headwater.state.runs import Run


@dataclass(frozen=True)
class Changes:
    """What carrying out a plan gave: the request to commit, and the result to report once it is committed."""

    request: CommitRequest
    result: RunResult


class Executor:
    """Carries out plans over one checkout. Nothing that it writes is seen until its changes are committed."""

    def __init__(self, run: Run, builder: TableBuilder, base: Checkout, planner: Planner) -> None:
        self._builder, self._base, self._planner = builder, base, planner
        self._context, self._run = builder.context, run

    def run(self, plan: Plan) -> Changes:
        """Build and check a plan. If days fail, they are held, and the others are planned again without them."""

        def attempt_days(passed: Sequence[date], pending: Sequence[date]) -> Attempt:
            days = (*passed, *pending)
            return self._attempt(pool, plan if days == plan.days else self._planner.plan(days), pending)

        with self._pool() as pool:
            passed, holds = isolate_failures(attempt_days, plan.days)
        base, graph = self._base, self._context.definitions.graph
        results = day_outcomes(self._context, self._run.pipeline, base, passed, holds)
        changes = self.changes(passed, tuple(as_selected(graph, self._run, base.release, results)))
        still_held = (outcome for day, outcome in base.left_alone.items() if day in self._run.days)
        days = tuple(sorted((*changes.result.days, *still_held), key=lambda outcome: outcome.day))
        return replace(changes, result=replace(changes.result, days=days))

    def build_into_cache(self, plan: Plan, *, with_tests: bool) -> list[Finding]:
        """Build and check a plan into the build cache, for a later `run` to find. Returns the findings."""
        with self._pool() as pool:
            attempt = self._attempt(pool, plan, plan.days, with_tests=with_tests)
        return [to_show(self._context, finding) for finding in attempt.blame.findings]

    def build_whole(self, plan: Plan) -> Attempt:
        """Build and check all of a plan in one attempt, which holds no day whatever it finds."""
        with self._pool() as pool:
            return self._attempt(pool, plan, ())

    def _pool(self) -> Pool:
        """Return a pool of workers, none of which is started yet."""
        context, release = self._context, self._base.release.release
        start = Start(context.settings, context.parent, extension_points.provider(), self._run, release)
        return Pool(start, self._builder.cache, self._builder.progress, context)

    def _attempt(
        self, pool: Pool, plan: Plan, pending: Sequence[date], *, with_tests: bool = True
    ) -> Attempt:
        """Make an attempt at a plan, with the workers building ahead of it."""
        builder, scope = self._builder, self._planner.scope(plan.days)
        jobs = jobs_of(self._context, plan, scope.draft, builder.cache, with_tests=with_tests)
        state = AttemptState(plan.days, tuple(pending), dict(builder.schemas.made), jobs.tested_as_built)
        attempt = Attempt(self._run, builder, self._base, scope, pending)
        attempt.run(plan, Scheduler(pool, scope.graph, jobs, state).wait_for, with_tests=with_tests)
        return attempt

    def changes(self, passed: Attempt | None, outcomes: tuple[Outcome, ...]) -> Changes:
        """Return the request that publishes an attempt's draft with these outcomes, and the result to report."""
        run, base = self._run, self._base
        draft = passed.draft if passed else Draft(base.release)
        release, lapsing, compared = None, tuple[int, ...](), tuple[Comparison, ...]()
        if passed and (draft.staged or base.carried):
            if run.repairs:
                compared = keep_what_is_the_same(draft, self._context.connection)
            after_release.store(self._context, run.id, draft)
            lapsing = tuple(base.waivers.lapsing(draft, passed.days, passed.blame.waivers_used))
            if base.carried:
                base.carried.add_to(draft, self._builder.reporter)
            release = self._release(passed, outcomes)
        request = CommitRequest(
            run, base.release.release, draft.read_write_set(), release, draft.changes(), outcomes, lapsing
        )
        result = RunResult(
            run.id,
            run.pipeline,
            release,
            outcomes,
            learning=short_histories(self._context.definitions.graph, passed.reports) if passed else {},
            changes=compared,
            left_out=base.intake.left_out,
            without_delivery=base.intake.without_delivery,
        )
        return Changes(request, result)

    def _release(self, passed: Attempt, results: Sequence[Outcome]) -> Release:
        """Return the release that the draft would make. It gets its number when it is committed."""
        draft, tables = passed.draft, self._context.definitions.graph.tables
        changes = [
            table_change(draft, name, draft.lake.documents.keep(tables[name].code) if name in tables else "")
            for name in draft.staged
        ]
        changes = [
            replace(c, pipeline=tables[c.table].pipeline or "") if c.table in tables else c for c in changes
        ]
        used = (self._base.waivers.approvals[number] for number in sorted(passed.blame.waivers_used))
        published = [outcome for outcome in results if outcome.status in (Status.PUBLISHED, Status.PARTIAL)]
        return Release(
            number=0,
            run_id=self._run.id,
            pipeline=self._run.pipeline,
            published_at=datetime.now(UTC),
            days=tuple(sorted({outcome.day for outcome in published})),
            tables=tuple(changes),
            warnings=sum(f.check.severity is Severity.WARNING for day in published for f in day.findings),
            parent=self._context.parent,
            git_commit=self._context.git_state.commit,
            uncommitted=self._context.git_state.uncommitted,
            approvals=tuple(
                dict.fromkeys(Note(a.day, a.user, a.reason) for a in used if a.day in passed.days)
            ),
        )
