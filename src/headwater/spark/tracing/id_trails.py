"""Follows row ids through the steps of a Spark Connect plan. A step that is not known here loses them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce

from headwater._compat.pyspark.protocol import Message
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn
from headwater.lineage.tracing.trail import IdOrigin, Ids, IdTrail, on_side, pooled
from headwater.lineage.tracing.values import TracedValue
from headwater.project.row_ids import ID_COLUMNS
from headwater.spark.tracing.conditions import row_condition, sql_condition, tables_of
from headwater.spark.tracing.context import PlanContext
from headwater.spark.tracing.expressions import PlanExpressions
from headwater.spark.tracing.ids import NULL
from headwater.spark.tracing.text import cut

UNTRACED = "it passes through code that cannot be traced"
DROPPED = "the job drops or overwrites its ids"
_JOINED = "a join drops its ids"
_GROUPED = "an aggregate does not collect its ids"
# A column's position is its nesting depth.
ID_TYPES = dict(zip(ID_COLUMNS, ("BIGINT", "BIGINT[]"), strict=True))
# The steps that make each output row from one input row.
_ROW_BY_ROW = [
    "collect_metrics",
    "drop",
    "drop_na",
    "fill_na",
    "filter",
    "hint",
    "limit",
    "project",
    "repartition",
    "repartition_by_expression",
    "replace",
    "sample",
    "sample_by",
    "sort",
    "subquery_alias",
    "tail",
    "to_df",
    "to_schema",
    "unpivot",
    "with_columns",
    "with_columns_renamed",
    "with_watermark",
]


def trail_of(context: PlanContext, relation: Relation) -> IdTrail:
    """Return a relation's trail. If it has none, the ids of all inputs are lost."""
    return relation.trail or IdTrail().losing(context.job.schemas, UNTRACED)


def scanned(context: PlanContext, table: str) -> Relation:
    """Return the scan of an input, with its id columns marked and a new trail."""
    relation, columns = context.inputs.scan(table), []
    for column in relation.columns:
        ids = None
        if column.name in ID_TYPES and column.value.type == ID_TYPES[column.name]:
            ids = Ids(frozenset([IdOrigin(table, column.name)]), ID_COLUMNS.index(column.name))
        shown = context.input_names[table, column.name]
        columns.append(replace(column, value=replace(column.value, ids=ids, shown=shown)))
    origins = _named(columns)
    trail = IdTrail(origins) if origins else IdTrail().losing([table], "it has no row ids")
    return replace(relation, columns=columns, trail=trail)


def apart(context: PlanContext, given: Sequence[Relation]) -> list[Relation]:
    """Return the two sides of a join or a set operation, with origins that tell them apart."""
    sides = []
    for side, relation in enumerate(given):
        trail = trail_of(context, relation)
        columns = [_changed(column, partial(Ids.on_side, side=side)) for column in relation.columns]
        trail = replace(trail, origins=on_side(trail.origins, side))
        sides.append(replace(relation, columns=columns, trail=trail))
    return sides


def joined(
    context: PlanContext, kind: str, left: Relation, right: Relation, condition: str | None
) -> IdTrail:
    """Return the trail of a join."""
    own, other = trail_of(context, left), trail_of(context, right)
    if kind == "anti":
        other = IdTrail(conditions=other.conditions)
    elif kind == "semi":
        other = other.losing(other.tables, _JOINED)
    return own.beside(other).noting(*filter(None, [condition]))


def combined(
    context: PlanContext, name: str, by_name: bool, given: Sequence[Relation], made: Relation
) -> Relation:
    """Return a set operation's result with its trail. `name` is union, intersect or except."""
    top, bottom = given
    if name != "union":
        trail = joined(
            context, "anti" if name == "except" else "semi", top, bottom, f"{name} {tables_of(bottom)}"
        )
        return replace(_only(made, made.visible), trail=trail)
    trail = trail_of(context, top).beside(trail_of(context, bottom))
    if any(column.naming is NameCertainty.SEVERAL for side in given for column in side.visible):
        return replace(made, trail=trail)
    columns = []
    for place, column in enumerate(made.visible):
        pair = [side.find(column.name) if by_name else side.visible[place].value for side in given]
        columns.append(replace(column, value=_stacked(column.value, pair)))
    return replace(made, columns=columns, trail=trail)


