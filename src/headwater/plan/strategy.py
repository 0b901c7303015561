"""The base classes of the strategies, each of which plans one kind of table."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from headwater.plan.availability import possible_days
from headwater.plan.scope import Scope
from headwater.plan.tasks import Step, Task
from headwater.project.intervals import ALWAYS, Interval, union
from headwater.project.tables import Table, TableKind


class Strategy(ABC):
    """Decides which partitions of one table must be built."""

    def __init__(self, table: Table, scope: Scope) -> None:
        self.table, self.scope = table, scope
        self.graph, self.draft = scope.graph, scope.draft

    @staticmethod
    @abstractmethod
    def fits(table: Table, scope: Scope) -> bool:
        """Return whether this strategy plans the table."""

    @abstractmethod
    def steps(self, after: date | None = None) -> Iterator[Step]:
        """Yield the table's steps. Each is planned on the draft as the step before it left it.

        With `after`, planning resumes behind that day of a table that is built one day at a time.
        """

    def has_changed_kind(self) -> bool:
        """Return whether the table was published as another kind, so that its partitions no longer fit."""
        head, table = self.draft.heads.get(self.table.name), self.table
        return head is not None and (head.kind, head.view_sql is not None) != (table.kind, table.is_view)

    def step(self, tasks: Sequence[Task], blocked: Sequence[date] = ()) -> Step:
        explained = [self.scope.tasks.with_reason(self.table, task) for task in tasks]
        if self.scope.filled and self.table.name not in self.scope.members:
            explained = [replace(task, reason=f"{task.reason} (not selected)") for task in explained]
        return Step(self.table.name, tuple(explained), tuple(blocked))


class DerivedStrategy(Strategy):
    """Plans a job or a model.

    A partition that is asked for is built on any change to its code or inputs. Any other is built only if it is
    missing, or if something that it read was replaced. So an edit does not rebuild all of history.
    """

    @abstractmethod
    def asked(self) -> set[date]:
        """Return the partitions that stand for the run's days."""

    def steps(self, after: date | None = None) -> Iterator[Step]:
        table, scope = self.table, self.scope
        if self.has_changed_kind():
            if not scope.is_needed(table):
                return  # it is left as published until its own pipeline runs
            yield Step(table.name, full_refresh=True)
        candidates = [(day, asked) for day, asked in self.candidates().items() if not after or day > after]
        self.draft.base.prefetch(table.name, [day for day, _ in candidates])
        for together in [[each] for each in candidates] if table.reads_itself else [candidates]:
            tasks, blocked = [], []
            for day, asked in together:
                if not asked and not scope.tasks.is_stale(table, day):
                    continue
                task = scope.tasks.build(table, day)
                if scope.lacks_input(table, task):
                    blocked.append(day)
                elif not (asked and scope.tasks.is_current(table, task)):
                    tasks.append(task)
            if tasks or blocked:
                yield self.step(tasks, blocked)

    def candidates(self) -> dict[date, bool]:
        """Return the partitions that may need building, in order, and whether each is asked for."""
        name = self.table.name
        asked, others = self.widen(
            self.asked() if name in self.scope.members else set(), set(self._reached())
        )
        if name in self.scope.filled:
            others |= self.asked()
        if (asked or others) and name in self.draft.heads and self.has_new_code():
            others.update(self._days_of_another_zone())
        if self.scope.is_needed(self.table) and self.must_be_complete():
            others |= set(self.possible()).difference(self.draft.days(name))
        if self.table.reads_itself and (asked or others):
            others.update(self.draft.days_in(name, Interval(min(asked | others))))
        return {day: day in asked for day in sorted(asked | others)}

    def widen(self, asked: set[date], others: set[date]) -> tuple[set[date], set[date]]:
        """Return the asked partitions and the other candidates, with any that this kind of table adds."""
        return asked, others

    def must_be_complete(self) -> bool:
        """Return whether a gap in the table would make some other result wrong, not merely absent."""
        return True

    def possible(self, within: Interval = ALWAYS) -> list[date]:
        """Return the partitions that the table can have."""
        return possible_days(self.graph, self.draft, self.table, within, self.scope.requested)

    def has_new_code(self, name: str | None = None) -> bool:
        """Return whether this table, or the one named, is not yet built with its present code."""
        head = self.draft.heads.get(name := name or self.table.name)
        return head is None or head.code != self.graph.code(name)

    def _days_of_another_zone(self) -> list[date]:
        """Return all the table's days if it was built in another time zone, since two zones must not be mixed."""
        latest = self.draft.partitions(self.table.name, self.draft.days(self.table.name)[-1:])
        return (
            self.draft.days(self.table.name) if any(p.timezone != self.table.timezone for p in latest) else []
        )

    def _reached(self) -> Iterable[date]:
        """Yield the published partitions that may read something which has been staged."""
        table, draft = self.table, self.draft
        for window in self.graph.windows(table, table.inputs):
            staged = draft.staged.get(window.table)
            if not staged or window.table == table.name:
                continue
            if self.graph[window.table].kind is TableKind.DAILY:
                changed = union(map(Interval.of, staged))
            else:  # A version is read from its day on, and the earliest also before it.
                changed = (ALWAYS if min(staged) == draft.days(window.table)[0] else Interval(min(staged)),)
            for interval in changed:
                yield from draft.days_in(table.name, table.partitioning.output_interval(interval, window))
