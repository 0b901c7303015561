"""The days on which a source delivers."""

from datetime import date, datetime, time
from functools import cache


def check_calendar(calendar: str) -> str:
    if calendar not in ("daily", "weekdays"):
        from croniter import croniter

        if len(calendar.split()) != 5 or not croniter.is_valid(calendar):
            raise ValueError(f"'{calendar}' is not daily, weekdays, or a cron line such as \"0 6 * * 1,4\".")
    return calendar


@cache
def is_due(calendar: str, day: date) -> bool:
    """Of a cron line only the days count, not the time."""
    if calendar in ("daily", "weekdays"):
        return calendar == "daily" or day.weekday() < 5
    from croniter import croniter

    return bool(croniter.match(" ".join(["0", "0", *calendar.split()[2:]]), datetime.combine(day, time())))
