"""Traces the steps of a Spark Connect plan."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from headwater._compat.pyspark.protocol import Message
from headwater.lineage.columns import Use
from headwater.lineage.tracing import days, functions, operators
from headwater.lineage.tracing.reach import OPAQUE
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn, unknown
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.trail import IdTrail
from headwater.lineage.tracing.values import TracedValue, Untraceable, constant, derive, merge, obscure
from headwater.project.tables import DAY
from headwater.spark.tracing import id_trails, projections
from headwater.spark.tracing.conditions import join_condition
from headwater.spark.tracing.context import PlanContext
from headwater.spark.tracing.expressions import PlanExpressions, name_parts
from headwater.spark.tracing.text import column_name

_JOIN_KIND = re.compile(r"SEMI|ANTI|FULL|RIGHT|LEFT(?=_OUTER)")
# Steps that are not traced, but use nothing besides their inputs' columns.
_SELF_CONTAINED = (
    "map_partitions",
    "group_map",
    "co_group_map",
    "apply_in_pandas_with_state",
    "transpose",
    "describe",
    "summary",
    "crosstab",
    "freq_items",
    "parse",
    "as_of_join",
)
_STATISTICS = ("approx_quantile", "corr", "cov")


def trace_plan(context: PlanContext, root: Message, outer: NameScope | None = None) -> Relation:
    """Trace a plan. It is walked without recursion, because it can be hundreds of steps deep."""
    done: dict[int, Relation] = {}
    results: list[Relation] = []
    pending: list[tuple[Message, int | None]] = [(root, None)]
    around = context.plan_id
    while pending:
        plan, count = pending.pop()
        plan_id = plan.common.plan_id
        has_id = plan.common.HasField("plan_id")
        if count is not None:
            given = [results.pop() for _ in range(count)]
            context.plan_id = plan_id
            results.append(_traced(context, plan, given, outer))
            if has_id:
                done[plan_id] = context.traced[plan_id] = results[-1]
        elif has_id and plan_id in done:
            results.append(done[plan_id])
        else:
            context.references |= {other.common.plan_id: other for other in plan.with_relations.references}
            children = _children(plan)
            pending += [(plan, len(children)), *((child, None) for child in children)]
    context.plan_id = around
    return results[0]


def _children(plan: Message) -> list[Message]:
    kind = plan.WhichOneof("rel_type")
    node = getattr(plan, kind)
    if kind == "lateral_join":
        return [node.left]
    if kind == "with_relations":
        return list(node.references) if node.root.HasField("sql") else [node.root]
    return [value for field, value in node.ListFields() if field.message_type is plan.DESCRIPTOR]


def _traced(
    context: PlanContext, plan: Message, given: Sequence[Relation], outer: NameScope | None
) -> Relation:
    around = context.consulted, context.windows
    context.consulted, context.windows = [], 0
    made = _step(context, plan, given, outer)
    made = id_trails.settled(context, made, context.consulted, bool(context.windows))
    context.consulted, context.windows = around
    return made


def _step(
    context: PlanContext, plan: Message, given: Sequence[Relation], outer: NameScope | None
) -> Relation:
    kind = plan.WhichOneof("rel_type")
    node = getattr(plan, kind)
    try:
        if kind == "with_relations":
            return _with_views(context, node, given) if node.root.HasField("sql") else given[0]
        if kind in ("join", "lateral_join"):
            return _join(context, node, id_trails.apart(context, given), outer)
        if kind == "set_op":
            name = node.SetOpType.Name(node.set_op_type).rpartition("_")[2].lower()
            top, bottom = id_trails.apart(context, given)
            made = operators.set_operation(top, bottom, name, distinct=not node.is_all, by_name=node.by_name)
            return id_trails.combined(context, name, node.by_name, (top, bottom), made)
        if kind in _SELF_CONTAINED:
            made = _opaque(context, kind, node, given)
            return replace(made, trail=id_trails.mixed(context, given, id_trails.UNTRACED))
        expressions = PlanExpressions(context, NameScope(given[0] if given else Relation(), outer))
        if kind == "collect_metrics":
            context.observed += map(expressions.value, node.metrics)
        if not given:
            relation = _leaf(context, kind, node, expressions)
            if kind == "sql":
                relation = replace(relation, trail=id_trails.queried(context, node.query, context.consulted))
            elif kind not in ("read", "cached_remote_relation"):
                relation = replace(relation, trail=IdTrail())
            if kind in ("sql", "read"):
                context.consulted = []  # they are its input, and not subqueries
        else:
            relation = projections.reshape(context, kind, node, expressions) or _rows(kind, node, expressions)
            relation = id_trails.stepped(context, kind, node, expressions, relation)
        generators = expressions.scope.generators
        return relation.decided_by("generate", *generators) if generators else relation
    except Untraceable:
        return unknown(context.everything.reaching(obscure(relation.whole() for relation in given).reach))


def _leaf(context: PlanContext, kind: str, node: Message, expressions: PlanExpressions) -> Relation:
    """Trace a step that has no input."""
    match kind:
        case "read" if table := context.job.paths.get(tuple(node.data_source.paths)):
            return id_trails.scanned(context, table)
        case "read" if view := context.view(
            ".".join(name_parts(node.named_table.unparsed_identifier)).lower()
        ):
            return view.aliased(*name_parts(node.named_table.unparsed_identifier))
        case "cached_remote_relation" if node.relation_id in context.checkpoints:
            return context.checkpoints[node.relation_id]
        case "sql":
            parameters = {name: expressions.value(value) for name, value in node.named_arguments.items()}
            parameters["?"] = merge("any", map(expressions.value, node.pos_arguments))
            return context.query(node.query, parameters)
        case "range":
            numbers = constant("range", node.start, node.end, node.step)
            return Relation([TracedColumn("id", numbers)], numbers)
        case "local_relation" if node.schema.startswith("{"):
            data = constant(node.data, node.schema)
            return Relation(
                [TracedColumn(f["name"], data.tagged(f["name"])) for f in json.loads(node.schema)["fields"]],
                data,
            )
        case "local_relation" | "cached_local_relation" | "chunked_cached_local_relation":
            return unknown(constant(node.SerializeToString(deterministic=True)))
        case "project":
            return Relation(expressions.select(node.expressions))
        case "unresolved_table_valued_function" if node.function_name in functions.GENERATORS:
            arguments = [expressions.value(argument) for argument in node.arguments]
            return Relation(functions.generate(expressions.scope, node.function_name, arguments))
    raise Untraceable(kind)


def _rows(kind: str, node: Message, expressions: PlanExpressions) -> Relation:
    """Trace a step that keeps its input's columns."""
    relation = expressions.scope.relation
    match kind:
        case "filter":
            return relation.filtered(expressions.value(node.condition))
        case "sort":
            # Spark takes a literal number for the place of a column.
            places = [key.child.literal.integer for key in node.order]
            columns = [relation.positions[place - 1].value for place in places if place > 0]
            return relation.sorted_by([*map(expressions.sort_key, node.order), *columns])
        case "limit" | "tail" | "offset":
            return relation.picked(constant(kind, node.offset if kind == "offset" else node.limit))
        case "sample":
            return relation.picked(
                constant(node.lower_bound, node.upper_bound, node.with_replacement, node.seed)
            )
        case "sample_by":
            shares = constant(node.seed, *(share.SerializeToString() for share in node.fractions))
            return relation.picked(merge(kind, [expressions.value(node.col), shares]))
        case "deduplicate":
            keys = [relation.require(name) for name in node.column_names]
            return operators.deduplicated(relation, None if node.all_columns_as_keys else keys)
        case "drop_na":
            values = [expressions.named(name) for name in node.cols] or [c.value for c in relation.visible]
            return relation.filtered(
                merge(f"{kind} {node.HasField('min_non_nulls')} {node.min_non_nulls}", values)
            )
        case "repartition_by_expression":
            spread = derive(kind, map(expressions.value, node.partition_exprs), Use.SORT)
            return replace(relation, order=spread, is_sorted=False)
        case "repartition":
            return replace(relation, is_sorted=relation.is_sorted and not node.shuffle)
        case "subquery_alias":
            return relation.aliased(node.alias)
        case "hint" | "collect_metrics" | "with_watermark":
            return relation
        case _ if kind in _STATISTICS:
            names = node.cols if kind == "approx_quantile" else [node.col1, node.col2]
            relation = relation.over_all_days()
            return relation.with_columns(
                [TracedColumn("", obscure(map(expressions.named, names)), NameCertainty.SEVERAL)]
            )
    raise Untraceable(kind)


