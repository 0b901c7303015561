"""Finds the collations of a query's columns. Parquet has none, so the schema keeps them for the SQL that reads it."""

import re
from collections.abc import Mapping

from headwater.lake import duck

_PROBE = "_headwater_collations"


def collations_of(connection: duck.Connection, query: str, columns: Mapping[str, str]) -> dict[str, str]:
    """Return the collation of each text column that has one. DuckDB shows them only in a table's definition."""
    if not (texts := [name for name, kind in columns.items() if kind == "VARCHAR"]):
        return {}
    numbered = ", ".join(f"{duck.quote(name)} as c{at}" for at, name in enumerate(texts))
    connection.execute(f"create or replace temp table {_PROBE} as select {numbered} from ({query}) limit 0")
    ((definition,),) = connection.execute(
        "select sql from duckdb_tables() where table_name = ?", [_PROBE]
    ).fetchall()
    connection.execute(f"drop table {_PROBE}")
    return {texts[int(at)]: name for at, name in re.findall(r"c(\d+) VARCHAR COLLATE ([^,)]+)", definition)}
