"""Digests of a query's columns, by which two queries are shown to give the same values."""

from collections.abc import Mapping
from datetime import date

from headwater.lake.duck import Connection, quote
from headwater.lake.schemas import leaves, parse_type
from headwater.project.tables import DAY

Digests = dict[date | None, int]  # by day, or under None for all the rows. A day with no rows has none.

# DuckDB hashes values that merely compare equal alike, such as 1 month and 30 days, and some 128-bit numbers too.
# So any type that is not listed here is hashed as text, which is slower.
_EXACT = {
    "boolean",
    "tinyint",
    "smallint",
    "integer",
    "bigint",
    "date",
    "timestamp",
    "timestamp with time zone",
}


def column_digests(
    connection: Connection, query: str, columns: Mapping[str, str], *, by_day: bool
) -> dict[str, Digests]:
    """Return the digests of some columns, which are given with their types.

    Each value is hashed with its place, so if several columns each keep their digest, so do the rows that they make.
    """
    rows = f"select *, row_number() over () as place from ({_hashes(query, columns, by_day=by_day)})"
    if by_day:
        rows = (
            f"select * replace (row_number() over (partition by day order by place) as place) from ({rows})"
        )
    sums = ", ".join(f"sum(hash(hash(place, h{n})))" for n in range(len(columns)))
    found = connection.execute(f"select day, {sums} from ({rows}) group by day").fetchall()
    return {name: {row[0]: row[n] for row in found} for n, name in enumerate(columns, 1)}


def row_digests(connection: Connection, query: str, columns: Mapping[str, str], *, by_day: bool) -> Digests:
    """Return the digests of the rows that some columns make, in any order."""
    row = ", ".join(f"h{n}" for n in range(len(columns)))
    rows = _hashes(query, columns, by_day=by_day)
    return dict(
        connection.execute(f"select day, sum(hash(hash({row}))) from ({rows}) group by day").fetchall()
    )


def _hashes(query: str, columns: Mapping[str, str], *, by_day: bool) -> str:
    hashes = ", ".join(f"hash({_hashed(*column)}) as h{n}" for n, column in enumerate(columns.items()))
    return f"select {DAY if by_day else 'null'} as day, {hashes} from ({query})"


def _hashed(name: str, kind: str) -> str:
    column, family = quote(name), parse_type(kind).id
    if leaves(parse_type(kind)) & {"union", "variant"}:
        return "random()"  # its text hides the type of each value, so it is never taken to be the same
    if family in ("float", "double"):
        return f"{column}, signbit({column})"  # 0.0 and -0.0 hash alike
    # As bytes, text is hashed whatever its collation.
    return column if family in _EXACT else f"encode({column}::varchar)"
