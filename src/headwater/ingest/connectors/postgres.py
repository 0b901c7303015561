"""Reads PostgreSQL values without loss. A value that has no exact Python type is kept as the server's text."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader, Transformer
from psycopg.pq import Format
from psycopg.types.string import TextLoader

from headwater.project.columns import Column

_TYPES = psycopg.postgres.types
_RANGES = [
    f"{of}{kind}" for of in ("int4", "int8", "num", "date", "ts", "tstz") for kind in ("range", "multirange")
]
_SESSION = "set local DateStyle = ISO; set local extra_float_digits = 2"


class _Moment(Loader):
    """Loads a date or a time, or its text if it is `infinity`, `24:00:00` or outside the years 1 to 9999."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        self._stock = Transformer().get_loader(oid, Format.TEXT)

    def load(self, data: Buffer) -> object:
        try:
            value = self._stock.load(data)
            # In UTC, an answer's bytes do not depend on the zone in which the query ran.
            return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value
        except (psycopg.DataError, OverflowError):
            return bytes(data).decode()


class _Numeric(Loader):
    """Loads a number digit for digit. JSON has no NaN or Infinity, so they stay text."""

    def load(self, data: Buffer) -> object:
        text = bytes(data).decode()
        return Decimal(text) if text[-1].isdigit() else text


def prepare(connection: sa.Connection) -> None:
    """Set up a connection for one transaction, whatever the server's and the role's defaults are."""
    connection.exec_driver_sql(_SESSION)
    adapters = _driver(connection).adapters
    for name in ("interval", *_RANGES):
        adapters.register_loader(name, TextLoader)
    for name in ("date", "time", "timetz", "timestamp", "timestamptz"):
        adapters.register_loader(name, _Moment)
    adapters.register_loader("numeric", _Numeric)


def conversions(
    connection: sa.Connection, types: Sequence[Any], columns: Sequence[Column | None]
) -> dict[int, Callable[[Any], object]]:
    """Return, by position, what turns the server's text into the kind of value that the contract declares."""
    found: dict[int, Callable[[Any], object]] = {}
    for position, (oid, column) in enumerate(zip(types, columns, strict=True)):
        if column and column.is_number and oid == _TYPES["money"].oid:
            found[position] = _amounts(
                connection.execute(sa.text("select scale(0::money::numeric)")).scalar_one()
            )
        elif column and column.items and _TYPES.get(oid) is None:  # an array of an enum, or of a domain
            loader = Transformer(_driver(connection)).get_loader(_TYPES["text"].array_oid, Format.TEXT)
            found[position] = _arrays(loader.load)
    return found


def _amounts(places: int) -> Callable[[str], Decimal]:
    """Return a parser for `money` text, which follows the server's locale but always has all its decimal places."""

    def amount(text: str) -> Decimal:
        digits = tuple(int(character) for character in text if character.isdecimal())
        return Decimal(("-" in text or "(" in text, digits, -places))

    return amount


def _arrays(load: Callable[[bytes], object]) -> Callable[[object], object]:
    return lambda value: load(value.encode()) if isinstance(value, str) and value.startswith("{") else value


def _driver(connection: sa.Connection) -> "psycopg.Connection[Any]":
    driver = connection.connection.dbapi_connection
    assert isinstance(driver, psycopg.Connection)
    return driver
