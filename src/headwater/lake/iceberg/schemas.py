"""A table's schema in Iceberg's JSON form."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from duckdb.sqltypes import DuckDBPyType

from headwater.lake.iceberg.avro_schemas import Json
from headwater.lake.schemas import Field, Schema, nested, parse_type

_PRIMITIVES = {
    **{name: name for name in ("boolean", "float", "double", "date", "time", "timestamp", "uuid")},
    "integer": "int",
    "bigint": "long",
    "timestamp with time zone": "timestamptz",
    "blob": "binary",
    "varchar": "string",
}


def iceberg_schema(schema: Schema, schema_id: int) -> Json:
    fields = [_column(field) for field in schema.fields]
    return {"type": "struct", "fields": fields, "schema-id": schema_id, "identifier-field-ids": []}


@lru_cache(4096)
def _column(field: Field) -> Json:
    return _field(field.name, parse_type(field.stored_type), count(field.id))


def _field(name: str, kind: DuckDBPyType, ids: Iterator[int]) -> Json:
    own = next(ids)
    inner = [_field(child, child_type, ids) for child, child_type in nested(kind)]
    converted: Json | str
    if kind.id == "struct":
        converted = {"type": "struct", "fields": inner}
    elif kind.id == "list":
        converted = {"type": "list", **_part("element", inner[0]), "element-required": False}
    elif kind.id == "map":
        converted = {
            "type": "map",
            **_part("key", inner[0]),
            **_part("value", inner[1]),
            "value-required": False,
        }
    elif kind.id == "decimal":
        converted = "decimal({}, {})".format(*(size for _, size in kind.children))
    else:
        converted = _PRIMITIVES[kind.id]
    return {"id": own, "name": name, "type": converted, "required": False}


def _part(role: str, field: Json) -> Json:
    return {f"{role}-id": field["id"], role: field["type"]}
