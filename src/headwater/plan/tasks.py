"""The values that planning gives: tasks, the steps that group them, and the plan of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from headwater.intake.feeds import Arrival
from headwater.project.days import is_day
from headwater.project.tables import Table
from headwater.state.partitions import Clock, Partition, Read


@dataclass(frozen=True)
class Reusable:
    """A published partition whose rows a task would only build again."""

    partition: Partition
    derivation: str  # the key of its lineage


@dataclass(frozen=True)
class Task:
    """One partition to build. Its version follows from its code and inputs, so it is known before any row is."""

    day: date
    code: str
    fingerprint: str
    version: str
    origin: str
    reads: tuple[Read, ...]
    # The partitions that it reads, by table. In a plan, those that are yet to be built have no files.
    inputs: dict[str, list[Partition]]
    arrival: Arrival
    absent: bool  # none of its inputs had a delivery
    expected_rows: int = 0  # where the table's history can tell
    timezone: str = "UTC"
    clock: Clock | None = None
    reason: str = ""  # why it is needed
    reuses: Reusable | None = None  # known only once its inputs are built


@dataclass(frozen=True)
class Step:
    """Tasks of one table that do not read each other, and so may be built together."""

    table: str
    tasks: tuple[Task, ...] = ()
    blocked: tuple[date, ...] = ()  # partitions that are needed, but lack an input
    full_refresh: bool = False  # the table's kind has changed, so its published partitions are set aside
    # Of a source: by partition, the run's days that read it. Several days may read one snapshot.
    readers: dict[date, list[date]] = field(default_factory=dict)


@dataclass(frozen=True)
class PlannedTable:
    """One line of a printed plan: a table, the days of it that are built for one reason, and that reason."""

    table: str
    days: tuple[date, ...]  # none for a table that is built whole
    why: str


@dataclass(frozen=True)
class Plan:
    """What to build so that `days` can be published, if every build succeeds."""

    days: tuple[date, ...]
    steps: dict[str, tuple[Step, ...]]  # by table, in the order of building
    promotes: str | None = None  # a branch that the run would promote first, which may leave less to build

    def tasks(self, table: str) -> list[Task]:
        return [task for step in self.steps.get(table, ()) for task in step.tasks]

    def by_table(self) -> tuple[PlannedTable, ...]:
        """Return one line for each table that has tasks, with all their reasons."""
        return tuple(_line(table, tasks) for table in self.steps if (tasks := self.tasks(table)))

    def by_reason(self) -> Iterator[PlannedTable]:
        """Yield a line for each table and reason."""
        for table in self.steps:
            tasks = self.tasks(table)
            for reason in dict.fromkeys(task.reason for task in tasks):
                yield _line(table, [task for task in tasks if task.reason == reason])


def inputs_of(tasks: Sequence[Task]) -> dict[str, list[Partition]]:
    """Return all the partitions that some tasks read, by table."""
    merged: dict[str, dict[date, Partition]] = {}
    for task in tasks:
        for name, partitions in task.inputs.items():
            merged.setdefault(name, {}).update((partition.day, partition) for partition in partitions)
    return {name: list(partitions.values()) for name, partitions in merged.items()}


def parents_of(table: Table) -> list[str]:
    """Return the other tables that a table reads directly."""
    return [source.table for source in table.inputs if source.table != table.name]


def _line(table: str, tasks: Sequence[Task]) -> PlannedTable:
    days = tuple(task.day for task in tasks if is_day(task.day))
    return PlannedTable(table, days, " and ".join(dict.fromkeys(task.reason for task in tasks)))
