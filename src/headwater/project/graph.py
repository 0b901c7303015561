"""The tables of a project, and what follows from how they read each other."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from headwater.project.code import digest
from headwater.project.errors import ProjectError, UsageError, suggest
from headwater.project.extension_points import registered
from headwater.project.learning import Tuning
from headwater.project.partitioning import Window
from headwater.project.tables import Input, Stage, Table, TableKind


class Graph:
    """All of a project's tables, in build order, with the kinds that follow from what reads them. See `Graph.of`."""

    def __init__(self, in_order: dict[str, Table], dbt_project: str) -> None:
        self.tables, self._dbt_project = in_order, dbt_project
        self.ancestors: dict[str, frozenset[str]] = {}
        self._descendants: dict[str, list[str]] = {name: [] for name in self.tables}
        self._behind: dict[str, list[Input]] = {}  # the stored tables that reading each table reads
        self._own_code: dict[str, str] = {}
        self._code: dict[str, str] = {}
        self._full_code: dict[str, str] = {}
        self._roots: dict[str, list[Table]] = {}

    @classmethod
    def of(cls, tables: Iterable[Table], dbt_project: str = "") -> "Graph":
        """Return the graph of these tables. The dbt project, named here, is a pipeline too if no source feeds it.

        Raises ProjectError for a missing input, a cycle, or a daily table that cannot have days.
        """
        graph = cls(_in_build_order(tables), dbt_project)
        graph._link()
        graph._check_daily_tables()
        for kind in registered().table_kinds:
            kind.prepare(graph)
        graph._date_what_days_read()
        for name in (name for name in graph.tables if not graph.roots(name)):
            # Its rows change only when someone edits a seed, a file or its code.
            graph.default_learned_checks(name, "warn")
        return graph

    def _link(self) -> None:
        """Work out each table's ancestors, sources and digests of code."""
        for name, table in self.tables.items():
            parents = sorted(_parents(table))
            self.ancestors[name] = frozenset(parents).union(*(self.ancestors[p] for p in parents))
            for ancestor in self.ancestors[name]:
                self._descendants[ancestor].append(name)
            self._behind[name] = self.stored_inputs(table.inputs) if table.is_view else [Input(name, 0)]
            own = self._own_code[name] = digest(sorted(table.code.items()))
            self._code[name] = digest(own, *(self._code[p] for p in parents if self._is_code(p)))
            self._full_code[name] = digest(own, *(self._full_code[p] for p in parents))
        self._roots = {
            name: [self[n] for n in sorted(above | {name}) if self[n].stage is Stage.INGEST]
            for name, above in self.ancestors.items()
        }

    def __getitem__(self, name: str) -> Table:
        return self.tables[name]

    def own_code(self, name: str) -> str:
        """Return a digest of the table's code alone."""
        return self._own_code[name]

    def code(self, name: str) -> str:
        """Return a digest of the table's code, with that of the views, seeds and dimensions that it reads."""
        return self._code[name]

    def full_code(self, name: str) -> str:
        """Return a digest of all code between the delivered files and this table."""
        return self._full_code[name]

    @cached_property
    def pipelines(self) -> list[str]:
        names = {table.pipeline for table in self.tables.values() if table.pipeline}
        models = [name for name, table in self.tables.items() if table.stage is Stage.DBT]
        if self._dbt_project and models and not any(map(self.roots, models)):
            names.add(self._dbt_project)
        return sorted(names)

    def sources(self, pipeline: str) -> list[Table]:
        """Return a pipeline's sources. Raises UsageError if there is no such pipeline."""
        if pipeline not in self.pipelines:
            known = f" The pipelines are: {', '.join(self.pipelines)}." if self.pipelines else ""
            hint = suggest(pipeline, self.pipelines) or known
            raise UsageError(f"No pipeline '{pipeline}': sources/{pipeline}/ holds no contract.{hint}")
        return [table for table in self.tables.values() if table.pipeline == pipeline]

    def roots(self, name: str) -> list[Table]:
        """Return the sources that feed a table."""
        return self._roots[name]

    def descendants(self, name: str) -> list[Table]:
        return [self.tables[below] for below in self._descendants.get(name, ())]

    def with_ancestors(self, names: Iterable[str]) -> set[str]:
        """Return these tables, and all that they read however indirectly."""
        return set[str]().union(*(self.ancestors[name] | {name} for name in names))

    @cached_property
    def read_across_days(self) -> set[str]:
        """The tables upstream of a stored table whose partitions rest on more than one day."""
        stored = (table for table in self.tables.values() if not table.is_view)
        wide = (
            table
            for table in stored
            if table.kind is not TableKind.DAILY
            or any(days != 0 for days in self.daily_windows(table.inputs))
        )
        return set[str]().union(*(self.ancestors[table.name] for table in wide))

    def members(self, pipeline: str) -> set[str]:
        """Return the tables that a pipeline builds.

        Those are all that its sources feed, and the tables with no source that it reads or that no pipeline reads.
        """
        fed = {n for n in self.tables if any(root.pipeline == pipeline for root in self.roots(n))}
        needed, needed_by_any = self.with_ancestors(fed), self.with_ancestors(filter(self.roots, self.tables))
        return fed | {n for n in self.tables if not self.roots(n) and (n in needed or n not in needed_by_any)}

    def pipeline_of(self, name: str) -> str:
        """Return the pipeline that answers for a table, or "" if none builds it. A daily source's comes first."""
        roots = sorted(self.roots(name), key=lambda root: not root.has_rows_by_day)
        return next((root.pipeline for root in roots), None) or next(
            (known for known in self.pipelines if name in self.members(known)), ""
        )

    def stored_inputs(self, inputs: Iterable[Input]) -> list[Input]:
        """Return `inputs` with each view replaced by the stored tables behind it, adding up their look-backs."""
        found: dict[str, int | None] = {}
        for source in inputs:
            for stored in self._behind[source.table]:
                outer, inner, seen = source.lookback_days, stored.lookback_days, found.get(stored.table, 0)
                unbounded = outer is None or inner is None or seen is None
                found[stored.table] = None if unbounded else max(seen or 0, (outer or 0) + (inner or 0))
        return [Input(name, days) for name, days in sorted(found.items())]

    def views_behind(self, table: Table) -> set[str]:
        """Return the views that reading a table's inputs runs."""
        found, pending = set[str](), [source.table for source in table.inputs]
        while pending:
            if (name := pending.pop()) not in found and self[name].is_view:
                found.add(name)
                pending += (source.table for source in self[name].inputs)
        return found

    def windows(self, table: Table, inputs: Iterable[Input]) -> list[Window]:
        """Return how far a partition of `table` reads in each stored table behind `inputs`.

        It reads neither its own rows of the table being built, nor its own version of a table on a schedule. It sees
        later days of an input as it does once dbt's `lookback` has rebuilt it.
        """
        found = []
        for source in self.stored_inputs(inputs):
            read, ahead = self[source.table], table.restated_for_days
            if read.name == table.name or read.has_own_schedule:
                ahead = -1
            elif read.kind is TableKind.DAILY and source.lookback_days == 0:
                ahead = 0
            found.append(Window(source.table, source.lookback_days, ahead))
        return found

    def daily_windows(self, inputs: Iterable[Input]) -> list[int | None]:
        """Return how many earlier days are read of each daily table behind `inputs`. None means all of them."""
        return [s.lookback_days for s in self.stored_inputs(inputs) if self[s.table].kind is TableKind.DAILY]

    def default_learned_checks(self, name: str, setting: Literal["warn", "off"]) -> None:
        """Give this setting to each learned check of a table that does not have a setting yet."""
        table, usual = self[name], Tuning.model_validate(setting).checks
        learned = table.learned.model_copy(update={"checks": usual | table.learned.checks})
        self.tables[name] = replace(table, learned=learned)

    def _is_code(self, name: str) -> bool:
        """Return whether this table's code counts as part of its readers' code, so that an edit is one to them too."""
        return self[name].is_view or self[name].kind in (TableKind.DATED, TableKind.WHOLE)

    def _check_daily_tables(self) -> None:
        for name, table in self.tables.items():
            if table.kind is not TableKind.DAILY:
                continue
            if table.is_view and not any(root.has_rows_by_day for root in self.roots(name)):
                raise ProjectError(
                    f"{table.file}: it reads no daily source, so with event_time '_day' a daily model would "
                    "find it empty on most days. Remove event_time."
                )
            if not self.roots(name):
                raise ProjectError(f"{table.file}: a daily table must read a source, which sets its days.")
            if table.is_view:
                self._check_daily_view(table)

    def _check_daily_view(self, view: Table) -> None:
        """Refuse a daily view that would hide rows of a merged source from a daily model.

        If a new day or a new version of a dimension can change its old rows, make it whole, so all rows are gated.
        """
        if not any(
            self[name].kind is TableKind.DAILY and not self[name].is_view
            for name in self.ancestors[view.name]
        ):
            for reader in self.descendants(view.name):
                if reader.kind is TableKind.DAILY and not reader.is_view and view.name in _parents(reader):
                    raise ProjectError(
                        f"{view.file}: it reads a merged source, so with event_time '_day' the daily model "
                        f"{reader.name} would see only the rows that changed on its day. Remove event_time."
                    )
        stored = self.stored_inputs(view.inputs)
        if any(self[s.table].kind is not TableKind.DAILY or s.lookback_days is None for s in stored):
            self.tables[view.name] = replace(view, kind=TableKind.WHOLE)

    def _date_what_days_read(self) -> None:
        """Give dated versions to each whole table that is read day by day.

        Each day must see it as it then was, as under plain dbt. One that only tables on a schedule read needs a
        version only on their days.
        """
        whole = {
            name for name, table in self.tables.items() if table.kind is TableKind.WHOLE and self.roots(name)
        }
        for name in reversed(self.tables):
            if self[name].kind is TableKind.WHOLE:
                continue
            for source in self.stored_inputs(self[name].inputs):
                if source.table in whole:
                    read, models = self[source.table], self[name].dated_by
                    if read.kind is TableKind.DATED:
                        models = models and read.dated_by and tuple(sorted({*models, *read.dated_by}))
                    self.tables[read.name] = replace(read, kind=TableKind.DATED, dated_by=models)


def _parents(table: Table) -> set[str]:
    return {source.table for source in table.inputs} - {table.name}


def _in_build_order(tables: Iterable[Table]) -> dict[str, Table]:
    """Return the tables by name, ordered by stage and with each after its inputs."""
    named: dict[str, Table] = {}
    for table in tables:
        if table.name in named:
            raise ProjectError(f"{table.file}: {table.name} is also defined by {named[table.name].file}.")
        named[table.name] = table
    for table in named.values():
        for parent in sorted(_parents(table) - named.keys()):
            raise ProjectError(f"{table.file}: reads {parent}, which nothing builds.{suggest(parent, named)}")
    try:
        order = list(
            TopologicalSorter({n: sorted(_parents(t)) for n, t in sorted(named.items())}).static_order()
        )
    except CycleError as error:
        raise ProjectError(f"Tables read each other in a circle: {' -> '.join(error.args[1])}.") from None
    order.sort(key=lambda name: list(Stage).index(named[name].stage))
    return {name: named[name] for name in order}
