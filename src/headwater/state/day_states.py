"""Queries on the status of days and the attempts at them, for `status` and the pages."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import sqlalchemy as sa

from headwater.project.days import OPEN_END, OPEN_START
from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.outcomes import Outcome, Status, is_unsettled

_OUTCOMES, _RUNS = schema.outcomes.c, schema.runs.c


@dataclass(frozen=True)
class RunOutcome:
    """One run's outcome for a day, with the run's start and its release."""

    id: int  # a later one is greater
    run_id: str
    outcome: Outcome
    started_at: datetime | None  # None for a rejection, which marks the day without a run
    release: int | None


def pipelines(database: Database) -> list[str]:
    """Return the pipelines that have been run.

    The query steps through the index from name to name, where DISTINCT would read every run.
    """
    names = sa.select(sa.func.min(_RUNS.pipeline).label("name")).cte(recursive=True)
    following = sa.select(sa.func.min(_RUNS.pipeline)).where(_RUNS.pipeline > names.c.name)
    names = names.union_all(sa.select(following.scalar_subquery()).where(names.c.name.is_not(None)))
    return [row.name for row in database.rows(sa.select(names.c.name)) if row.name]


def unsettled_counts(database: Database) -> dict[str, Counter[Status]]:
    query = sa.select(_OUTCOMES.pipeline, _OUTCOMES.status, sa.func.count()).where(is_unsettled())
    counts: dict[str, Counter[Status]] = defaultdict(Counter)
    for pipeline, status, days in database.rows(query.group_by(_OUTCOMES.status, _OUTCOMES.pipeline)):
        counts[pipeline][Status(status)] = days
    return counts


def unsettled(
    database: Database, pipeline: str, limit: int, first: date = OPEN_START, last: date = OPEN_END
) -> list[RunOutcome]:
    """Return the latest days that are held or waiting, latest first."""
    query = _attempts(pipeline).where(is_unsettled(), _OUTCOMES.day.between(first, last))
    return _read(database, query.order_by(_OUTCOMES.day.desc()).limit(limit))


def statuses(database: Database, pipeline: str, first: date, last: date) -> dict[date, Status]:
    query = sa.select(_OUTCOMES.day, _OUTCOMES.status).where(
        _OUTCOMES.pipeline == pipeline, _OUTCOMES.day.between(first, last)
    )
    return {day: Status(status) for day, status in database.rows(query.order_by(_OUTCOMES.id))}


def span(database: Database, pipeline: str) -> tuple[date, date] | None:
    """Return the first and the last day that were run."""
    ends = (
        sa.select(end(_OUTCOMES.day)).where(_OUTCOMES.pipeline == pipeline).scalar_subquery()
        for end in (sa.func.min, sa.func.max)
    )
    ((first, last),) = database.rows(sa.select(*ends))
    return (first, last) if first else None


def attempts(database: Database, pipeline: str, day: date, limit: int) -> list[RunOutcome]:
    """Return a day's latest attempts, newest first."""
    query = _attempts(pipeline).where(_OUTCOMES.day == day)
    return _read(database, query.order_by(_OUTCOMES.id.desc()).limit(limit))


def latest_attempt(database: Database, pipeline: str) -> int:
    """Return the id of a pipeline's latest attempt at any day."""
    return int(
        database.rows(sa.select(sa.func.max(_OUTCOMES.id)).where(_OUTCOMES.pipeline == pipeline))[0][0] or 0
    )


def run_since(database: Database, pipeline: str, attempt: int) -> set[date]:
    """Return the days that have had an attempt after the one with this id."""
    query = sa.select(_OUTCOMES.day).where(_OUTCOMES.pipeline == pipeline, _OUTCOMES.id > attempt)
    return {day for (day,) in database.rows(query)}


def during(
    database: Database, pipeline: str, first: date, last: date, start: datetime, end: datetime
) -> list[RunOutcome]:
    """Return the attempts at these days by the runs that began from `start` to `end`, oldest first."""
    query = _attempts(pipeline).where(
        _OUTCOMES.day.between(first, last), _RUNS.started.between(start.timestamp(), end.timestamp())
    )
    return _read(database, query.order_by(_OUTCOMES.id))


def _attempts(pipeline: str) -> sa.Select[Any]:
    releases = schema.releases
    return (
        sa.select(_OUTCOMES.id, _OUTCOMES.run_id, _OUTCOMES.body, _RUNS.started, releases.c.number)
        .outerjoin_from(schema.outcomes, schema.runs, _RUNS.id == _OUTCOMES.run_id)
        .outerjoin(
            releases,
            (releases.c.run_id == _OUTCOMES.run_id)
            & _OUTCOMES.status.in_([Status.PUBLISHED, Status.PARTIAL]),
        )
        .where(_OUTCOMES.pipeline == pipeline)
    )


def _read(database: Database, query: sa.Select[Any]) -> list[RunOutcome]:
    return [
        RunOutcome(
            row.id,
            row.run_id,
            codec.load(Outcome, row.body),
            datetime.fromtimestamp(row.started, UTC) if row.started else None,
            row.number,
        )
        for row in database.rows(query)
    ]
