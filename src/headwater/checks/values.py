"""Reads the values in a suite as values of a column's type. JSON has no dates or times, so those come as text."""

from datetime import UTC, date, datetime, time
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import parser  # type: ignore[import-untyped]

from headwater.lake import duck
from headwater.lake.schemas import parse_type


class Family(StrEnum):
    """A group of column types whose values compare with each other."""

    NUMBER = "number"
    TEXT = "text"
    BOOLEAN = "boolean"
    DATE = "date"
    INSTANT = "timestamp"
    WALL_CLOCK = "wall-clock time"
    TIME = "time of day"
    OTHER = "nested or binary value"

    @property
    def has_date(self) -> bool:
        return self in (Family.DATE, Family.INSTANT, Family.WALL_CLOCK)


SIGNED = ("tinyint", "smallint", "integer", "bigint", "hugeint")
WHOLE = (*SIGNED, *(f"u{name}" for name in SIGNED))
WALL_CLOCK = ("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns")
INSTANT = "timestamp with time zone"
_FAMILIES = {
    **dict.fromkeys((*WHOLE, "float", "double", "decimal"), Family.NUMBER),
    **dict.fromkeys(("varchar", "enum", "uuid"), Family.TEXT),
    **dict.fromkeys(WALL_CLOCK, Family.WALL_CLOCK),
    INSTANT: Family.INSTANT,
    "boolean": Family.BOOLEAN,
    "date": Family.DATE,
    "time": Family.TIME,
}


class Mismatch(ValueError):
    """Raised when no value of a column's type could equal the given one."""


def family_of(kind: str) -> Family:
    """Return the family of a DuckDB type."""
    return _FAMILIES.get(parse_type(kind).id, Family.OTHER)


def typed(value: Any, family: Family, zone: str) -> Any:
    """Return the value as one of the family, or raise Mismatch.

    A time with no offset is in the zone. For a date column, a time other than midnight stays a time.
    """
    if family is Family.NUMBER and isinstance(value, int | float) and value == value:
        return int(value) if isinstance(value, bool) else value
    if family is Family.BOOLEAN and value in (True, False):
        return bool(value)
    if family is Family.TEXT and isinstance(value, str):
        return value
    try:
        if family is Family.TIME and isinstance(value, str):
            return time.fromisoformat(value)
        if family.has_date and isinstance(value, str | date):
            return _in_zone(_moment(value), family, ZoneInfo(zone))
    except (ValueError, OverflowError):
        pass
    raise Mismatch(f"{value!r} is not a {family}")


def as_instant(column: str, family: Family, zone: str) -> str:
    """Return SQL for a date or time column as an instant, whatever zone the connection has."""
    return column if family is Family.INSTANT else f"timezone({duck.literal(zone)}, {column}::timestamp)"


def _moment(value: str | date) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    # dateutil takes what the text leaves out from a default, which would otherwise be today.
    first: datetime = parser.parse(value, default=datetime.combine(date(2000, 1, 1), time()))
    if first != parser.parse(value, default=datetime.combine(date(2004, 1, 1), time())):
        raise ValueError(f"{value} has no year")
    return first


def _in_zone(moment: datetime, family: Family, zone: ZoneInfo) -> date:
    if family is Family.INSTANT:
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    local = moment.astimezone(zone).replace(tzinfo=None) if moment.tzinfo else moment
    return local.date() if family is Family.DATE and local.time() == time() else local
