"""The strategies that plan jobs and models, one for each kind of table."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date

from headwater.plan.availability import has_daily_root
from headwater.plan.scope import Scope
from headwater.plan.strategy import DerivedStrategy
from headwater.plan.tasks import Step, Task
from headwater.project.clock import advances_with_clock, depends_on_clock
from headwater.project.code import digest
from headwater.project.days import as_of
from headwater.project.intervals import Interval
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import Table, TableKind


class Cumulative(DerivedStrategy):
    """An incremental model or a snapshot over daily sources: a version for each day, built on the one before."""

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.kind is TableKind.CUMULATIVE and has_daily_root(scope.graph, table)

    def asked(self) -> set[date]:
        return _asked_by_day(self)


class Daily(DerivedStrategy):
    """A daily table: each partition holds the rows of one day."""

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.kind is TableKind.DAILY

    def asked(self) -> set[date]:
        return _asked_by_day(self)

    def must_be_complete(self) -> bool:
        graph, name, published = self.graph, self.table.name, self.draft.base.heads
        if self.table.reads_itself or name in self.draft.full_refresh:
            return True
        if self.table.is_view:
            return False
        readers = graph.descendants(name) if published and name not in published else ()
        return name in graph.read_across_days or any(r.name in published and not r.is_view for r in readers)


class DailyView(Daily):
    """A daily view. Readers see every day that its inputs have, so each is gated, and again when its SQL changes."""

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.kind is TableKind.DAILY and table.is_view

    def widen(self, asked: set[date], others: set[date]) -> tuple[set[date], set[date]]:
        stored = [source.table for source in self.graph.stored_inputs(self.table.inputs)]
        if self.scope.is_needed(self.table) and self.has_new_code():
            return asked | _possible_of(self, set[date]().union(*map(self.draft.days, stored))), others
        staged = set[date]().union(*(self.draft.staged.get(name, ()) for name in stored))
        return asked, others | _possible_of(self, staged)


class Versioned(DerivedStrategy):
    """A table whose every partition is a version of all of it: one in all, or one as of each change to its sources."""

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.kind is not TableKind.DAILY

    def asked(self) -> set[date]:
        days, versions = self.scope.days_of(self.table), self.versions()
        if (
            self.table.kind is TableKind.DATED
            and days
            and self.draft.partition(self.table.name, Unpartitioned.KEY)
        ):
            # Left from when only trained models read it, and still what readers are shown.
            versions, days = [*versions, Unpartitioned.KEY], [*days, Unpartitioned.KEY]
        return versions_for(days, versions)

    def versions(self) -> list[date]:
        """Return the versions that it can have. One that reads the clock has one for each day that is run."""
        possible = self.possible()
        if possible and advances_with_clock(self.graph, self.table):
            return sorted({*possible, *(day for day in self.scope.days_of(self.table) if day > possible[0])})
        return possible

    def widen(self, asked: set[date], others: set[date]) -> tuple[set[date], set[date]]:
        table = self.table
        if table.name not in self.draft.heads:
            return asked, others
        if table.is_view and self.has_new_code() and self.scope.is_needed(table):
            asked = set(self.possible())
        # Time has passed for an input, which another pipeline's run may be rebuilding.
        rebuilt = (self.graph[source.table] for source in table.inputs if source.table in self.draft.staged)
        if table.kind is TableKind.WHOLE and any(depends_on_clock(self.graph, each) for each in rebuilt):
            asked.add(Unpartitioned.KEY)
        return asked, others


class Unsourced(DerivedStrategy):
    """A cumulative table with no source to date it. It moves on when its code or seeds do, or with the clock."""

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.kind is TableKind.CUMULATIVE and not scope.graph.roots(table.name)

    def asked(self) -> set[date]:
        latest, days = next(iter(self.draft.read(self.table.name)), None), self.scope.days
        if advances_with_clock(self.graph, self.table):
            return {max(day, latest.day if latest else day) for day in days}
        if latest is None:
            return {days[0]}
        return {latest.day if latest.code == self.graph.code(self.table.name) else max(latest.day, days[0])}

    def step(self, tasks: Sequence[Task], blocked: Sequence[date] = ()) -> Step:
        return super().step(list(map(self._on_top, tasks)), blocked)

    def _on_top(self, task: Task) -> Task:
        """Have a day that is run again build on its own rows, as a second `dbt build` would.

        The seeds and files that those rows came from are not kept, so replaying the day would lose them.
        """
        if (own := self.draft.partition(self.table.name, task.day)) is None:
            return task
        version = digest(task.version, own.version)
        return replace(task, inputs={**task.inputs, self.table.name: [own]}, version=version, origin=version)

    def candidates(self) -> dict[date, bool]:
        name = self.table.name
        is_lacking = name in self.scope.filled and name not in self.draft.heads
        return dict.fromkeys(sorted(self.asked()), True) if name in self.scope.members or is_lacking else {}


def versions_for(days: Sequence[date], versions: Sequence[date]) -> set[date]:
    """Return the version that each of the days reads."""
    return {version for day in days if (version := as_of(versions, day))}


def _asked_by_day(strategy: DerivedStrategy) -> set[date]:
    """Return those of the run's days that a table can have.

    If it waits for another pipeline and was edited along with a reader, its latest day is asked for instead,
    since the reader's new code may need its new columns.
    """
    table, days = strategy.table, strategy.scope.days_of(strategy.table)
    if (asked := _possible_of(strategy, days)) or not days or not strategy.has_new_code():
        return asked
    readers = (
        r for r in strategy.graph.descendants(table.name) if r.is_view or r.kind is not TableKind.DAILY
    )
    is_edited = any(strategy.has_new_code(reader.name) for reader in readers)
    return set(strategy.draft.days(table.name)[-1:]) if is_edited else set()


def _possible_of(strategy: DerivedStrategy, days: Collection[date]) -> set[date]:
    """Return those of the days that a table can have, looking at no others."""
    return set(strategy.possible(Interval.spanning(days))).intersection(days) if days else set()
