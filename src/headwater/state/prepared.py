"""Statements that a run makes for every table or partition, compiled once for SQLite's driver.

SQLAlchemy's work on each call, and on each row of parameters, takes several times as long as SQLite's own.
With PostgreSQL the round trip costs more, so the statement goes the usual way.
"""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple, cast

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

Values = Mapping[str, Any]
_SQLITE = sqlite.dialect()


class _Parameter(NamedTuple):
    name: str
    fixed: object  # its value, if the statement has one of its own
    convert: Callable[[Any], Any] | None


class Prepared:
    """A statement with no expanding parameter. Keep it in a constant, since it is compiled when first used."""

    def __init__(self, statement: sa.Select[Any] | sa.Insert | sa.Update | sa.Delete) -> None:
        self.statement = statement

    def execute_many(self, connection: sa.Connection, rows: Sequence[Values]) -> None:
        """Run it in a transaction that has begun, once for each row of values. All rows must have the same keys."""
        if not rows:
            return
        if connection.dialect.name != "sqlite":
            connection.execute(self.statement, rows)
            return
        sql, parameters = self._bound(rows)
        try:
            cast("sqlite3.Connection", connection.connection.driver_connection).executemany(sql, parameters)
        except sqlite3.Error as error:
            raise DBAPIError.instance(sql, None, error, sqlite3.Error) from None

    def rows_from_sqlite(self, engine: sa.Engine, values: Values) -> list[Any] | None:
        """Return a query's rows as the driver has them, or None if it fails, so that the usual way explains why."""
        sql, (parameters,) = self._bound([values])
        with suppress(sqlite3.Error), closing(engine.raw_connection()) as connection:
            return (
                cast("sqlite3.Connection", connection.driver_connection).execute(sql, parameters).fetchall()
            )
        return None

    def _bound(self, rows: Sequence[Values]) -> tuple[str, list[tuple[Any, ...]]]:
        sql, parameters = _compiled(self, tuple(rows[0]))
        columns: list[Iterable[Any]] = []
        for name, fixed, convert in parameters:
            column = map(itemgetter(name), rows) if name in rows[0] else repeat(fixed, len(rows))
            columns.append(map(convert, column) if convert else column)
        return sql, list(zip(*columns, strict=True)) or [()]


@cache
def _compiled(prepared: Prepared, keys: tuple[str, ...]) -> tuple[str, list[_Parameter]]:
    compiled = prepared.statement.compile(dialect=_SQLITE, column_keys=list(keys))
    values = compiled.construct_params(dict.fromkeys(keys))  # refuses a parameter that has no value
    assert values is not None
    return compiled.string, [
        _Parameter(
            name, values[name], compiled.binds[name].type.dialect_impl(_SQLITE).bind_processor(_SQLITE)
        )
        for name in compiled.positiontup or ()
    ]
