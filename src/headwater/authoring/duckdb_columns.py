"""Converts DuckDB's column types to a contract's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from headwater.lake.schemas import nested, parse_type
from headwater.project.columns import SQL_TYPES, Column, header_key

_SAME = {kind: name for name, kind in SQL_TYPES.items()}
# For a type that contracts lack, the nearest one that holds all its values. Any other type is loaded as text.
_NEAREST = {
    **dict.fromkeys(("tinyint", "smallint", "utinyint", "usmallint"), "integer"),
    **dict.fromkeys(("hugeint", "uhugeint"), "decimal(38,0)"),
    **dict.fromkeys(("timestamp_s", "timestamp_ms", "timestamp_ns"), "timestamp_ntz"),
    "uinteger": "bigint",
    "ubigint": "decimal(20,0)",
    "float": "double",
    "map": "json",
}


@dataclass
class TableDescription:
    """The part of a contract that says where a table is and what it holds."""

    settings: dict[str, Any]
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)  # by the name that dbt knows
    to_do: list[str] = field(default_factory=list)  # what the user must still decide

    def add_columns(self, types: Mapping[str, str]) -> None:
        """Add columns, given their DuckDB types, with a note for each that a contract loads as another type."""
        for name, kind in types.items():
            self.columns[name] = _column(parse_type(kind))
            loaded = parse_type(Column.model_validate(self.columns[name]).sql_type)
            if str(loaded) != str(parse_type(kind)):
                self.to_do.append(
                    f"{name} is {kind} for plain dbt, and loads as {loaded}. Cast it if need be."
                )


def with_allowed_names(columns: Mapping[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return the columns, with those that start with _ renamed, since a contract reserves such names.

    The original name becomes an alias, so dbt still sees it.
    """
    taken, renamed = set(map(header_key, columns)), {}
    for name, column in columns.items():
        own = name
        if name.startswith("_"):
            own = name.lstrip("_") or "column"
            while header_key(own) in taken:
                own = f"source_{own}"
            taken.add(header_key(own))
        renamed[own] = column if own == name else column | {"aliases": [name]}
    return renamed


def _column(kind: DuckDBPyType) -> dict[str, Any]:
    if kind.id in ("list", "array"):
        return {"type": "list", "items": _column(nested(kind)[0][1])}
    if kind.id == "struct":
        return {"type": "struct", "columns": {name: _column(inner) for name, inner in nested(kind)}}
    if kind.id == "decimal":
        return {"type": str(kind).lower()}
    return {"type": _SAME.get(str(kind)) or _NEAREST.get(kind.id, "text")}
