"""Pushed rows. They wait in the database until a run seals them into a segment, which is a delivery."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import sqlalchemy as sa

from headwater.project.errors import HeadwaterError, TransientError, UsageError
from headwater.state import codec, schema
from headwater.state.database import Database, insert_missing
from headwater.state.deliveries import Delivery
from headwater.state.outcomes import Status, is_unsettled

RECEIPTS_LAST = timedelta(days=14)
REJECTED = "rejected"  # the check that counts the lines of a day that were rejected as they came
_PUSHES, _BACKLOGS = schema.pushes.c, schema.push_backlogs.c
_RECEIPTS, _SEGMENTS = schema.push_receipts.c, schema.push_segments.c
_AT_ONCE = 64

_GROW = (
    sa.update(schema.push_backlogs)
    .where(_BACKLOGS.source == sa.bindparam("name"))
    .values(size=_BACKLOGS.size + sa.bindparam("by"))
    .returning(_BACKLOGS.size)
)
_RECEIPT = sa.select(_RECEIPTS.body).where(_RECEIPTS.key == sa.bindparam("key"))
_ERASURES = sa.select(sa.func.count()).select_from(schema.erasures)
_LAST_SEALED = sa.select(sa.func.max(_SEGMENTS.last)).where(_SEGMENTS.source == sa.bindparam("name"))
_OUTCOMES = schema.outcomes.c
_HELD = (
    sa.select(_OUTCOMES.day)
    .where(_OUTCOMES.pipeline == sa.bindparam("pipeline"), _OUTCOMES.status == Status.HELD, is_unsettled())
    .order_by(_OUTCOMES.day)
)


def _latest() -> sa.Select[Any]:
    """Return the query for each day's last push.

    It steps through the index from day to day, where GROUP BY would read every push.
    """
    own = _PUSHES.source == sa.bindparam("name")
    days = sa.select(sa.func.min(_PUSHES.day).label("day")).where(own).cte(recursive=True)
    following = sa.select(sa.func.min(_PUSHES.day)).where(own, _PUSHES.day > days.c.day)
    days = days.union_all(sa.select(following.scalar_subquery()).where(days.c.day.is_not(None)))
    last = sa.select(sa.func.max(_PUSHES.id)).where(own, _PUSHES.day == days.c.day)
    return sa.select(days.c.day, last.scalar_subquery()).where(days.c.day.is_not(None))


_LATEST = _latest()


class BacklogFull(TransientError):
    """Too much has been pushed that no run has taken."""


class KeyReused(UsageError):
    """An idempotency key came again with other rows."""


class PersonErased(HeadwaterError):
    """An erasure was recorded after these rows were screened, so they must be screened again."""


@dataclass(frozen=True)
class Rejected:
    """A pushed line that was refused, and why."""

    line: int
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Receipt:
    """The answer to a push. It is stored under the request's idempotency key, if it has one."""

    accepted: int
    days: dict[date, int]  # the accepted rows of each
    rejected: tuple[Rejected, ...]
    request: str  # a digest of what was sent
    repeated: bool = False  # this is the answer to an earlier request, and nothing was added


@dataclass(frozen=True)
class Push:
    """The rows that one request pushed for one day."""

    day: date
    size: int
    lines: bytes  # compressed
    id: int = 0


@dataclass(frozen=True)
class PushSegment:
    """A day's pushes, up to the one with the id `last`, sealed into one delivered file."""

    source: str
    day: date
    last: int
    sha256: str
    size: int

    @property
    def delivery(self) -> Delivery:
        return Delivery(
            self.source,
            self.day,
            f"{folder(self.source, self.day)}/{self.last:012}.jsonl",
            self.sha256,
            self.size,
        )


@dataclass(frozen=True)
class PushPosition:
    """How far a source's pushes have come. With a release, this decides which rows fresh features rest on."""

    last: int  # the id of its last push. A source's pushes are serialised, so no lower id can still come.
    held: tuple[date, ...]  # the held days of its pipeline


def folder(source: str, day: date | None) -> str:
    return f"push/{source}/{day or '*'}"


