"""Which days an Airflow run means."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

from headwater.project.days import last_complete_day, local_day, parse_day
from headwater.project.errors import UsageError


def days_of_run(
    run_type: str,
    logical_date: datetime | None,
    run_after: datetime,
    params: Mapping[str, Any],
    timezone: str,
) -> tuple[date, date]:
    """A scheduled run takes the last complete day. A manual run or a backfill takes the day named."""
    if params.get("date"):
        return parse_day(params["date"]), parse_day(params.get("to") or params["date"])
    if params.get("to"):
        raise UsageError("'to' ends a range, so it needs 'date' to start it.")
    if run_type in ("manual", "backfill") and logical_date is not None:
        # Airflow reads a bare date as midnight UTC, which is the day before in the Americas.
        in_utc = logical_date.astimezone(UTC)
        is_bare_date = run_type == "manual" and in_utc.time() == datetime.min.time()
        day = in_utc.date() if is_bare_date else local_day(logical_date, timezone)
    else:
        day = last_complete_day(run_after, timezone)
    return day, day
