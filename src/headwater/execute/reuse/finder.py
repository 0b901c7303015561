"""Finds the tasks that would build the rows that are already published. Any doubt means that it is built."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

import duckdb

from headwater.dbt.lineage import is_untraceable
from headwater.execute.context import RunContext
from headwater.execute.reuse.bindings import Inputs, bindings
from headwater.execute.reuse.comparison import ColumnComparer, Reading
from headwater.execute.reuse.reshaping import means_the_same
from headwater.execute.reuse.usage import columns_used
from headwater.lake.drafts import Draft
from headwater.lineage.derivations import Derivation
from headwater.lineage.recorded import recorded_builds
from headwater.plan.tasks import Reusable, Task, parents_of
from headwater.project.clock import sees_clock
from headwater.project.errors import DamagedFile
from headwater.project.tables import Stage, Table, TableKind
from headwater.state.partitions import Partition, fingerprint


class ReuseFinder:
    """Marks the tasks that can reuse their published files. It reads rows only for a task that replaces some."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._lake, self._graph = context, context.lake, context.definitions.graph

    @cached_property
    def _comparison(self) -> ColumnComparer:
        return ColumnComparer(self._graph, self._context.connection)

    def mark(self, draft: Draft, table: Table, tasks: Sequence[Task], schema: str) -> list[Task]:
        """Return the tasks, with `reuses` set where it can be, and those first. `schema` is the table's newest."""
        if table.stage is Stage.INGEST or not self._builds_on_base(draft, table):
            return list(tasks)
        base, published, readings = Draft(draft.base), dict[date, Partition](), dict[date, Reading]()
        for task in tasks:
            old = base.partition(table.name, task.day)
            if old and old.schema == schema and (reading := self._reading(draft, base, table, task, old)):
                published[task.day], readings[task.day] = old, reading
        if not readings or not self._only_makes_rows(table):
            return list(tasks)
        builds = recorded_builds(self._lake.database, table.name, [old.version for old in published.values()])
        groups: dict[str, dict[date, Reading]] = defaultdict(dict)
        for day, old in published.items():
            if build := builds.get(old.version):
                groups[build.derivation][day] = readings[day]
        found = {
            day: Reusable(published[day], key)
            for key, group in groups.items()
            for day in self._unchanged(draft, table, key, group, published)
        }
        marked = (replace(task, reuses=found[task.day]) if task.day in found else task for task in tasks)
        return sorted(marked, key=lambda task: not task.reuses)

    def _builds_on_base(self, draft: Draft, table: Table) -> bool:
        """Return whether a table and all that it reads are published, and as the kinds that they are now."""
        stored = (source.table for source in self._graph.stored_inputs(table.inputs))
        names = {table.name, *parents_of(table), *stored}
        return names <= draft.base.heads.keys() and names.isdisjoint(draft.full_refresh)

    def _only_makes_rows(self, table: Table) -> bool:
        """Return whether a build gives nothing but the table's rows, and they follow from its inputs' alone."""
        return not (
            table.quarantine_up_to
            or table.dated_by
            or sees_clock(self._graph, table)
            or (table.stage is Stage.DBT and is_untraceable(table.dbt, table.code))
        )

    def _reading(self, draft: Draft, base: Draft, table: Table, task: Task, old: Partition) -> Reading | None:
        """Return what a published partition read, if the base still has just that, and the task reads as many rows."""
        # With the same fingerprint, it is needed for something other than its inputs.
        if task.fingerprint == old.fingerprint or task.day < table.begin or old.provenance:
            return None
        if [(r.table, r.interval) for r in old.reads] != [(r.table, r.interval) for r in task.reads]:
            return None
        if table.is_view and draft.heads[table.name].code not in (old.code, task.code):
            return None  # its SQL is taken from the head
        before = {read.table: base.seen_by(table.name, read, table.kind) for read in old.reads}
        if (
            self._sizes(before) != self._sizes(task.inputs)
            or old.fingerprint != fingerprint(table.name, old.day, old.code, old.content, before)
            or old.bindings != bindings(self._graph, base, table, before)
        ):
            return None
        return Reading(before, task.inputs)

    def _sizes(self, inputs: Inputs) -> dict[str, list[tuple[date | None, int]]]:
        """Return the rows of each partition, with its day if it is a daily table's. Another's may be newly dated."""
        return {
            name: [(p.day if self._graph[name].kind is TableKind.DAILY else None, p.rows) for p in partitions]
            for name, partitions in inputs.items()
        }

    def _unchanged(
        self,
        draft: Draft,
        table: Table,
        key: str,
        readings: dict[date, Reading],
        published: Mapping[date, Partition],
    ) -> list[date]:
        """Return those of the partitions with one derivation that use nothing which has changed."""
        lineage, connection = self._lake.documents.get(Derivation, key).lineage, self._context.connection
        verdicts, same = dict[tuple[str, str], bool](), list[date]()
        try:
            for name in dict.fromkeys(source.table for source in table.inputs):
                used = columns_used(table, lineage, self._graph[name])
                readings = self._comparison.unchanged(draft, name, used, readings)
            for day, reading in readings.items():
                old, now = published[day], bindings(self._graph, draft, table, reading.now)
                if now != old.bindings and (old.bindings, now) not in verdicts:
                    verdicts[old.bindings, now] = means_the_same(
                        connection, draft, table, old, lineage, reading
                    )
                if verdicts.get((old.bindings, now), True) and self._is_whole(old):
                    same.append(day)
        except (duckdb.Error, DamagedFile):
            return []  # a build will report the fault, unless it lies in what was replaced
        return same

    def _is_whole(self, partition: Partition) -> bool:
        """Return whether a partition's files are there, and undamaged as far as is quick to tell."""
        storage = self._lake.storage
        try:
            storage.check_cheaply(partition.files)
        except DamagedFile:
            return False
        return all(storage.exists(file.path) for file in partition.files)