def accept(
    database: Database,
    source: str,
    new: list[Push],
    receipt: Receipt,
    key: str | None,
    *,
    size: int,
    limit: float,
    erasures: int,
) -> Receipt:
    """Store all of a request or none of it.

    `size` is what it adds to the backlog, and `erasures` is how many there were when it was screened.
    """
    with database.transaction() as connection:
        backlog = take_turn(connection, source, size)
        if key and (body := connection.scalar(_RECEIPT, {"key": key})):
            connection.rollback()
            if (earlier := codec.load(Receipt, body)).request != receipt.request:
                raise KeyReused(
                    "This Idempotency-Key was used for other rows. Give each batch a key of its own."
                )
            return replace(earlier, repeated=True)
        if backlog > max(limit, size):
            raise BacklogFull(
                f"{source} has {(backlog - size) / 2**20:,.1f} MB that no run has taken, and its max_backlog_mb is "
                f"{limit / 2**20:g}. Nothing was added. Run its pipeline, and send this again."
            )
        if connection.scalar(_ERASURES) != erasures:
            raise PersonErased
        if new:
            rows = [{"source": source, "day": p.day, "size": p.size, "lines": p.lines} for p in new]
            connection.execute(sa.insert(schema.pushes), rows)
        if key:
            connection.execute(
                sa.insert(schema.push_receipts), {"key": key, "at": time.time(), "body": codec.dump(receipt)}
            )
    return receipt


def take_turn(connection: sa.Connection, source: str, added: int = 0) -> int:
    """Lock a source's pushes until the transaction ends, add to its backlog's size, and return the new size."""
    if (backlog := connection.scalar(_GROW, {"name": source, "by": added})) is None:
        insert_missing(connection, schema.push_backlogs, [{"source": source, "size": 0}])
        backlog = connection.execute(_GROW, {"name": source, "by": added}).scalar_one()
    return int(backlog)


def count_erasures(database: Database) -> int:
    return int(database.rows(_ERASURES)[0][0])


def sources(database: Database) -> list[str]:
    """Return every source that has ever been pushed to."""
    return sorted(name for (name,) in database.rows(sa.select(_BACKLOGS.source)))


def latest(database: Database, source: str) -> Mapping[date, int]:
    """Return the id of each day's last push, among those that are not sealed yet."""
    return dict(database.rows(_LATEST, name=source))


def last_sealed(database: Database, source: str) -> int:
    return database.rows(_LAST_SEALED, name=source)[0][0] or 0


def intake(database: Database, source: str, pipeline: str) -> PushPosition:
    # In this order, a push that is sealed meanwhile is still counted.
    last = max([*latest(database, source).values(), last_sealed(database, source)])
    return PushPosition(last, tuple(day for (day,) in database.rows(_HELD, pipeline=pipeline)))


def waiting(database: Database, source: str, day: date, through: int, after: int = 0) -> Iterator[Push]:
    """Yield a day's unsealed pushes in order, fetching a few at a time. Those sealed meanwhile are left out."""
    query = (
        sa.select(_PUSHES.day, _PUSHES.size, _PUSHES.lines, _PUSHES.id).order_by(_PUSHES.id).limit(_AT_ONCE)
    )
    own = query.where(_PUSHES.source == source, _PUSHES.day == day, _PUSHES.id <= through)
    while after < through and (rows := database.rows(own.where(_PUSHES.id > after))):
        yield from (Push(*row) for row in rows)
        after = rows[-1].id


def segments(database: Database, source: str | None = None, day: date | None = None) -> list[PushSegment]:
    """Return the sealed segments, by day and then in the order of their pushes."""
    query = sa.select(schema.push_segments).order_by(_SEGMENTS.day, _SEGMENTS.last)
    query = query.where(_SEGMENTS.source == source) if source else query
    return [PushSegment(*row) for row in database.rows(query.where(_SEGMENTS.day == day) if day else query)]


def seal(database: Database, segment: PushSegment, size: int) -> None:
    """Record a segment whose file is durable, and delete its pushes, which take `size` bytes."""
    with database.transaction() as connection:
        take_turn(connection, segment.source, -size)
        connection.execute(sa.insert(schema.push_segments), vars(segment))
        own = (_PUSHES.source == segment.source) & (_PUSHES.day == segment.day) & (_PUSHES.id <= segment.last)
        connection.execute(sa.delete(schema.pushes).where(own))
        old = _RECEIPTS.at < time.time() - RECEIPTS_LAST.total_seconds()
        connection.execute(sa.delete(schema.push_receipts).where(old))
