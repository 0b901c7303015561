"""Traces PIVOT and UNPIVOT, both as clauses and as DuckDB's statements."""

from collections.abc import Iterable

from sqlglot import exp

from headwater.lineage.tracing import operators
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.sql_context import SqlContext
from headwater.lineage.tracing.sql_expressions import ExpressionTracer
from headwater.lineage.tracing.values import Untraceable, constant, merge


def pivot(context: SqlContext, relation: Relation, node: exp.Expr) -> Relation:
    if any(column.naming is not NameCertainty.KNOWN for column in relation.visible):
        raise Untraceable("a pivot of columns whose names are unknown")
    expressions = ExpressionTracer(context, NameScope(relation))
    return (_unpivot if node.args.get("unpivot") else _pivot)(expressions, relation, node)


def _pivot(expressions: ExpressionTracer, relation: Relation, node: exp.Expr) -> Relation:
    is_statement = node.this is not None
    on = node.expressions if is_statement else node.args["fields"]
    using = node.args.get("using") or [] if is_statement else node.expressions
    aggregates = _columns(expressions, using) or [TracedColumn("", constant("count"), NameCertainty.GUESSED)]
    if group := node.args.get("group"):
        keys = _columns(expressions, group.expressions)
    else:
        used = {name.name.lower() for part in (*on, *using) for name in part.find_all(exp.Column)}
        keys = [column for column in relation.visible if column.name.lower() not in used]
    labels = [constant(alias.alias) for part in on for alias in part.find_all(exp.PivotAlias, exp.Alias)]
    condition = merge("on", [*map(expressions.value, on), *labels])
    if is_statement:  # it makes a column for each value that it finds
        relation = relation.over_all_days()
    made = operators.pivoted(condition, aggregates) if on else aggregates
    return operators.grouped(relation, [key.value for key in keys]).with_columns([*keys, *made])


def _unpivot(expressions: ExpressionTracer, relation: Relation, node: exp.Expr) -> Relation:
    if node.this is None:
        (field,) = node.args["fields"]
        label, names, listed = field.this.name, node.expressions, field.expressions
    elif into := node.args.get("into"):
        label, names, listed = into.this.name, into.expressions, node.expressions
    else:
        label, names, listed = "name", [exp.column("value")], node.expressions
    if len(names) != 1 or any(part.find(exp.Tuple) for part in (*names, *listed)):
        raise Untraceable("an unpivot into several columns")
    melted = _columns(expressions, listed)
    used = {column.name.lower() for column in _columns(expressions, (part.unalias() for part in listed))}
    if not all(relation.named(name) for name in used):
        raise Untraceable("an unpivot of expressions")
    kept = [column for column in relation.visible if column.name.lower() not in used]
    result = operators.unpivoted(relation, kept, melted, label, names[0].name)
    return result if node.args.get("include_nulls") else result.filtered(result.visible[-1].value)


def _columns(expressions: ExpressionTracer, nodes: Iterable[exp.Expr]) -> list[TracedColumn]:
    return [column for node in nodes for column in expressions.columns(node)]
