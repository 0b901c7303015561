"""Which tables fail their gates, and when a source's next delivery is overdue."""

from datetime import datetime

import sqlalchemy as sa

from headwater.extensions.search.catalog.declared import Deadline
from headwater.project.calendars import is_due
from headwater.project.days import UNDATED, shift, start_of
from headwater.state import day_states, schema
from headwater.state.database import Database
from headwater.state.outcomes import Outcome, Status
from headwater.state.partitions import Partition

_OUTCOMES, _DAYS = schema.outcomes.c, schema.table_days.c
_LONGEST_GAP = 366 * 4  # days between two deliveries


def failing_tables(database: Database) -> frozenset[str]:
    """Return the tables whose checks hold the latest day that their pipeline has judged."""
    judged = sa.select(_OUTCOMES.body).where(_OUTCOMES.status != Status.WAITING)
    latest = judged.order_by(_OUTCOMES.day.desc(), _OUTCOMES.id.desc()).limit(1)
    return frozenset(
        finding.check.table
        for pipeline, days in day_states.unsettled_counts(database).items()
        if days[Status.HELD]
        for outcome in database.records(Outcome, latest.where(_OUTCOMES.pipeline == pipeline))
        for finding in outcome.findings
        if outcome.status is Status.HELD and finding.holds
    )


def overdue_at(database: Database, source: str, deadline: Deadline, timezone: str) -> datetime | None:
    """Return when a source's next delivery becomes overdue, or None if it has loaded no day."""
    current = sa.select(_DAYS.body).where(_DAYS.name == source, _DAYS.until == schema.STILL_CURRENT)
    for limit in (1, _LONGEST_GAP):
        partitions = database.records(Partition, current.order_by(_DAYS.day.desc()).limit(limit))
        if loaded := next(
            (partition.day for partition in partitions if not partition.absent and partition.day > UNDATED),
            None,
        ):
            later = (shift(loaded, ahead) for ahead in range(1, _LONGEST_GAP))
            for due in (day for day in later if is_due(deadline.calendar, day)):
                return start_of(shift(due, 1), timezone) + deadline.within
    return None
