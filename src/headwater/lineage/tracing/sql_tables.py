"""Traces a FROM clause: its tables, joins, table functions and pivots."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from headwater.lineage.columns import Use
from headwater.lineage.tracing import days, functions, operators, sql_pivots
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn, unknown
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.sql_context import SqlContext
from headwater.lineage.tracing.sql_expressions import ExpressionTracer
from headwater.lineage.tracing.sql_parser import allow_only
from headwater.lineage.tracing.values import Untraceable, constant, derive, either, merge

# Any other table function might read a table by its name.
_SERIES = re.compile(r"range|generate_series|json_each|json_tree|repeat")


def source(context: SqlContext, node: exp.Expr, outer: NameScope | None) -> Relation:
    """Trace one item of a FROM clause, with its alias, pivots, sample and joins."""
    relation = _aliased(context, replace(_unaliased(context, node, outer), behind=None), node)
    for pivot in node.args.get("pivots") or ():
        relation = _aliased(context, sql_pivots.pivot(context, relation, pivot), pivot)
    return joined(context, sampled(context, relation, node), node, outer)


def joined(context: SqlContext, left: Relation, node: exp.Expr, outer: NameScope | None) -> Relation:
    """Apply the joins and lateral views of `node` to `left`."""
    for join in node.args.get("joins") or ():
        left = _join(context, left, join, outer)
    for view in node.args.get("laterals") or ():
        right = source(context, view, NameScope(left, outer))
        left = operators.join(left, right, "left" if view.args.get("outer") else "inner")
    return left


def sampled(context: SqlContext, relation: Relation, node: exp.Expr) -> Relation:
    sample = node.args.get("sample")
    return (
        relation.picked(ExpressionTracer(context, NameScope(relation)).value(sample)) if sample else relation
    )


def values(context: SqlContext, node: exp.Expr, outer: NameScope | None) -> Relation:
    trace = ExpressionTracer(context, NameScope(Relation(), outer)).value
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    columns = [
        TracedColumn(f"col{n}", either([trace(cell) for cell in cells]))
        for n, cells in enumerate(zip(*rows, strict=True), start=1 if context.is_spark else 0)
    ]
    return Relation(columns, constant("values", len(rows)))


def distinctly_named(relation: Relation) -> Relation:
    """Return the relation with repeated column names numbered, as DuckDB does for a subquery or table."""
    taken: set[str] = set()
    columns = []
    for column in relation.visible:
        name, n = column.name, 0
        while column.naming is NameCertainty.KNOWN and name.lower() in taken:
            name, n = f"{column.name}_{n + 1}", n + 1
        taken.add(name.lower())
        columns.append(replace(column, name=name) if n else column)
    return relation.with_columns(columns)


def _unaliased(context: SqlContext, node: exp.Expr, outer: NameScope | None) -> Relation:
    if isinstance(node, exp.Values):
        return values(context, node, outer)
    if isinstance(node, exp.Unnest):
        return _function(context, "unnest", node.expressions, outer, bool(node.args.get("offset")))
    if not isinstance(node, exp.Table | exp.Lateral | exp.Subquery):
        return context.query(context, node, outer)
    inner = node.this
    if isinstance(inner, exp.Anonymous):
        return _function(
            context, inner.name.lower(), inner.expressions, outer, bool(node.args.get("ordinality"))
        )
    if isinstance(inner, exp.Identifier) and isinstance(node, exp.Table):
        allow_only(node, "this", "db", "catalog", "alias", "joins", "laterals", "pivots", "sample", "hints")
        name = ".".join(part.name.lower() for part in node.parts)
        found = context.ctes.get(name) or context.table(name)
        if not found:
            return unknown(context.everything).aliased(node.name)
        return days.renewed(found).aliased(*name.split("."))
    is_cut = any(map(inner.args.get, ("limit", "offset")))
    if isinstance(inner, exp.Table | exp.Subquery | exp.Values | exp.Unnest) and not is_cut:
        return source(context, inner, outer)
    return context.query(context, inner, outer)


def _aliased(context: SqlContext, relation: Relation, node: exp.Expr) -> Relation:
    names = node.alias_column_names
    if isinstance(counter := node.args.get("offset"), exp.Identifier):
        names = [*names, counter.name]
    if not context.is_spark and (node.alias or isinstance(node.this, exp.Query)):
        relation = distinctly_named(relation)
    if names and context.is_spark and isinstance(node.this, exp.Anonymous):
        relation = relation.with_columns(functions.with_names(relation.visible, names))
    else:
        relation = relation.renamed(names)
    return relation.aliased(node.alias) if node.alias else relation


def _function(
    context: SqlContext, name: str, arguments: Sequence[exp.Expr], outer: NameScope | None, is_counted: bool
) -> Relation:
    scope = NameScope(Relation(), outer)
    given = [ExpressionTracer(context, scope).value(argument) for argument in arguments]
    if name in functions.GENERATORS:
        columns = functions.generate(scope, name, given)
    elif _SERIES.fullmatch(name) and name not in context.functions:
        scope.generators.append(derive(name, given, Use.JOIN))
        is_one = name in ("range", "generate_series")
        columns = [
            TracedColumn("", derive(name, given), NameCertainty.GUESSED if is_one else NameCertainty.SEVERAL)
        ]
    else:
        return unknown(context.everything)
    if is_counted:
        columns.append(TracedColumn("ordinality", derive("position", given)))
    return Relation(columns, merge("generated", scope.generators))


def _join(context: SqlContext, left: Relation, node: exp.Join, outer: NameScope | None) -> Relation:
    allow_only(node, "this", "on", "side", "kind", "using", "method", "hint", "pivots")
    kind = node.kind.lower() if node.kind in ("SEMI", "ANTI") else node.side.lower() or "inner"
    if node.side == "RIGHT" and kind != "right":
        raise Untraceable("a join that keeps the right side alone")
    # DuckDB needs no LATERAL for a table to use those before it.
    right = source(context, node.this, NameScope(left, outer))
    left, right = operators.sides(left, right, kind)
    both = operators.beside(left, right)
    using = [name.name for name in node.args.get("using") or ()]
    if node.method == "NATURAL":
        using = operators.common_names(left, right)
    on = (
        [ExpressionTracer(context, NameScope(both, outer)).value(node.args["on"])]
        if node.args.get("on")
        else []
    )
    method = node.method if node.method != "NATURAL" else ""
    condition = days.called("and", merge(method, on), on)
    # An ASOF join takes the nearest row of any day, unless it names the day among its equal keys.
    if method == "ASOF" and (left.day is None or using):
        right = right.over_all_days()
    relation = operators.join(left, right, kind, condition, using)
    if method == "POSITIONAL":
        relation = relation.picked(constant(method))
    if context.is_spark and using:
        relation = operators.keys_first(relation, using)
    for pivot in node.args.get("pivots") or ():
        relation = _aliased(context, sql_pivots.pivot(context, relation, pivot), pivot)
    return relation
