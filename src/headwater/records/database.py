"""Opens the database, which is SQLite or PostgreSQL, and creates its tables on first use."""

import re
import weakref
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from headwater.project.errors import HeadwaterError, ProjectError, TransientError, UsageError
from headwater.project.settings import Settings
from headwater.records import codec, schema
from headwater.records.engines import catalog_engine, may_pass

T = TypeVar("T")


class Database:
    def __init__(self, settings: Settings) -> None:
        settings.state.mkdir(exist_ok=True)
        self._engine = catalog_engine(settings.database)
        weakref.finalize(self, self._engine.dispose)
        version = self._version() or self._create()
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
        except IntegrityError:
            raise
        except DBAPIError as error:
            reason = re.sub(r"\s+", " ", str(error.orig)).strip()
            if may_pass(error):
                raise TransientError(f"The database failed: {reason}") from None
            kind = UsageError if isinstance(error, DataError) else ProjectError
            raise kind(f"The database refused: {reason}") from None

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

    def _version(self) -> int | None:
        with self.transaction() as connection:
            found = sa.inspect(connection).has_table(schema.format_version.name)
            return connection.scalar(sa.select(schema.format_version)) if found else None

    def _create(self) -> int:
        with ExitStack() as locks, self.transaction() as connection:
            if connection.dialect.name == "sqlite":
                from filelock import FileLock

                locks.enter_context(FileLock(f"{self._engine.url.database}.lock"))
                connection.exec_driver_sql("pragma journal_mode = wal")
            take_turns(connection, "create")
            schema.metadata.create_all(connection)
            insert_missing(connection, schema.format_version, [{"version": schema.FORMAT_VERSION}])
        return schema.FORMAT_VERSION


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
        ordered = sorted(rows, key=lambda row: [row[name] for name in key])
        connection.execute(_insert_or_skip(connection.dialect.name, table), ordered)


@cache
def _insert_or_skip(dialect: str, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table).on_conflict_do_nothing()
