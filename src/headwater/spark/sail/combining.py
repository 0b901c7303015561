"""Translates the steps that combine two frames: joins and unions."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pyspark.errors import AnalysisException
from pyspark.sql.connect import proto

from headwater._compat.pyspark.protocol import Message
from headwater.spark.sail import types
from headwater.spark.sail.frames import Frame, TypedColumn, expression, relation
from headwater.spark.sail.values import NULL, NeedsSpark, TypedValue

if TYPE_CHECKING:
    from headwater.spark.sail.relations import Translation

_Join = proto.Join
_KEEP_THE_LEFT = (_Join.JOIN_TYPE_LEFT_SEMI, _Join.JOIN_TYPE_LEFT_ANTI)


def join(translation: Translation, node: Message, left: Frame, right: Frame) -> Frame:
    """Translate a join. One by names becomes one on a condition, with the columns that Spark would keep."""
    if node.HasField("join_data_type"):
        raise NeedsSpark("joinWith")
    earlier = {
        id: [*left.earlier.get(id, ()), *right.earlier.get(id, ())] for id in {*left.earlier, *right.earlier}
    }
    # Spark's join with a small frame keeps the other one's order.
    is_stacked = any(side.is_sorted or side.is_stacked for side in (left, right))
    both = Frame(None, (*left.columns, *right.columns), earlier, is_stacked=is_stacked)
    pairs = [(_only(left, name), _only(right, name)) for name in node.using_columns]
    conditions = [translation.operations.call("=", [one.value, other.value]).sql for one, other in pairs]
    if node.HasField("join_condition"):
        conditions.append(translation.over(both).condition(node.join_condition))
    kind = node.join_type
    if kind in (_Join.JOIN_TYPE_CROSS, _Join.JOIN_TYPE_INNER):
        kind = _Join.JOIN_TYPE_INNER if conditions else _Join.JOIN_TYPE_CROSS
    elif not conditions:
        conditions = ["true"]
    condition = expression(" and ".join(conditions)) if conditions else None
    plan = relation("join", left=left.plan, right=right.plan, join_type=kind, join_condition=condition)
    joined = replace(both, plan=plan, columns=left.columns if kind in _KEEP_THE_LEFT else both.columns)
    padded = [
        *(left.columns if kind in (_Join.JOIN_TYPE_RIGHT_OUTER, _Join.JOIN_TYPE_FULL_OUTER) else ()),
        *(right.columns if kind in (_Join.JOIN_TYPE_LEFT_OUTER, _Join.JOIN_TYPE_FULL_OUTER) else ()),
    ]
    if padded:  # Sail takes a constant to stay one when nulls are added to it, and would not sort by it
        joined = joined.opaque(padded)
    if not pairs:
        return joined
    keys: list[tuple[TypedValue, TypedColumn | None]] = []
    for one, other in pairs:
        if kind == _Join.JOIN_TYPE_FULL_OUTER:
            either = translation.operations.call("coalesce", [one.value, other.value])
            keys.append((replace(either, name=one.name), None))
        else:
            kept = other if kind == _Join.JOIN_TYPE_RIGHT_OUTER else one
            keys.append((kept.value, kept))
    ids = {column.id for pair in pairs for column in pair}
    return translation.computed(joined, [*keys, *((c.value, c) for c in joined.columns if c.id not in ids)])


def union(translation: Translation, node: Message, top: Frame, bottom: Frame) -> Frame:
    """Translate a union, casting each side to the types that Spark would widen both to."""
    pairs: list[tuple[TypedColumn | None, TypedColumn | None]]
    if node.by_name:
        names = dict.fromkeys(column.name.lower() for column in (*top.columns, *bottom.columns))
        pairs = [(_only_if_any(top, name), _only_if_any(bottom, name)) for name in names]
    elif len(top.columns) == len(bottom.columns):
        pairs = list(zip(top.columns, bottom.columns, strict=True))
    else:
        raise NeedsSpark("a union of frames with different numbers of columns")
    columns, sides = [], []
    for pair in pairs:
        name, values = next(filter(None, pair)).name, [column.value if column else NULL for column in pair]
        if None in pair and not node.allow_missing_columns:
            raise NeedsSpark(f"a union in which only one frame has {name}")
        if (kind := types.common([value.type for value in values])) is None:
            raise NeedsSpark(f"a union of {values[0].type} and {values[1].type}")
        columns.append(translation.new(name, kind))
        sides.append(translation.operations.widened(values, kind, "union", null_matters=True))
    first, second = (
        frame.projected(
            columns, {column.id: side[at].sql for column, side in zip(columns, sides, strict=True)}
        )
        for at, frame in enumerate((top, bottom))
    )
    plan = relation(
        "set_op", left_input=first.plan, right_input=second.plan, set_op_type=node.set_op_type, is_all=True
    )
    # Spark keeps the first frame's rows before the second's, and jobs rely on that to prefer them.
    stacked = Frame(plan, tuple(columns), is_sorted=top.is_sorted or bottom.is_sorted, is_stacked=True)
    return stacked.opaque(columns)  # Sail's top-N would leave out a key that is constant on each side


def _only_if_any(frame: Frame, name: str) -> TypedColumn | None:
    found = [column for column in frame.columns if column.is_named(name)]
    if len(found) > 1:
        raise NeedsSpark(f"matching {name}, which one frame has twice")
    return next(iter(found), None)


def _only(frame: Frame, name: str) -> TypedColumn:
    if column := _only_if_any(frame, name):
        return column
    raise AnalysisException(
        f"[UNRESOLVED_USING_COLUMN_FOR_JOIN] One side of the join has no column `{name}`."
    )
