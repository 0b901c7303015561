"""Builds one dbt model over lake files, in a private database."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import date

from headwater.dbt.building.batches import daily_batch
from headwater.dbt.building.clock import clock_after
from headwater.dbt.building.dropped import existing, mark_if_dropped
from headwater.dbt.building.narrowing import Excluded, as_narrowed, is_hidden, without
from headwater.dbt.model_build import ModelBuild, build_class
from headwater.dbt.plain.compiled import CompiledNode
from headwater.dbt.plain.session import PlainSession
from headwater.dbt.sessions import Sessions
from headwater.dbt.testing.failures import store_failures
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
    """Builds models, seeds and snapshots one at a time. A plain model is built without dbt."""

    def __init__(self, sessions: Sessions, graph: Graph) -> None:
        self._sessions, self._outline, self._graph = sessions, sessions.outline, graph

    def build(
        self,
        table: Table,
        days: Sequence[date],
        inputs: duck.Relations,
        earlier: Earlier | None,
        *,
        streamed: bool = False,
    ) -> AbstractContextManager[Built]:
        """Build a model for these days over `inputs`, yield it, and drop it afterwards.

        If `streamed`, a plain model's rows may be computed only as they are read, so they must be read just once.
        """
        node = self._outline.node_ids[table.name]
        compiled = self._outline.compiled.get(node)
        fitting = ("incremental",) if _is_daily_model(table) else ("table", "view")
        if compiled and compiled.materialized in fitting and not earlier:
            return self._build_plain(table, days, inputs, compiled, streamed=streamed)
        return self._build_with_dbt(table, days, inputs, earlier)

    def compile_day(self, table: Table, day: date, inputs: duck.Relations) -> str:
        """Return a daily model's SQL for one day. The inputs are bound, since macros may ask for their columns."""
        node = self._outline.node_ids[table.name]
        if compiled := self._outline.compiled.get(node):
            session = self._sessions.for_plain()
            excluded = _show(session, table, inputs) if table.dbt.hidden_columns else {}
            sql = session.sql_of(node, compiled, daily_batch(day, day, table.timezone))
        else:
            excluded = _show(self._sessions.for_dbt(), table, inputs)
            sql = self._sessions.for_dbt().compile_day(node, day)
        return as_narrowed(sql, excluded)

    @contextmanager
    def _build_plain(
        self,
        table: Table,
        days: Sequence[date],
        inputs: duck.Relations,
        compiled: CompiledNode,
        *,
        streamed: bool,
    ) -> Iterator[Built]:
        session, node = self._sessions.for_plain(), self._outline.node_ids[table.name]
        connection, excluded = session.connection, _show(session, table, inputs)
        batch = daily_batch(min(days), max(days), table.timezone) if _is_daily_model(table) else None
        build = build_class(table)(table, days[0])
        clock = clock_after(connection, days[0], table.timezone)
        has_clock = self._is_shown_its_day(table)
        streamed &= type(build) is ModelBuild and not has_clock
        with ExitStack() as stack:
            with build.running(), clock if has_clock else nullcontext():
                sql = stack.enter_context(
                    session.created(node, compiled, table.file, batch, streamed=streamed)
                )
            with session.in_project():  # a stored view reads its files only now
                yield Built(
                    connection, as_narrowed(sql, excluded), f"from {duck.quote_table(table.name)}", build
                )

    @contextmanager
    def _build_with_dbt(
        self, table: Table, days: Sequence[date], inputs: duck.Relations, earlier: Earlier | None
    ) -> Iterator[Built]:
        session, node = self._sessions.for_dbt(), self._outline.node_ids[table.name]
        connection, name = session.connection, duck.quote_table(table.name)
        excluded, build = _show(session, table, inputs), build_class(table)(table, days[0])
        try:
            loaded = None
            # A real table, because over a view dbt would quietly do a full refresh.
            if earlier and not _starts_anew(table):
                rows = _without_hidden(connection, table, earlier.query)
                _restore(connection, name, rows, session.enforced_columns(node))
                _restore_unique_indexes(connection, table)
                if table.kind is TableKind.CUMULATIVE:
                    loaded = reuse.note_loaded(connection, table.name, earlier.files)
            clock = session.clock_after(node, days[0]) if self._is_shown_its_day(table) else nullcontext()
            with build.running(), session.appending(build.epilogue), clock:
                if node.startswith("test."):
                    sql = store_failures(connection, table, session.compile(node), session.thresholds(node))
                elif _is_daily_model(table):
                    sql = session.run_days(node, min(days), max(days))
                else:
                    sql = session.run(node, days[0])
            sql = sql if table.file.endswith(".py") else as_narrowed(sql, excluded)
            if mark_if_dropped(connection, table.name):
                loaded = None
            changes = reuse.split_changes(connection, loaded) if loaded else None
            with session.in_project():  # a stored view reads its files only now
                yield Built(connection, sql, f"from {name}", build, changes)
        finally:
            if duck.has_table(connection, table.name):
                connection.execute(f"drop table {name}")

    def _is_shown_its_day(self, table: Table) -> bool:
        """Return whether a late build of a model sees the clock as it stood after its day."""
        return (sees_clock if _is_daily_model(table) else stands_for_its_day)(self._graph, table)


def _is_daily_model(table: Table) -> bool:
    return table.kind is TableKind.DAILY and not table.is_view


def _show(session: PlainSession, table: Table, inputs: duck.Relations) -> Excluded:
    """Bind a model's inputs, and return the columns that were left out of them."""
    return session.show_only(existing(inputs), table.dbt.hidden_columns, building=table.name)


def _without_hidden(connection: duck.Connection, table: Table, query: str) -> str:
    """Return a query for the earlier rows without the columns that are hidden from the model."""
    hidden = table.dbt.hidden_columns.get(table.name)
    columns = duck.columns_of(connection, query) if hidden else {}
    gone = [column for column in columns if is_hidden(column, hidden or ())]
    return without(f"({query})", gone) if gone else query


def _restore(connection: duck.Connection, name: str, earlier: str, enforced: str | None) -> None:
    """Create a model's table from its earlier rows, with the columns and constraints of its `enforced` contract."""
    if enforced is None:
        connection.execute(f"create table {name} as {earlier}")
        return
    connection.execute(f"create table {name} ({enforced})")
    kept = duck.columns_of(connection, earlier).keys() & duck.columns_of(connection, f"from {name}").keys()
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
