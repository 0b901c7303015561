"""The timetable that gives each scheduled run the logical date of the day that it takes.

Airflow's own dates a run by the moment at which it fires, which is the day after. A backfill or a trigger with
that logical date would then mean another day than the scheduled run did.
"""

from __future__ import annotations

from datetime import UTC, datetime
from os import PathLike
from typing import Any

import pendulum
from airflow.sdk import DAG, AssetOrTimeSchedule
from airflow.serialization.decoders import decode_timetable
from airflow.serialization.encoders import coerce_to_core_timetable, encode_timetable
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from airflow.timetables.trigger import (
    CronTriggerTimetable,
    DeltaTriggerTimetable,
    MultipleCronTriggerTimetable,
)
from pendulum import DateTime

from headwater.airflow.dates import day_of_logical_date
from headwater.project.days import last_complete_day, start_of
from headwater.project.settings import load_settings

_DATED_BY_FIRING = (CronTriggerTimetable, DeltaTriggerTimetable, MultipleCronTriggerTimetable)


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
        return {"schedule": encode_timetable(self._schedule), "timezone": self._timezone}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> PreviousDayTimetable:
        return cls(decode_timetable(data["schedule"]), data["timezone"])

    def infer_manual_data_interval(self, *, run_after: DateTime) -> DataInterval:
        return self._schedule.infer_manual_data_interval(run_after=run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        last, (earliest, latest, catchup) = last_automated_data_interval, restriction
        starts = earliest and _shifted(earliest, 1, self._timezone)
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
        day, logical = last_complete_day(fires, self._timezone), _shifted(fires, -1, self._timezone)
        if day_of_logical_date(logical, self._timezone) == day:
            return logical
        return pendulum.instance(start_of(day, self._timezone).astimezone(UTC))


def date_runs_by_their_day(dag: DAG, project: str | PathLike[str]) -> None:
    """Wrap the DAG's schedule in a `PreviousDayTimetable`, unless it already has data intervals or no clock."""
    holder = dag.timetable if isinstance(dag.timetable, AssetOrTimeSchedule) else dag
    schedule = coerce_to_core_timetable(holder.timetable)
    if not isinstance(schedule, _DATED_BY_FIRING):
        return
    interval = schedule.infer_manual_data_interval(run_after=pendulum.now())
    if interval.start != interval.end:
        return
    timezone = load_settings(project).timezone
    holder.timetable = PreviousDayTimetable(schedule, timezone)
    # Airflow runs no task whose start_date is after the logical date, so the first firing needs the day before.
    for part in (dag, *dag.tasks):
        part.start_date = part.start_date and _shifted(part.start_date, -1, timezone)
    if start := dag.default_args.get("start_date"):
        dag.default_args["start_date"] = _shifted(start, -1, timezone)


def _shifted(moment: datetime, days: int, timezone: str) -> DateTime:
    """Return the same time on the zone's clocks, some days later, in UTC."""
    return pendulum.instance(moment).in_timezone(timezone).add(days=days).in_timezone("UTC")
