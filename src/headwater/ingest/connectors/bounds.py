"""Binds `:start` and `:end` in a source's query.

A time with no zone is compared in the zone in which the contract reads its column.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import count
from typing import Any, cast
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlglot import exp

from headwater.ingest.fetch_errors import RequestRefused
from headwater.ingest.moments import ORDERS, column_readings, moment_readings
from headwater.ingest.problems import BadValue
from headwater.lineage.tracing.sql_parser import parse
from headwater.lineage.tracing.values import Untraceable
from headwater.project.columns import Column
from headwater.project.contracts import Contract
from headwater.project.days import shift, start_of
from headwater.project.sql_parameters import for_sqlalchemy, parameters_in, replace_parameters

_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.EQ, exp.NEQ, exp.Between)
_SQLITE_CONVERSIONS = ("datetime", "julianday", "unixepoch")
_SQLITE_CHOICES = ("coalesce", "ifnull", "max", "min")


@dataclass(frozen=True)
class _Use:
    """One place where the query has `:start` or `:end`."""

    parameter: exp.Placeholder
    comparison: exp.Expr
    columns: list[exp.Column]

    @property
    def is_bare(self) -> bool:
        """Whether the bound is compared as it is, and not passed to a function."""
        return all(isinstance(node, exp.Paren) for node in self.above(self.parameter))

    def above(self, node: exp.Expr) -> Iterator[exp.Expr]:
        """Yield the expressions between a node and the comparison."""
        while (parent := node.parent) is not None and parent is not self.comparison:
            yield (node := parent)


class Bounds:
    """Runs a contract's query for one day, on a database that has date and time types."""

    problem: str | None = None  # why the query failed, where the database cannot say

    def __init__(self, contract: Contract, timezone: str, dialect: str) -> None:
        self._contract, self._timezone, self._dialect = contract, timezone, dialect

    @cached_property
    def zone(self) -> str:
        """The zone of the columns that `:start` and `:end` are compared with, in which the query is to run."""
        zones = {
            self._zone_of(column): column.name
            for use in self._uses
            for column in use.columns
            if (declared := self._declared(column)) and declared.is_temporal
        }
        if len(zones) > 1:
            listed = " and ".join(f"{name} in {zone}" for zone, name in zones.items())
            raise RequestRefused(
                f"the query compares :start or :end with {listed}, and a query runs in one time zone. "
                "Give those columns the same 'timezone', or convert them in the query"
            )
        has_bounds = parameters_in(self._query) & {"start", "end"}
        return next(iter(zones), self._usual_zone if has_bounds else self._timezone)

    def execute(self, connection: sa.Connection, day: date | None) -> sa.CursorResult[Any]:
        return connection.execute(_streaming(self._query), self._values(day))

    @property
    def _query(self) -> str:
        assert self._contract.sql is not None
        return self._contract.sql.query

    def _values(self, day: date | None) -> dict[str, object]:
        if day is None:
            return {}
        # Some drivers drop a time's offset, and leave the time as the clock of that zone shows it.
        moments = {name: at.astimezone(ZoneInfo(self.zone)) for name, at in self._moments(day).items()}
        return {"date": day, "next_date": shift(day, 1), **moments}

    def _moments(self, day: date) -> dict[str, datetime]:
        return {"start": start_of(day, self._timezone), "end": start_of(shift(day, 1), self._timezone)}

    @cached_property
    def _numbered(self) -> str:
        """The query with `:start_0`, `:end_1` and so on, which tell the uses of a parameter apart."""
        numbers = count()
        return replace_parameters(self._query, lambda name: f"(:{name}_{next(numbers)})")

    @cached_property
    def _tree(self) -> exp.Expr | None:
        with suppress(Untraceable):
            return parse(self._numbered, self._dialect)
        return None

    @cached_property
    def _uses(self) -> list[_Use]:
        return [
            _Use(parameter, comparison, list(comparison.find_all(exp.Column)))
            for parameter in (self._tree.find_all(exp.Placeholder) if self._tree else ())
            if parameter.name.startswith(("start_", "end_"))
            and (
                comparison := parameter.find_ancestor(
                    *_COMPARISONS, exp.ArrayContainsAll, exp.ArrayContainedBy
                )
            )
        ]

    def _declared(self, column: exp.Column) -> Column | None:
        """Return the contract's column for one of the query's, which may be selected under another name."""
        aliases = [
            alias.alias
            for alias in column.root().find_all(exp.Alias)
            if isinstance(alias.this, exp.Column) and alias.this.name.lower() == column.name.lower()
        ]
        name = next(filter(None, map(self._contract.column_named, (column.name, *aliases))), None)
        return self._contract.columns[name] if name else None

    def _zone_of(self, column: exp.Column) -> str:
        declared = self._declared(column)
        return (declared.timezone or self._timezone) if declared else self._usual_zone

    @cached_property
    def _usual_zone(self) -> str:
        """The zone of a column that the contract lacks: the only one that the contract names, or else the project's."""
        named = {column.timezone for column in self._contract.columns.values() if column.timezone}
        return named.pop() if len(named) == 1 else self._timezone


