"""Works out which days an Airflow run is for."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from headwater.project.days import last_complete_day, parse_day
from headwater.project.errors import UsageError
from headwater.timetable import day_of_logical_date


def days_of_run(
    logical_date: datetime | None, run_after: datetime, params: Mapping[str, Any], timezone: str
) -> tuple[date, date]:
    """Return the form's days, or else the day of the logical date if it had ended, or else the last complete day.

    Neither the kind of run nor the clock has a say, so a run that is cleared or reprocessed keeps its day.
    """
    if params.get("date"):
        return parse_day(params["date"]), parse_day(params.get("to") or params["date"])
    if params.get("to"):
        raise UsageError("'to' ends a range, so it needs 'date' to start it.")
    # Airflow starts a run at the later of the two. Its trigger form fills in the present as the logical date.
    day = last_complete_day(max(run_after, logical_date or run_after), timezone)
    if logical_date:
        day = min(day, day_of_logical_date(logical_date, timezone))
    return day, day
