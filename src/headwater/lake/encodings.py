"""Encodes values that the nearest Iceberg type cannot hold exactly, such as an integer of 39 digits."""

from collections.abc import Mapping
from functools import cache

import duckdb

from headwater.lake import duck
from headwater.lake.schemas import Encoding, Field, leaves, parse_type
from headwater.project.errors import StepError

# The types whose stand-in does not hold every value. As text, a union or a variant loses its value's own type.
_INEXACT = {"hugeint", "uhugeint", "timestamp_ns", "union", "variant", "tuple"}


@cache
def is_stored_exactly(kind: str) -> bool:
    """Return whether files hold every value of a DuckDB type with no encoding."""
    return _INEXACT.isdisjoint(leaves(parse_type(kind)))


def encodings_for(connection: duck.Connection, query: str, columns: Mapping[str, str]) -> dict[str, Encoding]:
    """Return, for each column that needs one, the first encoding that keeps all the query's values."""
    found = {}
    for name, kind in columns.items():
        if is_stored_exactly(kind):
            continue
        fitting = (each for each in Encoding if _keeps(connection, query, Field(0, name, kind, each)))
        if (encoding := next(fitting, None)) is None:
            raise StepError(f"{name} has a {kind} value that the lake cannot keep exactly. Cast it")
        found[name] = encoding
    return found


def encoded(field: Field, value: str) -> str:
    """Return the SQL that turns a value of this column into what files hold."""
    if field.encoding is Encoding.JSON:
        value = f"to_json({value})"
    elif field.encoding is Encoding.VARIANT:
        parts = f"variant_to_parquet_variant({value})::struct(metadata blob, value blob)"
        value = f"if({value} is null, null, ({parts}).metadata || ({parts}).value)"
    return f"cast({value} as {field.stored_type})"


def decoded(field: Field, stored: str) -> str:
    """Return the SQL that turns what files hold into something that casts to the column's type."""
    if field.encoding is Encoding.JSON:
        return f"{stored}::json"
    return f"variant_bytes_to_variant({stored})" if field.encoding is Encoding.VARIANT else stored


def _keeps(connection: duck.Connection, query: str, field: Field) -> bool:
    value = duck.quote(field.name)
    again = f"try(cast({decoded(field, encoded(field, value))} as {field.type}))"
    try:
        return not connection.execute(
            f"select 1 from ({query}) where {again} is distinct from {value} limit 1"
        ).fetchall()
    except duckdb.BinderException:  # the encoding is not for this type
        return False
