"""Encodes an entity's timeline entries as bytes. Each value is decoded to the Python type that Arrow gave it."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgpack
import pyarrow as pa

from headwater.extensions.features.instants import in_utc

# One entry of a timeline: four times, in microseconds since 1970, and then the features.
Entry = Sequence[Any]
FROM_AT, UNTIL_AT, EVENT_AT, KNOWN_AT, FEATURES_AT = range(5)

_UTC = ZoneInfo("UTC")


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value, default=_extension, strict_types=True)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=lambda code, data: _READERS[code](data))


def in_force(entries: Sequence[Entry], at: int) -> Entry | None:
    """Return the entry that holds at a time, or None if none does."""
    for entry in reversed(entries):
        if entry[FROM_AT] <= at:
            return entry if entry[UNTIL_AT] is None or at <= entry[UNTIL_AT] else None
    return None


def python_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    column = in_utc(column)
    try:
        values: list[Any] = column.to_pylist()
    except OverflowError:
        import duckdb

        # Python has no date for 'infinity', and one such value must not stop every view from being served.
        with duckdb.connect() as connection:
            connection.execute("set TimeZone = 'UTC'")
            values = [value for (value,) in connection.from_arrow(pa.table({"value": column})).fetchall()]
    return values


def _timestamp(data: bytes) -> Any:
    import pandas as pd

    return pd.Timestamp(data.decode())


# Not pickle: whoever could write to the store could then run code in every reader.
_KINDS: dict[str, tuple[Callable[[Any], bytes], Callable[[bytes], Any]]] = {
    "Decimal": (lambda v: str(v).encode(), lambda data: Decimal(data.decode())),
    "date": (lambda v: str(v).encode(), lambda data: date.fromisoformat(data.decode())),
    "time": (lambda v: str(v).encode(), lambda data: time.fromisoformat(data.decode())),
    "datetime": (lambda v: str(v).encode(), lambda data: _in_utc(datetime.fromisoformat(data.decode()))),
    "Timestamp": (lambda v: str(v).encode(), _timestamp),
    "UUID": (lambda v: v.bytes, lambda data: UUID(bytes=data)),
    "tuple": (lambda v: pack(list(v)), lambda data: tuple(unpack(data))),
    "MonthDayNano": (lambda v: pack(list(v)), lambda data: pa.MonthDayNano(unpack(data))),
}
_CODES = {name: code for code, name in enumerate(_KINDS)}
_READERS = [read for _, read in _KINDS.values()]


def _extension(value: object) -> Any:
    name = type(value).__name__
    return msgpack.ExtType(_CODES[name], _KINDS[name][0](value))


def _in_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=_UTC) if moment.tzinfo else moment