def stepped(
    context: PlanContext, kind: str, node: Message, expressions: PlanExpressions, made: Relation
) -> Relation:
    """Return the result of a step with one input, with its trail."""
    condition = row_condition(context, kind, node, expressions)
    trail = trail_of(context, expressions.scope.relation).noting(*filter(None, [condition]))
    if kind == "aggregate" or expressions.scope.aggregates:
        if kind == "aggregate" and node.group_type not in (node.GROUP_TYPE_GROUPBY, node.GROUP_TYPE_PIVOT):
            # A subtotal has null for some of its keys.
            keys = [column.value.ids for column in made.columns[: len(node.grouping_expressions)]]
            made = _only(made, [c for c in made.columns if c.value.ids and c.value.ids not in keys])
        trail = trail.keeping(_named(made.columns), _GROUPED)
    elif kind == "deduplicate":
        named = [column for name in node.column_names for column in made.named(name)]
        made = _only(made, made.visible if node.all_columns_as_keys else named)
        trail = trail.keeping(_named(made.columns), "dropping duplicates drops their ids")
    elif kind == "offset":
        trail = trail.losing(trail.tables, "an offset counts other rows")
    elif kind not in _ROW_BY_ROW:
        trail = trail.losing(trail.tables, UNTRACED)
    return replace(made, trail=trail)


def mixed(context: PlanContext, given: Sequence[Relation], reason: str) -> IdTrail:
    """Return the trail of a step that loses the ids of all its inputs."""
    trail = reduce(IdTrail.beside, (trail_of(context, relation) for relation in given), IdTrail())
    return trail.losing(trail.tables, reason)


def queried(context: PlanContext, sql: str, views: Sequence[Relation]) -> IdTrail:
    """Return the trail of a SQL query. It keeps ids only if it reads one view, row by row."""
    from headwater.lineage.tracing.sql_row_by_row import is_row_by_row

    if len(views) == 1 and is_row_by_row(sql, "spark"):
        trail = trail_of(context, views[0])
    else:
        trail = mixed(context, views, "it passes through SQL that combines rows")
    return trail.noting(*filter(None, [sql_condition(context, sql)]))


def settled(
    context: PlanContext, made: Relation, subqueries: Sequence[Relation], has_window: bool
) -> Relation:
    """Return a step's result, with the ids lost to its windows and subqueries, or that no column holds now."""
    trail = trail_of(context, made)
    if has_window:
        trail = trail.losing(trail.tables, "a window reads other rows")
    for subquery in subqueries:
        trail = trail.losing(trail_of(context, subquery).tables, "a subquery reads it")
    named = _named(made.columns)
    is_one_side = bool(named) and all(origin.sides for origin in trail.origins - named)
    return replace(made, trail=trail.keeping(named, _JOINED if is_one_side else DROPPED))


def _named(columns: Iterable[TracedColumn]) -> frozenset[IdOrigin]:
    return frozenset(origin for column in columns if column.value.ids for origin in column.value.ids.origins)


def _changed(column: TracedColumn, change: Callable[[Ids], Ids | None]) -> TracedColumn:
    """Return the column with a change applied to its ids, including those in a struct's fields."""
    return replace(column, value=column.value.map(lambda v: replace(v, ids=change(v.ids)) if v.ids else v))


def _only(relation: Relation, keepers: Collection[TracedColumn]) -> Relation:
    """Return the relation with ids only in these columns."""
    kept = set(map(id, keepers))
    return relation.with_columns(
        c if id(c) in kept else _changed(c, lambda _: None) for c in relation.columns
    )


def _stacked(value: TracedValue, pair: Sequence[TracedValue | None]) -> TracedValue:
    """Return a union's column with the ids and text of both sides. A side that lacks the column gives null."""
    parts = [side.ids if side else NULL for side in pair]
    depths = {part.depth for part in parts if part} - {None}
    ids = None if len(depths) > 1 else pooled(parts, next(iter(depths), None))
    texts = dict.fromkeys(side.shown if side else "null" for side in pair)
    return replace(value, ids=ids, shown=cut(" | ".join(texts)) if all(texts) else "")
