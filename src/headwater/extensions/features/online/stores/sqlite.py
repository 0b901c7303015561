"""The default store: one file on each machine. SQLAlchemy would cost several times what a read does."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Self

from headwater.extensions.features.online.stores.base import (
    LOG_LENGTH,
    Cell,
    OnlineStore,
    StoreEdit,
    StoreHead,
)
from headwater.project.errors import TransientError
from headwater.state.locks import FileLocks

_SECONDS_WAITED = 30
_TABLES = """
    pragma journal_mode = wal;
    create table if not exists head (stamp text, epoch text, manifest text);
    create table if not exists shelves (name text primary key);
    create table if not exists cells (shelf text, key text, value blob, primary key (shelf, key)) without rowid;
    create table if not exists log (id integer primary key, line blob);
"""


class SqliteStore(OnlineStore):
    """An online store in one SQLite file, with a pool of connections."""

    def __init__(self, path: Path) -> None:
        self._path, self.locks = path, FileLocks(path.with_suffix(".locks"))
        self._idle: list[sqlite3.Connection] = []

    @classmethod
    def open(cls, path: Path) -> Self:
        """Return the store in this file, which is created if it is missing."""
        store = cls(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with store.locks.hold("tables"), store._connection() as connection:
            connection.executescript(_TABLES)
        return store

    def head(self) -> StoreHead | None:
        with self._connection() as connection:
            rows = connection.execute("select stamp, manifest, epoch from head").fetchall()
        return StoreHead(*rows[0]) if rows else None

    def write(self, head: StoreHead, edits: Iterable[StoreEdit], shelves: Collection[str]) -> None:
        with self._transaction() as connection:
            for (name,) in connection.execute("delete from shelves returning name").fetchall():
                if name not in shelves:
                    connection.execute("delete from cells where shelf = ?", [name])
            connection.executemany("insert into shelves values (?)", zip(shelves))
            for edit in edits:
                _apply(connection, edit)
            if connection.execute("delete from head returning epoch").fetchall() != [(head.epoch,)]:
                connection.execute("delete from log")
            connection.execute("insert into head values (?, ?, ?)", (head.stamp, head.epoch, head.manifest))

    def scrub(self) -> None:
        with self._connection() as connection:
            connection.execute("vacuum")
            if connection.execute("pragma wal_checkpoint(truncate)").fetchall()[0][0]:
                raise TransientError(f"Another program is reading {self._path}, so it cannot be cleared.")

    def log(self, epoch: str, lines: Sequence[bytes]) -> None:
        with self._transaction() as connection:
            if connection.execute("select epoch from head").fetchall() == [(epoch,)]:
                connection.executemany("insert into log (line) values (?)", zip(lines))
                connection.execute("delete from log where id <= (select max(id) from log) - ?", [LOG_LENGTH])

    def logged(self) -> list[bytes]:
        with self._connection() as connection:
            return [line for (line,) in connection.execute("select line from log order by id")]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _read(self, stamp: str, cells: Sequence[Cell]) -> Sequence[bytes | None] | None:
        # Without `_connection`, whose generator would add a fifth to the time.
        try:
            connection = self._take()
            rows = connection.execute(_lookup(len(cells)), (*chain(*cells), stamp)).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from None
        self._idle.append(connection)
        return rows[0][1:] if rows else None

    def _take(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            made = sqlite3.connect(self._path, _SECONDS_WAITED, isolation_level=None, check_same_thread=False)
            # A commit that a power cut loses is made again from the lake.
            made.executescript("pragma synchronous = normal; pragma journal_size_limit = 16777216")
            return made

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._take()
            yield connection
        except sqlite3.Error as error:
            raise self._explained(error) from None
        self._idle.append(connection)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as connection, connection:
            connection.execute("begin immediate")
            yield connection

    def _explained(self, error: sqlite3.Error) -> TransientError:
        is_damaged = type(error) is sqlite3.DatabaseError
        fix = " Stop its readers and delete it. It is made again from the lake." if is_damaged else ""
        return TransientError(f"The online store {self._path} failed: {error}.{fix}")


def _apply(connection: sqlite3.Connection, edit: StoreEdit) -> None:
    if edit.whole:
        connection.execute("delete from cells where shelf = ?", [edit.shelf])
    for batch in edit.batches:
        connection.executemany(
            "insert or replace into cells values (?, ?, ?)",
            ((edit.shelf, key, value) for key, value in batch.items() if value is not None),
        )
        connection.executemany(
            "delete from cells where shelf = ? and key = ?",
            ((edit.shelf, key) for key, value in batch.items() if value is None),
        )


@cache
def _lookup(cells: int) -> str:
    return f"select 0{', (select value from cells where shelf = ? and key = ?)' * cells} from head where stamp = ?"
