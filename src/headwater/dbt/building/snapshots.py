"""Stamps a snapshot's rows with the day that is being built, in place of the clock's time."""

from datetime import date
from typing import Any

from headwater.dbt.nodes import table_name
from headwater.lake import duck


def stamp_with_the_day(manifest: Any) -> None:
    """Make dbt take a snapshot's time from the DuckDB macro that set_stamp() defines."""
    stamp = manifest.macros["macro.dbt_duckdb.duckdb__snapshot_get_time"]
    stamp.macro_sql = "{% macro duckdb__snapshot_get_time() %}headwater_day(){% endmacro %}"


def set_stamp(connection: duck.Connection, node: Any, day: date) -> None:
    """Set the time for a node's next build: the day's midnight, or a second after the day's last stamp.

    dbt makes `dbt_scd_id` from the key and the stamp, so two changes in one day must not share a stamp.
    """
    stamp, table = f"timestamp '{day} 00:00:00'", table_name(node)
    if node.resource_type == "snapshot" and duck.has_table(connection, table):
        names = node.config.snapshot_table_column_names
        times = ", ".join(
            f"try_cast({names[name]} as timestamp)" for name in ("dbt_valid_from", "dbt_valid_to")
        )
        # Later times of the day come from an `updated_at` in the data.
        ((later,),) = connection.execute(
            f"select (max(t) + interval 1 second)::varchar from (select unnest([{times}]) as t "
            f"from {duck.quote_table(table)}) where t >= {stamp} and t < {stamp} + interval 1 hour"
        ).fetchall()
        stamp = f"timestamp '{later}'" if later else stamp
    connection.execute(f"create or replace macro headwater_day() as {stamp}")
