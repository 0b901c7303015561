"""Traces the steps of a Spark Connect plan that change its columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from headwater._compat.pyspark.protocol import Message
from headwater.lineage.tracing import operators
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn
from headwater.lineage.tracing.values import Untraceable, constant, derive, merge
from headwater.spark.tracing.context import PlanContext
from headwater.spark.tracing.expressions import PlanExpressions, name_parts
from headwater.spark.tracing.text import cut, literal_text

_NUMBERS = r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL[^\[]*"
_TYPES_OF_LITERAL = {"string": r"VARCHAR|UUID|JSON|ENUM.*\)", "boolean": "BOOLEAN"}


def reshape(context: PlanContext, kind: str, node: Message, expressions: PlanExpressions) -> Relation | None:
    """Trace a step that changes the columns. Return None for any other kind of step."""
    relation = expressions.scope.relation
    match kind:
        case "project":
            columns = expressions.select(node.expressions)
        case "with_columns":
            columns = _with_columns(relation, node.aliases, expressions)
        case "with_columns_renamed":
            columns = _renamed(relation, [(r.col_name, r.new_col_name) for r in node.renames])
        case "drop":
            columns = _dropped(relation, node, expressions)
        case "to_df":
            columns = relation.renamed(node.column_names).visible[: len(node.column_names)]
        case "to_schema":
            columns = [
                TracedColumn(
                    f.name, derive("cast", [relation.find(f.name) or constant("null"), constant(f.data_type)])
                )
                for f in node.schema.struct.fields
            ]
        case "fill_na" | "replace":
            columns = _substituted(context, relation, kind, node)
        case "aggregate":
            return _aggregate(context, relation, node, expressions)
        case "unpivot":
            return _unpivot(relation, node, expressions)
        case _:
            return None
    if expressions.scope.aggregates:
        relation = operators.grouped(relation, [])
    return replace(relation, columns=columns, behind=relation)


def _with_columns(
    relation: Relation, aliases: Sequence[Message], expressions: PlanExpressions
) -> list[TracedColumn]:
    new = {}
    for alias in aliases:
        for column in expressions.noted(expressions.aliased(alias), alias.expr):
            new[column.name.lower()] = column
            expressions.scope.aliases[column.name.lower()] = column.value
    added = [column for name, column in new.items() if not relation.named(name)]
    replaced = {id(old): column for name, column in new.items() for old in relation.named(name)}
    return [*(replaced.get(id(column), column) for column in relation.columns), *added]


def _renamed(relation: Relation, renames: Iterable[tuple[str, str]]) -> list[TracedColumn]:
    """Return the columns after renames. One whose name is unknown stays so, and is found by elimination."""
    for old, new in renames:
        renamed = {id(column): TracedColumn(new, column.value) for column in relation.named(old)}
        columns = [renamed.get(id(column), column) for column in relation.columns]
        relation = relation.with_columns(columns if renamed else columns + relation.unlisted(old, new))
    return list(relation.columns)


def _dropped(relation: Relation, node: Message, expressions: PlanExpressions) -> list[TracedColumn]:
    found = [relation.named(name) for name in node.column_names]
    for expression in node.columns:
        for target in expressions.columns(expression):
            found.append([c for c in relation.visible if c.token is target.token and c.sides == target.sides])
    gone = {id(column) for columns in found for column in columns}
    kept = [column for column in relation.columns if id(column) not in gone]
    if all(found):
        return kept
    # What was not found may have been one of those whose names are unknown.
    return [
        replace(c, naming=NameCertainty.SEVERAL) if c.naming is NameCertainty.GUESSED else c for c in kept
    ]


def _substituted(context: PlanContext, relation: Relation, kind: str, node: Message) -> list[TracedColumn]:
    """Trace fillna or replace. Both skip the columns whose type does not suit their values."""
    names = [name_parts(name)[-1].lower() for name in node.cols]
    if kind == "replace":
        literals = [value for pair in node.replacements for value in (pair.old_value, pair.new_value)]
    else:
        literals = list(node.values)
    is_per_column = kind == "fill_na" and len(literals) > 1
    suited = _TYPES_OF_LITERAL.get(literals[0].WhichOneof("literal_type"), _NUMBERS)

    def substituted(column: TracedColumn) -> TracedColumn:
        name, value = column.name.lower(), column.value
        is_listed = name in names
        if names and not is_listed and column.naming is NameCertainty.KNOWN:
            return column
        # One value for one column may be from a dictionary, which casts it to suit.
        if len(names) != 1 and not is_per_column and value.type and not re.fullmatch(suited, value.type):
            return column
        own = [literals[names.index(name)]] if is_per_column and is_listed else literals
        result = derive(kind, [value, *map(context.literal, own)])
        # Filling nulls changes no id, and neither step touches a list.
        ids = value.ids if value.ids and (kind == "fill_na" or value.ids.depth) else None
        given = ", ".join([value.shown, *(literal_text(context, literal) for literal in own)])
        shown = value.shown and cut(f"{kind.replace('_', '')}({given})")
        return replace(column, value=replace(result, type=value.type, ids=ids, shown=shown))

    return [substituted(column) for column in relation.columns]


def _aggregate(
    context: PlanContext, relation: Relation, node: Message, expressions: PlanExpressions
) -> Relation:
    keys = [
        column
        for key in node.grouping_expressions
        for column in expressions.noted(expressions.columns(key), key)
    ]
    made = expressions.select(node.aggregate_expressions)
    values = [key.value for key in keys]
    if node.group_type == node.GROUP_TYPE_PIVOT:
        listed = map(context.literal, node.pivot.values)
        if not node.pivot.values:  # it makes a column for each value that it finds
            relation = relation.over_all_days()
        made = operators.pivoted(merge("on", [expressions.value(node.pivot.col), *listed]), made)
    elif node.group_type != node.GROUP_TYPE_GROUPBY:
        sets = [merge("set", map(expressions.value, keys.grouping_set)) for keys in node.grouping_sets]
        values = [merge(str(node.group_type), [*values, *sets])]
    return replace(operators.grouped(relation, values), columns=[*keys, *made], behind=relation)


def _unpivot(relation: Relation, node: Message, expressions: PlanExpressions) -> Relation:
    kept = expressions.select(node.ids)
    melted = expressions.select(node.values.values)
    if not melted:
        tokens = {column.token for column in kept}
        if not tokens <= {column.token for column in relation.visible}:
            raise Untraceable("an unpivot that keeps expressions")
        melted = [column for column in relation.visible if column.token not in tokens]
    return operators.unpivoted(relation, kept, melted, node.variable_column_name, node.value_column_name)
