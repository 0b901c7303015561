"""Reads DuckDB's parse tree. `json_serialize_sql` is public, but the nodes that it returns change between versions."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from duckdb import DuckDBPyConnection

_Node = dict[str, Any]

_BOUNDS_BELOW = ("COMPARE_EQUAL", "COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO")
_BOUNDS_ABOVE = ("COMPARE_EQUAL", "COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO")


@dataclass(frozen=True)
class DateFilter:
    """The inclusive bounds that a WHERE clause puts on a date column of one table. None means no bound."""

    table: str  # as schema.name, in lower case
    first: date | None
    last: date | None


def date_filters(connection: DuckDBPyConnection, sql: str, column: str) -> Iterator[DateFilter]:
    """Yield the bounds on `column` for each mention of a table in a SELECT that has a WHERE.

    A condition that is not understood gives no bound, so the bounds may be too wide but never too narrow.
    """
    quoted = sql.replace("'", "''")
    ((tree,),) = connection.execute(f"select json_serialize_sql('{quoted}')").fetchall()
    selects: list[_Node] = []

    def note(node: _Node) -> _Node:
        if node.get("type") == "SELECT_NODE" and node["where_clause"] and not node["sample"]:
            selects.append(node)
        return node

    with suppress(RecursionError):
        json.loads(tree, object_hook=note)
    for select in selects:
        for table in _tables(select["from_table"]):
            names = [[(table["alias"] or table["table_name"]).lower(), column]]
            names += [[column]] if table is select["from_table"] else []
            name = f"{table['schema_name']}.{table['table_name']}".lower()
            yield DateFilter(name, *_bounds(select["where_clause"], names))


def _tables(source: _Node) -> Iterator[_Node]:
    """Yield the tables in a FROM clause that can be pruned by its WHERE.

    An ASOF join, a positional join or a sample cannot be: rows that the filter drops decide which others are kept.
    """
    if source["sample"]:
        return
    if source["type"] == "BASE_TABLE" and not source["column_name_alias"]:
        yield source
    elif source["type"] == "JOIN" and source["ref_type"] in ("REGULAR", "CROSS") and not source["alias"]:
        yield from _tables(source["left"])
        if source["join_type"] not in ("SEMI", "ANTI"):
            yield from _tables(source["right"])


def _bounds(condition: _Node, names: list[list[str]]) -> tuple[date | None, date | None]:
    def is_column(node: _Node) -> bool:
        return node["type"] == "COLUMN_REF" and [name.lower() for name in node["column_names"]] in names

    kind = condition["type"]
    if kind == "CONJUNCTION_AND":
        firsts, lasts = zip(*(_bounds(child, names) for child in condition["children"]), strict=True)
        return max(filter(None, firsts), default=None), min(filter(None, lasts), default=None)
    if kind == "COMPARE_BETWEEN" and is_column(condition["input"]):
        return _day(condition["lower"]), _day(condition["upper"])
    if kind == "COMPARE_IN" and is_column(condition["children"][0]):
        days = [_day(child) for child in condition["children"][1:]]
        return (min(filter(None, days)), max(filter(None, days))) if all(days) else (None, None)
    if condition["class"] == "COMPARISON" and is_column(condition["left"]):
        day = _day(condition["right"])
        return day if kind in _BOUNDS_BELOW else None, day if kind in _BOUNDS_ABOVE else None
    return None, None


def _day(node: _Node) -> date | None:
    if node["class"] == "CAST" and node["type_expr"].get("type_name", "").lower() == "date":
        node = node["child"]
    if node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING":
        with suppress(ValueError):
            day = date.fromisoformat(node["literal"]["text"])
            return day if str(day) == node["literal"]["text"] else None
    return None
