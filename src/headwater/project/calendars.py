"""Calendars, which say on which days a source delivers, and durations such as `6h`."""

import re
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer


def parse_duration(value: object) -> timedelta:
    match = re.fullmatch(r"(\d{1,5}) ?([mhd])", "0m" if str(value) == "0" else str(value))
    if match is None:
        raise ValueError(f"'{value}' is not a length of time. Write it as 90m, 6h or 2d.")
    return timedelta(minutes=int(match[1]) * {"m": 1, "h": 60, "d": 1440}[match[2]])


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(lambda span: f"{span // timedelta(minutes=1)}m"),
]


def check_calendar(calendar: str) -> str:
    if calendar not in ("daily", "weekdays"):
        from croniter import croniter

        if len(calendar.split()) != 5 or not croniter.is_valid(calendar):
            raise ValueError(f"'{calendar}' is not daily, weekdays, or a cron line such as \"0 6 * * 1,4\".")
    return calendar


@cache
def is_due(calendar: str, day: date) -> bool:
    """Return whether a calendar has a delivery on this day. A cron line's time of day is ignored."""
    if calendar in ("daily", "weekdays"):
        return calendar == "daily" or day.weekday() < 5
    from croniter import croniter

    return bool(croniter.match(" ".join(["0", "0", *calendar.split()[2:]]), datetime.combine(day, time())))
