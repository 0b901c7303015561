"""Reads one consistent state of a database with no right to write to it, and tells whether there is that right."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.pool import NullPool

from headwater.project.errors import ProjectError, TransientError
from headwater.state import schema
from headwater.state.engines import catalog_engine, explained

_MAY_WRITE = """
    select current_setting('transaction_read_only') = 'off'
        and coalesce(has_table_privilege(to_regclass('runs'), 'insert'), true)
"""


def is_writable(url: str) -> bool:
    """Return whether this process may write to a database. One that does not exist yet counts as writable."""
    with _engine(url) as engine:
        if engine.dialect.name == "sqlite":
            file = Path(str(engine.url.database))
            return not file.exists() or all(os.access(path, os.W_OK) for path in (file, file.parent))
        with engine.connect() as connection:
            return bool(connection.exec_driver_sql(_MAY_WRITE).scalar())


@contextmanager
def snapshot(url: str) -> Iterator[sa.Connection]:
    """Yield a connection that sees the database as of one moment. It writes nothing, not even a lock.

    Keep what was read only if the block is left without an error.
    """
    with _engine(url) as engine:
        is_sqlite = engine.dialect.name == "sqlite"
        with _of_sqlite(Path(str(engine.url.database))) if is_sqlite else _of_postgres(engine) as connection:
            revision = connection.exec_driver_sql("select version_num from alembic_version").scalar()
            if revision != schema.REVISION:
                raise ProjectError(
                    f"Production's records have schema {revision}, and this Headwater has {schema.REVISION}. "
                    "With only read rights, use the version of Headwater that production runs."
                )
            yield connection


@contextmanager
def _engine(url: str) -> Iterator[sa.Engine]:
    engine = catalog_engine(url)
    try:
        with explained():
            yield engine
    finally:
        engine.dispose()


@contextmanager
def _of_postgres(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.connect() as connection:
        yield connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)


@contextmanager
def _of_sqlite(file: Path) -> Iterator[sa.Connection]:
    """Open a file in WAL mode without making its -wal and -shm files, as even a read-only connection would.

    While they exist, SQLite reads through them. Otherwise nobody has the file open, and it is read as immutable.
    That takes no lock, so a writer that comes meanwhile is noticed by the file's time.
    """

    def stamp() -> tuple[int, int]:
        status = file.stat()
        return status.st_mtime_ns, status.st_size

    before, is_in_use = stamp(), Path(f"{file}-wal").exists()
    address = f"{file.resolve().as_uri()}?{'mode=ro' if is_in_use else 'immutable=1'}"
    engine = sa.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(address, uri=True, timeout=60), poolclass=NullPool
    )
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql("begin")  # Python's driver opens no transaction for a query
            yield connection
    finally:
        if not is_in_use and stamp() != before:
            raise TransientError("Production's database changed while it was being read. Try again.")
