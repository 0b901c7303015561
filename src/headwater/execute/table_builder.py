"""Takes a table's tasks to finished partitions: builds them in batches, checks and profiles them, and caches them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from headwater.dbt.secrets import inlines_values
from headwater.execute.batch_checks import CheckedBatch, check_batch
from headwater.execute.batching import batches
from headwater.execute.builders.builder import BuildOutput, OutputColumns, Target
from headwater.execute.builders.reused import reused_output
from headwater.execute.builders.stages import BUILDERS, as_built
from headwater.execute.checkers.checker import Checker, WrittenBatch, checkers_for
from headwater.execute.checkers.registry import checkers_of
from headwater.execute.context import RunContext
from headwater.execute.lineage_reporter import LineageReporter
from headwater.execute.personal_columns import PersonalColumns
from headwater.execute.profiling import Profiler
from headwater.execute.quarantine import Quarantine, remove_files
from headwater.execute.reuse.bindings import bindings
from headwater.execute.reuse.comparison import is_unordered
from headwater.execute.reuse.finder import ReuseFinder
from headwater.execute.row_estimates import with_expected_rows
from headwater.execute.schema_evolution import SchemaEvolution, published_schema, refuse_schema_change
from headwater.lake.drafts import Draft
from headwater.plan.tasks import Task, parents_of
from headwater.project.code import digest
from headwater.project.days import describe_days, is_day
from headwater.project.errors import StepError
from headwater.project.extension_points import registered
from headwater.project.phrases import count
from headwater.project.tables import DAY, Stage, Table, TableKind, quarantine_name
from headwater.state.dbt_results import NodeResult
from headwater.state.findings import Check, Finding, Severity, crashed, without_statistic
from headwater.state.partitions import Partition
from headwater.state.profiles import Profiles
from headwater.state.runs import BuildCache, Run


@dataclass(frozen=True)
class BuildResult:
    """The result of one task. It is kept in the build cache, so its fields are a stored format."""

    partition: Partition | None  # None if it could not be built
    findings: tuple[Finding, ...] = ()
    quarantined: Partition | None = None
    view_sql: str | None = None
    schema_made_at: int = 0  # in nanoseconds; it orders the schemas of a run that is resumed
    node_result: NodeResult | None = None  # what dbt reports of the node


class TableBuilder:
    """Builds the tasks of a run, each at most once. It stages and publishes nothing."""

    def __init__(
        self,
        context: RunContext,
        run: Run,
        cache: BuildCache,
        reporter: LineageReporter,
        checkers: Sequence[Checker[Any]],
        profiles: Profiles,
        progress: Callable[[str], None],
    ) -> None:
        self.context, self.cache, self.checkers, self.progress = context, cache, checkers, progress
        self.reporter, self._profiles, self._graph = reporter, profiles, context.definitions.graph
        self._run = run
        # A worker process sets it. It is called before each batch, and may fail the batch with a StepError.
        self.before_batch: Callable[[Draft, Table, Sequence[Task]], None] = lambda *_: None
        self.schemas = SchemaEvolution(context.definitions.sources)
        self._personal, self._reuse = PersonalColumns(self._graph), ReuseFinder(context)
        self._profiler = Profiler(self._graph, profiles, context.settings.timezone)

    def build(self, draft: Draft, table: Table, tasks: Sequence[Task]) -> dict[date, BuildResult]:
        """Return each task's result, by day, building those that are not in the build cache."""
        keys = {task.day: cache_key(draft, table.name, task) for task in tasks}
        done = {day: cached for day, key in keys.items() if (cached := self.cache.get(BuildResult, key))}
        for cached in done.values():
            for partition in filter(None, (cached.partition, cached.quarantined)):
                self.schemas.record(draft, partition.table, cached.schema_made_at, partition.schema)
        pending = [task for task in tasks if task.day not in done]
        if pending and not self._run.force:
            pending = self._reuse.mark(draft, table, pending, self.schemas.latest(draft, table.name)[1])
        if len(pending) > 1 or (pending and table.stage is Stage.SPARK):
            pending = with_expected_rows(self._graph, self._profiles, draft, table, pending)
        for batch in batches(self.context, draft, table, pending):
            built = self._build_or_split(draft, table, batch)
            self.cache.put({keys[day]: each for day, each in built.items()})
            done |= built
        for task in tasks:
            if result := done[task.day].node_result:
                self.context.dbt_log.add_build(table.name, task, result)
        return {task.day: done[task.day] for task in tasks}

    def _build_or_split(self, draft: Draft, table: Table, tasks: Sequence[Task]) -> dict[date, BuildResult]:
        """Build a batch. If it crashes, halve it until the days responsible stand alone."""
        started = datetime.now(UTC)
        try:
            return self._build_batch(draft, table, tasks, started)
        except StepError as error:
            result = self.context.dbt_log.of_build(table, started, error.summary)
            if len(tasks) == 1 or error.structural:
                check = Check(table.name, None, "build", Severity.ERROR)
                return {
                    task.day: BuildResult(None, (crashed(check, error, task.day),), node_result=result)
                    for task in tasks
                }
        half = len(tasks) // 2
        return self._build_or_split(draft, table, tasks[:half]) | self._build_or_split(
            draft, table, tasks[half:]
        )

    def _build_batch(
        self, draft: Draft, declared: Table, tasks: Sequence[Task], started: datetime
    ) -> dict[date, BuildResult]:
        context, table, by_day = self.context, as_built(declared), {task.day: task for task in tasks}
        self.before_batch(draft, declared, tasks)
        self.progress(_describe(table, tasks))
        with self.reporter.building(draft, table, tasks) as step:
            choose_target = partial(self._choose_target, draft, table, tasks)
            if reused := [task.reuses for task in tasks if task.reuses]:
                output, node_result = reused_output(draft, reused, choose_target), None
            else:
                output = BUILDERS[table.stage](context, draft, table).build(tasks, choose_target)
                node_result = context.dbt_log.of_build(table, started)
            bound = bindings(self._graph, draft, table, tasks[0].inputs) if parents_of(table) else ""
            unreadable = {finding.day for finding in output.findings if not finding.approvable}
            written = {
                day: _partition(table, task, output, bound)
                for day, task in by_day.items()
                if day not in unreadable
            }
            step.built(
                list(written.values()), output.lineage, None if inlines_values(table.code) else output.sql
            )
        checked = self._check(WrittenBatch(draft, table, by_day, written, output.sql), output)
        personal = self._personal.of(draft, table, checked.batch.partitions, output.lineage)
        partitions, findings = (
            self._profiler.profile(context.connection, checked.batch, personal),
            checked.findings,
        )
        if declared.is_merge:
            partitions = merged(context, replace(checked.batch, partitions=partitions))
            key = context.definitions.sources[table.name].contract.key
            findings = tuple(replace(f, approvable=False) if _prevents_merge(f, key) else f for f in findings)
        found: dict[date | None, list[Finding]] = {day: [] for day in by_day}
        for finding in findings:
            found[finding.day].append(without_statistic(finding, personal))
        without_sql = node_result and replace(node_result, compiled_code=None)  # one copy serves all the days
        return {
            day: BuildResult(
                partitions.get(day),
                tuple(replace(finding, inputs=task.version) for finding in found[day]),
                checked.quarantined.get(day),
                output.sql if table.is_view else None,
                self.schemas.latest(draft, table.name)[0],
                node_result if task is tasks[-1] else without_sql,
            )
            for day, task in by_day.items()
        }

    def _choose_target(
        self, draft: Draft, table: Table, tasks: Sequence[Task], columns: OutputColumns
    ) -> Target:
        """Refuse columns that the table may not have, and evolve its schema to take the rest."""
        if table.kind is TableKind.DAILY and columns.types.get(DAY) != "DATE":
            raise StepError(
                f"{table.file}: with event_time '{DAY}', it must select that date column", structural=True
            )
        for check in registered().column_checks:
            check(table, columns.types)
        is_daily_model = table.kind is TableKind.DAILY and not table.is_view
        if is_daily_model and table.dbt.fails_on_schema_change and not self._run.force:
            refuse_schema_change(draft, table, columns.types)
        self._personal.refuse_pivot(draft, table, [task.day for task in tasks], columns.lineage)
        return Target(
            self.schemas.evolve(
                draft, table, table.name, tasks[0].code, columns.encodings, columns.types, columns.collations
            )
        )

    def _check(self, batch: WrittenBatch, output: BuildOutput) -> CheckedBatch:
        draft, table, checkers = batch.draft, batch.table, checkers_for(self.checkers, batch)
        checked, code = CheckedBatch(batch), next(iter(batch.tasks.values())).code
        if checkers or output.findings or table.quarantine_up_to:
            schema_for = partial(
                self.schemas.evolve, draft, table, quarantine_name(table.name), code, output.encodings
            )
            with self.reporter.checking(draft, table.name, "gate") as step:
                quarantine = Quarantine(draft.lake, self.context.connection, table, schema_for)
                checked = check_batch(checkers, batch, output, quarantine)
                partitions = list(checked.batch.partitions.values())
                step.checked(partitions, checked.checks, checked.findings, checked.quarantined.values())
        remove_files(draft.lake, output.rejected)
        return checked


