"""Makes the task for one partition, and compares it with what is already built."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

from headwater.intake.feeds import Arrival
from headwater.lake.drafts import Draft
from headwater.plan.custom_kinds import custom_kind
from headwater.plan.tasks import Task, parents_of
from headwater.project.clock import sees_clock, stands_for_its_day
from headwater.project.code import digest
from headwater.project.days import UNDATED, local_day
from headwater.project.graph import Graph
from headwater.project.partitioning import Unpartitioned, Window
from headwater.project.tables import Input, Stage, Table, TableKind
from headwater.state.partitions import Clock, Partition, Read, fingerprint
from headwater.state.runs import Run


class TaskFactory:
    """Makes tasks that read a draft as it now stands. `days` are those that the run is asked for."""

    def __init__(self, graph: Graph, run: Run, draft: Draft, days: Sequence[date]) -> None:
        self._graph, self._run, self._draft, self._days = graph, run, draft, days
        self._published = Draft(draft.base)
        self._windows: dict[tuple[object, ...], list[Window]] = {}

    def load(self, table: Table, arrival: Arrival) -> Task:
        """Return the task that loads a delivery into a source."""
        return self._task(table, arrival)

    def build(self, table: Table, day: date) -> Task:
        """Return the task that builds one partition of a job or a model."""
        return self._task(table, Arrival(day))

    def with_built_inputs(self, table: Table, task: Task) -> Task:
        """Return a planned task with the partitions that have since been built in place of the planned ones."""
        inputs = {
            name: self._draft.partitions(name, [partition.day for partition in planned])
            for name, planned in task.inputs.items()
        }
        return replace(task, inputs=inputs, absent=self._is_absent(table, task.arrival, inputs))

    def with_reason(self, table: Table, task: Task) -> Task:
        """Return a task that is needed, with the reason why."""
        return replace(task, reason=self._reason(table, task))

    def with_new_version(self, task: Task, cause: str) -> Task:
        """Return the same work under another version, so that its readers are rebuilt too.

        `cause` identifies what makes its rows differ, such as a run or a schema.
        """
        version = digest(task.fingerprint, cause)
        return replace(task, version=version, origin=version)

    def is_current(self, table: Table, task: Task) -> bool:
        """Return whether the same code has already built this partition from the same versions."""
        partition = self._draft.partition(table.name, task.day)
        if (
            partition is None
            or (partition.fingerprint, partition.clock) != (task.fingerprint, task.clock)
            or self._run.force
        ):
            return False
        # After an edit is undone, the table may still have the columns, or the SQL, that the edit gave it.
        return table.kind is not TableKind.DAILY or self._draft.heads[table.name].code == task.code

    def is_stale(self, table: Table, day: date) -> bool:
        """Return whether a partition is missing, is of another time zone, or read something since replaced."""
        partition = self._draft.partition(table.name, day)
        if partition is None or partition.timezone != table.timezone:
            return True
        return any(read.origins != _origins(self._seen(table, read)) for read in partition.reads)

    def _task(self, table: Table, arrival: Arrival) -> Task:
        if kind := custom_kind(table):
            return kind.adjust(table, self._usual_task(table, kind.inputs(table, arrival.day), arrival))
        return self._usual_task(table, table.inputs, arrival)

    def _usual_task(self, table: Table, sources: Sequence[Input], arrival: Arrival) -> Task:
        day, code = arrival.day, self._graph.code(table.name)
        reads, inputs = self._reading(table, sources, day)
        absent = self._is_absent(table, arrival, inputs)
        identity = fingerprint(table.name, day, code, arrival.content, inputs)
        clock = self._clock(table, day) if sees_clock(self._graph, table) else None
        version = digest(identity, clock.today, clock.newest_day) if clock else identity
        task = Task(
            day, code, identity, version, version, reads, inputs, arrival, absent, 0, table.timezone, clock
        )
        if table.kind in (TableKind.DAILY, TableKind.CUMULATIVE):
            # A forced build may give other rows from the same inputs.
            return self.with_new_version(task, self._run.id) if self._run.force else task
        fed = [read.origins for read in reads if self._graph.roots(read.table)]
        zone = [] if table.timezone == "UTC" else [table.timezone]
        return replace(task, origin=digest(day, arrival.content, *fed, *zone))

    def _clock(self, table: Table, day: date) -> Clock | None:
        """Return the dates that a build reads from the clock, or None if they make no difference to its rows."""
        today = local_day(self._run.started_at, table.timezone)
        if stands_for_its_day(self._graph, table) and day != Unpartitioned.KEY:
            return Clock(today, day) if today <= day else None  # from then on, it reads the next day's date
        if table.kind is TableKind.DAILY:
            return None
        built = self._draft.partition(table.name, day)
        return Clock(today, max([built.clock.newest_day if built and built.clock else UNDATED, *self._days]))

    def _reading(
        self, table: Table, sources: Sequence[Input], day: date
    ) -> tuple[tuple[Read, ...], dict[str, list[Partition]]]:
        """Return the intervals that a day reads, and the partitions in them."""
        if (key := (table.name, *sources)) not in self._windows:
            self._windows[key] = self._graph.windows(table, sources)
        reads, inputs = [], {}
        for window in self._windows[key]:
            within = table.partitioning.input_interval(day, window)
            seen = inputs[window.table] = self._seen(table, Read(window.table, within.first, within.last))
            reads.append(Read(window.table, within.first, within.last, _origins(seen)))
        return tuple(reads), inputs

    def _seen(self, table: Table, read: Read) -> list[Partition]:
        return self._draft.seen_by(table.name, read, table.kind)

    def _is_absent(self, table: Table, arrival: Arrival, inputs: Mapping[str, Sequence[Partition]]) -> bool:
        """Return whether nothing was delivered for a partition, to it or to the tables that feed it."""
        if table.stage is Stage.INGEST:
            return not arrival.content
        daily = [name for name in inputs if self._graph[name].kind is TableKind.DAILY and name != table.name]
        feeding = [each for name in daily or inputs if self._graph.roots(name) for each in inputs[name]]
        return bool(feeding) and all(partition.absent for partition in feeding)

    def _reason(self, table: Table, task: Task) -> str:
        if rebuilt := [name for name in dict.fromkeys(parents_of(table)) if name in self._draft.staged]:
            return f"reads {', '.join(rebuilt)}"
        published = self._published.partition(table.name, task.day)
        if published is None:
            return "not yet published"
        if table.stage is Stage.INGEST and published.content != task.arrival.content:
            return "a new delivery"
        if published.code != task.code:
            return "new code"
        if published.fingerprint != task.fingerprint:
            return "its inputs were rebuilt"
        return "forced" if published.clock == task.clock else "it reads the clock"


def _origins(partitions: Iterable[Partition]) -> str:
    return digest(*(partition.origin for partition in partitions))
