"""Converts the rows that a test writes to typed DuckDB tables, and query results back to rows."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Protocol

import duckdb
import pyarrow as pa

from headwater.lake import duck
from headwater.project.errors import UsageError, suggest

Row = dict[str, Any]


class DataFrameLike(Protocol):
    """A pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


GivenRows = Sequence[Mapping[str, Any]] | DataFrameLike


def as_dicts(table: str, given: GivenRows) -> list[Row]:
    """Return the rows given for a table as dictionaries."""
    if hasattr(given, "__arrow_c_stream__"):
        return list(pa.table(given).to_pylist())
    if not isinstance(given, list | tuple) or not all(isinstance(row, Mapping) for row in given):
        raise UsageError(f"Give the rows of {table} as a list of dicts, or a pandas, Polars or Arrow table.")
    return [dict(row) for row in given]


def load_rows(
    connection: duck.Connection, table: str, columns: Mapping[str, str], rows: Sequence[Row]
) -> str:
    """Load rows under these column types, and return a query for them. A column that a row leaves out is null."""
    declared = ", ".join(f"{duck.quote(name)} {kind}" for name, kind in columns.items())
    connection.execute(f"create or replace temp table given_rows ({declared})")
    insert = f"insert into given_rows values ({', '.join('?' * len(columns))})"
    for number, row in enumerate(rows, 1):
        for name, value in row.items():
            if name not in columns:
                raise UsageError(f"{table} has no column '{name}'.{suggest(name, columns)}")
            # DuckDB would round it.
            if (
                columns[name].endswith(("INT", "INTEGER"))
                and isinstance(value, float | Decimal)
                and value % 1
            ):
                raise UsageError(
                    f"Row {number} of {table}: {name} takes whole numbers, and is given {value}."
                )
        try:
            connection.execute(insert, [row.get(name) for name in columns])
        except duckdb.Error as error:
            raise UsageError(f"Row {number} of {table}: {str(error).splitlines()[0]}") from None
    return "from given_rows"
