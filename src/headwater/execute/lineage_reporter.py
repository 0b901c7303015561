"""Reports the steps of a run as OpenLineage events."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

import attr

from headwater.execute.context import RunContext
from headwater.ingest.connectors import open_connector
from headwater.lake.drafts import Draft
from headwater.lineage.columns import ColumnLineage, Link, Use
from headwater.lineage.datasets import Datasets
from headwater.lineage.emitter import Emitter, JobRun
from headwater.lineage.own_facets import PRODUCER, BuildFacet
from headwater.plan.tasks import Task, inputs_of, parents_of
from headwater.project.intervals import Interval
from headwater.project.tables import Table
from headwater.state.findings import Check, Finding
from headwater.state.partitions import Partition
from headwater.state.runs import Run


@dataclass(frozen=True)
class StepReport:
    """A step in progress on one table. What it is told goes into the event that ends the step."""

    step: JobRun
    datasets: Datasets
    table: str
    build: BuildFacet
    traced: Callable[[ColumnLineage], ColumnLineage] | None = None  # follows a source's links to its origin

    def built(self, partitions: Sequence[Partition], lineage: ColumnLineage, sql: str | None) -> None:
        """Record the partitions that a build wrote, with their column lineage and SQL."""
        build = attr.evolve(
            self.build,
            logic=lineage.logic,
            rowLogic=lineage.row_logic,
            idsLost=lineage.ids_lost,
            expressions=lineage.expressions,
            conditions=list(lineage.conditions),
        )
        lineage = self.traced(lineage) if self.traced else lineage
        self.step.outputs = [self.datasets.made(self.table, partitions, build, lineage, self.step.inputs)]
        self.step.sql = sql

    def checked(
        self,
        partitions: Sequence[Partition],
        checks: Sequence[Check],
        findings: Sequence[Finding],
        quarantined: Iterable[Partition] = (),
    ) -> None:
        """Record the checks that ran and their findings. Quarantined rows are the step's output."""
        self.step.inputs = [self.datasets.judged(self.table, partitions, checks, findings)]
        if set_aside := [partition for partition in quarantined if partition.files]:
            names = self.datasets.columns(partitions[0])
            copied = ColumnLineage({name: (Link(self.table, name, Use.IDENTITY),) for name in names})
            build = attr.evolve(self.build, versions=_versions(set_aside), kind="quarantine")
            name = set_aside[0].table
            self.step.outputs = [self.datasets.made(name, set_aside, build, copied, self.step.inputs)]
        if errors := sorted({finding.check.name for finding in findings if finding.holds}):
            self.step.failure = f"Failed {', '.join(errors)}"


class LineageReporter:
    """Emits a start event and an end event around each build and each set of checks."""

    def __init__(self, context: RunContext, run: Run) -> None:
        self._context, self._pipeline = context, run.pipeline
        self.emitter = Emitter(context.settings, context.lake.database, run, context.parent)

    @contextmanager
    def building(self, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[StepReport]:
        """Report the build of a batch of tasks."""
        datasets, read = self._datasets(draft), inputs_of(tasks)
        days = [task.day for task in tasks]
        inputs = [
            datasets.input(name, read[name] if name in read else draft.read(name, Interval.spanning(days)))
            for name in dict.fromkeys(parents_of(table))
        ]
        traced = None
        if source := self._context.definitions.sources.get(table.name):
            files = list(dict.fromkeys(file for task in tasks for file in task.arrival.files))
            with closing(open_connector(self._context.settings, draft.lake, source)) as connector:
                origin = connector.origin(files)
            inputs = datasets.delivered(origin, files) if files else []
            traced = partial(origin.traced, contract=source.contract)
        step = JobRun(f"{table.stage}.{table.name}", table.stage, inputs=inputs)
        build = attr.evolve(
            self._build(table.name),
            versions=_versions(tasks),
            code=draft.lake.documents.keep(table.code),
            lookbackDays=_lookback_days(table),
            reused=True if tasks[0].reuses else None,
        )
        step.outputs = [datasets.made(table.name, [], build)]
        with self.emitter.step(step):
            yield StepReport(step, datasets, table.name, build, traced)

    @contextmanager
    def checking(self, draft: Draft, table: str, kind: str) -> Iterator[StepReport]:
        """Report checks on a table. `kind` begins the job's name, and is "gate", "learned" or "test"."""
        datasets = self._datasets(draft)
        tool = "dbt" if kind == "test" else "great_expectations"
        with self.emitter.step(JobRun(f"{kind}.{table}", tool, inputs=[datasets.input(table, [])])) as step:
            yield StepReport(step, datasets, table, self._build(table))

    def _build(self, name: str) -> BuildFacet:
        graph = self._context.definitions.graph
        table, pipeline = graph[name], self._pipeline or graph.pipeline_of(name)
        return BuildFacet({}, pipeline, table.kind, table.materialization, producer=PRODUCER)

    def _datasets(self, draft: Draft) -> Datasets:
        return Datasets(self._context.settings.name, draft)


def _versions(partitions: Sequence[Partition | Task]) -> dict[str, str]:
    return {str(partition.day): partition.version for partition in partitions}


def _lookback_days(table: Table) -> dict[str, int]:
    """Return how many earlier days are read of each windowed input. If one is read twice, the longer counts."""
    whole = {source.table for source in table.inputs if source.lookback_days is None}
    return dict(sorted((s.table, s.lookback_days or 0) for s in table.inputs if s.table not in whole))
