"""The day, Headwater's unit of work."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from headwater.project.errors import UsageError

# The stored keys of the partitions that stand for no day. They sort after, or before, every day.
ALL_DAYS = date.max  # the one partition of a table that has no dated versions
UNDATED = date.min  # a delivery, or a snapshot's version, that is filed under no day
UNTRAINED = date.min  # a model's first version, which has seen no rows
# The first and last keys of an `Interval` that has no start, or no end.
OPEN_START, OPEN_END = date.min, date.max
MAX_DAYS_PER_RUN = 20_000

Span = tuple[date, date]  # days as a person names them: the first and the last


def is_day(key: date) -> bool:
    """Return whether a partition's key is a day of the calendar."""
    return UNDATED < key < ALL_DAYS


def parse_day(value: date | str) -> date:
    if isinstance(value, datetime):
        raise UsageError(f"{value} is a moment, not a day. Pass a date.")
    if isinstance(value, date):
        return value
    try:
        return date.fromisoformat(value)
    except ValueError:
        raise UsageError(f"'{value}' is not a date. Write it as 2013-01-31.") from None


def day_range(first: date | str, last: date | str | None = None) -> list[date]:
    """Return every day from `first` to `last`, both included."""
    start, end = parse_day(first), parse_day(first if last is None else last)
    count = (end - start).days + 1
    if count < 1:
        raise UsageError(f"The range ends ({end}) before it starts ({start}).")
    if count > MAX_DAYS_PER_RUN or end == ALL_DAYS:
        raise UsageError(f"A run takes at most {MAX_DAYS_PER_RUN:,} days, all before {ALL_DAYS}.")
    return [start + timedelta(days=n) for n in range(count)]


@lru_cache(1 << 14)
def shift(day: date, days: int) -> date:
    """Return `day` moved by `days`, stopping at the calendar's ends."""
    return date.fromordinal(min(max(day.toordinal() + days, 1), ALL_DAYS.toordinal()))


def as_of(versions: Sequence[date], day: date) -> date | None:
    """Return the latest of the sorted versions on or before `day`, or else the earliest, or None if there is none."""
    return versions[max(bisect_right(versions, day) - 1, 0)] if versions else None


def local_day(moment: datetime, timezone: str) -> date:
    return moment.astimezone(ZoneInfo(timezone)).date()


def start_of(day: date, timezone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(timezone))


def last_complete_day(moment: datetime, timezone: str) -> date:
    return shift(local_day(moment, timezone), -1)


def day_spans(days: Iterable[date]) -> list[Span]:
    """Return the first and last day of each unbroken stretch, in order."""
    spans: list[Span] = []
    for day in sorted(days):
        if spans and shift(spans[-1][1], 1) == day:
            spans[-1] = (spans[-1][0], day)
        else:
            spans.append((day, day))
    return spans


def describe_days(days: Iterable[date]) -> str:
    """Return days as text, such as '2013-01-01 to 2013-01-03, 2013-01-07'."""
    return ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in day_spans(days))
