"""Findings that a person chose to publish anyway, or never to."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.findings import Finding


@dataclass(frozen=True)
class Approval:
    pipeline: str
    day: date
    finding: Finding
    contents: dict[str, str]  # by source, a digest of the deliveries behind the finding
    reason: str
    user: str
    at: datetime
    new_normal: bool = False  # learned checks start afresh from this day; otherwise they pass over it
    rejects: bool = False  # the opposite of an approval, for the same bytes and code
    # Of a day that was rolled back: each table that it lost, with the code that had built it.
    undone: dict[str, str] = field(default_factory=dict)
    reverted: tuple[str, ...] = ()  # those of them that went back to other code


def record(connection: sa.Connection, approvals: Iterable[Approval]) -> None:
    for approval in approvals:
        connection.execute(sa.insert(schema.approvals).values(lapsed=False, body=codec.dump(approval)))


def of_day(database: Database, pipeline: str, day: date) -> list[Approval]:
    """Oldest first, those that have lapsed included."""
    table = schema.approvals
    query = sa.select(table.c.body).where(table.c.body.contains(f'"day":"{day}"')).order_by(table.c.id)
    return [a for a in database.records(Approval, query) if (a.pipeline, a.day) == (pipeline, day)]


def standing(database: Database) -> dict[int, Approval]:
    table = schema.approvals
    rows = database.rows(sa.select(table.c.id, table.c.body).where(~table.c.lapsed).order_by(table.c.id))
    return {row.id: codec.load(Approval, row.body) for row in rows}


def lapse(connection: sa.Connection, ids: Collection[int]) -> None:
    if ids:
        table = schema.approvals
        connection.execute(sa.update(table).where(table.c.id.in_(ids)).values(lapsed=True))
