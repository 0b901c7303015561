"""Parses dates and times in the forms that people write."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from headwater.ingest.problems import BadValue
from headwater.project.columns import Column

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
ORDERS: dict[str | None, str] = {"day_first": DAY_FIRST, "month_first": MONTH_FIRST}  # by setting
OUT_OF_RANGE = "lies outside the years 1 to 9999"

_EPOCH_UNITS = {"epoch_seconds": 10**6, "epoch_millis": 10**3}
_TOO_FINE = "is finer than a microsecond, which a timestamp would lose"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, month in enumerate(_MONTHS.split(), 1)
    for spelling in (month, month[:3], month[:4] if month == "september" else month)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<offset>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
)
_HOUR_ALONE = re.compile(r"^(\d{4}-\d\d-\d\d[T ]\d\d)(?=$|[-+Z])")  # as ISO 8601 allows
_DATES = [
    re.compile(_WEEKDAY + day + _TIME, re.ASCII)
    for day in (
        r"(?P<year>\d{4})(?P<sep>[-/.])(?P<month>\d\d?)(?P=sep)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<first>\d\d?)(?P<sep>[-/.])(?P<other>\d\d?)(?P=sep)(?P<year>\d{4})",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>[a-z]{3,9})\.?[-, /]*(?P<year>\d{4})",
        r"(?P<month>[a-z]{3,9})\.?[- /](?P<day>\d\d?)(?:st|nd|rd|th)?[-, /]+(?P<year>\d{4})",
    )
]


def moment_readings(text: str, formats: Sequence[str]) -> dict[str, datetime]:
    """Return the meaning of `text` under each declared format or, with none, under each order of day and month."""
    if formats:
        return _declared(text, formats)
    text = _HOUR_ALONE.sub(r"\1:00", text)
    match = next(filter(None, (pattern.fullmatch(text.lower()) for pattern in _DATES)), None)
    if match is None:
        return {}
    parts = match.groupdict()
    if not int(parts["year"]):
        raise BadValue(OUT_OF_RANGE)
    if "first" in parts:
        orders = {DAY_FIRST: (parts["other"], parts["first"]), MONTH_FIRST: (parts["first"], parts["other"])}
    else:
        orders = dict.fromkeys((DAY_FIRST, MONTH_FIRST), (parts["month"], parts["day"]))
    readings = {}
    for order, (month, day) in orders.items():
        with suppress(ValueError):
            on = date(int(parts["year"]), _MONTH_NUMBERS.get(month) or int(month), int(day))
            readings[order] = datetime.combine(on, _time(parts))
    return readings


def column_readings(text: str, column: Column) -> dict[str, datetime]:
    """Return the possible meanings of `text` in a column. In a `timestamp_ntz`, an epoch count gets no zone."""
    readings = moment_readings(text, column.format)
    if column.type == "timestamp_ntz":
        readings |= {unit: readings[unit].replace(tzinfo=None) for unit in readings.keys() & _EPOCH_UNITS}
    return readings


def as_wall_clock(moment: datetime) -> datetime:
    if moment.tzinfo is not None:
        raise BadValue("has an offset or a zone, which a timestamp_ntz would lose")
    return moment


def as_date(moment: datetime) -> date:
    if moment.time() != time() or moment.utcoffset():
        raise BadValue("has a time of day, which a date would lose")
    return moment.date()


def as_instant(moment: datetime, timezone: str) -> datetime:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(timezone))
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise BadValue(f"is a time that the clocks skip or repeat in {timezone}, and has no offset")
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise BadValue(OUT_OF_RANGE) from None


def _declared(text: str, formats: Sequence[str]) -> dict[str, datetime]:
    readings = {}
    for form in formats:
        with suppress(ValueError, ArithmeticError):
            moment = _since_1970(text, form) if form in _EPOCH_UNITS else datetime.strptime(text, form)  # noqa: DTZ007
            says_utc = moment.tzinfo is None and text.upper().endswith(("Z", "UTC", "GMT"))
            readings[form] = moment.replace(tzinfo=UTC) if says_utc else moment
    return readings


def _since_1970(text: str, unit: str) -> datetime:
    microseconds = Decimal(text) * _EPOCH_UNITS[unit]
    if microseconds % 1:
        raise BadValue(_TOO_FINE)
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(microseconds))


def _time(parts: dict[str, str]) -> time:
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    fraction = (parts["fraction"] or "").rstrip("0")
    if len(fraction) > 6:
        raise BadValue(_TOO_FINE)
    offset = "Z" if (parts["offset"] or "").isalpha() else parts["offset"] or ""
    return time.fromisoformat(
        f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}.{fraction:0<6}{offset}"
    )
