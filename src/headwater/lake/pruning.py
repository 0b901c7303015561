"""The days that a query can need of each table, so that the others' files are not even listed.

It only saves time: DuckDB still applies the filter, and whatever is not understood here is left to it.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

from headwater.lake.duck import Connection, literal
from headwater.project.tables import DAY
from headwater.state.read_write_sets import EVERY_DAY, Span

Node = dict[str, Any]

_BOUNDS_BELOW = ("COMPARE_EQUAL", "COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO")
_BOUNDS_ABOVE = ("COMPARE_EQUAL", "COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO")


def needed_days(connection: Connection, sql: str, mentioned: Mapping[str, int]) -> dict[str, Span]:
    """Return, by table, the span of days that the query's filters allow.

    `mentioned` says how often the query names each table. A table is left out unless every mention has a filter.
    """
    ((tree,),) = connection.execute(f"select json_serialize_sql({literal(sql)})").fetchall()
    spans, selects = defaultdict(list), list[Node]()

    def note(node: Node) -> Node:
        if node.get("type") == "SELECT_NODE" and node["where_clause"] and not node["sample"]:
            selects.append(node)
        return node

    with suppress(RecursionError):
        json.loads(tree, object_hook=note)
    for select in selects:
        for table in _tables(select["from_table"]):
            names = [[(table["alias"] or table["table_name"]).lower(), DAY]]
            names += [[DAY]] if table is select["from_table"] else []
            name = f"{table['schema_name']}.{table['table_name']}".lower()
            spans[name].append(_span(select["where_clause"], names))
    covering = {
        name: (min(first for first, _ in found), max(last for _, last in found))
        for name, found in spans.items()
        if len(found) == mentioned.get(name)
    }
    return {name: span for name, span in covering.items() if span != EVERY_DAY}


def _tables(source: Node) -> Iterator[Node]:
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


def _span(condition: Node, names: list[list[str]]) -> Span:
    def is_day(node: Node) -> bool:
        return node["type"] == "COLUMN_REF" and [name.lower() for name in node["column_names"]] in names

    kind = condition["type"]
    if kind == "CONJUNCTION_AND":
        firsts, lasts = zip(*(_span(child, names) for child in condition["children"]), strict=True)
        return max(firsts), min(lasts)
    if kind == "COMPARE_BETWEEN" and is_day(condition["input"]):
        return _day(condition["lower"]) or date.min, _day(condition["upper"]) or date.max
    if kind == "COMPARE_IN" and is_day(condition["children"][0]):
        days = [_day(child) for child in condition["children"][1:]]
        return min(day or date.min for day in days), max(day or date.max for day in days)
    if condition["class"] == "COMPARISON" and is_day(condition["left"]) and (day := _day(condition["right"])):
        return day if kind in _BOUNDS_BELOW else date.min, day if kind in _BOUNDS_ABOVE else date.max
    return EVERY_DAY


def _day(node: Node) -> date | None:
    if node["class"] == "CAST" and node["type_expr"].get("type_name", "").lower() == "date":
        node = node["child"]
    if node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING":
        with suppress(ValueError):
            day = date.fromisoformat(node["literal"]["text"])
            return day if str(day) == node["literal"]["text"] else None
    return None
