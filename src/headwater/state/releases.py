"""The log of releases."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.read_write_sets import ReadWriteSet
from headwater.state.runs import Parent

NOTHING_PUBLISHED = "Nothing is published yet. Start with `headwater run PIPELINE --date D`."

_RELEASES = schema.releases.c
_LATEST = sa.select(sa.func.max(_RELEASES.number))


class ReleaseKind(StrEnum):
    """What made a release."""

    RUN = "run"
    ROLLBACK = "rollback"
    COMPACTION = "compaction"
    ERASURE = "erasure"
    DROP = "drop"
    PROMOTION = "promotion"


@dataclass(frozen=True)
class TableChange:
    """The summary of what a release did to one table."""

    table: str
    days: int  # how many partitions it wrote or removed
    rows: int | None  # in those days, or in the whole table if it is not daily; None for a view
    code: str  # the digest under which its code is kept
    engines: tuple[str, ...] = ()  # of a Spark job: those that built these days
    pipeline: str = ""  # of a source. Releases of format 1 leave it to their own `pipeline`.
    reused: int = 0  # how many of those partitions were not built, and have the files that they had


@dataclass(frozen=True)
class Note:
    """An approval that a release relied on."""

    day: date
    user: str
    reason: str


@dataclass(frozen=True)
class Release:
    """An entry in the log of releases: one atomic, numbered change to the lake.

    It describes the change. `Published` reads the tables as the release left them.
    """

    number: int  # counts from 1, with no gaps
    run_id: str
    pipeline: str  # empty unless a run made it
    published_at: datetime
    days: tuple[date, ...]  # the days that it published or, for a rollback, affected
    tables: tuple[TableChange, ...]
    warnings: int = 0  # how many findings were warnings
    approvals: tuple[Note, ...] = ()
    parent: Parent | None = None  # the scheduler's run behind it
    kind: ReleaseKind = ReleaseKind.RUN
    restores: int | None = None  # of a rollback: the release whose state it has
    user: str = ""  # who asked for a rollback or an erasure, and why
    reason: str = ""
    branch: str = ""  # of a promotion
    git_commit: str | None = None  # of the project's code, if the release was built from a git checkout
    uncommitted: bool = False  # the project's folder differed from that commit
    # These two change later, so they are filled in when the log is read.
    tags: tuple[str, ...] = ()
    expired: bool = False  # it stays in the log, but its tables can no longer be read

    @property
    def made_by(self) -> str:
        if self.branch:
            return f"promotion of {self.branch}"
        return self.pipeline or (f"rollback to {self.restores}" if self.restores else self.kind)


def latest_number(database: Database) -> int:
    """Return the latest release's number, or 0 if nothing is published."""
    return database.rows(_LATEST)[0][0] or 0


def newest_first(database: Database, limit: int | None = None) -> list[Release]:
    return listed(database, sa.select(_RELEASES.body).order_by(_RELEASES.number.desc()).limit(limit))


def numbered(database: Database, numbers: Collection[int]) -> dict[int, Release]:
    query = sa.select(_RELEASES.body).where(_RELEASES.number.in_(numbers))
    return {release.number: release for release in listed(database, query)} if numbers else {}


def after(database: Database, number: int) -> list[Release]:
    """Return the releases after this one, oldest first."""
    return listed(
        database, sa.select(_RELEASES.body).where(_RELEASES.number > number).order_by(_RELEASES.number)
    )


def of_run(database: Database, run_id: str) -> Release | None:
    return next(iter(listed(database, sa.select(_RELEASES.body).where(_RELEASES.run_id == run_id))), None)


def listed(database: Database, bodies: sa.Select[Any]) -> list[Release]:
    """Return the releases whose bodies a query selects, with their tags and expiry filled in."""
    tags = sa.select(sa.func.aggregate_strings(schema.tags.c.name, " ")).where(
        schema.tags.c.release == _RELEASES.number
    )
    return [
        replace(codec.load(Release, body), expired=expired, tags=tuple(sorted((names or "").split())))
        for body, expired, names in database.rows(
            bodies.add_columns(_RELEASES.expired, tags.scalar_subquery())
        )
    ]


def read_write_sets_after(database: Database, number: int) -> dict[int, ReadWriteSet]:
    query = sa.select(_RELEASES.number, _RELEASES.footprint).where(_RELEASES.number > number)
    return {number: codec.load(ReadWriteSet, body) for number, body in database.rows(query)}


def add(connection: sa.Connection, release: Release, read_write_set: ReadWriteSet) -> None:
    row = {"number": release.number, "run_id": release.run_id, "published": release.published_at.timestamp()}
    bodies = {"body": codec.dump(release), "footprint": codec.dump(read_write_set)}
    connection.execute(sa.insert(schema.releases), {**row, **bodies, "expired": False})
