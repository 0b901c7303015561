"""Opens the database, and creates it on first use."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError

from headwater.project.errors import HeadwaterError, TransientError
from headwater.project.settings import Settings
from headwater.records import codec, schema

T = TypeVar("T")


class Database:
    def __init__(self, settings: Settings) -> None:
        settings.state.mkdir(exist_ok=True)
        self._engine = sa.create_engine(settings.database, hide_parameters=True)
        if self._engine.dialect.name == "sqlite":
            sa.event.listen(self._engine, "connect", _wait_for_writers)
        if not self._exists():
            self._create(settings)
        ((version,),) = self.rows(sa.select(schema.format_version))
        if version > schema.FORMAT_VERSION:
            raise HeadwaterError(
                f"This lake has format {version}, and this Headwater reads up to format "
                f"{schema.FORMAT_VERSION}. Upgrade Headwater."
            )

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except OperationalError as error:
            raise TransientError(f"The database failed: {error.orig}") from error

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        with self.transaction() as connection:
            return connection.execute(query).all()

    def records(self, kind: type[T], query: sa.Select[Any]) -> list[T]:
        """The records in a query's first column."""
        return [codec.load(kind, row[0]) for row in self.rows(query)]

    def add_missing(self, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            with self.transaction() as connection:
                insert_missing(connection, table, rows)

    def close(self) -> None:
        self._engine.dispose()

    def _exists(self) -> bool:
        with self.transaction() as connection:
            found = sa.inspect(connection).has_table(schema.format_version.name)
            return found and connection.scalar(sa.select(schema.format_version)) is not None

    def _create(self, settings: Settings) -> None:
        from filelock import FileLock

        with FileLock(settings.state / "create.lock"):
            with self.transaction() as connection:
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql("pragma journal_mode = wal")
                schema.metadata.create_all(connection)
            self.add_missing(schema.format_version, [{"version": schema.FORMAT_VERSION}])


def insert_missing(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows whose key is not there yet."""
    if rows:
        connection.execute(_insert_or_skip(connection.dialect.name, table), rows)


@cache
def _insert_or_skip(dialect: str, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table).on_conflict_do_nothing()


def _wait_for_writers(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("pragma busy_timeout = 60000")
