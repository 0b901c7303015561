"""Decides which dbt tests a draft calls for, and which partitions each of them sees."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.dbt.outline import DataTest
from headwater.lake.drafts import Draft
from headwater.project.clock import reads_clock
from headwater.project.code import digest
from headwater.project.graph import Graph
from headwater.project.intervals import Interval
from headwater.project.partitioning import ByDay, Unpartitioned, Window
from headwater.project.tables import Input, TableKind
from headwater.state.partitions import Partition


@dataclass(frozen=True)
class Case:
    """One run of a test: on one partition of its table or, if `day` is None, on all history."""

    test: DataTest
    day: date | None
    own: Mapping[str, Sequence[Partition]]
    others: Mapping[str, Sequence[Partition]]
    new_days: tuple[date, ...] = ()
    # What `others` held before this run. If given, failures that were there already do not count.
    formerly: Mapping[str, Sequence[Partition]] | None = None

    @property
    def key(self) -> str:
        """A digest of all that the result depends on."""
        versions = (p.version for group in (self.own, self.others) for ps in group.values() for p in ps)
        return digest(self.test.id, sorted(self.test.code.items()), self.day, self.new_days, *versions)


class CaseFinder:
    """Lists the cases of dbt tests that a draft's changes bear on.

    `members` are the tables that the run answers for. Their tests that read the clock run even if nothing is staged.
    """

    def __init__(self, graph: Graph, draft: Draft, members: Collection[str]) -> None:
        self._graph, self._draft, self._members = graph, draft, members

    def cases(self, test: DataTest) -> Iterator[Case]:
        """Yield a test's cases. There are none if nothing that it reads is staged, or if a table does not exist yet."""
        draft, table = self._draft, self._graph[test.check.table]
        depends_on_clock = table.name in self._members and reads_clock(test.code)
        if not (depends_on_clock or any(name in draft.staged for name in test.tables)) or not all(
            map(draft.has, test.tables)
        ):
            return
        days = [
            day for day, partition in sorted(draft.staged.get(table.name, {}).items()) if not partition.absent
        ]
        others = [name for name in test.tables if name != table.name]
        daily = table.kind is TableKind.DAILY
        if depends_on_clock and not daily:
            days = days or draft.days(table.name)[-1:]
        if daily and test.builtin:
            parents = others or ([] if test.builtin in ("not_null", "accepted_values") else [table.name])
            for day in days:
                yield Case(test, day, self._on_day(table.name, day), self._as_of(parents, day), (day,))
            if test.builtin == "relationships" and self._were_corrected(parents):
                everything, base = self._as_of(test.tables), Draft(draft.base)
                formerly = {name: base.read(name) for name in self._as_of(parents)}
                yield Case(test, None, {}, everything, formerly=everything | formerly)
        elif not daily and table.kind is not TableKind.WHOLE and days and (test.builtin or not others):
            for day in days:
                yield Case(test, day, self._on_day(table.name, day), self._as_of(others, day))
        elif days or depends_on_clock or table.name not in draft.staged:
            yield Case(test, None, {}, self._as_of(test.tables))

    def _were_corrected(self, tables: Sequence[str]) -> bool:
        """Return whether published days of these tables are being replaced, which can orphan other days' rows."""
        draft = self._draft
        fed_by = {name for table in tables for name in (table, *self._graph.ancestors[table])}
        return all(table in draft.base.heads for table in tables) and any(
            Draft(draft.base).partition(name, day)
            for name in fed_by
            if self._graph[name].has_rows_by_day
            for day in draft.staged.get(name, ())
        )

    def _on_day(self, table: str, day: date) -> dict[str, list[Partition]]:
        """Return the stored partitions behind one day of a table, which may be a view."""
        stored = self._graph.stored_inputs([Input(table, 0)])
        windows = (Window(source.table, source.lookback_days) for source in stored)
        return {w.table: self._draft.read(w.table, ByDay().input_interval(day, w)) for w in windows}

    def _as_of(self, tables: Sequence[str], day: date = Unpartitioned.KEY) -> dict[str, list[Partition]]:
        """Return the stored partitions behind some tables, without the days of this run that come after `day`."""
        draft, found = self._draft, {}
        for source in self._graph.stored_inputs(Input(name) for name in tables):
            name = source.table
            if self._graph[name].kind is TableKind.DAILY:
                published = set(draft.base.days(name))
                found[name] = [
                    partition
                    for partition in draft.read(name)
                    if partition.day <= day or partition.day in published
                ]
            else:
                found[name] = draft.read(name, Interval.through(day))
        return found
