"""A translated expression, and the refusal to translate one."""

import math
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any

from headwater.spark.sail.types import VOID


class NeedsSpark(BaseException):
    """A plan has something that is not listed for Sail.

    It derives from BaseException, so that a job's own `except Exception` lets it pass.
    """

    def __init__(self, operation: str, place: str = "") -> None:
        super().__init__(operation)
        self.operation, self.place = operation, place

    def __str__(self) -> str:
        return f"{self.operation} ({self.place})" if self.place else self.operation


class ValueKind(StrEnum):
    """Whether an expression is computed for each row, aggregates rows, uses a window or generates rows."""

    ROW = "row"
    AGGREGATE = "aggregate"
    WINDOW = "window"
    GENERATOR = "generator"


@dataclass(frozen=True)
class TypedValue:
    """An expression translated for Sail, with the type that Spark would give it."""

    sql: str  # for Sail
    type: str  # as Spark would have it
    name: str | None = None  # of the column that Spark would make of it, where that is known
    literal: object = None
    kind: ValueKind = ValueKind.ROW
    columns: frozenset[str] = frozenset()  # those that it reads outside any aggregate
    unordered: bool = False  # a list whose items come in no fixed order


NULL = TypedValue("null", VOID)


def literal(node: Any) -> TypedValue:
    """Translate a literal of Spark Connect's protocol."""
    kind = node.WhichOneof("literal_type")
    value = getattr(node, kind)
    if kind == "null" and value.WhichOneof("kind") in (None, "null"):
        return NULL
    if kind == "boolean":
        return TypedValue(str(value).lower(), "boolean", literal=value)
    if kind == "integer":
        return TypedValue(str(value) if value > -(2**31) else f"cast('{value}' as int)", "int", literal=value)
    if kind == "long":
        return TypedValue(f"cast('{value}' as bigint)", "bigint", literal=value)
    if kind == "double":
        return TypedValue(
            f"cast('{'NaN' if math.isnan(value) else value}' as double)", "double", literal=value
        )
    if kind == "string":
        return TypedValue(quoted(value), "string", literal=value)
    if kind == "date":
        return TypedValue(f"date_from_unix_date({value})", "date")
    if kind == "timestamp":
        return TypedValue(f"timestamp_micros(cast('{value}' as bigint))", "timestamp")
    if kind == "decimal":
        return _decimal(value)
    raise NeedsSpark(f"a literal of type {kind}")


def quoted(text: str) -> str:
    escaped = (
        c if c.isprintable() and c not in "'\\" else f"\\u{ord(c):04x}" if ord(c) < 2**16 else c for c in text
    )
    return f"'{''.join(escaped)}'"


def _decimal(node: Any) -> TypedValue:
    number = Decimal(node.value)
    _, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int) or exponent > 0:
        raise NeedsSpark("a decimal literal with an exponent")
    scale = max(-exponent, node.scale)
    precision = max(len(digits), node.precision, scale)
    kind = f"decimal({precision},{scale})"
    return TypedValue(f"cast('{number:f}' as {kind})", kind, literal=number)
