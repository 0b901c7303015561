"""Turns a column into the texts or doubles that are profiled, in SQL or, to the same bits, from a file's own types."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from headwater.lake.schemas import is_number, parse_type

_EXACT_UP_TO = 2**53
_MOST_PLACES = 22  # the greatest power of ten that a double holds exactly


@cache
def kind_of(sql_type: str) -> str:
    """Return how a column of a DuckDB type is profiled. "clock" is a date or a time with no zone."""
    name = parse_type(sql_type).id
    if name == "timestamp with time zone":
        return "instant"
    if name == "date" or name.startswith("timestamp"):
        return "clock"
    if name in ("varchar", "enum", "boolean", "uuid") and sql_type != "JSON":
        return "text"
    return "number" if is_number(sql_type) else "other"


def as_sql(name: str, kind: str) -> str:
    """Return the SQL that converts a column."""
    if kind == "text":
        return f"{name}::varchar"
    if kind == "other":
        return f"case when {name} is not null then 0::double end"
    return f"{name}::double" if kind == "number" else f"try(epoch({name}))"


def from_stored(values: pa.ChunkedArray, kind: str) -> Any:
    """Return what `as_sql` would make of a column of a Parquet file, or None where that is not certain."""
    stored = values.type
    if kind == "text":
        return values.cast(pa.string()) if stored in (pa.string(), pa.bool_()) else None
    if kind == "other":
        return np.where(values.is_valid().to_numpy(), 0.0, np.nan)
    if kind == "number" and (pa.types.is_integer(stored) or pa.types.is_floating(stored)):
        return values.to_numpy().astype(float, copy=False)
    if kind == "number" and pa.types.is_decimal128(stored) and stored.scale <= _MOST_PLACES:
        return _decimals(values.combine_chunks())
    if stored == pa.date32():
        days = values.cast(pa.int32()).to_numpy().astype(float)
        return None if (np.abs(days) > 10**7).any() else days * 86_400
    return _seconds(values, kind) if pa.types.is_timestamp(stored) and stored.unit == "us" else None


def _decimals(values: pa.Array) -> Any:
    halves = np.frombuffer(values.buffers()[1], np.int64).reshape(-1, 2)[values.offset :][: len(values)]
    is_valid = values.is_valid().to_numpy(zero_copy_only=False)
    low, high = halves.T
    if (is_valid & ((high != low >> 63) | (low > _EXACT_UP_TO) | (low < -_EXACT_UP_TO))).any():
        return None
    return np.where(is_valid, low / 10.0**values.type.scale, np.nan)


def _seconds(values: pa.ChunkedArray, kind: str) -> Any:
    micros = values.cast(pa.int64()).to_numpy()
    if (np.abs(micros) >= _EXACT_UP_TO).any():  # after the year 2255 or before 1685, or infinite
        return None
    # DuckDB adds an instant's microseconds to its milliseconds, and that rounds twice.
    return micros / 1e6 if kind == "clock" else micros // 1000 / 1000 + micros % 1000 / 1e6