def open_builder(
    context: RunContext,
    run: Run,
    cache: BuildCache,
    reporter: LineageReporter,
    progress: Callable[[str], None],
) -> TableBuilder:
    """Return the builder of a run, with all its checkers."""
    profiles = Profiles(context.lake.database)
    checkers = checkers_of(context, run, cache, reporter, profiles)
    return TableBuilder(context, run, cache, reporter, checkers, profiles, progress)


def cache_key(draft: Draft, table: str, task: Task) -> str:
    """Return the key of a task's result in the build cache."""
    return digest("build", task.version, published_schema(draft, table))


def merged(context: RunContext, batch: WrittenBatch) -> dict[date, Partition]:
    """Return a merge source's new version: its loaded delivery, merged by key into the version before."""
    from headwater.ingest.merge import merge

    name, partitions = batch.table.name, dict(batch.partitions)
    key = context.definitions.sources[name].contract.key
    for day, loaded in batch.partitions.items():
        if before := batch.tasks[day].inputs[name]:
            partitions[day] = merge(context.lake, context.connection, key, before[0], loaded)
    return partitions


def _prevents_merge(finding: Finding, key: Sequence[str]) -> bool:
    """Return whether a finding is of rows with a missing or repeated key, which no approval can make mergeable."""
    check = finding.check
    is_on_key = check.name == "key" or (check.name == "required" and check.column in key)
    return is_on_key and finding.holds and not finding.remark