def _join(
    context: PlanContext, node: Message, given: Sequence[Relation], outer: NameScope | None
) -> Relation:
    name = node.DESCRIPTOR.fields_by_name["join_type"].enum_type.values_by_number[node.join_type].name
    kind = found[0].lower() if (found := _JOIN_KIND.search(name)) else "inner"
    right = given[1] if given[1:] else trace_plan(context, node.right, NameScope(given[0], outer))
    left, right = operators.sides(_on_side(given[0], node.left), _on_side(right, node.right), kind)
    condition: TracedValue | None = None
    using = list(getattr(node, "using_columns", ()))
    on = ", ".join(column_name(context, name) for name in using)
    if node.HasField("join_condition"):
        expressions = PlanExpressions(context, NameScope(operators.beside(left, right), outer))
        condition, on = expressions.value(node.join_condition), expressions.text.of(node.join_condition)
    made = operators.keys_first(operators.join(left, right, kind, condition, using), using)
    trail = id_trails.joined(context, kind, left, right, join_condition(kind, right, on))
    return replace(made, trail=trail if given[1:] else trail.losing(trail.tables, "a lateral join reads it"))


def _on_side(relation: Relation, plan: Message) -> Relation:
    depths = dict(_depths(plan))
    return relation.with_columns(replace(c, sides=(*c.sides, depths)) for c in relation.columns)


