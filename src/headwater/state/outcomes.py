"""The outcome of each day in each run. A day is *settled* if its latest is published or unchanged."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.deliveries import Delivery
from headwater.state.findings import Finding
from headwater.state.partitions import Partition, TableHead


class Status(StrEnum):
    """What a run did with a day."""

    PUBLISHED = "published"
    UNCHANGED = "unchanged"  # there was nothing new to publish
    PARTIAL = "partial"  # only selected tables are published, and the next run of them all completes it
    HELD = "held"  # an error kept it from being published
    WAITING = "waiting"  # something that it needs has not arrived


@dataclass(frozen=True)
class Outcome:
    """The result of one run for one day: its status and its findings."""

    pipeline: str
    day: date
    status: Status
    findings: tuple[Finding, ...] = ()
    # A held day keeps what it was given and what it built, to be inspected and approved.
    deliveries: dict[str, tuple[Delivery, ...]] = field(default_factory=dict)
    contents: dict[str, str] = field(default_factory=dict)  # by source, a digest of its deliveries
    staged: tuple[Partition, ...] = ()
    heads: tuple[TableHead, ...] = ()

    @property
    def errors(self) -> list[Finding]:
        """The findings that hold the day."""
        return [finding for finding in self.findings if finding.holds]

    @property
    def has_passed(self) -> bool:
        """Whether the day is neither held nor waiting."""
        return self.status not in (Status.HELD, Status.WAITING)

    @property
    def is_approvable(self) -> bool:
        return all(finding.approvable for finding in self.errors)


_SETTLED = (Status.PUBLISHED, Status.UNCHANGED)


def record(connection: sa.Connection, run_id: str, outcomes: Iterable[Outcome]) -> None:
    rows = [
        {"run_id": run_id, "pipeline": o.pipeline, "day": o.day, "status": o.status, "body": codec.dump(o)}
        for o in outcomes
    ]
    if rows:
        connection.execute(sa.insert(schema.outcomes), rows)


def unsettled(database: Database, pipeline: str | None = None) -> list[Outcome]:
    """Return the days that are held or waiting now."""
    table = schema.outcomes
    query = sa.select(table.c.body).where(is_unsettled()).order_by(table.c.pipeline, table.c.day)
    return database.records(Outcome, query if pipeline is None else query.where(table.c.pipeline == pipeline))


def unsettled_days(connection: sa.Connection) -> set[tuple[str, date]]:
    """Return the pipeline and day of each outcome that is held or waiting, as a transaction sees them."""
    own = schema.outcomes.c
    return {
        (row.pipeline, row.day)
        for row in connection.execute(sa.select(own.pipeline, own.day).where(is_unsettled()))
    }


def is_unsettled() -> sa.ColumnElement[bool]:
    """Return the SQL condition for an outcome that is its day's latest, and is held or waiting."""
    return _stands_as(Status.HELD, Status.WAITING)


def first_settled_day(database: Database, pipeline: str) -> date | None:
    """Return the earliest day of a pipeline that is published."""
    return _settled_day(database, pipeline, schema.outcomes.c.day.asc())


def last_settled_day(database: Database, pipeline: str) -> date | None:
    """Return the latest day of a pipeline that is published."""
    return _settled_day(database, pipeline, schema.outcomes.c.day.desc())


def settled_days(database: Database, pipeline: str) -> list[date]:
    """Return all the days of a pipeline that are published, in order."""
    return _days(database, pipeline, *_SETTLED)


def partial_days(database: Database, pipeline: str) -> list[date]:
    """Return the days of a pipeline for which only some tables have been run, in order."""
    return _days(database, pipeline, Status.PARTIAL)


def _days(database: Database, pipeline: str, *statuses: Status) -> list[date]:
    own = schema.outcomes.c
    query = sa.select(own.day).where(own.pipeline == pipeline, _stands_as(*statuses))
    return sorted(day for (day,) in database.rows(query))


def _settled_day(database: Database, pipeline: str, order: sa.UnaryExpression[date]) -> date | None:
    own = schema.outcomes.c
    query = sa.select(own.day).where(own.pipeline == pipeline, _stands_as(*_SETTLED))
    return next((day for (day,) in database.rows(query.order_by(order).limit(1))), None)


def _stands_as(*statuses: Status) -> sa.ColumnElement[bool]:
    own, later = schema.outcomes.c, schema.outcomes.alias().c
    superseded = sa.exists().where(later.pipeline == own.pipeline, later.day == own.day, later.id > own.id)
    return own.status.in_(statuses) & ~superseded


def never_held(database: Database, pipeline: str, first: date, last: date) -> list[date]:
    """Return, in order, the published days of a span that no run has held."""
    own = schema.outcomes.c
    days = sa.select(own.day).where(own.pipeline == pipeline, own.day.between(first, last))
    query = days.where(own.status.in_(_SETTLED)).except_(days.where(own.status == Status.HELD))
    return sorted(day for (day,) in database.rows(query))


def last_settled(database: Database, pipeline: str, days: Collection[date]) -> dict[date, Outcome]:
    """Return, for each of the days that has one, its latest outcome that was neither held nor waiting."""
    own, wanted = schema.outcomes.c, set(days)
    latest = sa.select(sa.func.max(own.id)).where(_settled_during(pipeline, days)).group_by(own.day)
    found = database.records(Outcome, sa.select(own.body).where(own.id.in_(latest)))
    return {outcome.day: outcome for outcome in found if outcome.day in wanted}


def times_settled(database: Database, pipeline: str, days: Collection[date]) -> Counter[date]:
    """Return how many runs have published each day, or found it unchanged."""
    query = sa.select(schema.outcomes.c.day).where(_settled_during(pipeline, days))
    return Counter(day for (day,) in database.rows(query))


def _settled_during(pipeline: str, days: Collection[date]) -> sa.ColumnElement[bool]:
    if not days:
        return sa.false()
    own = schema.outcomes.c
    return (own.pipeline == pipeline) & own.day.between(min(days), max(days)) & own.status.in_(_SETTLED)


def between(database: Database, pipeline: str, first: date, last: date) -> list[tuple[str, Outcome]]:
    """Return every outcome of these days, oldest first, each with its run's id."""
    table = schema.outcomes
    query = sa.select(table.c.run_id, table.c.body).where(
        table.c.pipeline == pipeline, table.c.day.between(first, last)
    )
    return [(row.run_id, codec.load(Outcome, row.body)) for row in database.rows(query.order_by(table.c.id))]


def of_run(database: Database, run_id: str) -> list[Outcome]:
    table = schema.outcomes
    query = sa.select(table.c.body).where(table.c.run_id == run_id).order_by(table.c.day)
    return database.records(Outcome, query)
