"""A table's columns, how each is stored, and how they may change."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from itertools import count
from typing import cast

import duckdb
from duckdb.sqltypes import DuckDBPyType

from headwater.lake.duck import quote

_NATIVE = {"boolean", "integer", "bigint", "float", "double", "decimal", "date", "time", "timestamp"}
_NATIVE |= {"timestamp with time zone", "uuid", "blob"}
# Iceberg lacks these types, so files hold the nearest one. Anything else is kept as text.
_STAND_INS = {
    **dict.fromkeys(("tinyint", "smallint", "utinyint", "usmallint"), "INTEGER"),
    **dict.fromkeys(("hugeint", "uhugeint"), "DECIMAL(38,0)"),
    **dict.fromkeys(("timestamp_s", "timestamp_ms", "timestamp_ns"), "TIMESTAMP"),
    "uinteger": "BIGINT",
    "ubigint": "DECIMAL(20,0)",
}
_NUMBERS = {"tinyint", "smallint", "integer", "bigint", "hugeint", "float", "double", "decimal"}
_NUMBERS |= {"utinyint", "usmallint", "uinteger", "ubigint"}
_WIDENINGS = (("TINYINT", "SMALLINT", "INTEGER", "BIGINT"), ("FLOAT", "DOUBLE"))


class Encoding(StrEnum):
    """How files hold a column's values. A column takes the first that keeps them all exactly."""

    NEAREST = "nearest"  # its own type, or the stand-in
    TEXT = "text"  # text in place of the stand-ins that hold fewer digits
    JSON = "json"
    VARIANT = "variant"  # the bytes of Parquet's variant encoding


_FEWER_DIGITS = ("hugeint", "uhugeint", "timestamp_ns")
_WHOLE_VALUE = {Encoding.JSON: "VARCHAR", Encoding.VARIANT: "BLOB"}


@dataclass(frozen=True)
class Field:
    """A column with its Iceberg field id. Its nested fields take the ids that follow, depth first."""

    id: int
    name: str
    type: str  # DuckDB's name for it
    encoding: Encoding = Encoding.NEAREST
    collation: str = ""  # as DuckDB writes it after COLLATE

    @property
    def stored_type(self) -> str:
        return stored_type(self.type, self.encoding)


@dataclass(frozen=True)
class Schema:
    """A table's columns. Files are matched to them by field id, so a column can be renamed without a rewrite."""

    fields: tuple[Field, ...] = ()
    last_id: int = 0  # ids are never reused, so a column that is dropped and added again starts empty

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def types(self) -> dict[str, str]:
        return {field.name: field.type for field in self.fields}

    @property
    def collations(self) -> dict[str, str]:
        return {field.name: field.collation for field in self.fields if field.collation}

    def collated(self, collations: Mapping[str, str]) -> "Schema":
        """Return the schema with just these collations."""
        return replace(
            self, fields=tuple(replace(f, collation=collations.get(f.name, "")) for f in self.fields)
        )

    def evolve(
        self,
        columns: Mapping[str, str],
        *,
        keep_wider: bool = False,
        keep_missing: bool = False,
        renames: Mapping[str, str] = {},
        encodings: Mapping[str, Encoding] = {},
    ) -> "Schema":
        """Return the next schema, which holds `columns`. A column that Iceberg cannot widen gets a new id.

        `keep_wider` keeps a column's old type if that is the wider, and `keep_missing` keeps the columns that
        `columns` lacks. `encodings` has the simplest encoding that each column's values need.
        """
        existing = {renames.get(field.name, field.name).lower(): field for field in self.fields}
        fields, last_id = [], self.last_id
        for name, kind in columns.items():
            old = existing.pop(name.lower(), None)
            if kind == '"NULL"':
                kind = old.type if old else "INTEGER"
            encoding = encodings.get(name, Encoding.NEAREST)
            if old and keep_wider and old.type == kind:
                encoding = max(encoding, old.encoding, key=list(Encoding).index)
            if old and old.encoding is not encoding:
                old = None
            if old and (wider := _wider(old.type, kind)) and (keep_wider or wider == kind):
                fields.append(replace(old, name=name, type=wider))
            else:
                fields.append(Field(last_id + 1, name, kind, encoding))
                last_id += 1 + _nested_count(parse_type(kind))
        return Schema((*fields, *(existing.values() if keep_missing else ())), last_id)

    def retyped_since(self, earlier: "Schema", renames: Mapping[str, str] = {}) -> list[str]:
        """Return the columns whose values in files of the earlier schema cannot be read under this one."""
        ids = {renames.get(field.name, field.name).lower(): field.id for field in earlier.fields}
        return [field.name for field in self.fields if ids.get(field.name.lower(), field.id) != field.id]

    def reencoded_since(self, earlier: "Schema") -> list[str]:
        """Return the columns that have kept their type, and that files now hold in another way."""
        before = {(field.name, field.type): field.encoding for field in earlier.fields}
        return [f.name for f in self.fields if before.get((f.name, f.type), f.encoding) is not f.encoding]

    def field_ids(self) -> str:
        """Return the FIELD_IDS option of DuckDB's COPY."""
        entries = (f"{quote(f.name)}: {_ids(parse_type(f.stored_type), count(f.id))}" for f in self.fields)
        return "{" + ", ".join(entries) + "}"


