"""Tells OpenLineage of the steps of a run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from headwater.ingest.places import open_place
from headwater.lake.state import Draft
from headwater.lineage.datasets import Datasets
from headwater.lineage.emitter import Emitter, Step
from headwater.project.tables import Table
from headwater.records.findings import Check, Finding
from headwater.records.runs import Run
from headwater.records.table_days import TableDay
from headwater.run.planner import Task
from headwater.run.producers import inputs_of, parents_of
from headwater.run.tools import Tools


@dataclass(frozen=True)
class Entry:
    """A step in progress, on one table."""

    step: Step
    datasets: Datasets
    table: str

    def built(self, parts: Sequence[TableDay], sql: str | None) -> None:
        self.step.outputs, self.step.sql = [self.datasets.output(self.table, parts)], sql

    def judged(
        self,
        parts: Sequence[TableDay],
        checks: Sequence[Check],
        findings: Sequence[Finding],
        quarantined: Iterable[TableDay] = (),
    ) -> None:
        self.step.inputs = [self.datasets.judged(self.table, parts, checks, findings)]
        if set_aside := [part for part in quarantined if part.files]:
            self.step.outputs = [self.datasets.output(set_aside[0].table, set_aside)]
        if errors := sorted({finding.check.name for finding in findings if finding.holds}):
            self.step.failure = f"Failed {', '.join(errors)}"


class Journal:
    def __init__(self, tools: Tools, run: Run) -> None:
        self._tools = tools
        self.emitter = Emitter(tools.settings, tools.lake.database, run)
        tools.callback(self.emitter.close)

    @contextmanager
    def building(self, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Entry]:
        datasets, read = self._datasets(draft), inputs_of(tasks)
        days = [task.day for task in tasks]
        inputs = [
            datasets.input(name, read[name] if name in read else draft.read(name, min(days), max(days)))
            for name in dict.fromkeys(parents_of(table))
        ]
        if source := self._tools.definitions.sources.get(table.name):
            files = list(dict.fromkeys(file for task in tasks for file in task.arrival.files))
            inputs = (
                [datasets.files(open_place(self._tools.settings, draft.lake, source).describe(None), files)]
                if files
                else []
            )
        step = Step(f"{table.stage}.{table.name}", table.stage, inputs=inputs)
        step.outputs = [datasets.output(table.name, [])]
        with self.emitter.step(step):
            yield Entry(step, datasets, table.name)

    @contextmanager
    def gating(self, draft: Draft, table: str, kind: str) -> Iterator[Entry]:
        datasets = self._datasets(draft)
        tool = "dbt" if kind == "test" else "great_expectations"
        with self.emitter.step(Step(f"{kind}.{table}", tool, inputs=[datasets.input(table, [])])) as step:
            yield Entry(step, datasets, table)

    def published(self, draft: Draft, pipeline: str, release: int) -> None:
        datasets = self._datasets(draft)
        with self.emitter.step(Step(f"publish.{pipeline}", "headwater")) as step:
            step.outputs = [
                datasets.output(t, list(parts.values()), release) for t, parts in draft.staged.items()
            ]

    def _datasets(self, draft: Draft) -> Datasets:
        return Datasets(self._tools.settings.name, draft)
