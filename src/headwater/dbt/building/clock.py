"""Sets the clock back for a model whose version is built long after its day.

A filter such as `where _day >= current_date - 3` would otherwise drop the rows of every day that is replayed or backfilled.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

from headwater.lake.duck import Connection, quote
from headwater.project.days import is_day, shift, start_of

# DuckDB's clock functions and their types. Keywords such as `current_timestamp` are bound to these.
_CLOCKS = {
    "now": "timestamptz",
    "get_current_timestamp": "timestamptz",
    "transaction_timestamp": "timestamptz",
    "current_localtimestamp": "timestamp",
    "current_date": "date",
    "today": "date",
}
# With one argument, age() counts from today without calling any of those.
_AGE = (
    "create macro main.age(t) as system.main.age(current_date::timestamp, t::timestamp), "
    "(t, since) as system.main.age(t, since)"
)


@contextmanager
def clock_after(
    connection: Connection, day: date, timezone: str, delay: timedelta = timedelta()
) -> Iterator[datetime | None]:
    """Set DuckDB's clock to `delay` after the end of `day` for the block, and yield that local time.

    It yields None, and leaves the clock alone, if the day is being built on time.
    """
    if not is_day(day) or datetime.now(UTC) < start_of(shift(day, 2), timezone):
        yield None
        return
    local = start_of(shift(day, 1), timezone) + delay
    moment = local.astimezone(UTC)
    try:
        for name, kind in _CLOCKS.items():
            connection.execute(f"create macro main.{quote(name)}() as timestamptz '{moment}'::{kind}")
        connection.execute(_AGE)
        yield local
    finally:
        for name in (*_CLOCKS, "age"):
            connection.execute(f"drop macro if exists main.{quote(name)}")


def stopped_at(local: datetime) -> dict[str, type]:
    """Return `date` and `datetime` classes whose clock stands at `local`. Naive times are in its zone."""

    class StoppedDate(date):
        @classmethod
        def today(cls) -> Any:
            return local.date()

    class StoppedDatetime(datetime):
        @classmethod
        def now(cls, tz: tzinfo | None = None) -> Any:
            return local.astimezone(tz) if tz else local.replace(tzinfo=None)

        @classmethod
        def today(cls) -> Any:
            return cls.now()

        @classmethod
        def utcnow(cls) -> Any:
            return cls.now(UTC).replace(tzinfo=None)

    return {"date": StoppedDate, "datetime": StoppedDatetime}
