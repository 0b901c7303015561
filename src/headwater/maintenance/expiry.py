"""Expires the releases that are past their retention, and the runs that nobody will finish."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from headwater.lake import branches
from headwater.lake.commits.run_lock import lock_of
from headwater.state import history, runs, schema
from headwater.state.database import Database
from headwater.state.runs import Run

# How long a scheduler has to hand a run from one of its tasks to the last.
STAGED_RUNS_LAST = timedelta(days=7)
BRANCHES_LAST = timedelta(days=14)  # since their last preview

_RELEASES = schema.releases.c


@dataclass(frozen=True)
class Expiry:
    """Which releases expire, which are kept, and which unfinished runs are given up."""

    releases: tuple[int, ...]
    kept: tuple[int, ...]
    abandoned: tuple[str, ...]  # the ids of runs
    branches: tuple[str, ...]  # the names of the idle branches that end with those runs


def plan_expiry(database: Database, retention: timedelta) -> Expiry:
    """Decide what expires.

    A release's age counts from when the next was published, so that any moment within the retention can be read.
    """
    kept, unfinished = history.kept(database), runs.in_progress(database)
    built = branches.listed(database)
    in_use = {b.run_id for b in built if datetime.now(UTC) - b.built_at < BRANCHES_LAST}
    abandoned = tuple(
        run.id for run, _ in unfinished if run.id not in in_use and _is_abandoned(database, run)
    )
    needed_from = min(
        (began_on for run, began_on in unfinished if run.id not in abandoned), default=schema.STILL_CURRENT
    )
    tagged, limit = set(history.tags(database).values()), time.time() - retention.total_seconds()
    expired = {
        number
        for number, replaced in kept.items()
        if replaced is not None and replaced <= limit and number < needed_from and number not in tagged
    }
    return Expiry(
        tuple(sorted(expired)),
        tuple(number for number in kept if number not in expired),
        abandoned,
        tuple(b.name for b in built if b.run_id in abandoned),
    )


def expire(database: Database, expiry: Expiry) -> None:
    """Carry out an expiry. The caller must have held the PUBLISHING lock since it was planned."""
    with database.transaction() as connection:
        runs.finish(connection, expiry.abandoned)
        if not expiry.releases:
            return
        marking = (
            sa.update(schema.releases).where(_RELEASES.number == sa.bindparam("release")).values(expired=True)
        )
        connection.execute(marking, [{"release": number} for number in expiry.releases])
        for table in (schema.table_days, schema.table_heads):
            is_kept = sa.exists().where(
                _RELEASES.number >= table.c.since, _RELEASES.number < table.c.until, ~_RELEASES.expired
            )
            connection.execute(sa.delete(table).where(table.c.until < schema.STILL_CURRENT, ~is_kept))


def _is_abandoned(database: Database, run: Run) -> bool:
    may_resume = run.in_stages and run.started_at.timestamp() > time.time() - STAGED_RUNS_LAST.total_seconds()
    return not may_resume and not database.locks.is_held(lock_of(run.id))
