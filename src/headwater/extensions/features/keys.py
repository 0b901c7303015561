"""Converts the keys and times of requests to a view's types. Nothing is rounded to fit."""

import pyarrow as pa
import pyarrow.compute as pc

from headwater.extensions.features.transforms import plain
from headwater.ingest.values import Converter, Writing
from headwater.project.columns import Column
from headwater.project.errors import UsageError, suggest
from headwater.project.features import is_time

_WHOLE = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")
_EXACT_IN_A_DOUBLE = 2**53


def column_of(requests: pa.Table, name: str, purpose: str) -> pa.ChunkedArray:
    found = [own for own in requests.column_names if own.lower() == name.lower()]
    if not found:
        known = suggest(name, requests.column_names) or f" They have {', '.join(requests.column_names[:12])}."
        raise UsageError(f"The requests have no column '{name}', {purpose}.{known}")
    values = requests[found[0]]
    return pa.chunked_array([plain(values)]) if pa.types.is_dictionary(values.type) else values


def moments(requests: pa.Table, at: str, timezone: str) -> pa.ChunkedArray:
    return _times(at, column_of(requests, at, "which is to give their times"), timezone)


def keys(requests: pa.Table, name: str, kind: str, view: str, timezone: str) -> pa.ChunkedArray:
    values = column_of(requests, name, f"which is the entity of {view}")
    if is_time(kind):
        return _times(name, values, timezone)
    if values.null_count == len(values):
        return pa.chunked_array([pa.nulls(len(values), pa.string())])
    if kind == "BOOLEAN":  # a cast would make true of any number but 0
        return _read(name, values, "boolean", timezone)
    if _is_text(values):
        return _read(name, values, "bigint", timezone) if kind in _WHOLE else values
    is_inexact = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    if (kind in _WHOLE and is_inexact) or (kind.endswith("INT") and pa.types.is_floating(values.type)):
        return _whole(name, values)
    if kind == "VARCHAR":
        raise UsageError(
            f"The requests' {name} is {values.type}, and in {view} it is text. Read it as text, "
            "since a number has lost any leading zeros."
        )
    return values


def _times(name: str, values: pa.ChunkedArray, timezone: str) -> pa.ChunkedArray:
    if _is_text(values) or values.null_count == len(values):
        return _read(name, values, "timestamp", timezone)
    if pa.types.is_date(values.type):
        return values
    if not pa.types.is_timestamp(values.type):
        raise UsageError(f"The requests' {name} is {values.type}, and must be a date or a timestamp.")
    if values.type.unit == "ns":  # DuckDB would take the nearest microsecond, which may be yet to come
        floored = pc.floor_temporal(values.cast(pa.timestamp("ns")), unit="microsecond")
        return floored.cast(pa.timestamp("us", values.type.tz))
    return values


def _is_text(values: pa.ChunkedArray) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def _read(name: str, values: pa.ChunkedArray, kind: str, timezone: str) -> pa.ChunkedArray:
    """Parse values as a source's column of this type would be parsed."""
    text = values.cast(pa.string()).combine_chunks()
    read = Converter({name: Column(type=kind)}, Writing(timezone, ("",))).convert({name: text})[name]
    if read.problems is not None and read.problems.null_count < len(text):
        row = pc.index(read.problems.is_valid(), True).as_py()
        raise UsageError(f"In request {row + 1:,}, {name} {read.problems[row].as_py()}.")
    return pa.chunked_array([read.values])


def _whole(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return values as integers. pandas turns integers into floats when there is a null among them."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        if (pc.max(pc.abs(values)).as_py() or 0) >= _EXACT_IN_A_DOUBLE:
            raise UsageError(f"The requests' {name} holds floats too large to be exact. Read it as integers.")
    try:
        return values.cast(pa.int64())
    except pa.ArrowInvalid:
        raise UsageError(f"The requests' {name} has fractions, and the entity is a whole number.") from None