@cache
def parse_type(name: str) -> DuckDBPyType:
    return duckdb.sqltype(name)


def is_number(name: str) -> bool:
    return parse_type(name).id in _NUMBERS


def nested(kind: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    """Return the names and types of a nested type's children, or nothing for any other type."""
    children = cast("list[tuple[str, DuckDBPyType]]", kind.children if kind.id in _NESTING else [])
    return [("element", children[0][1])] if kind.id in ("list", "array") else children


_NESTING = ("list", "array", "struct", "map")


def leaves(kind: DuckDBPyType) -> set[str]:
    """Return the ids of the types at the bottom of a nested type, or that of any other."""
    return set[str]().union(*(leaves(child) for _, child in nested(kind))) or {kind.id}


@cache
def stored_type(name: str, encoding: Encoding = Encoding.NEAREST) -> str:
    """Return the type in which Parquet files hold a column of this DuckDB type."""
    kind = parse_type(name)
    if encoding in _WHOLE_VALUE:
        return _WHOLE_VALUE[encoding]
    if encoding is Encoding.TEXT and kind.id in _FEWER_DIGITS:
        return "VARCHAR"
    inner = [(child, stored_type(str(child_type), encoding)) for child, child_type in nested(kind)]
    if kind.id == "struct" and inner:
        return f"STRUCT({', '.join(f'{quote(child)} {stored}' for child, stored in inner)})"
    if kind.id == "map":
        return f"MAP({inner[0][1]}, {inner[1][1]})"
    if inner:
        return f"{inner[0][1]}[]"
    return name if kind.id in _NATIVE else _STAND_INS.get(kind.id, "VARCHAR")


def _nested_count(kind: DuckDBPyType) -> int:
    return sum(1 + _nested_count(child) for _, child in nested(kind))


def _ids(kind: DuckDBPyType, ids: Iterator[int]) -> str:
    own = next(ids)
    inner = [f"{quote(name)}: {_ids(child, ids)}" for name, child in nested(kind)]
    return f"{{__duckdb_field_id: {own}, {', '.join(inner)}}}" if inner else str(own)


def _wider(old: str, new: str) -> str | None:
    if old == new:
        return old
    for order in _WIDENINGS:
        if old in order and new in order:
            return max(old, new, key=order.index)
    before, after = (re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind) for kind in (old, new))
    if before and after and before[2] == after[2]:
        return old if int(before[1]) > int(after[1]) else new
    return None
