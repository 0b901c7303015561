"""One attempt to add a set of days to the lake: it builds a plan into a draft, and checks the result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from headwater.execute.blame import Blame, Readers
from headwater.execute.checkers.checker import (
    FinishedDraft,
    FinishedTable,
    Report,
    StagedStep,
    Subject,
    checkers_for,
)
from headwater.execute.checkout import Checkout
from headwater.execute.same_rows import keep_versions
from headwater.execute.staging import stage
from headwater.execute.table_builder import BuildResult, TableBuilder
from headwater.lake.drafts import Draft
from headwater.plan.planner import steps_of
from headwater.plan.scope import Scope
from headwater.plan.source_strategies import loaded_together
from headwater.plan.tasks import Plan, Step, Task
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import Stage, Table, TableKind
from headwater.state.runs import Run


class Attempt:
    """Builds the days of `scope` into its draft, and checks them.

    `pending` are the days in question. The others passed an earlier attempt, and come from the build cache.
    """

    def __init__(
        self, run: Run, builder: TableBuilder, base: Checkout, scope: Scope, pending: Sequence[date]
    ) -> None:
        self._builder, self._base, self._scope, self._pending = builder, base, scope, pending
        self._run, self._context, self._graph = run, builder.context, scope.graph
        self.days, self.draft = scope.days, scope.draft
        self.blame = Blame(scope, base.waivers, pending)
        self.reports: list[Report] = []
        self._goes_to_plan = True

    def run(self, plan: Plan, wait_for: Callable[[str | None], None], *, with_tests: bool = True) -> None:
        """Build a plan's tables in order, checking each. `with_tests` adds the checks of the finished draft.

        `wait_for` returns once the workers have put a table, or with None all their work, in the build cache.
        """
        with self._context.lake.database.buffer.batching():
            for name, steps in plan.steps.items():
                wait_for(name)
                self.add_table(name, steps)
            wait_for(None)
            if with_tests:
                self._check(FinishedDraft(self.draft, self._scope.members))
                for name in self._graph.tables:
                    self.check_finished(name)
        self.blame.conclude(self._run.pipeline)

    def add_table(self, name: str, planned: Sequence[Step] | None = None) -> None:
        """Build, stage and check one table, after all that it reads. Without `planned`, it is planned now."""
        table = self._graph[name]
        self._goes_to_plan &= planned is not None
        if self._can_wait(table):
            self._scope.mark_unbuilt(name, [Unpartitioned.KEY])
            self._goes_to_plan = False
        else:
            self._build_table(table, planned or ())

    def check_finished(self, name: str) -> None:
        """Run a table's checks that need other tables too, such as its dbt tests."""
        table, members = self._graph[name], self._scope.members
        incomplete = frozenset(name for name, days in self._scope.unbuilt.items() if days)
        self._check(FinishedTable(self.draft, table, members, incomplete, self._will_be_repeated))

    @property
    def _will_be_repeated(self) -> bool:
        """Whether some day is sure to be held, so that another attempt will follow without it."""
        return len(self._pending) > 1 and bool(self.blame.failing_days)

    def _can_wait(self, table: Table) -> bool:
        """Return whether a table reads every day, and so would only be built again by the next attempt."""
        is_whole = table.kind is TableKind.WHOLE and not table.is_view and bool(self._graph.roots(table.name))
        return is_whole and self._will_be_repeated

    def _build_table(self, table: Table, planned: Sequence[Step]) -> None:
        """Build a table's steps in order.

        After a build comes out otherwise than planned, later steps are planned again.
        """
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
        """Build, stage and check tasks of one table. `readers` is given only for a source."""
        if not tasks:
            return
        if readers is not None:
            for task in tasks:
                self.blame.report(task.arrival.findings, readers.get(task.day, ()))
        results = self._builder.build(self.draft, table, tasks)
        built = [result for result in results.values() if result.partition]
        if built and table.stage is Stage.INGEST:
            built = self._as_loaded(table, built, tasks[0])
        if built:
            stage(self._context, self._builder.schemas, self.draft, table, built)
        versions = [
            (result.partition.version, result.partition.origin) for result in built if result.partition
        ]
        self._goes_to_plan &= versions == [(task.version, task.origin) for task in tasks]
        self._scope.mark_unbuilt(table.name, [day for day, result in results.items() if not result.partition])
        for task in tasks:
            self.blame.note_inputs(table, task)
            if findings := results[task.day].findings:
                self.blame.report(findings, self.blame.owners(table, task.day, readers))
        days = [
            day for day, result in results.items() if result.partition and (readers is None or day in readers)
        ]
        # A published day that is rebuilt only because it reads the run's days is not checked as a new one.
        new = tuple(day for day in days if day in self.days or not table.has_rows_by_day)
        self._check(
            StagedStep(self.draft, table, new, frozenset(self.blame.failing_days), self._base.waivers),
            readers,
        )

    def _as_loaded(self, table: Table, built: Sequence[BuildResult], task: Task) -> list[BuildResult]:
        """Return a source's results, where a day that a new contract loads to the same rows keeps its version."""
        partitions = [
            replace(each.partition, may_lack=task.arrival.may_lack) for each in built if each.partition
        ]
        is_replayed = self._base.intake.replays.get(table.name) and table.name not in self.draft.full_refresh
        if is_replayed and not self._run.force:
            partitions = keep_versions(
                self._context.connection, self._builder.cache, Draft(self.draft.base), partitions
            )
        return [replace(each, partition=partition) for each, partition in zip(built, partitions, strict=True)]

    def _fill_new_columns(self, table: Table) -> None:
        """Rebuild the published partitions that lack a column which the table now has. No plan can foresee this."""
        scope, schemas = self._scope, self._builder.schemas
        if not (lacking := schemas.days_to_fill(self.draft, self._graph, table)):
            return
        self._goes_to_plan = False
        newest = schemas.latest(self.draft, table.name)[1]
        if table.reads_itself:
            # The days just built rest on earlier ones that lacked the column, and so does their verdict.
            self.blame.forget(table)
            for day in sorted({*self.draft.days(table.name), *scope.unbuilt.pop(table.name, ())}):
                self._build(table, [scope.tasks.with_new_version(scope.task_again(table, day), newest)])
            return
        tasks = []
        for partition in lacking:
            task = scope.task_again(table, partition.day)
            if table.kind is TableKind.DAILY and schemas.hides(self.draft, partition):
                tasks.append(scope.tasks.with_new_version(task, newest))
            elif task.fingerprint != partition.fingerprint:  # or the same code gave this day no such column
                tasks.append(task)
        for group in loaded_together([task for task in tasks if not scope.lacks_input(table, task)]):
            self._build(table, group, readers={})

    def _check(self, subject: Subject, readers: Readers | None = None) -> None:
        """Run the checkers that are due on a subject, and blame days for what they find."""
        for checker in checkers_for(self._builder.checkers, subject):
            for report in checker.check(subject):
                self.reports.append(report)
                self.blame.add_report(report, readers)
