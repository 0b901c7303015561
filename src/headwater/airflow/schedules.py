"""Gives a DAG's scheduled runs the logical dates of the days that they take."""

from __future__ import annotations

from os import PathLike

import pendulum
from airflow.sdk import DAG, AssetOrTimeSchedule
from airflow.timetables.trigger import (
    CronTriggerTimetable,
    DeltaTriggerTimetable,
    MultipleCronTriggerTimetable,
)

from headwater._compat.airflow.timetables import core_timetable
from headwater.project.settings import load_settings
from headwater.timetable import PreviousDayTimetable, shifted

_DATED_BY_FIRING = (CronTriggerTimetable, DeltaTriggerTimetable, MultipleCronTriggerTimetable)


def date_runs_by_their_day(dag: DAG, project: str | PathLike[str]) -> None:
    """Wrap the DAG's schedule in a `PreviousDayTimetable`, unless it already has data intervals or no clock."""
    holder = dag.timetable if isinstance(dag.timetable, AssetOrTimeSchedule) else dag
    schedule = core_timetable(holder.timetable)
    if not isinstance(schedule, _DATED_BY_FIRING):
        return
    interval = schedule.infer_manual_data_interval(run_after=pendulum.now())
    if interval.start != interval.end:
        return
    timezone = load_settings(project).timezone
    holder.timetable = PreviousDayTimetable(schedule, timezone)
    # Airflow runs no task whose start_date is after the logical date, so the first firing needs the day before.
    for each in (dag, *dag.tasks):
        each.start_date = each.start_date and shifted(each.start_date, -1, timezone)
    if start := dag.default_args.get("start_date"):
        dag.default_args["start_date"] = shifted(start, -1, timezone)
