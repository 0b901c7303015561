"""The search catalog. The database holds its entries, and each machine's index follows their changes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database, take_turns

_ENTRIES = schema.catalog_entries
_LIVE = _ENTRIES.c.body.is_not(None)
_FIRST_WRITE = sa.update(_ENTRIES).where(_ENTRIES.c.key == "").values(change=0)
_LAST_CHANGE = sa.select(sa.func.max(_ENTRIES.c.change))
_AT_ONCE = 500


class EntryKind(StrEnum):
    """What a catalog entry describes."""

    TABLE = "table"
    COLUMN = "column"
    SOURCE = "source"
    JOB = "job"
    MODEL = "model"
    DAG = "dag"
    EXPOSURE = "exposure"
    FEATURE_VIEW = "feature_view"
    NOTEBOOK = "notebook"
    QUERY = "query"

    def key(self, name: str) -> str:
        return f"{self}:{name}"


@dataclass(frozen=True)
class EntryColumn:
    """A column of a catalog entry."""

    name: str
    type: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    """One thing that can be searched for. It holds names and descriptions, never a value from a row."""

    name: str
    kind: EntryKind
    also: tuple[EntryKind, ...] = ()  # raw.orders is a table, and also a source
    description: str = ""
    owner: str = ""
    tags: tuple[str, ...] = ()  # with those that lineage brings
    columns: tuple[EntryColumn, ...] = ()
    place: str = ""  # its file in the project, or its address
    pipeline: str = ""
    reads: tuple[str, ...] = ()  # the tables that it is made from, or shows
    in_lake: bool = False  # it is published, so has pages
    created: datetime | None = None
    updated: datetime | None = None  # when its data last changed
    fresh_until: datetime | None = None  # when its next data is overdue, if any is expected
    passing: bool | None = None  # whether its latest day passed its gates; None if it has no gates

    @property
    def key(self) -> str:
        return self.kind.key(self.name)


@dataclass(frozen=True)
class Changed:
    """The latest change to an entry."""

    number: int
    key: str
    entry: Entry | None  # None if it was dropped


def supply(database: Database, origin: str, entries: Iterable[Entry]) -> int:
    """Replace all the entries from one origin. Return how many were added, changed or dropped."""
    wanted: dict[str, Entry | None] = {entry.key: entry for entry in entries}
    with writing(database) as connection:
        return amend(connection, origin, dict.fromkeys(keys_of(connection, origin)) | wanted)


@contextmanager
def writing(database: Database) -> Iterator[sa.Connection]:
    """Open a transaction in which nobody else changes an entry, so that changes are numbered as they commit."""
    with database.transaction() as connection:
        take_turns(connection, "entries")
        connection.execute(_FIRST_WRITE)  # in SQLite, a write is what takes the lock
        yield connection


def amend(connection: sa.Connection, origin: str, entries: Mapping[str, Entry | None]) -> int:
    """Set entries by key, make `origin` their owner, and return how many changed.

    None drops an entry. Call it inside `writing`.
    """
    known = {row.key: (row.origin, row.body) for row in rows_under(connection, _ENTRIES, entries)}
    bodies = {key: entry and codec.dump(entry) for key, entry in entries.items()}
    news = {
        key: body
        for key, body in bodies.items()
        if (known.get(key) != (origin, body) if body else key in known and known[key][1])
    }
    if news:
        number = (connection.scalar(_LAST_CHANGE) or 0) + 1
        rows = [{"key": key, "origin": origin, "change": number, "body": body} for key, body in news.items()]
        put_rows(connection, _ENTRIES, rows)
    return len(news)


def keys_of(connection: sa.Connection, origin: str) -> list[str]:
    return list(connection.scalars(sa.select(_ENTRIES.c.key).where(_LIVE, _ENTRIES.c.origin == origin)))


def keys_from(database: Database, origin: str) -> list[str]:
    with database.transaction() as connection:
        return keys_of(connection, origin)


def last_change(database: Database) -> int:
    return database.rows(_LAST_CHANGE)[0][0] or 0


def origins(database: Database) -> set[str]:
    return {row.origin for row in database.rows(sa.select(_ENTRIES.c.origin).where(_LIVE).distinct())}


def named(database: Database, keys: Iterable[str]) -> dict[str, Entry]:
    with database.transaction() as connection:
        rows = rows_under(connection, _ENTRIES, keys)
        return {row.key: codec.load(Entry, row.body) for row in rows if row.body}


def counts(database: Database) -> dict[EntryKind, int]:
    """Return how many entries there are of each kind that has any."""
    found = Counter(
        row.key.partition(":")[0] for row in database.rows(sa.select(_ENTRIES.c.key).where(_LIVE))
    )
    return {kind: found[kind] for kind in EntryKind if found[kind]}


def rows_under(connection: sa.Connection, table: sa.Table, keys: Iterable[str]) -> Iterator[Any]:
    """Return the rows that have these values in the column `key`, however many they are."""
    listed = list(keys)
    for start in range(0, len(listed), _AT_ONCE):
        yield from connection.execute(
            sa.select(table).where(table.c.key.in_(listed[start : start + _AT_ONCE]))
        )


def put_rows(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert rows, replacing those with the same `key`."""
    if rows:
        gone = sa.delete(table).where(table.c.key == sa.bindparam("gone"))
        connection.execute(gone, [{"gone": row["key"]} for row in rows])
        connection.execute(sa.insert(table), rows)


def changes(database: Database, after: int) -> list[Changed]:
    query = sa.select(_ENTRIES.c.change, _ENTRIES.c.key, _ENTRIES.c.body).where(_ENTRIES.c.change > after)
    return [
        Changed(number, key, codec.load(Entry, body) if body else None)
        for number, key, body in database.rows(query.order_by(_ENTRIES.c.change))
    ]
