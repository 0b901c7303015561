"""Builds and gates table-days, without publishing anything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

from headwater.dbt.secrets import inlines_values
from headwater.execute.batching import batches
from headwater.execute.context import RunContext
from headwater.execute.gating import Gating
from headwater.execute.lineage_reporter import LineageReporter
from headwater.execute.producers import Output, produce
from headwater.execute.profiling import Profiler
from headwater.execute.schema_evolution import SchemaEvolution, published_schema
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.plan.tasks import Task
from headwater.project.code import digest
from headwater.project.days import ALL_DAYS, describe_days
from headwater.project.errors import StepError
from headwater.project.phrases import count
from headwater.project.tables import DAY, Stage, Table, TableKind, quarantine_name
from headwater.state.dbt_results import NodeResult
from headwater.state.findings import Check, Finding, Severity, crashed, without_statistic
from headwater.state.partitions import DataFile, Partition
from headwater.state.runs import BuildCache, Run


@dataclass(frozen=True)
class BuildResult:
    part: Partition | None  # None if it could not be built
    findings: tuple[Finding, ...] = ()
    quarantined: Partition | None = None
    view_sql: str | None = None
    made: int = 0
    result: NodeResult | None = None  # of a dbt node


class TableBuilder:
    def __init__(
        self,
        context: RunContext,
        run: Run,
        cache: BuildCache,
        lineage_reporter: LineageReporter,
        progress: Callable[[str], None],
    ) -> None:
        self.context, self.cache, self.lineage_reporter, self.progress = (
            context,
            cache,
            lineage_reporter,
            progress,
        )
        self.run = run
        self.learning = Profiler(context, cache, lineage_reporter, repairing=bool(run.repairs))
        self.shapes = SchemaEvolution(context.definitions.sources)

    def build(self, draft: Draft, table: Table, tasks: Sequence[Task]) -> dict[date, BuildResult]:
        keys = {task.day: digest(task.version, published_schema(draft, table.name)) for task in tasks}
        done = {day: staged for day, key in keys.items() if (staged := self.cache.get(BuildResult, key))}
        for staged in done.values():
            for part in filter(None, (staged.part, staged.quarantined)):
                self.shapes.notice(draft, part.table, staged.made, part.schema)
        pending = [task for task in tasks if task.day not in done]
        if len(pending) > 1 or (pending and table.stage is Stage.SPARK):
            estimates = self.learning.estimates(draft, table, pending)
            pending = [replace(task, expected_rows=estimates.get(task.day, 0)) for task in pending]
        for batch in batches(self.context, draft, table, pending):
            built = self._attempt(draft, table, batch)
            self.cache.put({keys[day]: staged for day, staged in built.items()})
            done |= built
        for day, staged in done.items():
            if staged.result:
                self.context.dbt_log.add_build(table.name, day, staged.result)
        return {task.day: done[task.day] for task in tasks}

    def _attempt(self, draft: Draft, table: Table, tasks: Sequence[Task]) -> dict[date, BuildResult]:
        """A batch that crashes is halved until the days responsible stand alone."""
        started = datetime.now(UTC)
        try:
            return self._build(draft, table, tasks, started)
        except StepError as error:
            result = self.context.dbt_log.of_build(table, started, error.summary)
            if len(tasks) == 1 or error.structural:
                check = Check(table.name, None, "build", Severity.ERROR)
                return {
                    task.day: BuildResult(None, (crashed(check, error, task.day),), result=result)
                    for task in tasks
                }
        half = len(tasks) // 2
        return self._attempt(draft, table, tasks[:half]) | self._attempt(draft, table, tasks[half:])

    def _build(
        self, draft: Draft, table: Table, tasks: Sequence[Task], started: datetime
    ) -> dict[date, BuildResult]:
        days = [task.day for task in tasks]
        merging = table.is_merge
        if merging:  # its delivery is loaded and gated like any day's, and only then merged
            table = replace(table, kind=TableKind.DAILY, inputs=())
        expected = sum(task.expected_rows for task in tasks)
        size = f", about {float(f'{expected:.2g}'):,.0f} rows" if expected else ""
        self.progress(
            table.name if days in ([ALL_DAYS], [date.min]) else f"{table.name}, {_brief(days)}{size}"
        )
        with self.lineage_reporter.building(draft, table, tasks) as entry:
            with produce(self.context, draft, table, tasks) as output:
                parts = self._write(draft, table, tasks, output)
            result = self.context.dbt_log.of_build(table, started)
            unreadable = {finding.day for finding in output.findings if not finding.approvable}
            parts = {day: part for day, part in parts.items() if day not in unreadable}
            entry.built(
                list(parts.values()),
                output.lineage,
                None if inlines_values(table.code) else output.sql,
            )
        gating = Gating(self.context, draft, table, tasks, parts, output)
        if gating.has_work:
            with self.lineage_reporter.gating(draft, table.name, "gate") as verdict:
                gating.judge(
                    lambda columns: self._schema(
                        draft, table, quarantine_name(table.name), columns, tasks, output
                    )
                )
                verdict.judged(
                    list(gating.parts.values()), gating.checks, gating.findings, gating.quarantined.values()
                )
        private = self.learning.private_columns(draft, table, gating.parts, output.lineage)
        gating.parts = self.learning.profiled(draft, table, tasks, gating.parts, gating.rows_of, private)
        if merging:
            self._merge(table, tasks[0], gating)
        made = self.shapes.latest(draft, table.name)[0]
        view_sql = output.sql if table.is_view else None
        findings: dict[date | None, list[Finding]] = {day: [] for day in days}
        versions: dict[date | None, str] = {task.day: task.version for task in tasks}
        for finding in gating.findings:
            findings[finding.day].append(
                replace(without_statistic(finding, private), inputs=versions[finding.day])
            )
        brief = result and replace(result, compiled_code=None)  # one copy serves all the days
        return {
            day: BuildResult(
                gating.parts.get(day),
                tuple(findings[day]),
                gating.quarantined.get(day),
                view_sql,
                made,
                result if day == days[-1] else brief,
            )
            for day in days
        }

    def _merge(self, table: Table, task: Task, gating: Gating) -> None:
        from headwater.ingest.merge import merge

        context, key = self.context, self.context.definitions.sources[table.name].contract.key
        if task.day in gating.parts and (before := task.inputs[table.name]):
            gating.parts[task.day] = merge(
                context.lake, context.connection, key, before[0], gating.parts[task.day]
            )
        # Rows with no key of their own cannot be merged, whoever approves.
        gating.findings = [
            replace(f, approvable=False)
            if f.holds
            and not f.remark
            and (f.check.name == "key" or (f.check.name == "required" and f.check.column in key))
            else f
            for f in gating.findings
        ]

    def _write(
        self, draft: Draft, table: Table, tasks: Sequence[Task], output: Output
    ) -> dict[date, Partition]:
        columns = duck.columns_of(output.connection, output.query)
        if table.kind is TableKind.DAILY and columns.get(DAY) != "DATE":
            raise StepError(
                f"{table.file}: with event_time '{DAY}', it must select that date column", structural=True
            )
        if table.features and (misfit := table.features.misfit(columns)):
            raise StepError(f"{table.file}: features: {misfit}", structural=True)
        self.learning.refuse_private_names(draft, table, [task.day for task in tasks], output.lineage)
        key = self._schema(draft, table, table.name, columns, tasks, output)
        files: dict[date, tuple[DataFile, ...]] = {}
        if not table.is_view:
            files = write_rows(draft, table, tasks, output, key)
        provenance = write_provenance(draft, output, key)
        return {
            task.day: Partition(
                table=table.name,
                day=task.day,
                schema=key,
                files=files.get(task.day, ()),
                code=task.code,
                fingerprint=task.fingerprint,
                version=task.version,
                origin=task.origin,
                reads=task.reads,
                deliveries=tuple(delivery.id for delivery in task.arrival.files),
                content=task.arrival.content,
                provenance=provenance,
                engine=output.engine,
                timezone=task.timezone,
                clock=task.clock,
                absent=output.is_blank or (task.absent and not files.get(task.day)),
            )
            for task in tasks
        }

    def _schema(
        self,
        draft: Draft,
        table: Table,
        name: str,
        columns: dict[str, str],
        tasks: Sequence[Task],
        output: Output,
    ) -> str:
        by_day = table.kind is TableKind.DAILY and not table.is_view
        return self.shapes.evolve(
            draft, name, columns, tasks[0].code, by_day=by_day, encodings=output.encodings
        )


def write_rows(
    draft: Draft, table: Table, tasks: Sequence[Task], output: Output, schema: str
) -> dict[date, tuple[DataFile, ...]]:
    kept: tuple[DataFile, ...] = ()
    query = output.query
    if output.changes and tasks[0].inputs[table.name][0].schema == schema:
        kept, query = output.changes
    days = [task.day for task in tasks]
    written = draft.lake.write(output.connection, query, table.name, schema, days, table.kind)
    return {day: kept + written.get(day, ()) for day in days}


def write_provenance(draft: Draft, output: Output, schema: str) -> str:
    return output.tracked.store(draft.lake, output.connection, schema) if output.tracked else ""


def _brief(days: Sequence[date]) -> str:
    listed = describe_days(days)
    return count(len(days), "day") if "," in listed else listed
