"""Template filters that format numbers, days and names."""

from calendar import Calendar
from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import pass_context
from jinja2.runtime import Context

from headwater.project.days import describe_days, shift
from headwater.project.phrases import count, some
from headwater.state import codec

_KINDS = {"source": "Source", "job": "Spark job", "seed": "dbt seed", "quarantine": "Quarantine"}
_KINDS |= {"view": "dbt view", "snapshot": "dbt snapshot", "": "Outside"}
_SPANS_SHOWN, _LONGEST_CELL = 3, 200


def number(value: float) -> str:
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-3:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def short_number(value: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if size <= abs(value) < 1000 * size:
            return number(value / size) + letter
    return number(value)


def share(value: float) -> str:
    if 0 < value < 0.001:
        return "<0.1%"
    return f"{value:.0%}" if value in (0, 1) or 0.1 <= value < 0.99 else f"{value:.1%}"


def spans(days: Iterable[date]) -> str:
    return some(describe_days(days).split(", "), _SPANS_SHOWN)


@pass_context
def moment(context: Context, value: datetime) -> str:
    return f"{value.astimezone(ZoneInfo(context['zone'])):%Y-%m-%d %H:%M %Z}"


def cell(value: object) -> str:
    text = str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def month_days(year: int, month: int) -> list[date | None]:
    """Return a month's days for a calendar, after a None for each day of its first week that is not in it."""
    days = list(Calendar().itermonthdays(year, month))
    return [None] * days.index(1) + [date(year, month, day) for day in days if day]


def subject(table: str, column: str | None) -> str:
    """Return a check's target, as TABLE[.COLUMN]. A check on several columns gives its first."""
    return f"{table}.{column.partition(', ')[0]}" if column else table


FILTERS: dict[str, Callable[..., Any]] = {
    "number": number,
    "share": share,
    "spans": spans,
    "moment": moment,
    "cell": cell,
    "month_days": month_days,
    "subject": subject,
    "counted": count,
    "shift": shift,
    "plain": codec.plain,
    "check_name": lambda name: name.removeprefix("expect_").removeprefix("column_").replace("_", " "),
    "kind": lambda kind: _KINDS.get(kind, "dbt model"),
    "long_day": lambda day: f"{day:%A}, {day.day} {day:%B %Y}",
}
