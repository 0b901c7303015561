"""The timetable that gives each scheduled run the logical date of the day that it takes.

Airflow's own dates a run by the moment at which it fires, which is the day after. A backfill or a trigger with
that logical date would then mean another day than the scheduled run did. Every Airflow process loads this
module, so it stands apart from `headwater.airflow`, and imports little.
"""

from __future__ import annotations

from datetime import UTC, date, datetime, time
from typing import Any

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from pendulum import DateTime

from headwater.project.days import last_complete_day, local_day, start_of


class PreviousDayTimetable(Timetable):
    """Fires when `schedule` does, and dates each run at the same time on the day before, in `timezone`."""

    def __init__(self, schedule: Timetable, timezone: str) -> None:
        self._schedule, self._timezone = schedule, timezone
        self.description = schedule.description

    @property
    def summary(self) -> str:
        return self._schedule.summary

    def validate(self) -> None:
        self._schedule.validate()

    def serialize(self) -> dict[str, Any]:
        from headwater._compat.airflow.timetables import encode

        return {"schedule": encode(self._schedule), "timezone": self._timezone}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> PreviousDayTimetable:
        from headwater._compat.airflow.timetables import decode

        return cls(decode(data["schedule"]), data["timezone"])

    def infer_manual_data_interval(self, *, run_after: DateTime) -> DataInterval:
        return self._schedule.infer_manual_data_interval(run_after=run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        last, (earliest, latest, catchup) = last_automated_data_interval, restriction
        starts = earliest and shifted(earliest, 1, self._timezone)
        firings = TimeRestriction(starts, None, catchup)
        fires = self._next_firing(last and last.end, firings)

        # A new DAG takes yesterday at once, even if today's firing is still to come.
        now = pendulum.now(self._timezone)
        is_new = last is None and not catchup and (starts is None or starts <= now)
        if is_new and not now.start_of("day") <= fires <= now:
            fires = max(now.start_of("day"), starts or now.start_of("day"))

        while earliest and self._logical_date(fires) < earliest:
            fires = self._next_firing(fires, firings)
        logical = self._logical_date(fires)
        if last:
            # No two runs may share a logical date, which a clock change or a change of schedule could cause.
            logical = max(logical, last.start.add(seconds=1))
        return None if latest and logical > latest else DagRunInfo.interval(logical, fires.in_timezone("UTC"))

    def _next_firing(self, after: DateTime | None, restriction: TimeRestriction) -> DateTime:
        last = DataInterval.exact(after) if after else None
        info = self._schedule.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
        assert info is not None  # the restriction has no end
        return info.run_after

    def _logical_date(self, fires: DateTime) -> DateTime:
        day, logical = last_complete_day(fires, self._timezone), shifted(fires, -1, self._timezone)
        if day_of_logical_date(logical, self._timezone) == day:
            return logical
        return pendulum.instance(start_of(day, self._timezone).astimezone(UTC))


def day_of_logical_date(logical_date: datetime, timezone: str) -> date:
    """Return its day in the zone. Midnight UTC is how Airflow reads a bare date, so it means that date anywhere."""
    in_utc = logical_date.astimezone(UTC)
    return in_utc.date() if in_utc.time() == time() else local_day(logical_date, timezone)


def shifted(moment: datetime, days: int, timezone: str) -> DateTime:
    """Return the same time on the zone's clocks, some days later, in UTC."""
    return pendulum.instance(moment).in_timezone(timezone).add(days=days).in_timezone("UTC")