def _partition(table: Table, task: Task, output: BuildOutput, bound: str) -> Partition:
    partition = Partition(
        table=table.name,
        day=task.day,
        schema=output.schema,
        files=output.files[task.day],
        code=task.code,
        fingerprint=task.fingerprint,
        version=task.version,
        origin=task.origin,
        reads=task.reads,
        deliveries=tuple(delivery.id for delivery in task.arrival.files),
        content=task.arrival.content,
        provenance=output.provenance,
        engine=output.metrics.engine,
        timezone=task.timezone,
        clock=task.clock,
        absent=output.is_blank or (task.absent and not output.files[task.day]),
        bindings=bound,
        unordered=is_unordered(output.lineage, task),
    )
    if not task.reuses:
        return partition
    old = task.reuses.partition
    return replace(partition, built_as=old.built_as or old.version, profile=old.profile, private=old.private)


def _describe(table: Table, tasks: Sequence[Task]) -> str:
    """Return the line of progress for a batch, such as "raw.orders, 3 days, about 1,200 rows"."""
    if tasks[0].reuses:
        return f"{table.name}, reused"
    if len(tasks) == 1 and not is_day(tasks[0].day):
        return table.name
    days, expected = describe_days(task.day for task in tasks), sum(task.expected_rows for task in tasks)
    size = f", about {float(f'{expected:.2g}'):,.0f} rows" if expected else ""
    return f"{table.name}, {count(len(tasks), 'day') if ',' in days else days}{size}"
