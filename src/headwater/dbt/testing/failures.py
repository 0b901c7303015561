"""Turns a data test's compiled SQL into a query, a table or a view of its failing rows."""

from headwater.dbt.plain.compiled import Thresholds
from headwater.lake import duck
from headwater.project.tables import Table


def store_failures(connection: duck.Connection, table: Table, compiled: str, thresholds: Thresholds) -> str:
    """Create the table or view from a test's compiled SQL, and return its query."""
    query = as_query(compiled)
    if thresholds.limit is not None:
        query = f"select * from ({query}) limit {int(thresholds.limit)}"
    connection.execute(f"create {table.materialization} {duck.quote_table(table.name)} as {query}")
    return query


def as_query(compiled: str) -> str:
    """Return a test's SQL in a form that can go between brackets, even if it ends in a semicolon or a comment."""
    return compiled.strip().rstrip(";") + "\n"