class SqliteBounds(Bounds):
    """Runs a contract's query for one day, on SQLite.

    SQLite has no type for times, and would compare their text. So both sides are first rewritten in UTC.
    """

    def execute(self, connection: sa.Connection, day: date | None) -> sa.CursorResult[Any]:
        uses = [use for use in self._uses if _compares_whole_times(use)]
        # BETWEEN has two bounds, and one that is not bare comes last here.
        uses.sort(key=lambda use: not use.is_bare)
        columns = {_span(column): (column, use.is_bare) for use in uses for column in use.columns}
        database, query = cast(sqlite3.Connection, connection.connection.dbapi_connection), self._numbered
        for (start, end), (column, is_bare) in sorted(columns.items(), reverse=True):
            reader = _TimeReader(self._contract, self._declared(column), self._zone_of(column), is_bare)
            self._register(database, f"headwater_utc_{start}", column.name, reader)
            written = query[start:end]
            read = f"headwater_utc_{start}({written})"
            if day and is_bare and not (reader.column and reader.column.format):
                read = f"(case when {_is_far_from(day, written)} then {written} else {read} end)"
            query = query[:start] + read + query[end:]
        return connection.execute(_streaming(query), self._texts(day) if day else {})

    def _register(
        self, database: sqlite3.Connection, function: str, column: str, reader: "_TimeReader"
    ) -> None:
        def read(value: object) -> Any:
            try:
                return reader.in_utc(value)
            except (BadValue, OverflowError):
                # The driver drops a function's error, and reports only that there was one.
                self.problem = (
                    f"{column} is compared with :start or :end, and has a value that is not clearly a time. "
                    "Set that column's 'format' or 'null_values' in the contract"
                )
                raise

        database.create_function(function, 1, read, deterministic=True)

    def _texts(self, day: date) -> dict[str, object]:
        moments, uses = self._moments(day), {use.parameter.name: use for use in self._uses}
        plain = {"date": str(day), "next_date": str(shift(day, 1))}
        texts: dict[str, object] = {}

        def bind(name: str) -> str:
            key = f"{name}_{len(texts)}"
            texts[key] = plain[name] if name in plain else self._spelled(moments[name], uses.get(key))
            return key

        replace_parameters(self._query, bind)
        return texts

    def _spelled(self, moment: datetime, use: _Use | None) -> str:
        if use is None:
            return str(moment)
        if _compares_whole_times(use) or "'unixepoch'" in use.comparison.sql():
            return _wall_clock(moment, "UTC")
        if use.is_bare or any(node.name.lower() == "date" for node in use.above(use.parameter)):
            return _wall_clock(moment, self._zone_of(use.columns[0]) if use.columns else self._timezone)
        return str(moment)


@dataclass(frozen=True)
class _TimeReader:
    """Reads the values of one SQLite column as the contract does."""

    contract: Contract
    column: Column | None
    zone: str
    is_bare: bool  # if not, the query converts the bound itself, as to a number

    def in_utc(self, value: object) -> object:
        if value is None or not (self.is_bare or isinstance(value, str)):
            return value
        text = str(value).strip()
        if text in self._null_values:
            return None
        moment = self._moment(text)
        return _wall_clock(moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self.zone)), "UTC")

    @cached_property
    def _null_values(self) -> set[str]:
        own = self.column.null_values if self.column else ()
        return {*own, *self.contract.null_values, *self.contract.non_text_null_values}

    def _moment(self, text: str) -> datetime:
        formats = self.column.format if self.column else ()
        if not formats and text[4:5] == "-":
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        order = None if formats else ORDERS.get(self.contract.dates)
        found = column_readings(text, self.column) if self.column else moment_readings(text, ())
        readings = {at for style, at in found.items() if order in (None, style)}
        if len(readings) != 1:
            raise BadValue("is not clearly a time")
        return readings.pop()


def _streaming(query: str) -> sa.TextClause:
    return sa.text(for_sqlalchemy(query)).execution_options(yield_per=10_000)


def _compares_whole_times(use: _Use) -> bool:
    """Whether each column reaches the comparison as the time that it holds, and the bound does too."""

    def keeps_time(node: exp.Expr) -> bool:
        name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
        is_conversion = name in _SQLITE_CONVERSIONS and len(node.expressions) == 1
        is_seconds = name == "strftime" and [e.name for e in node.expressions[:-1]] == ["%s"]
        return isinstance(node, exp.Paren) or is_conversion or is_seconds or name in _SQLITE_CHOICES

    is_cut_to_a_date = any(node.name.lower() == "date" for node in use.above(use.parameter))
    paths = (node for column in use.columns for node in use.above(column))
    return bool(use.columns) and not is_cut_to_a_date and all(map(keeps_time, paths))


def _is_far_from(day: date, column: str) -> str:
    """Return a SQL test for an ISO time so far from the day that comparing text will do, without calling Python."""
    near = f"{column} between '{shift(day, -3)}' and '{shift(day, 4)}'"
    return f"not {near} and {column} glob '[0-9][0-9][0-9][0-9]-[0-9][0-9]-*'"


def _span(column: exp.Column) -> tuple[int, int]:
    return column.parts[0].meta["start"], column.parts[-1].meta["end"] + 1


def _wall_clock(moment: datetime, zone: str) -> str:
    return str(moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None))
