"""Sets the clock back for a model whose version is built long after its day.

A filter such as `where _day >= current_date - 3` would otherwise drop the rows of every day that is replayed or backfilled.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime

from dbt import tracking

from headwater.lake.duck import Connection, quote
from headwater.project.days import ALL_DAYS, shift, start_of

# DuckDB's clock functions and their types. Keywords such as `current_timestamp` are bound to these.
_CLOCKS = {
    "now": "timestamptz",
    "get_current_timestamp": "timestamptz",
    "transaction_timestamp": "timestamptz",
    "current_localtimestamp": "timestamp",
    "current_date": "date",
    "today": "date",
}


@contextmanager
def clock_after(connection: Connection, day: date, timezone: str) -> Iterator[None]:
    """Have SQL and `run_started_at` read the end of `day`, unless the day is being built on time."""
    if day in (date.min, ALL_DAYS) or datetime.now(UTC) < start_of(shift(day, 2), timezone):
        yield
        return
    moment = start_of(shift(day, 1), timezone).astimezone(UTC)
    user = tracking.active_user
    assert user is not None
    started, user.run_started_at = user.run_started_at, moment
    try:
        for name, kind in _CLOCKS.items():
            connection.execute(f"create macro main.{quote(name)}() as timestamptz '{moment}'::{kind}")
        yield
    finally:
        user.run_started_at = started
        for name in _CLOCKS:
            connection.execute(f"drop macro if exists main.{quote(name)}")
