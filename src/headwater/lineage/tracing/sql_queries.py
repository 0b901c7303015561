"""Traces SQL queries, in DuckDB's dialect or Spark's."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from headwater.lineage.columns import Use
from headwater.lineage.tracing import days, operators, sql_pivots, sql_tables
from headwater.lineage.tracing.recursion import recursive
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn, one_of, unknown
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.sql_context import SqlContext
from headwater.lineage.tracing.sql_expressions import ExpressionTracer
from headwater.lineage.tracing.sql_parser import allow_only, parse
from headwater.lineage.tracing.values import TracedValue, Untraceable, constant, merge

_ENDINGS = ("with_", "order", "sort", "cluster", "distribute", "limit", "offset")
_CLAUSES = ("expressions", "from_", "joins", "laterals", "where", "group", "having", "qualify", "windows")


def trace_query(context: SqlContext, sql: str) -> Relation:
    """Parse and trace a query."""
    relation = query(context, parse(sql, context.dialect), None)
    return relation if context.is_spark else sql_tables.distinctly_named(relation)


def trace_expression(context: SqlContext, sql: str, scope: NameScope) -> list[TracedColumn]:
    """Parse and trace one entry of a select list, and return its columns."""
    select = parse(f"select {sql}", context.dialect)
    allow_only(select, "expressions")
    return [
        column for node in select.expressions for column in ExpressionTracer(context, scope).columns(node)
    ]


def query(context: SqlContext, node: exp.Expr, outer: NameScope | None) -> Relation:
    """Trace a parsed query. One that is not understood depends on every input."""
    try:
        context = _with_ctes(context, node, outer)
        if isinstance(node, exp.Select):
            return _select(context, node, outer)
        if isinstance(node, exp.SetOperation):
            relation = _set_operations(context, node, outer)
        elif isinstance(node, exp.Pivot):
            relation = sql_pivots.pivot(context, sql_tables.source(context, node.this, outer), node)
        elif isinstance(node, exp.Subquery | exp.Table | exp.Values):
            relation = sql_tables.source(context, node, outer)
        else:
            raise Untraceable(node.key)
        if node.args.get("where"):
            raise Untraceable("a filter outside a select")
        return _ended(relation, node, ExpressionTracer(context, NameScope(relation, outer)))
    except Untraceable:
        return unknown(context.everything)


def _with_ctes(context: SqlContext, node: exp.Expr, outer: NameScope | None) -> SqlContext:
    clause = node.args.get("with_")
    for cte in clause.expressions if clause else ():
        found = _cte(context, cte, outer, may_recur=bool(clause and clause.args.get("recursive")))
        context = replace(context, ctes={**context.ctes, cte.alias.lower(): found})
    return context


def _cte(context: SqlContext, cte: exp.CTE, outer: NameScope | None, *, may_recur: bool) -> Relation:
    name, body = cte.alias.lower(), cte.this

    def trace(node: exp.Expr, itself: Relation | None = None) -> Relation:
        within = replace(context, ctes={**context.ctes, name: itself}) if itself else context
        relation = query(within, node, outer).renamed(cte.alias_column_names)
        return relation if context.is_spark else sql_tables.distinctly_named(relation)

    if not (may_recur and any(t.name.lower() == name and not t.db for t in body.find_all(exp.Table))):
        return trace(body)
    try:
        if cte.args.get("key_expressions") or not isinstance(body.unnest(), exp.Union):
            raise Untraceable("a recursion that is not a plain union")
        return recursive(name, trace(body.unnest().this), lambda so_far: trace(body, so_far))
    except Untraceable:
        return unknown(context.everything)


def _set_operations(context: SqlContext, node: exp.Expr, outer: NameScope | None) -> Relation:
    chain = [node]
    while isinstance(first := chain[-1].this, exp.SetOperation) and not any(map(first.args.get, _ENDINGS)):
        chain.append(first)
    # sqlglot reads them from left to right, but INTERSECT binds more tightly than the others.
    terms: list[tuple[exp.Expr, Relation]] = [(node, query(context, first, outer))]
    for operation in reversed(chain):
        allow_only(operation, "this", "expression", "distinct", "by_name", *_ENDINGS)
        right = query(context, operation.expression, outer)
        if isinstance(operation, exp.Intersect):
            terms[-1] = terms[-1][0], _combined(terms[-1][1], operation, right)
        else:
            terms.append((operation, right))
    relation = terms[0][1]
    for operation, right in terms[1:]:
        relation = _combined(relation, operation, right)
    return relation


def _combined(left: Relation, node: exp.Expr, right: Relation) -> Relation:
    distinct, by_name = bool(node.args.get("distinct")), bool(node.args.get("by_name"))
    return operators.set_operation(left, right, node.key, distinct=distinct, by_name=by_name)


def _select(context: SqlContext, node: exp.Select, outer: NameScope | None) -> Relation:
    allow_only(node, *_CLAUSES, *_ENDINGS, "distinct", "sample", "hint")
    clause = node.args.get("from_")
    relation = sql_tables.source(context, clause.this, outer) if clause else Relation()
    relation = sql_tables.sampled(context, sql_tables.joined(context, relation, node, outer), node)
    scope = NameScope(relation, outer)
    windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
    expressions = ExpressionTracer(context, scope, windows)

    # WHERE and GROUP BY may use the select list's aliases, and its windows see the rows that they leave.
    columns, keys = _select_list(expressions, node)
    if where := node.args.get("where"):
        condition = expressions.value(where)
        relation = days.correlated(relation.filtered(condition), condition)
    if group := node.args.get("group"):
        relation = operators.grouped(
            relation, keys if group.args.get("all") else _keys(expressions, group, columns)
        )
    elif scope.aggregates:
        relation = operators.grouped(relation, [])
    scope.aliases_compete = True
    if having := node.args.get("having"):
        relation = relation.filtered(expressions.value(having.this))
    scope.relation = replace(scope.relation, rows=relation.rows)
    if any(entry.find(exp.Window) for entry in node.expressions):
        scope.aliases, scope.aliases_compete, scope.generators = {}, False, []
        columns, _ = _select_list(expressions, node)
        scope.aliases_compete = True
    if qualify := node.args.get("qualify"):
        relation = relation.filtered(expressions.value(qualify.this))
    if scope.generators:
        relation = relation.decided_by("generate", *scope.generators)
    relation = replace(relation, columns=columns, behind=relation)
    if (distinct := node.args.get("distinct")) and (on := distinct.args.get("on")):
        listed = on.expressions if isinstance(on, exp.Tuple) else [on.unnest()]
        on_keys = [_output(expressions, key, relation) for key in listed]
        relation = operators.deduplicated(_sorted(relation, node, expressions), on_keys)
    elif distinct:
        relation = operators.deduplicated(relation)
    return _ended(relation, node, expressions)


def _select_list(
    expressions: ExpressionTracer, node: exp.Select
) -> tuple[list[TracedColumn], list[TracedValue]]:
    """Return a select list's columns, and the keys that GROUP BY ALL would take from it."""
    scope = expressions.scope
    columns, keys = [], []
    aggregated: set[str] = set()
    for entry in node.expressions:
        before = scope.aggregates
        made = expressions.columns(entry)
        names = {name.name.lower() for name in entry.find_all(exp.Column)} if aggregated else set()
        uses_aggregate = any(not scope.relation.named(name) for name in names & aggregated)
        if scope.aggregates > before or uses_aggregate or entry.find(exp.Window):
            aggregated.add(entry.alias.lower())
        elif entry.find(exp.Column, exp.Star, exp.Columns, exp.PositionalColumn, exp.Dot):
            keys += [column.value for column in made]
        columns += made
        scope.aliases |= {c.name.lower(): c.value for c in made if c.naming is NameCertainty.KNOWN}
    return columns, keys


