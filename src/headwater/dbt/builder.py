"""Builds one dbt model over lake files, in dbt's private database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import date

from headwater.dbt.building.clock import clock_after
from headwater.dbt.building.dropped import existing, mark_if_dropped
from headwater.dbt.building.narrowing import Excluded, as_narrowed, is_hidden, narrow, without
from headwater.dbt.model_build import ModelBuild, build_class
from headwater.dbt.outline import Outline
from headwater.dbt.session import DbtSession
from headwater.dbt.testing.stored_failures import store_failures
from headwater.lake import duck, reuse
from headwater.project.clock import sees_clock, stands_for_its_day
from headwater.project.graph import Graph
from headwater.project.tables import Table, TableKind
from headwater.state.partitions import DataFile


@dataclass(frozen=True)
class Earlier:
    """A model's earlier rows, which it finds in `{{ this }}`."""

    query: str
    files: Sequence[DataFile]


@dataclass(frozen=True)
class Built:
    """A model that dbt has just built. Its rows are there only until `ModelBuilder.build` exits."""

    connection: duck.Connection
    sql: str
    query: str
    build: ModelBuild
    # Of a cumulative table: earlier files that still hold, and a query for the rows that they lack.
    changes: tuple[tuple[DataFile, ...], str] | None = None


class ModelBuilder:
    """Builds models, seeds and snapshots one at a time, in an open dbt session."""

    def __init__(self, session: DbtSession, outline: Outline, graph: Graph) -> None:
        self._session, self._outline, self._graph = session, outline, graph

    @contextmanager
    def build(
        self, table: Table, days: Sequence[date], inputs: duck.Relations, earlier: Earlier | None
    ) -> Iterator[Built]:
        """Build a model for these days over `inputs`, yield it, and drop it afterwards."""
        connection, name = self._session.connection, duck.quote_table(table.name)
        node = self._outline.node_ids[table.name]
        excluded, build = self._show(table, inputs), build_class(table)(table, days[0])
        try:
            loaded = None
            # A real table, because over a view dbt would quietly do a full refresh.
            if earlier and not _starts_anew(table):
                self._restore(node, name, self._without_hidden(table, earlier.query))
                _restore_unique_indexes(connection, table)
                if table.kind is TableKind.CUMULATIVE:
                    loaded = reuse.note_loaded(connection, table.name, earlier.files)
            with build.running(), self._session.appending(build.epilogue):
                if node.startswith("test."):
                    sql = store_failures(connection, table, *self._session.compile(node))
                elif table.kind is TableKind.DAILY and not table.is_view:
                    set_back = clock_after(connection, days[0], table.timezone)
                    with set_back if sees_clock(self._graph, table) else nullcontext():
                        sql = self._session.run_days(node, min(days), max(days))
                elif stands_for_its_day(self._graph, table):
                    sql = self._session.run_as_of(node, days[0])
                else:
                    sql = self._session.run(node, days[0])
            sql = sql if table.file.endswith(".py") else as_narrowed(sql, excluded)
            if mark_if_dropped(connection, table.name):
                loaded = None
            changes = reuse.split_changes(connection, loaded) if loaded else None
            with self._session.in_project():  # a stored view reads its files only now
                yield Built(connection, sql, f"from {name}", build, changes)
        finally:
            if duck.has_table(connection, table.name):
                connection.execute(f"drop table {name}")

    def compile_day(self, table: Table, day: date, inputs: duck.Relations) -> str:
        """Return a daily model's SQL for one day. The inputs are bound, since macros may ask for their columns."""
        excluded = self._show(table, inputs)
        return as_narrowed(self._session.compile_day(self._outline.node_ids[table.name], day), excluded)

    def _show(self, table: Table, inputs: duck.Relations) -> Excluded:
        """Bind a model's inputs, and return the columns that were left out of them."""
        inputs = existing(inputs)
        self._session.show_only(inputs, building=table.name)
        return narrow(self._session.connection, inputs, table.dbt.hidden_columns)

    def _without_hidden(self, table: Table, query: str) -> str:
        """Return a query for the earlier rows without the columns that are hidden from the model."""
        hidden = table.dbt.hidden_columns.get(table.name)
        columns = duck.columns_of(self._session.connection, query) if hidden else {}
        gone = [column for column in columns if is_hidden(column, hidden or ())]
        return without(f"({query})", gone) if gone else query

    def _restore(self, node: str, name: str, earlier: str) -> None:
        """Create the model's table from its earlier rows, with its constraints if its contract is enforced."""
        connection = self._session.connection
        if (enforced := self._session.enforced_columns(node)) is None:
            connection.execute(f"create table {name} as {earlier}")
            return
        connection.execute(f"create table {name} ({enforced})")
        kept = (
            duck.columns_of(connection, earlier).keys() & duck.columns_of(connection, f"from {name}").keys()
        )
        connection.execute(
            f"insert into {name} by name select {', '.join(map(duck.quote, kept))} from ({earlier})"
        )


def _starts_anew(table: Table) -> bool:
    """Return whether it is a microbatch model with `full_refresh: true`, which dbt always builds from `begin`."""
    return table.kind is TableKind.CUMULATIVE and table.dbt.is_microbatch and bool(table.dbt.full_refresh)


def _restore_unique_indexes(connection: duck.Connection, table: Table) -> None:
    """Create a model's unique indexes again. dbt does so only for a new table, and the lake keeps none."""
    for number, index in enumerate(table.dbt.unique_indexes):
        name, columns = duck.quote(f"{table.name} {number}"), ", ".join(index)
        connection.execute(f"create unique index {name} on {duck.quote_table(table.name)} ({columns})")
