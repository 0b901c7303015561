"""Immutable records: documents, such as schemas and code, stored by digest, and a cache of computed values."""

from collections.abc import Callable, Collection, Mapping
from typing import TypeVar
from uuid import uuid4

import sqlalchemy as sa

from headwater.project.code import digest
from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.prepared import Prepared

T = TypeVar("T")

_KNOWN = Prepared(sa.select(schema.known.c.body).where(schema.known.c.key == sa.bindparam("key")))
_DOCUMENT = Prepared(
    sa.select(schema.documents.c.body).where(schema.documents.c.digest == sa.bindparam("key"))
)


def recall(database: Database, kind: type[T], key: str) -> T | None:
    """Return the cached record under `key`, or None."""
    return next(iter(database.records(kind, _KNOWN, key=key)), None)


def recall_many(database: Database, kind: type[T], keys: Collection[str]) -> dict[str, T]:
    wanted = sa.bindparam("keys", list(keys), sa.String, expanding=True, literal_execute=True)
    rows = database.rows(sa.select(schema.known).where(schema.known.c.key.in_(wanted)))
    return {row.key: codec.load(kind, row.body) for row in rows}


def remember(database: Database, records: Mapping[str, object]) -> None:
    """Store records under their keys, where nothing is stored yet."""
    database.add_missing(schema.known, [{"key": key, "body": codec.dump(r)} for key, r in records.items()])


def remembered(database: Database, kind: type[T], key: str, work_out: Callable[[], T]) -> T:
    """Return the cached record under `key`, computing it if there is none. If two processes race, both get one
    result.
    """
    while (record := recall(database, kind, key)) is None:
        remember(database, {key: work_out()})
    return record


def memoised(database: Database, kind: type[T], key: str, work_out: Callable[[], T]) -> T:
    """Do as `remembered`, for a record that any process would work out the same. It is stored through the buffer."""
    if (record := recall(database, kind, key)) is not None:
        return record
    body = next((row["body"] for row in database.buffered_rows(schema.known) if row["key"] == key), None)
    if body is None:
        body = codec.dump(work_out())
        database.add_buffered(schema.known, [{"key": key, "body": body}])
    return codec.load(kind, body)


def first_time(database: Database, key: str) -> bool:
    """Return True for the first call with this key in any process, and False from then on."""
    token = uuid4().hex
    return remembered(database, str, key, lambda: token) == token


class Documents:
    """A content-addressed store for records that many rows share, with a cache in memory."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: dict[str, object] = {}

    def keep(self, record: object) -> str:
        """Store a record and return its key, which is a digest of it."""
        body = codec.dump(record)
        key = digest(body)
        if key not in self._cache:
            self._database.add_buffered(schema.documents, [{"digest": key, "body": body}])
            self._cache[key] = record
        return key

    def get(self, kind: type[T], key: str) -> T:
        record = self._cache.get(key)
        if not isinstance(record, kind):
            if record is not None:  # it was kept as another type, and may not be written yet
                self._database.buffer.flush()
            record = self._cache[key] = self._database.records(kind, _DOCUMENT, key=key)[0]
        return record