def _keys(
    expressions: ExpressionTracer, node: exp.Expr, columns: Sequence[TracedColumn]
) -> list[TracedValue]:
    keys: list[TracedValue] = []
    for key in node.iter_expressions():
        if isinstance(key, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            inner = _keys(expressions, key, columns)
            # In `group by a, b with rollup`, the order of the keys before it counts.
            keys.append(merge(key.key, inner or ([] if isinstance(key, exp.Tuple) else keys)))
            if not inner and not isinstance(key, exp.Tuple):
                keys = list(map(days.undated, keys))
        elif key.is_int:
            keys.append(_at(Relation(columns), key))
        else:
            keys.append(expressions.value(key))
    return keys


def _ended(relation: Relation, node: exp.Expr, expressions: ExpressionTracer) -> Relation:
    """Apply a query's ORDER BY, LIMIT and OFFSET."""
    relation = _sorted(relation, node, expressions)
    limits = [expressions.value(node.args[key]) for key in ("limit", "offset") if node.args.get(key)]
    return relation.picked(merge("limit", limits)) if limits else relation


def _sorted(relation: Relation, node: exp.Expr, expressions: ExpressionTracer) -> Relation:
    keys = []
    for clause in filter(None, map(node.args.get, ("order", "sort", "cluster"))):
        for key in clause.expressions:
            direction = constant(*(bool(key.args.get(name)) for name in ("desc", "nulls_first")))
            keys += [
                _output(expressions, key.this if isinstance(key, exp.Ordered) else key, relation),
                direction,
            ]
    if keys:
        return relation.sorted_by(keys)
    if spread := node.args.get("distribute"):
        return replace(relation, order=expressions.value(spread).used(Use.SORT), is_sorted=False)
    return relation


def _output(expressions: ExpressionTracer, key: exp.Expr, relation: Relation) -> TracedValue:
    """Trace a key of ORDER BY or DISTINCT ON, where a bare name or number means a column of the result."""
    is_bare = isinstance(key, exp.Var) or (isinstance(key, exp.Column) and not key.table)
    if is_bare and (named := relation.named(key.name)):
        return one_of(named)
    if is_bare and key.name.lower() == "all":
        return merge("all", [column.value for column in relation.visible])
    if key.is_int or isinstance(key, exp.PositionalColumn):
        return _at(relation, key)
    return expressions.value(key)


def _at(relation: Relation, position: exp.Expr) -> TracedValue:
    if not 0 < int(position.name) <= len(relation.positions):
        raise Untraceable("no column is in that place")
    return relation.positions[int(position.name) - 1].value
