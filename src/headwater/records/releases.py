"""The log of releases."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime

import sqlalchemy as sa

from headwater.records import codec, schema
from headwater.records.database import Database
from headwater.records.runs import Parent


@dataclass(frozen=True)
class TableChange:
    table: str
    days: int  # table-days written
    rows: int | None  # in those days, or in the whole table if it is not daily; None for a view
    code: str  # the digest under which its code is kept


@dataclass(frozen=True)
class Note:
    """An approval that a release relied on."""

    day: date
    user: str
    reason: str


@dataclass(frozen=True)
class Release:
    number: int
    run_id: str
    pipeline: str
    published_at: datetime
    days: tuple[date, ...]
    tables: tuple[TableChange, ...]
    warnings: int = 0
    approvals: tuple[Note, ...] = ()
    parent: Parent | None = None


def latest_number(database: Database) -> int:
    """0 while nothing is published."""
    return database.rows(sa.select(sa.func.max(schema.releases.c.number)))[0][0] or 0


def newest_first(database: Database, limit: int | None = None) -> list[Release]:
    query = sa.select(schema.releases.c.body).order_by(schema.releases.c.number.desc()).limit(limit)
    return database.records(Release, query)


def numbered(database: Database, numbers: Collection[int]) -> dict[int, Release]:
    query = sa.select(schema.releases.c.body).where(schema.releases.c.number.in_(numbers))
    return {release.number: release for release in database.records(Release, query)} if numbers else {}


def add(connection: sa.Connection, release: Release) -> None:
    row = {"number": release.number, "run_id": release.run_id, "body": codec.dump(release)}
    connection.execute(sa.insert(schema.releases), row)
