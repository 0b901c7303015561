"""One attempt to add a set of days to the lake: it builds a plan into a draft, and checks the result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from headwater.checks.learned.baseline import ENOUGH_DAYS
from headwater.execute.blame import Blame
from headwater.execute.checkout import Checkout
from headwater.execute.dbt_tests import DbtTests
from headwater.execute.dbt_unit_tests import failed_unit_tests
from headwater.execute.learned_gate import LearnedVerdict
from headwater.execute.same_rows import keep_versions
from headwater.execute.staging import stage
from headwater.execute.table_builder import BuildResult, TableBuilder
from headwater.lake.drafts import Draft
from headwater.plan.availability import has_daily_root
from headwater.plan.planner import steps_of
from headwater.plan.scope import Scope
from headwater.plan.source_strategies import loaded_together
from headwater.plan.tasks import Plan, Step, Task
from headwater.project.days import ALL_DAYS
from headwater.project.tables import Stage, Table, TableKind

Readers = Mapping[date, Sequence[date]]  # of a source: by partition, the run's days that read it


class Attempt:
    """Builds and checks the days of `scope`. Those that are not `pending` passed an earlier attempt."""

    def __init__(self, builder: TableBuilder, base: Checkout, scope: Scope, pending: Sequence[date]) -> None:
        self._builder, self._base, self._scope, self._pending = builder, base, scope, pending
        self._context, self._graph = builder.context, scope.graph
        self.days, self.draft = scope.days, scope.draft
        self.blame = Blame(scope, base.waivers, pending)
        self.learning: dict[str, int] = {}  # tables with too little history to judge by, and their days
        self._goes_to_plan = True

    def run(self, plan: Plan, *, with_tests: bool = True) -> None:
        """Build a plan's tables in order, gating each, and then run dbt's tests on them."""
        for name, steps in plan.steps.items():
            table = self._graph[name]
            if self._can_wait(table):
                self._scope.mark_unbuilt(name, [ALL_DAYS])
                self._goes_to_plan = False
            else:
                self._build_table(table, steps)
        if with_tests:
            self._run_dbt_tests()
        self.blame.conclude(self._builder.run.pipeline)

    @property
    def _will_be_repeated(self) -> bool:
        """Whether some day is sure to be held, so that another attempt will follow without it."""
        return len(self._pending) > 1 and bool(self.blame.failing_days)

    def _can_wait(self, table: Table) -> bool:
        """Return whether a table reads every day, and so would only be built again by the next attempt."""
        is_whole = table.kind is TableKind.WHOLE and not table.is_view and bool(self._graph.roots(table.name))
        return is_whole and self._will_be_repeated

    def _build_table(self, table: Table, planned: Sequence[Step]) -> None:
        """Take a table's steps. Once a build has come out otherwise than planned, all that follows is planned anew."""
        steps = iter(planned) if self._goes_to_plan else steps_of(table, self._scope)
        while step := next(steps, None):
            went_to_plan = self._goes_to_plan
            self._scope.begin(step)
            tasks = [self._scope.tasks.with_built_inputs(table, task) for task in step.tasks]
            self._build(table, tasks, step.readers if table.stage is Stage.INGEST else None)
            if went_to_plan and not self._goes_to_plan and table.reads_itself:
                steps = steps_of(table, self._scope, after=tasks[-1].day)
        if not table.is_merge:
            self._fill_new_columns(table)

    def _build(self, table: Table, tasks: Sequence[Task], readers: Readers | None = None) -> None:
        """Build tasks of one table, stage those that could be built, and report what the checks found."""
        if not tasks:
            return
        for task in tasks if readers is not None else ():
            self.blame.report(task.arrival.findings, (readers or {}).get(task.day, ()))
        results = self._builder.build(self.draft, table, tasks)
        built = [result for result in results.values() if result.part]
        if built and table.stage is Stage.INGEST:
            built = self._as_loaded(table, built, tasks[0])
        if built:
            stage(self._context, self._builder.shapes, self.draft, table, built)
        versions = [(result.part.version, result.part.origin) for result in built if result.part]
        self._goes_to_plan &= versions == [(task.version, task.origin) for task in tasks]
        self._scope.mark_unbuilt(table.name, [day for day, result in results.items() if not result.part])
        for task in tasks:
            self.blame.note_inputs(table, task)
            if findings := results[task.day].findings:
                owners = self.blame.owners(table, task.day) if readers is None else readers.get(task.day, ())
                self.blame.report(findings, owners)
        days = [day for day, result in results.items() if result.part and (readers is None or day in readers)]
        self._run_learned_checks(table, days, readers)

    def _as_loaded(self, table: Table, built: Sequence[BuildResult], task: Task) -> list[BuildResult]:
        """Return a source's results, where a day that a new contract loads to the same rows keeps its version."""
        partitions = [replace(each.part, may_lack=task.arrival.may_lack) for each in built if each.part]
        is_replayed = self._base.intake.replays.get(table.name) and table.name not in self.draft.full_refresh
        if is_replayed and not self._builder.run.force:
            partitions = keep_versions(self._context, self._builder.cache, Draft(self.draft.base), partitions)
        return [replace(each, part=partition) for each, partition in zip(built, partitions, strict=True)]

    def _fill_new_columns(self, table: Table) -> None:
        """Rebuild the published partitions that lack a column which the table now has. No plan can foresee this."""
        scope, schemas = self._scope, self._builder.shapes
        if not (lacking := schemas.days_to_fill(self.draft, self._graph, table)):
            return
        self._goes_to_plan = False
        if table.reads_itself:
            # The days just built rest on earlier ones that lacked the column, and so does their verdict.
            self.blame.forget(table)
            for day in sorted({*self.draft.days(table.name), *scope.unbuilt.pop(table.name, ())}):
                self._build(table, [scope.tasks.with_new_version(scope.task_again(table, day))])
            return
        tasks = []
        for partition in lacking:
            task = scope.task_again(table, partition.day)
            if table.kind is TableKind.DAILY and schemas.hides(self.draft, partition):
                tasks.append(scope.tasks.with_new_version(task))
            elif task.fingerprint != partition.fingerprint:  # or the same code gave this day no such column
                tasks.append(task)
        for group in loaded_together([task for task in tasks if not scope.lacks_input(table, task)]):
            self._build(table, group, readers={})

    def _run_learned_checks(self, table: Table, days: Sequence[date], readers: Readers | None) -> None:
        """Judge new partitions by their history. Published days that are rebuilt only as readers are not judged."""

        def set_aside(day: date, verdict: LearnedVerdict) -> bool:
            errors = self.blame.report(verdict.findings, [])
            own = [day] if day in self._pending and table.has_rows_by_day else []
            self.blame.suspect(table, day, errors, readers.get(day, ()) if readers else own, verdict.baseline)
            self.learning.pop(table.name, None)
            if len(verdict.baseline) < ENOUGH_DAYS and table.has_rows_by_day:
                self.learning[table.name] = len(verdict.baseline) + 1
            return bool(errors)

        asked = [day for day in days if day in self.days or not table.has_rows_by_day]
        in_force = self._base.waivers.in_force
        self._builder.learning.judge(self.draft, table, asked, in_force, set_aside, self.blame.failing_days)

    def _run_dbt_tests(self) -> None:
        builder, members, unbuilt = self._builder, self._scope.members, self._scope.unbuilt
        needed = members.union(self.draft.staged)
        self.blame.report(failed_unit_tests(self._context, builder.cache, self.draft, needed), [])
        runner = DbtTests(self._context, builder.cache, builder.lineage_reporter, self.draft, members)
        for name, table in self._graph.tables.items():
            tests = self._context.definitions.tests.get(name, ())
            runnable = [
                t for t in tests if not any(unbuilt.get(n) for n in t.tables if n != name or not t.builtin)
            ]
            for test, finding in runner.run(name, runnable, across_days=not self._will_be_repeated):
                alone = not any(has_daily_root(self._graph, self._graph[n]) for n in test.tables if n != name)
                on_history = test.builtin == "unique" or (
                    test.builtin == "relationships" and len(test.tables) == 1
                )
                alone &= not (on_history and table.kind is TableKind.DAILY)
                self.blame.report(
                    [finding], self.blame.owners(table, finding.day) if finding.day and alone else []
                )
