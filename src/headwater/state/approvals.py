"""People's decisions on findings: approvals, which publish a day anyway, and rejections, which keep it out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.findings import Finding


@dataclass(frozen=True)
class Approval:
    """A person's approval or rejection of one finding. It applies only to the deliveries and code that they saw."""

    pipeline: str
    day: date
    finding: Finding
    contents: dict[str, str]  # by source, a digest of the deliveries behind the finding
    reason: str
    user: str
    at: datetime
    new_normal: bool = False  # learned checks restart their baseline at this day; otherwise they skip the day
    rejects: bool = False  # it is a rejection
    # Of a day that was rolled back: each table that it lost, with the code that had built it.
    undone: dict[str, str] = field(default_factory=dict)
    reverted: tuple[str, ...] = ()  # the tables in `undone` that went back to other code


def record(connection: sa.Connection, approvals: Iterable[Approval]) -> None:
    for approval in approvals:
        connection.execute(sa.insert(schema.approvals).values(lapsed=False, body=codec.dump(approval)))


def of_day(database: Database, pipeline: str, day: date) -> list[Approval]:
    """Return a day's decisions, oldest first, including those that have lapsed."""
    table = schema.approvals
    query = sa.select(table.c.body).where(table.c.body.contains(f'"day":"{day}"')).order_by(table.c.id)
    return [a for a in database.records(Approval, query) if (a.pipeline, a.day) == (pipeline, day)]


def standing(database: Database) -> dict[int, Approval]:
    """Return the decisions that have not lapsed, by id."""
    table = schema.approvals
    rows = database.rows(sa.select(table.c.id, table.c.body).where(~table.c.lapsed).order_by(table.c.id))
    return {row.id: codec.load(Approval, row.body) for row in rows}


def lapse(connection: sa.Connection, ids: Collection[int]) -> None:
    """Mark decisions as no longer applying. They stay on record."""
    if ids:
        table = schema.approvals
        connection.execute(sa.update(table).where(table.c.id.in_(ids)).values(lapsed=True))
