"""Stamps a snapshot's rows with the day that is being built, in place of the clock's time."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from headwater.dbt.nodes import table_name
from headwater.lake import duck
from headwater.project.days import is_day, shift, start_of

STAMP = "headwater_day()"


def stamp_with_the_day(manifest: Any) -> None:
    """Make dbt take a snapshot's time from the DuckDB macro that set_stamp() defines."""
    stamp = manifest.macros["macro.dbt_duckdb.duckdb__snapshot_get_time"]
    stamp.macro_sql = "{% macro duckdb__snapshot_get_time() %}" + STAMP + "{% endmacro %}"


def set_stamp(connection: duck.Connection, node: Any, day: date) -> None:
    """Set the time for a node's next build: the day's midnight, or a second after the day's last stamp.

    dbt makes `dbt_scd_id` from the key and the stamp, so two changes in one day must not share a stamp.
    """
    start = datetime.combine(day, time())
    end = datetime.combine(shift(day, 1), time())  # where the clock stands in a late build
    stamp = _after_stamps(connection, node, end) or _after_stamps(connection, node, start) or start
    connection.execute(f"create or replace macro {STAMP} as timestamp '{stamp}'")


def clock_delay(connection: duck.Connection, node: Any, day: date, timezone: str) -> timedelta:
    """Return how far past the end of `day` the clock must stand to be later than in the node's last build.

    A snapshot whose `updated_at` is the clock's time would otherwise see no change when a past day is run again.
    """
    if not is_day(day):
        return timedelta()
    midnight = start_of(shift(day, 1), timezone)
    ends = {moment.replace(tzinfo=None) for moment in (midnight, midnight.astimezone(UTC))}
    return max((_after_stamps(connection, node, end) or end) - end for end in ends)


def _after_stamps(connection: duck.Connection, node: Any, start: datetime) -> datetime | None:
    """Return the second after a snapshot's last stamp in the hour from `start`, or None if it has none there.

    Stamps outside that hour come from an `updated_at` in the data.
    """
    if node.resource_type != "snapshot" or not duck.has_table(connection, table_name(node)):
        return None
    names = node.config.snapshot_table_column_names
    times = ", ".join(f"try_cast({names[name]} as timestamp)" for name in ("dbt_valid_from", "dbt_valid_to"))
    stamps = f"select unnest([{times}]) as t from {duck.quote_table(table_name(node))}"
    query = f"select max(t) + interval 1 second from ({stamps}) where t >= $1 and t < $1 + interval 1 hour"
    later: datetime | None = connection.execute(query, [start]).fetchall()[0][0]
    return later
