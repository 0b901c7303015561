"""Carries out a run, from its landing folders to its release."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial

from headwater.execute import after_release
from headwater.execute.attempt import Attempt, Checkout
from headwater.execute.context import RunContext
from headwater.execute.isolation import Hold, isolate_failures
from headwater.execute.lineage_reporter import LineageReporter
from headwater.execute.repair import PlannedTable, Rehearsal, keep_what_is_the_same
from headwater.execute.standing import standing_findings, with_standing
from headwater.execute.table_builder import TableBuilder
from headwater.execute.waivers import Waivers
from headwater.holds.incidents import Incident, open_incidents, touching
from headwater.ingest.connectors import open_connector
from headwater.intake.backlog import LeftOut
from headwater.intake.coverage import Coverage
from headwater.intake.feeds import FeedRequest
from headwater.intake.fetching import RunFetcher
from headwater.intake.intake import Intake, open_feed
from headwater.lake.commits.commit_queue import publish
from headwater.lake.commits.requests import CommitRequest, table_change
from headwater.lake.commits.run_lock import INTAKE
from headwater.lake.compare import Comparison
from headwater.lake.drafts import Draft, Published
from headwater.lineage.tags import Tags
from headwater.project.days import as_of, describe_days
from headwater.project.errors import HeadwaterError
from headwater.project.policies import SHOW_PII, has_tag, shows_pii
from headwater.project.tables import PII, Input, Stage
from headwater.state import approvals, outcomes, runs
from headwater.state.deliveries import describe_records
from headwater.state.findings import Finding, Severity
from headwater.state.outcomes import Outcome, Status
from headwater.state.releases import Note, Release
from headwater.state.runs import BuildCache, Run

Progress = Callable[[str], None]


@dataclass(frozen=True)
class RunResult:
    run_id: str
    pipeline: str
    release: Release | None  # None if nothing changed
    days: tuple[Outcome, ...]
    learning: dict[str, int]  # tables with too little history for learned checks, and how many days they have
    changes: tuple[Comparison, ...] = ()  # of a repair: each stored table, before and after
    left_out: tuple[LeftOut, ...] = ()  # what its sources have for earlier days, and it did not take
    incidents: tuple[Incident, ...] = ()  # those of its days that are still open, with all their days
    waived: tuple[Finding, ...] = ()  # of an approval: the findings that it put on the record
    also_held: tuple[date, ...] = ()  # of an approval: the pipeline's held days that are not among its own
    without_delivery: tuple[date, ...] = ()  # those of its days that were not to wait, and had no delivery
    # Why dbt's hooks, or an external model's file, failed after the release. The next run tries them again.
    failed_hooks: tuple[str, ...] = ()

    @property
    def settled(self) -> bool:
        """Whether no day is held or waiting."""
        return all(day.status in (Status.PUBLISHED, Status.UNCHANGED) for day in self.days)

    def raise_for_hooks(self) -> None:
        """Raise an error if any of dbt's hooks failed after the release."""
        if self.failed_hooks:
            raise HeadwaterError(after_release.describe_failures(self.failed_hooks))


@dataclass(frozen=True)
class StageResult:
    run_id: str  # to resume by
    findings: tuple[Finding, ...]
    waiting: tuple[date, ...] = ()  # all of its days, if none has its files