def _depths(root: Message) -> Iterator[tuple[int, int]]:
    """Yield the id of each plan under `root`, with its least depth."""
    level, depth = [root], 0
    seen: set[int] = set()
    while level:
        fresh = {plan.common.plan_id: plan for plan in level if plan.common.plan_id not in seen}
        seen |= fresh.keys()
        yield from ((plan_id, depth) for plan_id in fresh)
        level, depth = [child for plan in fresh.values() for child in _children(plan)], depth + 1


def _with_views(context: PlanContext, node: Message, given: Sequence[Relation]) -> Relation:
    """Trace SQL over the frames that were passed to it, which PySpark gives generated view names."""
    names = [reference.subquery_alias.alias.lower() for reference in node.references]
    context.views |= zip(names, given, strict=True)
    return _traced(context, node.root, [], None)


def _opaque(context: PlanContext, kind: str, node: Message, given: Sequence[Relation]) -> Relation:
    """Trace a step that cannot be seen into. It crosses days if it is given groups of rows that mix them."""
    if kind in ("group_map", "co_group_map"):
        groups = (
            [node.grouping_expressions]
            if kind == "group_map"
            else [node.input_grouping_expressions, node.other_grouping_expressions]
        )
        given = [
            days.keyed(relation, map(PlanExpressions(context, NameScope(relation)).value, keys))
            for relation, keys in zip(given, groups, strict=True)
        ]
    elif kind not in ("map_partitions", "parse"):
        given = [relation.over_all_days() for relation in given]
    value = obscure(relation.whole() for relation in given).reaching(OPAQUE)
    day = object() if any(relation.day for relation in given) else None
    scans = tuple(table for relation in given for table in relation.scans)
    fields = node.func.python_udf.output_type.struct.fields if hasattr(node, "func") else ()
    columns = [TracedColumn(f.name, replace(value, day=day if f.name == DAY else None)) for f in fields]
    return Relation(columns or unknown(value).columns, value, scans, day=day)
