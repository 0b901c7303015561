"""Finds the readers that a dropped column breaks and that no run builds, so that no failed build tells of them."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import duckdb

from headwater.execute.context import RunContext
from headwater.extensions.features.monitoring.spec import load_monitors, monitor_file
from headwater.extensions.search.catalog.files import saved_queries
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.query import define, tables_in
from headwater.lake.read_only import one_query
from headwater.project.errors import UsageError
from headwater.project.phrases import some
from headwater.state import training_sets
from headwater.state.findings import Check, Finding, Severity


def broken_readers(context: RunContext, draft: Draft) -> list[Finding]:
    """Return an error for each monitor, training set, saved query and leftover view that reads a dropped column."""
    readers = _Readers(context, Draft(Published(draft.lake, draft.base.release)), draft)
    if not readers.dropped:
        return []
    return [
        *readers.monitors(),
        *readers.training_sets(),
        *readers.saved_queries(),
        *readers.leftover_views(),
    ]


class _Readers:
    """The readers of the tables that lose columns between `before` and `after`."""

    def __init__(self, context: RunContext, before: Draft, after: Draft) -> None:
        self._context, self._before, self._after = context, before, after

    @cached_property
    def dropped(self) -> dict[str, set[str]]:
        """The lower-case names that each table no longer has, for those that lose any."""
        both = [
            name for name in self._after.staged if name in self._before.heads and name in self._after.heads
        ]
        lost = {name: _names(self._before, name) - _names(self._after, name) for name in both}
        return {name: columns for name, columns in lost.items() if columns}

    def monitors(self) -> Iterator[Finding]:
        for name, monitor in load_monitors(self._context.settings.root).items():
            yield from self._naming(monitor_file(name), monitor.columns)

    def training_sets(self) -> Iterator[Finding]:
        """Yield errors for the features that a set was made with, which a model trained on it is no longer served."""
        for found in training_sets.listed(self._context.lake.database):
            if views := self.dropped.keys() & set(found.views):
                then = Draft(Published(self._context.lake, found.release, views))
                columns = {view: sorted(_names(then, view)) for view in sorted(then.heads)}
                yield from self._naming(f"the training set {found.name}", columns)

    def saved_queries(self) -> Iterator[Finding]:
        for file, sql in saved_queries(self._context.settings, self._before.heads):
            yield from self._binding(f"the saved query {file}", sql)

    def leftover_views(self) -> Iterator[Finding]:
        for name, head in self._after.heads.items():
            if head.view_sql is not None and name not in self._context.definitions.graph.tables:
                remark = f"The project no longer builds it, so `headwater drop {name}` takes it out"
                yield from self._binding(f"the view {name}", head.view_sql, remark)

    def _naming(self, reader: str, columns: Mapping[str, list[str]]) -> Iterator[Finding]:
        for table, names in columns.items():
            if lost := sorted(self.dropped.get(table, set()).intersection(map(str.lower, names))):
                yield _error(table, reader, f"it no longer has {some(lost)}, which {reader} reads")

    def _binding(self, reader: str, sql: str, remark: str = "") -> Iterator[Finding]:
        """Yield an error if a query works in production, and not on the branch."""
        read = tables_in(self._before, sql)
        changed = sorted(read & self.dropped.keys())
        if changed and not _binds(self._after, sql, read) and _binds(self._before, sql, read):
            lost = some(sorted(self.dropped[changed[0]]))
            yield _error(changed[0], reader, f"it no longer has {lost}, and {reader} no longer works", remark)


def _names(draft: Draft, table: str) -> set[str]:
    return {name.lower() for name in draft.schema(table, ()).names}


def _binds(draft: Draft, sql: str, tables: frozenset[str]) -> bool:
    """Return whether a query fits the columns of these tables. It reads no row, and no file that the query names."""
    lake = draft.lake
    with duck.connect(lake.scratch) as connection:
        connection.execute("set enable_external_access = false")
        define(connection, {t: lake.select([], draft.schema(t, ())) for t in tables if t in draft.heads})
        try:
            duck.columns_of(connection, one_query(connection, sql))
        except (duckdb.Error, UsageError):
            return False
    return True


def _error(table: str, reader: str, message: str, remark: str = "") -> Finding:
    return Finding(Check(table, None, "readers", Severity.ERROR, reader), message, remark=remark)