class Runner:
    def __init__(self, context: RunContext, run: Run, progress: Progress) -> None:
        run = context.run_lock.join(run)
        self._context, self._run, self._progress = context, run, progress
        self._database = context.lake.database
        definitions = context.definitions
        self._sources = [definitions.sources[table.name] for table in definitions.graph.sources(run.pipeline)]
        self._lineage_reporter = LineageReporter(context, run)
        self._cache = BuildCache(self._database, run)
        self._stager = TableBuilder(context, run, self._cache, self._lineage_reporter, progress)

    def plan(self) -> tuple[PlannedTable, ...]:
        """What would be built if every gate passed."""
        self._context.callback(self._cache.clear)
        bench = self._bench()
        return Rehearsal(bench).plan if bench.intake.ready else ()

    def stage(self, through: Stage) -> StageResult:
        """Build and gate up to a stage, leaving the work for `finish` to pick up, in any process."""
        bench = self._bench()
        waiting = bench.intake.waiting
        found = [finding for waits in waiting.values() for finding in waits]
        if len(waiting) == len(self._run.days):
            self._end_as_waiting(bench)
            return StageResult(self._run.id, tuple(found), self._run.days)
        self._begin()
        found += Attempt(bench, (), bench.intake.ready, through).findings
        return StageResult(self._run.id, tuple(map(self._locate, found)))

    def finish(self) -> RunResult:
        self._begin()
        tried: list[RunResult] = []

        def propose() -> CommitRequest:
            proposal, result = self._attempt(self._bench())
            tried[:] = [result]
            return proposal

        overtaken = partial(self._progress, "another run replaced what this one read; taking its release in")
        release = publish(
            self._context.settings, self._context.lake, propose, overtaken, self._lineage_reporter.emitter
        )
        result = replace(tried[0], release=release)
        held = [outcome.day for outcome in result.days if outcome.status is Status.HELD]
        self._lineage_reporter.emitter.run_ended(f"Held {describe_days(held)}" if held else None)
        incidents = open_incidents(self._database, self._run.pipeline) if held else []
        self._context.dbt_log.write_artifacts(self._run)
        failed_hooks = after_release.carry_out(self._context, self._progress)
        return replace(result, incidents=touching(incidents, held), failed_hooks=failed_hooks)

    def _end_as_waiting(self, bench: Checkout) -> None:
        """The next run then looks at every source afresh. A scheduler asks often, so only news is recorded."""
        results = self._outcomes(bench, None, {})
        known = outcomes.unsettled(self._database, self._run.pipeline)
        if all(result in known for result in results) and not runs.unfinished(self._database, self._run.id):
            self._cache.clear()
            return
        self._begin()
        with self._database.transaction() as connection:
            outcomes.record(connection, self._run.id, results)
            runs.finish(connection, [self._run.id])
        self._lineage_reporter.emitter.run_ended()

    def _begin(self) -> None:
        if runs.unfinished(self._database, self._run.id) is None:
            runs.begin(self._database, self._run)
            self._lineage_reporter.emitter.run_started()
        self._context.push(self._on_exit)
        self._context.dbt_log.begin(self._run, self._cache)

    def _bench(self) -> Checkout:
        context, run = self._context, self._run
        base, standing = Published(context.lake), approvals.standing(self._database)
        undone = {
            record.day for record in standing.values() if record.undone and record.pipeline == run.pipeline
        }
        draft, feeds = Draft(base), []
        coverage = Coverage(draft, run.pipeline, self._sources)
        with self._database.locks.hold(INTAKE, shared=True), ExitStack() as connections:
            for source in self._sources:
                place = open_connector(context.settings, context.lake, source)
                connections.callback(place.close)
                fetcher = RunFetcher(draft, source, place, run, self._cache)
                request = FeedRequest(run.days, run.refetch, repair=source.table.name == run.repairs)
                feeds.append(open_feed(draft, source, fetcher, coverage, request, context.settings))
            retired = [n for n in base.heads if n.startswith("raw.") and n not in context.definitions.sources]
            intake = Intake(draft, run, feeds, coverage, undone, retired)
            intake.take()
        waivers = Waivers(context.definitions.graph, standing, intake)
        return Checkout(
            run, context, self._cache, self._lineage_reporter, self._stager, base, intake, waivers
        )

    def _attempt(self, bench: Checkout) -> tuple[CommitRequest, RunResult]:
        passed, holds = isolate_failures(bench, bench.intake.ready)
        results = tuple(sorted(self._outcomes(bench, passed, holds), key=lambda outcome: outcome.day))
        draft = passed.draft if passed else Draft(bench.base)
        release, lapsing, compared = None, list[int](), tuple[Comparison, ...]()
        if passed and draft.staged:
            if self._run.repairs:
                compared = keep_what_is_the_same(draft, self._context.connection)
            self._progress("publishing")
            release = self._release(bench, passed, results)
            after_release.store(self._context, self._run.id, draft)
            lapsing = bench.waivers.lapsing(draft, passed.days, passed.waivers_used)
        run, learning = self._run, passed.learning if passed else {}
        return (
            CommitRequest(
                run,
                bench.base.release,
                draft.read_write_set(),
                release,
                draft.changes(),
                results,
                tuple(lapsing),
            ),
            RunResult(
                run.id,
                run.pipeline,
                release,
                results,
                learning,
                compared,
                bench.intake.left_out,
                without_delivery=bench.intake.without_delivery,
            ),
        )

    def _outcomes(self, bench: Checkout, passed: Attempt | None, holds: dict[date, Hold]) -> list[Outcome]:
        pipeline, intake = self._run.pipeline, bench.intake
        results = list(map(intake.outcome_of_waiting, intake.waiting))
        definitions = self._context.definitions
        standing = standing_findings(
            bench.base, definitions, pipeline, [*holds, *(passed.days if passed else ())]
        )

        def all_findings(day: date, new: Iterable[Finding], draft: Draft) -> tuple[Finding, ...]:
            return tuple(with_standing([*map(self._locate, new)], standing.get(day, ()), definitions, draft))

        for day, hold in holds.items():
            findings = all_findings(
                day, sorted(hold.findings, key=lambda finding: not finding.holds), hold.draft
            )
            results.append(
                Outcome(
                    pipeline,
                    day,
                    Status.HELD,
                    findings,
                    intake.files(day),
                    intake.contents(day),
                    hold.staged,
                    hold.heads,
                )
            )
        if passed:
            staged = set[date]().union(*passed.draft.staged.values())
            # Work that belongs to none of the days, such as a whole table, is put down to the last.
            changed = [day for day in passed.days if day in staged] or ([passed.days[-1]] if staged else [])
            found: dict[date | None, list[Finding]] = {day: [] for day in changed}
            for finding in passed.findings:
                found.setdefault(as_of(changed or passed.days, finding.day or date.max), []).append(finding)
            for day in passed.days:
                status = Status.PUBLISHED if day in changed else Status.UNCHANGED
                results.append(
                    Outcome(pipeline, day, status, all_findings(day, found.get(day, ()), passed.draft))
                )
        return results

    def _locate(self, finding: Finding) -> Finding:
        if finding.detail and self._may_quote_pii(finding.check.table):
            withheld = f"The engine's message may quote personal values. To see it, run with {SHOW_PII}=1."
            finding = replace(finding, detail=withheld)
        if not finding.row_ids:
            return finding
        more = " and others" if (finding.rows or 0) > len(finding.row_ids) else ""
        place = describe_records(self._database, finding.row_ids)
        return replace(finding, place=place and place + more)

    def _may_quote_pii(self, table: str) -> bool:
        """Whether building or testing the table reads a personal column."""
        definitions, tags = self._context.definitions, Tags(self._context.settings, self._database)
        read = {table, *(source.table for source in definitions.graph[table].inputs)}
        read.update(*(test.tables for test in definitions.tests.get(table, ())))
        read.update([source.table for source in definitions.graph.stored_inputs(map(Input, read))])
        return not shows_pii() and any(has_tag(tags.of_table(name), PII) for name in read)

    def _release(self, bench: Checkout, passed: Attempt, results: Sequence[Outcome]) -> Release:
        draft, tables = passed.draft, self._context.definitions.graph.tables
        changes = [
            table_change(draft, name, draft.lake.documents.keep(tables[name].code) if name in tables else "")
            for name in draft.staged
        ]
        used = (bench.waivers.approvals[number] for number in sorted(passed.waivers_used))
        published = [outcome for outcome in results if outcome.status is Status.PUBLISHED]
        return Release(
            number=0,
            run_id=self._run.id,
            pipeline=self._run.pipeline,
            published_at=datetime.now(UTC),
            days=tuple(outcome.day for outcome in published),
            tables=tuple(changes),
            warnings=sum(f.check.severity is Severity.WARNING for day in published for f in day.findings),
            parent=self._context.parent,
            approvals=tuple(
                dict.fromkeys(Note(a.day, a.user, a.reason) for a in used if a.day in passed.days)
            ),
        )

    def _on_exit(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            with suppress(HeadwaterError):  # the database may be what failed
                self._lineage_reporter.emitter.run_ended(kind.__name__)
