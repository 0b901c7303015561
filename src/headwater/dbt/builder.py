"""Builds one dbt model over lake files, in dbt's private database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from headwater.dbt.outline import Outline
from headwater.dbt.session import Session
from headwater.lake import duck, reuse
from headwater.project.errors import StepError
from headwater.project.tables import DAY, Grain, Table
from headwater.records.table_days import DataFile


@dataclass(frozen=True)
class Earlier:
    """The rows that a model finds in `{{ this }}`."""

    query: str
    files: Sequence[DataFile]


@dataclass(frozen=True)
class Built:
    connection: duck.Connection
    sql: str
    query: str
    # Of a cumulative table: earlier files that still hold, and a query for the rows that they lack.
    changes: tuple[tuple[DataFile, ...], str] | None = None


class ModelBuilder:
    def __init__(self, session: Session, outline: Outline) -> None:
        self._session, self._outline = session, outline

    @contextmanager
    def build(
        self, table: Table, days: Sequence[date], inputs: duck.Relations, earlier: Earlier | None
    ) -> Iterator[Built]:
        connection, name = self._session.connection, duck.quote_table(table.name)
        node = self._outline.node_ids[table.name]
        duck.bind(connection, inputs)
        connection.execute(f"create schema if not exists {duck.quote(table.name.partition('.')[0])}")
        connection.execute(f"drop view if exists {name}")
        try:
            loaded = None
            # A real table, because over a view dbt would quietly do a full refresh.
            if earlier:
                connection.execute(f"create table {name} as {earlier.query}")
                if table.grain is Grain.CUMULATIVE:
                    loaded = reuse.note_loaded(connection, table.name, earlier.files)
            if table.grain is Grain.DAILY and not table.is_view:
                sql = self._session.run_days(node, min(days), max(days))
                yield Built(connection, sql, _own_days(connection, table, days))
            else:
                sql = self._session.run(node, days[0])
                yield Built(
                    connection,
                    sql,
                    f"from {name}",
                    reuse.split_changes(connection, loaded) if loaded else None,
                )
        finally:
            found = "from duckdb_tables() where lower(schema_name || '.' || table_name) = ?"
            if connection.execute(found, [table.name]).fetchall():
                connection.execute(f"drop table {name}")


def _own_days(connection: duck.Connection, table: Table, days: Sequence[date]) -> str:
    name = duck.quote_table(table.name)
    if DAY not in duck.columns_of(connection, f"from {name}"):
        raise StepError(f"{table.file}: a daily model must select {DAY}", structural=True)
    return f"select * replace ({DAY}::date as {DAY}) from {name} where {DAY}::date in {duck.day_list(days)}"
