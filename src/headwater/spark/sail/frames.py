"""A translated DataFrame: its plan for Sail, and the columns that Spark would see in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pyspark.sql.connect import proto

from headwater._compat.pyspark.protocol import Message
from headwater.spark.sail.operations import listing
from headwater.spark.sail.types import family
from headwater.spark.sail.values import TypedValue


@dataclass(frozen=True)
class TypedColumn:
    """A column of a translated frame, with the name and type that Spark would give it."""

    id: str  # its name in Sail's plan, which no other column has
    name: str
    type: str
    qualifier: str | None = None  # the alias of the frame that it came from

    def is_named(self, name: str) -> bool:
        return self.name.lower() == name.lower()

    @property
    def value(self) -> TypedValue:
        return TypedValue(self.id, self.type, self.name, columns=frozenset([self.id]))


@dataclass(frozen=True)
class Frame:
    """A DataFrame translated for Sail, with what is known about the order of its rows."""

    plan: Message
    columns: tuple[TypedColumn, ...]
    # By plan id, the columns of each frame that it was made from. One that is joined to itself is there twice.
    earlier: Mapping[int, Sequence[Sequence[TypedColumn]]] = field(default_factory=dict)
    is_sorted: bool = False  # the job put its rows in an order, on which a later step may rely
    is_stacked: bool = False  # Spark may have its rows in an order from a union, or from before a join
    is_one_row: bool = False
    filters_in_order: bool = False  # Spark would apply a filter on it before any that comes later

    def projected(self, columns: Sequence[TypedColumn], computed: Mapping[str, str] = {}) -> "Frame":
        """Return a projection onto these columns. `computed` has the SQL of the new ones, by id."""
        ids = dict.fromkeys(column.id for column in columns)
        selected = [named(computed[id], id) if id in computed else expression(id) for id in ids]
        plan = relation("project", input=self.plan, expressions=selected)
        return replace(self, plan=plan, columns=tuple(columns))

    def opaque(self, columns: Sequence[TypedColumn]) -> "Frame":
        """Return the same rows, with these columns hidden from Sail's optimiser so it moves no filter past them."""
        hidden = {
            column.id: f"case when rand() < 2 then {column.id} end"
            for column in columns
            if family(column.type) in (*listing().orderable, "array")
        }
        return self.projected(self.columns, hidden) if hidden else self

    def filtered(self, condition: str) -> "Frame":
        """Return the filtered frame.

        Sail would compute later columns before the filter, and fail on rows that it drops. A `rand` prevents
        that.
        """
        # A filter on a cross join stays plain, so that it can become the join's condition.
        if self.plan.join.join_type != proto.Join.JOIN_TYPE_CROSS:
            condition = f"case when {condition} then true when rand() > 2 then true else false end"
        return replace(self, plan=relation("filter", input=self.plan, condition=expression(condition)))


def relation(step: str, **fields: Any) -> Message:
    """Build a step of a plan. Its inputs are copied in, since protobuf's constructors take only 100 levels."""
    plan, inputs = proto.Relation(), {name: v for name, v in fields.items() if isinstance(v, proto.Relation)}
    node = getattr(plan, step)
    node.CopyFrom(type(node)(**{name: value for name, value in fields.items() if name not in inputs}))
    for name, value in inputs.items():
        getattr(node, name).CopyFrom(value)
    return plan


def expression(sql: str) -> Message:
    return proto.Expression(expression_string=proto.Expression.ExpressionString(expression=sql))


def named(sql: str, name: str) -> Message:
    return proto.Expression(alias=proto.Expression.Alias(expr=expression(sql), name=[name]))


def renamed(plan: Message, names: Iterable[str]) -> Message:
    return relation("to_df", input=plan, column_names=names)
