"""Opens the database, which is SQLite or PostgreSQL, and brings its schema up to date."""

import copy
import weakref
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from headwater.project.errors import HeadwaterError
from headwater.project.settings import Settings
from headwater.state import codec, schema
from headwater.state.engines import catalog_engine, explained
from headwater.state.locks import AdvisoryLocks, FileLocks, Locks
from headwater.state.prepared import Prepared
from headwater.state.write_buffer import WriteBuffer, Writer

T = TypeVar("T")


class Database:
    """The open database. Opening it creates or migrates its tables, and refuses those of a later Headwater."""

    def __init__(self, settings: Settings) -> None:
        settings.state.mkdir(exist_ok=True)
        self.branch = ""  # the id of the run whose branch it shows, if any
        self._engine = catalog_engine(settings.database)
        weakref.finalize(self, self._engine.dispose)
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        self._unsynced = catalog_engine(settings.database, syncs=False) if self.is_sqlite else self._engine
        weakref.finalize(self, self._unsynced.dispose)
        self.buffer = WriteBuffer(partial(_transaction, self._unsynced))
        self.locks: Locks = (
            FileLocks(Path(f"{self._engine.url.database}.locks"))
            if self.is_sqlite
            else AdvisoryLocks(self._engine)
        )
        if self._is_behind():
            self._upgrade()

    def on_branch(self, run_id: str) -> "Database":
        """Return the same database, with the lineage and tags of the branch that this run builds."""
        view = copy.copy(self)
        view.branch = run_id
        return view

    def sees(self, table: sa.Table) -> sa.ColumnElement[bool]:
        """Return the condition for those of a table's rows that are production's, or this branch's."""
        of_production = table.c.branch.is_(None)
        return of_production | (table.c.branch == self.branch) if self.branch else of_production

    def transaction(self) -> AbstractContextManager[sa.Connection]:
        """Return a transaction that follows all buffered writes, and whose commit survives a power cut."""
        self.buffer.flush()
        return _transaction(self._engine)

    def rows(self, query: sa.Executable, /, **values: object) -> Sequence[Any]:
        """Run a query in a transaction of its own, and return all its rows. It does not see buffered writes."""
        with _transaction(self._engine) as connection:
            return connection.execute(query, values).all()

    def records(self, kind: type[T], query: sa.Select[Any] | Prepared, /, **values: object) -> list[T]:
        """Run a query, and decode the JSON in its first column as records of `kind`."""
        rows = None
        if isinstance(query, Prepared) and self.is_sqlite:
            rows = query.rows_from_sqlite(self._engine, values)
        if rows is None:
            rows = [*self.rows(query.statement if isinstance(query, Prepared) else query, **values)]
        return codec.load_each(kind, (row[0] for row in rows))

    def add_missing(self, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            with self.transaction() as connection:
                insert_missing(connection, table, rows)

    def add_buffered(self, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        """Do as `add_missing`, through the buffer. Queries do not see the rows until it is flushed."""
        self.buffer.add(_inserter(table), rows)

    def buffered_rows(self, table: sa.Table) -> list[Mapping[str, Any]]:
        return self.buffer.waiting(_inserter(table))

    def close(self) -> None:
        self._engine.dispose()
        self._unsynced.dispose()

    def _is_behind(self) -> bool:
        with self.transaction() as connection:
            found = sa.inspect(connection).has_table("alembic_version")
            revision = (
                found and connection.exec_driver_sql("select version_num from alembic_version").scalar()
            )
        if revision and revision > schema.REVISION:
            raise HeadwaterError(
                f"This lake's records have schema {revision}, and this Headwater reads up to "
                f"{schema.REVISION}. Upgrade Headwater. Nothing was changed."
            )
        return revision != schema.REVISION

    def _upgrade(self) -> None:
        from headwater.state.migrations import upgrade

        with self.locks.hold("schema"):
            if self._is_behind():
                with self.transaction() as connection:
                    if self.is_sqlite:
                        connection.exec_driver_sql("pragma journal_mode = wal")
                        # Python's driver opens no transaction for DDL by itself.
                        connection.exec_driver_sql("begin immediate")
                    upgrade(connection)


@contextmanager
def _transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    with explained(), engine.begin() as connection:
        yield connection


def take_turns(connection: sa.Connection, purpose: str) -> None:
    """Wait for other transactions of this purpose to end. SQLite has only one writer at a time anyway."""
    if connection.dialect.name == "postgresql":
        key = zlib.crc32(f"headwater {purpose}".encode())
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.literal(key, sa.BigInteger))))


def insert_missing(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows whose key is not there yet."""
    if rows:
        # Two transactions that took the same keys in different orders would deadlock.
        key = [column.name for column in table.primary_key if column.name in rows[0]]
        ordered = sorted(rows, key=itemgetter(*key)) if key else rows
        _insert_or_skip(connection.dialect.name, table).execute_many(connection, ordered)


@cache
def _inserter(table: sa.Table) -> Writer[Mapping[str, Any]]:
    return lambda connection, rows: insert_missing(connection, table, rows)


@cache
def _insert_or_skip(dialect: str, table: sa.Table) -> Prepared:
    return Prepared(import_module(f"sqlalchemy.dialects.{dialect}").insert(table).on_conflict_do_nothing())
