"""One attempt to add a set of days to the lake: builds all that follows from them, and judges it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from headwater.checks.learned.baseline import ENOUGH_DAYS
from headwater.execute.context import RunContext
from headwater.execute.dbt_tests import DbtTests
from headwater.execute.dbt_unit_tests import failed_unit_tests
from headwater.execute.learned_gate import LearnedVerdict
from headwater.execute.lineage_reporter import LineageReporter
from headwater.execute.producers import parents_of
from headwater.execute.same_rows import keep_versions
from headwater.execute.table_builder import BuildResult, TableBuilder
from headwater.execute.waivers import Waivers
from headwater.holds.decisions import rejection, revival
from headwater.intake.feeds import Arrival
from headwater.intake.intake import Intake
from headwater.lake.drafts import Draft, Published
from headwater.plan.planner import Planner, Task, has_daily_root
from headwater.plan.recipes import as_released
from headwater.project.days import ALL_DAYS, as_of
from headwater.project.tables import Stage, Table, TableKind, quarantine_name
from headwater.state.findings import Finding
from headwater.state.partitions import Partition, TableHead
from headwater.state.runs import BuildCache, Run


@dataclass(frozen=True)
class Checkout:
    """What all the trials of a run on one release share."""

    run: Run
    context: RunContext
    cache: BuildCache
    lineage_reporter: LineageReporter
    stager: TableBuilder
    base: Published
    intake: Intake
    waivers: Waivers


class Attempt:
    def __init__(
        self, bench: Checkout, passed: Sequence[date], pending: Sequence[date], through: Stage = Stage.DBT
    ) -> None:
        """`passed` are days that an earlier trial found good, and `pending` those after them."""
        self._bench, self._pending = bench, pending
        self.days = [*passed, *pending]
        self._graph = bench.context.definitions.graph
        self.draft = Draft(bench.base)
        self.findings: list[Finding] = []
        self.blamed: dict[date, list[Finding]] = {}  # errors that a day has whichever others go with it
        self.waivers_used: set[int] = set()
        self._planner = Planner(self._graph, bench.run, self.draft, self.days)
        self._unbuilt: dict[str, set[date]] = {}
        self._mixed: set[tuple[str, date]] = set()  # built from the new rows of another day
        # Tables with too little history to judge by, and how many days they have.
        self.learning: dict[str, int] = {}
        # Learned errors, with their baselines.
        self._suspects: list[tuple[date, Finding, tuple[date, ...]]] = []
        stages = list(Stage)[: list(Stage).index(through) + 1]
        for table in self._graph.tables.values():
            if table.stage is Stage.INGEST and table.name in self._planner.members:
                self._load(table)
            elif table.stage is not Stage.INGEST and table.stage in stages:
                self._derive(table)
        if through is Stage.DBT:
            self._test()
        rejected = bench.waivers.rejections(bench.run.pipeline, pending)
        for day, record in rejected.items():
            self._report([rejection(record)], [day])
        self._report_revivals(set(rejected))
        self._blame_suspects()

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.holds]

    @property
    def _will_be_repeated(self) -> bool:
        """Some day is sure to be held, so what reads every day would only be built again without it."""
        return len(self._pending) > 1 and bool(self.blamed or self._suspects)

    def _load(self, table: Table) -> None:
        """Load the days asked for and, if the contract has changed, every published day from its kept files."""
        self._check_grain(table)
        intake, readers = self._bench.intake, dict[date, list[date]]()
        arrivals = dict(intake.replays.get(table.name, {}))
        for day, arrival in intake.arrivals(table.name, self._planner.days_of(table)).items():
            readers.setdefault(arrival.day, []).append(day)
            arrivals[arrival.day] = arrival
        if table.is_merge:
            self._merge(table, arrivals, readers)
            return
        tasks = [self._planner.load(table, arrivals[day]) for day in sorted(arrivals)]
        self._stage_alike(table, [t for t in tasks if not self._planner.is_current(table, t)], readers)
        self._mend_history(table)

    def _merge(self, table: Table, arrivals: dict[date, Arrival], readers: dict[date, list[date]]) -> None:
        """Merge the days that have arrived, and after them, from their kept bytes, the later days."""
        for day in sorted({*arrivals, *self.draft.days_between(table.name, min(arrivals), ALL_DAYS)}):
            if day in arrivals:
                task = self._planner.load(table, arrivals[day])
                if not self._planner.is_current(table, task):
                    self._stage_alike(table, [task], readers)
            elif self._planner.is_stale(table, day):
                self._stage_alike(table, [self._again(table, day)], readers)

    def _stage_alike(self, table: Table, tasks: Sequence[Task], readers: dict[date, list[date]]) -> None:
        """Days are loaded together only if they may lack the same columns."""
        groups: dict[tuple[str, ...], list[Task]] = {}
        for task in tasks:
            self._report(task.arrival.findings, readers.get(task.day, []))
            groups.setdefault(task.arrival.may_lack, []).append(task)
        for alike in groups.values():
            self._stage(table, alike, readers)

    def _derive(self, table: Table) -> None:
        if (
            table.kind is TableKind.WHOLE
            and not table.is_view
            and self._will_be_repeated
            and self._graph.roots(table.name)
        ):
            self._unbuilt[table.name] = {ALL_DAYS}
            return
        if self._planner.is_needed(table):
            self._check_grain(table)
        elif self._changed_grain(table):
            return  # left as published until its own pipeline runs
        self._build(table, self._planner.candidates(table))
        self._mend_history(table)

    def _build(self, table: Table, days: Mapping[date, bool]) -> None:
        """`days` says of each whether to build it on any change, or only if something that it read was replaced."""
        tasks = []
        for day, asked in days.items():
            if not asked and not self._planner.is_stale(table, day):
                continue
            task = self._planner.build(table, day)
            if self._lacks_input(table, task):
                self._unbuilt.setdefault(table.name, set()).add(day)
            elif not (asked and self._planner.is_current(table, task)):
                tasks.append(task)
            if table.reads_itself:
                self._stage(table, tasks)
                tasks = []
        self._stage(table, tasks)

    def _changed_grain(self, table: Table) -> bool:
        head = self.draft.heads.get(table.name)
        return head is not None and (head.kind, head.view_sql is not None) != (table.kind, table.is_view)

    def _check_grain(self, table: Table) -> None:
        if self._changed_grain(table):
            self.draft.start_full_refresh(table.name)
            self.draft.start_full_refresh(quarantine_name(table.name))

    def _lacks_input(self, table: Table, task: Task) -> bool:
        if any(name not in self.draft.heads for name in parents_of(table)):
            return True
        for read in task.reads:
            unbuilt = self._unbuilt.get(read.table, ())
            daily = self._graph[read.table].kind is TableKind.DAILY
            if daily and any(read.first <= day <= read.last for day in unbuilt):
                return True
            if (
                unbuilt
                and not daily
                and as_of(sorted({*unbuilt, *self.draft.days(read.table)}), read.last) in unbuilt
            ):
                return True
        return any(self._unbuilt.get(name) for name in parents_of(table) if self._graph[name].is_view)

    def _mend_history(self, table: Table) -> None:
        """Give every published day the columns that the table now has."""
        shapes = self._bench.stager.shapes
        lacking = shapes.days_to_fill(self.draft, self._graph, table)
        if lacking and table.reads_itself:
            # The days just built rest on earlier ones that lacked the column, and so does their verdict.
            self._forget_findings(table)
            for day in sorted({*self.draft.days(table.name), *self._unbuilt.pop(table.name, ())}):
                self._stage(table, [self._planner.anew(self._again(table, day))])
            return
        tasks = []
        for part in lacking:
            task = self._again(table, part.day)
            if table.kind is TableKind.DAILY and shapes.hides(self.draft, part):
                tasks.append(self._planner.anew(task))
            elif task.fingerprint != part.fingerprint:  # or the same code gave this day no such column
                tasks.append(task)
        self._stage_alike(table, [task for task in tasks if not self._lacks_input(table, task)], {})

    def _forget_findings(self, table: Table) -> None:
        def is_other(finding: Finding) -> bool:
            return finding.check.table != table.name

        self.findings = list(filter(is_other, self.findings))
        self._suspects = [suspect for suspect in self._suspects if is_other(suspect[1])]
        blamed = {day: list(filter(is_other, errors)) for day, errors in self.blamed.items()}
        self.blamed = {day: errors for day, errors in blamed.items() if errors}

    def _again(self, table: Table, day: date) -> Task:
        if table.stage is not Stage.INGEST:
            return self._planner.build(table, day)
        (part,) = self.draft.partitions(table.name, [day])
        return self._planner.load(table, self._bench.intake.feeds[table.name].loaded(part))

    def _stage(
        self, table: Table, tasks: Sequence[Task], readers: dict[date, list[date]] | None = None
    ) -> None:
        if not tasks:
            return
        results = self._bench.stager.stage(self.draft, table, tasks)
        built = [staged for staged in results.values() if staged.part]
        if built and table.stage is Stage.INGEST:
            built = self._as_loaded(table, built, tasks[0].arrival)
        if built:
            self._add(table, built)
        for task in tasks:
            if results[task.day].part is None:
                self._unbuilt.setdefault(table.name, set()).add(task.day)
            if any(self._is_others(task.day, part) for parts in task.inputs.values() for part in parts):
                self._mixed.add((table.name, task.day))
            if findings := results[task.day].findings:
                owners = self._owners(table, task.day) if readers is None else readers.get(task.day, [])
                self._report(findings, owners)
        days = [day for day, staged in results.items() if staged.part and (readers is None or day in readers)]
        self._learn(table, days, readers)

    def _as_loaded(self, table: Table, built: Sequence[BuildResult], arrival: Arrival) -> list[BuildResult]:
        bench = self._bench
        parts = [replace(staged.part, may_lack=arrival.may_lack) for staged in built if staged.part]
        if (
            bench.intake.replays.get(table.name)
            and table.name not in self.draft.full_refresh
            and not bench.run.force
        ):
            parts = keep_versions(bench.context, bench.cache, Draft(bench.base), parts)
        return [replace(staged, part=part) for staged, part in zip(built, parts, strict=True)]

    def _learn(self, table: Table, days: Sequence[date], readers: dict[date, list[date]] | None) -> None:
        """Published days that are rebuilt only because they read another are not judged again."""

        def set_aside(day: date, verdict: LearnedVerdict) -> bool:
            reported = len(self.findings)
            self._report(verdict.findings, [])
            errors = [finding for finding in self.findings[reported:] if finding.holds]
            owners = (
                readers.get(day, [])
                if readers
                else [day]
                if day in self._pending and table.has_rows_by_day
                else []
            )
            # A window that reads a failing day fails with it, and may not without it.
            rests_on = (
                *verdict.baseline,
                *(d for d in self.days if d < day and (table.name, day) in self._mixed),
            )
            self._suspects += ((owner, error, rests_on) for owner in owners for error in errors)
            self.learning.pop(table.name, None)
            if len(verdict.baseline) < ENOUGH_DAYS and table.has_rows_by_day:
                self.learning[table.name] = len(verdict.baseline) + 1
            return bool(errors)

        failing = {*self.blamed, *(day for day, _, _ in self._suspects)}
        asked = [day for day in days if day in self.days or not table.has_rows_by_day]
        self._bench.stager.learning.judge(
            self.draft, table, asked, self._bench.waivers.in_force, set_aside, failing
        )

    def _report_revivals(self, passed_over: set[date]) -> None:
        """A day that is not rejected itself is held if it would undo a rollback, as a new day easily can."""
        waivers, pipeline = self._bench.waivers, self._bench.run.pipeline
        overruled = {
            n: a.day for n, a in waivers.overrulings.items() if a.pipeline == pipeline and a.day in self.days
        }
        self.waivers_used.update(overruled)
        if overruled:
            return
        for record, part in waivers.revivals(self.draft):
            table = self._graph[part.table]
            readers = (
                self._owners(table, part.day) if part.content and not table.has_rows_by_day else self._pending
            )
            for day in sorted(set(readers).intersection(self._pending) - passed_over):
                self._report([revival(record, part, day)], [day])
                passed_over.add(day)

    def _blame_suspects(self) -> None:
        """A learned error is the day's own only if no day that it was judged against turned out to fail."""
        failing = {*self.blamed, *(error.day for error in self.errors)}
        for day, error, rests_on in self._suspects:
            if not failing.intersection(rests_on):
                self.blamed.setdefault(day, []).append(error)

    def _add(self, table: Table, built: Sequence[BuildResult]) -> None:
        parts = [staged.part for staged in built if staged.part]
        view_inputs = tuple(dict.fromkeys(parents_of(table))) if table.is_view else ()
        head = TableHead(
            table.name, table.kind, table.materialization, "", parts[0].code, built[-1].view_sql, view_inputs
        )
        head = replace(head, comments=built[-1].result.comments if built[-1].result else ())
        self._add_parts(replace(head, features=as_released(self._bench.context, self.draft, table)), parts)
        name = quarantine_name(table.name)
        rejected = [staged.quarantined for staged in built if staged.quarantined]
        if earlier := self.draft.heads.get(name):
            # What an earlier version of the day set aside goes with that version.
            clean = [staged.part for staged in built if staged.part and not staged.quarantined]
            rejected += [
                Partition(name, part.day, earlier.schema, code=part.code, version=part.version)
                for part in clean
            ]
        if rejected:
            self._add_parts(
                TableHead(
                    name, TableKind.DAILY if table.is_merge else table.kind, "quarantine", "", parts[0].code
                ),
                rejected,
            )

    def _add_parts(self, head: TableHead, parts: Sequence[Partition]) -> None:
        if head.kind is TableKind.DAILY:
            key = self._bench.stager.shapes.latest(self.draft, head.name)[1]
        else:
            key = max([*parts, *self.draft.read(head.name)], key=lambda part: part.day).schema
        self.draft.stage(replace(head, schema=key), parts)

    def _is_others(self, day: date, part: Partition) -> bool:
        is_new = not part.release and has_daily_root(self._graph, self._graph[part.table])
        return is_new and (part.day != day or (part.table, part.day) in self._mixed)

    def _owners(self, table: Table, day: date) -> list[date]:
        """The days that a table-day would fail for, whichever other days were published with them."""
        if (table.name, day) in self._mixed:
            return []
        if table.kind is TableKind.DAILY or has_daily_root(self._graph, table):
            return [day] if day in self.days else []
        versions = sorted({day, *self.draft.days(table.name)})
        return [asked for asked in self.days if as_of(versions, asked) == day] if day != ALL_DAYS else []

    def _test(self) -> None:
        bench = self._bench
        needed = self._planner.members.union(self.draft.staged)
        self._report(failed_unit_tests(bench.context, bench.cache, self.draft, needed), [])
        testing = DbtTests(
            bench.context, bench.cache, bench.lineage_reporter, self.draft, self._planner.members
        )
        for name, table in self._graph.tables.items():
            tests = bench.context.definitions.tests.get(name, ())
            runnable = [
                t
                for t in tests
                if not any(self._unbuilt.get(n) for n in t.tables if n != name or not t.builtin)
            ]
            for test, finding in testing.run(name, runnable, across_days=not self._will_be_repeated):
                alone = not any(has_daily_root(self._graph, self._graph[n]) for n in test.tables if n != name)
                on_history = test.builtin == "unique" or (
                    test.builtin == "relationships" and len(test.tables) == 1
                )
                alone &= not (on_history and table.kind is TableKind.DAILY)
                self._report([finding], self._owners(table, finding.day) if finding.day and alone else [])

    def _report(self, findings: Iterable[Finding], owners: Sequence[date]) -> None:
        for found in findings:
            day = None if found.day == ALL_DAYS else found.day
            finding = replace(found, day=day, code=self._graph.full_code(found.check.table))
            if finding.holds and finding.approvable and (waivers := self._bench.waivers.covering(finding)):
                finding = replace(finding, approved=True)
                self.waivers_used.update(waivers)
            self.findings.append(finding)
            for owner in owners if finding.holds else ():
                self.blamed.setdefault(owner, []).append(finding)
