"""The names by which a suite may give a column's type: those of DuckDB, contracts, SQLAlchemy, pandas and Spark."""

import re
from collections.abc import Callable, Collection
from functools import cache

import duckdb

from headwater.checks.values import INSTANT, SIGNED, WALL_CLOCK, WHOLE
from headwater.lake.schemas import parse_type
from headwater.project.columns import SQL_TYPES

_TEXT = ("varchar", "enum")
_FLOATS = ("float", "double")
_TIMESTAMPS = (INSTANT, *WALL_CLOCK)
_LISTS = ("list", "array")
_OBJECTS = (*_TEXT, *_LISTS, "uuid", "decimal", "date", "time", "blob", "struct", "map")

# Each line has names, and the ids of the DuckDB types that they cover. These are told apart by case:
# numpy's int8 has one byte, and SQL's INT8 has eight.
_EXACT: dict[str, Collection[str]] = {
    # pandas reads every whole number in a CSV file as int64, and every other number as float64.
    "int long int_ int64 Int64 Int64Dtype": SIGNED,
    "float float_ float64 Float64 Float64Dtype": ("double", "decimal"),
    "int8 Int8 Int8Dtype ByteType": ("tinyint",),
    "Integer": WHOLE,
    "Float": _FLOATS,
    "Numeric": (*_FLOATS, "decimal"),
    "Timestamp": _TIMESTAMPS,
    "object object_ O": _OBJECTS,
}
_ANY_CASE: dict[str, Collection[str]] = {
    "smallint smallinteger": ("tinyint", "smallint", "utinyint"),
    "int16 int16dtype shorttype": ("smallint",),
    "integer": ("integer", "usmallint"),
    "int32 int32dtype integertype": ("integer",),
    "bigint biginteger": ("bigint", "uinteger", "hugeint", "ubigint"),
    "longtype": ("bigint",),
    "uint8": ("utinyint",),
    "float": _FLOATS,
    "float32 float32dtype floattype": ("float",),
    "double_precision doubletype float64": ("double",),
    "decimal numeric decimaltype": ("decimal",),
    "number": (*WHOLE, *_FLOATS, "decimal"),
    "varchar text string str str_ string_types unicode unicodetext stringdtype stringtype": _TEXT,
    "enum category categoricaldtype categoricaldtypetype": ("enum",),
    "bool_ booleandtype booleantype": ("boolean",),
    "datetype": ("date",),
    "timestamp datetime timestamptype": _TIMESTAMPS,
    "datetime64": (*_TIMESTAMPS, "date"),
    "datetimetzdtype timestamp_tz timestamp_ltz": (INSTANT,),
    "timestampntztype timestamp_ntz": WALL_CLOCK,
    "timedelta timedelta64 daytimeintervaltype": ("interval",),
    "bytes largebinary binarytype": ("blob",),
    "list array arraytype ndarray": _LISTS,
    "struct structtype": ("struct",),
    "map maptype": ("map",),
    "dict": ("struct", "map"),
}
_UNIT = re.compile(r"(?<=64)\[\w+(?P<zone>,.*)?\]$")


@cache
def type_test(name: str) -> Callable[[str], bool] | None:
    """Return a test of whether a DuckDB type goes by this name, or None if no type does."""
    if unit := _UNIT.search(name):
        name = "DatetimeTZDtype" if unit["zone"] else name[: unit.start()]
    name = name.removesuffix("()")
    for table, key in ((_EXACT, name), (_ANY_CASE, name.lower())):
        if ids := next((ids for names, ids in table.items() if key in names.split()), None):
            return lambda kind: parse_type(kind).id in ids
    try:
        meant = str(parse_type(SQL_TYPES.get(name) or re.sub(r"^DecimalType", "decimal", name)))
    except duckdb.Error:
        return None
    return lambda kind: str(parse_type(kind)) == meant
