"""Stands in for a relation that its own post-hook has dropped.

The lake needs a table for each node, so it gets an empty one with a single marker column. Models do not see it.
"""

from contextlib import suppress

import duckdb

from headwater.lake import duck

_MARKER = duck.quote("_dropped_by_its_hook")


def mark_if_dropped(connection: duck.Connection, table: str) -> bool:
    """Create the marker table if dbt has left no relation of this name. Returns whether it did."""
    with suppress(duckdb.Error):  # much quicker than listing the catalog
        duck.columns_of(connection, f"from {duck.quote_table(table)}")
        return False
    found = "from information_schema.tables where lower(table_schema || '.' || table_name) = ?"
    if connection.execute(found, [table]).fetchall():
        return False
    connection.execute(f"create table {duck.quote_table(table)} ({_MARKER} boolean)")
    return True


def existing(relations: duck.Relations) -> duck.Relations:
    """Return the relations without the marker tables, as plain dbt's database would have them."""
    return {name: query for name, query in relations.items() if _MARKER not in query}
