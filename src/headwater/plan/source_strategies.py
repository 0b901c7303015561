"""The strategies that plan the loading of sources."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from headwater.intake.feeds import Arrival
from headwater.plan.scope import Scope
from headwater.plan.strategy import Strategy
from headwater.plan.tasks import Step, Task
from headwater.project.intervals import Interval
from headwater.project.tables import Stage, Table


class LoadedSource(Strategy):
    """A daily or snapshot source: each partition is one delivery.

    It loads the days that are asked for and, if its contract has changed, every published day from its kept files.
    """

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.stage is Stage.INGEST

    def steps(self, after: date | None = None) -> Iterator[Step]:
        name, deliveries = self.table.name, self.scope.deliveries
        if name not in self.scope.members:
            return
        if self.has_changed_kind():
            yield Step(name, full_refresh=True)
        arrivals, readers = dict(deliveries.replays.get(name, {})), dict[date, list[date]]()
        for day, arrival in deliveries.arrivals(name, self.scope.days_of(self.table)).items():
            readers.setdefault(arrival.day, []).append(day)
            arrivals[arrival.day] = arrival
        for tasks in self.groups(arrivals, after):
            own = {task.day: readers[task.day] for task in tasks if task.day in readers}
            yield replace(self.step(tasks), readers=own)

    def groups(self, arrivals: dict[date, Arrival], after: date | None) -> Iterator[Sequence[Task]]:
        """Yield the tasks of each step."""
        tasks = (self.scope.tasks.load(self.table, arrivals[day]) for day in sorted(arrivals))
        yield from loaded_together(
            [task for task in tasks if not self.scope.tasks.is_current(self.table, task)]
        )


class MergedSource(LoadedSource):
    """A source with `load: merge`: each partition is the one before it, with a delivery merged in.

    The days after one that changes are merged again, from their kept files.
    """

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.is_merge

    def groups(self, arrivals: dict[date, Arrival], after: date | None) -> Iterator[Sequence[Task]]:
        table, factory = self.table, self.scope.tasks
        days = sorted({*arrivals, *self.draft.days_in(table.name, Interval(min(arrivals)))})
        for day in (day for day in days if not after or day > after):
            if day in arrivals:
                if not factory.is_current(table, task := factory.load(table, arrivals[day])):
                    yield [task]
            elif factory.is_stale(table, day):
                yield [self.scope.task_again(table, day)]


def loaded_together(tasks: Sequence[Task]) -> list[list[Task]]:
    """Group the tasks whose deliveries may lack the same columns, since one query loads a group."""
    groups: dict[tuple[str, ...], list[Task]] = {}
    for task in tasks:
        groups.setdefault(task.arrival.may_lack, []).append(task)
    return list(groups.values())
