"""Describes, for people, the steps of a Spark Connect plan that can drop rows."""

import re
from collections.abc import Sequence

from headwater._compat.pyspark.protocol import Message
from headwater.lineage.tracing.relations import Relation
from headwater.spark.tracing.context import PlanContext
from headwater.spark.tracing.expressions import PlanExpressions
from headwater.spark.tracing.text import MASK, column_name, cut, typed

_DROPS_ROWS = re.compile(
    r"\b(where|join|having|qualify|limit|offset|except|intersect|explode)\b", re.IGNORECASE
)
_PASSED_FRAME = re.compile(r"_pyspark_connect_temp_view_\w+")  # a new name in each run


def row_condition(context: PlanContext, kind: str, node: Message, expressions: PlanExpressions) -> str | None:
    """Describe how a step with one input drops rows, or return None if it drops none."""

    def columns(names: Sequence[str]) -> str:
        return ", ".join(expressions.named(name).shown or column_name(context, name) for name in names)

    match kind:
        case "filter":
            return cut(f"filter {expressions.text.of(node.condition)}")
        case "drop_na":
            return cut(f"drop rows with nulls in {columns(node.cols) or 'their columns'}")
        case "deduplicate" if node.column_names:
            return cut(f"keep one row for each {columns(node.column_names)}")
        case "limit" | "tail" | "offset":
            count = node.offset if kind == "offset" else node.limit
            return f"{kind} {MASK if context.has_seen_rows else count}"
        case "sample" | "sample_by":
            return "sample"
        case _ if expressions.scope.generators:
            return "explode, or another function that gives any number of rows"
    return None


def join_condition(kind: str, right: Relation, on: str) -> str | None:
    """Describe how a join drops rows. A left or right join does too: the unmatched rows of its other side."""
    return cut(f"{kind} join with {tables_of(right)} on {on}") if on and kind != "full" else None


def sql_condition(context: PlanContext, sql: str) -> str | None:
    named = _PASSED_FRAME.sub(lambda name: f"{{{tables_of(context.views.get(name[0], Relation()))}}}", sql)
    return cut(f"SQL: {typed(context, named)}") if _DROPS_ROWS.search(sql) else None


def tables_of(relation: Relation) -> str:
    return ", ".join(dict.fromkeys(filter(None, relation.scans))) or "other rows"
