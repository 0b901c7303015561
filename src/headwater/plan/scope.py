"""What a run is asked to build, and how far an attempt at it has come."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Protocol

from headwater.intake.feeds import Arrival
from headwater.lake.drafts import Draft
from headwater.plan.selection import kept_in_step
from headwater.plan.task_factory import TaskFactory
from headwater.plan.tasks import Step, Task, parents_of
from headwater.project.days import as_of
from headwater.project.graph import Graph
from headwater.project.tables import Stage, Table, TableKind, quarantine_name
from headwater.state.partitions import Partition
from headwater.state.runs import Run


class Deliveries(Protocol):
    """The deliveries that a run has taken in."""

    @property
    def replays(self) -> Mapping[str, Mapping[date, Arrival]]:
        """By source, what each published day takes, where a change of contract loads them all again."""

    def arrivals(self, source: str, days: Sequence[date]) -> Mapping[date, Arrival]:
        """Return what each of these days reads from a source."""

    def loaded(self, partition: Partition) -> Arrival:
        """Return the kept delivery from which a source's partition was loaded."""


class Scope:
    """The tables and days that a run may build, over a draft that grows as each step is taken."""

    def __init__(
        self, graph: Graph, run: Run, draft: Draft, deliveries: Deliveries, days: Sequence[date]
    ) -> None:
        self.graph, self.draft, self.deliveries, self.days = graph, draft, deliveries, days
        self.tasks = TaskFactory(graph, run, draft, days)
        self.unbuilt: dict[str, set[date]] = {}  # partitions that failed, or that lack an input
        # By table, the versions that are asked for outside its own schedule.
        self.requested = {run.repairs: days} if run.repairs and run.retrains else {}
        self._whole_days = list(filter(run.takes_whole, days))
        self._repaired = (
            {run.repairs, *(t.name for t in graph.descendants(run.repairs))} if run.repairs else set()
        )
        # The tables that are asked for: the pipeline's or, in a repair, those downstream of the repaired one.
        asked = graph.members(run.pipeline) if run.selected is None else run.selected
        self.members = self._repaired.union(asked if self._whole_days else ())
        self._needed = graph.with_ancestors(self.members & graph.tables.keys())
        # The tables that get the run's days if they lack them, though they are not asked for.
        self.filled = kept_in_step(graph, self.members, draft.base.heads) if run.is_selective else set()

    def days_of(self, table: Table) -> Sequence[date]:
        """Return the days for which one of the members is asked."""
        return self.days if table.name in self._repaired else self._whole_days

    def is_needed(self, table: Table) -> bool:
        """Return whether a table is a member, is read by one, or is kept in step with a selection."""
        return table.name in self._needed or table.name in self.filled

    def begin(self, step: Step) -> None:
        """Apply what a step does besides its tasks."""
        if step.full_refresh:
            self.draft.start_full_refresh(step.table)
            self.draft.start_full_refresh(quarantine_name(step.table))
        self.mark_unbuilt(step.table, step.blocked)

    def mark_unbuilt(self, table: str, days: Sequence[date]) -> None:
        self.unbuilt.setdefault(table, set()).update(days)

    def task_again(self, table: Table, day: date) -> Task:
        """Return the task that rebuilds a published partition. A source's is loaded from its kept delivery."""
        if table.stage is not Stage.INGEST:
            return self.tasks.build(table, day)
        (partition,) = self.draft.partitions(table.name, [day])
        return self.tasks.load(table, self.deliveries.loaded(partition))

    def lacks_input(self, table: Table, task: Task) -> bool:
        """Return whether a task reads a table that does not exist, or a partition that could not be built."""
        if any(name not in self.draft.heads for name in parents_of(table)):
            return True
        for read in task.reads:
            if not (unbuilt := self.unbuilt.get(read.table)):
                continue
            if self.graph[read.table].kind is TableKind.DAILY:
                if any(day in read.interval for day in unbuilt):
                    return True
            elif as_of(sorted({*unbuilt, *self.draft.days(read.table)}), read.last) in unbuilt:
                return True
        return any(self.unbuilt.get(name) for name in parents_of(table) if self.graph[name].is_view)
