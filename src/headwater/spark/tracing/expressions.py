"""Traces the expressions of a Spark Connect plan."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce

from headwater._compat.pyspark.protocol import Message
from headwater.lineage.columns import Use
from headwater.lineage.tracing import days, functions
from headwater.lineage.tracing.inputs import final_rows
from headwater.lineage.tracing.relations import NameCertainty, TracedColumn, one_of
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.values import TracedValue, Untraceable, constant, derive, merge, with_field
from headwater.spark.tracing.context import PlanContext
from headwater.spark.tracing.ids import held_ids
from headwater.spark.tracing.text import ExpressionText

_PART = re.compile(r"`((?:[^`]|``)*)`|([^.`]+)")
_COPYING = ("unresolved_attribute", "unresolved_star", "unresolved_regex")
_SHOWN_AS = {"mean": "avg"}


def name_parts(identifier: str) -> list[str]:
    """Split a dotted name into its parts, removing backticks."""
    return [plain or quoted.replace("``", "`") for quoted, plain in _PART.findall(identifier)]


class PlanExpressions:
    """Traces the expressions of one step of a plan within one scope."""

    def __init__(self, context: PlanContext, scope: NameScope) -> None:
        self._context, self.scope = context, scope
        self.text = ExpressionText(context, self._resolved)

    def select(self, expressions: Iterable[Message]) -> list[TracedColumn]:
        """Return the columns of a select list, in which each entry may use the aliases before it."""
        columns = []
        for expression in expressions:
            made = self.noted(self.columns(expression), expression)
            self.scope.aliases |= {c.name.lower(): c.value for c in made if c.naming is NameCertainty.KNOWN}
            columns += made
        return columns

    def noted(self, columns: list[TracedColumn], expression: Message) -> list[TracedColumn]:
        """Return an expression's columns, with its readable text and the row ids that it holds."""
        if expression.WhichOneof("expr_type") in _COPYING:
            return columns
        shown, ids = self.text.of(expression), held_ids(expression, self._resolved)
        return [
            replace(c, value=replace(c.value, shown=c.value.shown or shown, ids=c.value.ids or ids))
            for c in columns
        ]

    def columns(self, expression: Message) -> list[TracedColumn]:
        kind = expression.WhichOneof("expr_type")
        node = getattr(expression, kind)
        match kind:
            case "alias":
                return self.aliased(node)
            case "unresolved_attribute":
                return [self._attribute(node)]
            case "unresolved_star":
                return self._star(node)
            case "unresolved_regex":
                return self._matching(node)
            case "expression_string":
                return self._context.expression(node.expression, self.scope)
            case "cast":
                inner, *_ = self.columns(node.expr)
                target = constant(node.type_str.lower().replace(" ", ""), node.type, node.eval_mode)
                is_named = node.expr.WhichOneof("expr_type") in ("unresolved_attribute", "alias")
                naming = inner.naming if is_named else NameCertainty.GUESSED
                return [TracedColumn(inner.name, derive("cast", [inner.value, target]), naming)]
            case "unresolved_function" | "call_function" if (
                node.function_name.lower() in functions.GENERATORS
            ):
                return functions.generate(
                    self.scope, node.function_name.lower(), self._values(node.arguments)
                )
        return [TracedColumn(_shown(expression), self._value(kind, node), NameCertainty.GUESSED)]

    def aliased(self, alias: Message) -> list[TracedColumn]:
        return functions.with_names(self.columns(alias.expr), list(alias.name))

    def value(self, expression: Message) -> TracedValue:
        return one_of(self.columns(expression))

    def named(self, identifier: str) -> TracedValue:
        return self.scope.resolve(name_parts(identifier)) or self._context.everything

    def _resolved(self, attribute: Message) -> TracedValue:
        return self._attribute(attribute).value

    def _values(self, expressions: Iterable[Message]) -> list[TracedValue]:
        return [self.value(expression) for expression in expressions]

    def _value(self, kind: str, node: Message) -> TracedValue:
        match kind:
            case "literal":
                return self._context.literal(node)
            case "unresolved_function" | "call_function":
                return self._call(node)
            case "common_inline_user_defined_function":
                return self._context.udf(node).call(self.scope, self._arguments(node.arguments))
            case "sort_order":
                return self.sort_key(node)
            case "window":
                return self._window(node)
            case "unresolved_extract_value":
                return functions.call(self.scope, "[]", self._arguments([node.child, node.extraction]))
            case "update_fields":
                new = self.value(node.value_expression) if node.HasField("value_expression") else None
                return with_field(self.value(node.struct_expression), name_parts(node.field_name), new)
            case "lambda_function":
                with self.scope.binding([variable.name_parts[0] for variable in node.arguments]):
                    return derive("lambda", [self.value(node.function)])
            case "unresolved_named_lambda_variable":
                return self.scope.resolve(node.name_parts) or self._context.everything
            case "named_argument_expression":
                return self.value(node.value).tagged(node.key)
            case "subquery_expression":
                return self._subquery(node)
        return self._context.everything

    def sort_key(self, order: Message) -> TracedValue:
        return merge(f"{order.direction} {order.null_ordering}", [self.value(order.child)])

    def _window(self, node: Message) -> TracedValue:
        self._context.windows += 1
        partition = self._values(node.partition_spec)
        keys = [
            merge("partition", partition),
            self._frame(node.frame_spec),
            *map(self.sort_key, node.order_spec),
        ]
        is_ordered = bool(node.order_spec)
        value = functions.window(
            self.scope, lambda: self.value(node.window_function), keys, is_ordered=is_ordered
        )
        return days.windowed(self.scope.relation, value, partition, self._days_back(node))

    def _days_back(self, window: Message) -> int | None:
        """Return N for an aggregate over `orderBy(unix_date("_day")).rangeBetween(-N, 0)`, and otherwise None."""
        frame, name = window.frame_spec, window.window_function.unresolved_function.function_name.lower()
        if (
            frame.frame_type != frame.FRAME_TYPE_RANGE
            or name not in functions.AGGREGATES
            or len(window.order_spec) != 1
        ):
            return None
        (order,) = window.order_spec
        call = order.child.unresolved_function
        key = call.arguments[0] if call.function_name == "unix_date" else order.child
        if order.direction != order.SORT_DIRECTION_ASCENDING or not days.is_keyed(
            self.scope.relation, [self.value(key)]
        ):
            return None
        first, last = _offset(frame.lower), _offset(frame.upper)
        return -first if first is not None and last is not None and first <= last <= 0 else None

    def _frame(self, frame: Message) -> TracedValue:
        parts = [constant(frame.frame_type)]
        for edge in (frame.lower, frame.upper):
            parts.append(
                self.value(edge.value) if edge.HasField("value") else constant(edge.WhichOneof("boundary"))
            )
        return merge("frame", parts)

    def _arguments(self, expressions: Sequence[Message]) -> Callable[[], list[TracedColumn]]:
        return lambda: [column for expression in expressions for column in self.columns(expression)]

    def _call(self, node: Message) -> TracedValue:
        name = node.function_name.lower()
        arguments = node.arguments
        if name == "count" and [a.WhichOneof("expr_type") for a in arguments] == ["unresolved_star"]:
            arguments = []
        if function := self._context.functions.get(name):
            return function.call(self.scope, self._arguments(arguments))
        value = functions.call(self.scope, name, self._arguments(arguments))
        return value.tagged("distinct") if getattr(node, "is_distinct", False) else value

    def _attribute(self, node: Message) -> TracedColumn:
        path = name_parts(node.unparsed_identifier)
        if node.HasField("plan_id") and (found := self._of_frame(node.plan_id, path[0])):
            return (
                TracedColumn(path[-1], reduce(TracedValue.get, path[1:], found.value)) if path[1:] else found
            )
        value = self.scope.resolve(path) or self._context.everything
        same = [c for c in self.scope.relation.named(path[-1], path[:-1]) if c.value is value]
        return replace(same[0], hidden=False) if same else TracedColumn(path[-1], value)

    def _of_frame(self, plan_id: int, name: str) -> TracedColumn | None:
        """Return the column that `frame[name]` refers to at this step, where `plan_id` is the frame's."""
        if (frame := self._context.traced.get(plan_id)) is None:
            return None
        if named := frame.named(name):
            return self._followed(plan_id, named[0])
        # Its name is not known here, so it could be any of several.
        values = [frame.guess(name), self.scope.resolve([name]), self.scope.relation.guess(name)]
        return TracedColumn(name, merge("any", filter(None, values))) if any(values) else None

    def _followed(self, plan_id: int, original: TracedColumn) -> TracedColumn:
        """Find an earlier frame's column in the current scope, by its token and its side of each join."""
        since = len(original.sides)
        scope: NameScope | None = self.scope
        while scope:
            found = [
                column
                for column in scope.relation.named(original.name) + _hidden(scope, original.name)
                if column.token is original.token
                and column.sides[:since] == original.sides
                and all(plan_id in side for side in column.sides[since:])
            ]
            if found:
                nearest = min(found, key=lambda c: c.sides[-1][plan_id] if c.sides[since:] else 0)
                return replace(nearest, hidden=False)
            scope = scope.outer
        # Spark reaches back for a column that was dropped or replaced, where Sail may take its namesake.
        namesake = self.scope.resolve([original.name])
        return TracedColumn(original.name, merge("any", [original.value, *filter(None, [namesake])]))

    def _star(self, node: Message) -> list[TracedColumn]:
        if node.HasField("plan_id"):
            frame = self._context.traced.get(node.plan_id)
            if frame is None or any(column.naming is not NameCertainty.KNOWN for column in frame.visible):
                return [TracedColumn("", self.scope.relation.whole(), NameCertainty.SEVERAL)]
            return [self._followed(node.plan_id, column) for column in frame.visible]
        return [replace(c, hidden=False) for c in self.scope.star(name_parts(node.unparsed_target)[:-1])]

    def _matching(self, node: Message) -> list[TracedColumn]:
        columns = self.scope.relation.visible
        pattern = re.fullmatch("`(.+)`", node.col_name)
        if not pattern or any(column.naming is not NameCertainty.KNOWN for column in columns):
            raise Untraceable("a pattern that cannot be matched here")
        return [column for column in columns if re.fullmatch(pattern[1], column.name, re.IGNORECASE)]

    def _subquery(self, node: Message) -> TracedValue:
        found = self._context.subquery(node.plan_id, self.scope)
        rows = days.consulted(found, final_rows(found).used(Use.CONDITIONAL))
        if node.subquery_type == node.SUBQUERY_TYPE_EXISTS:
            return merge("exists", [rows])
        value = merge("subquery", [*(column.value for column in found.visible), rows])
        return (
            derive("in", [*self._values(node.in_subquery_values), value])
            if node.in_subquery_values
            else value
        )


def _offset(edge: Message) -> int | None:
    """Return the edge of a window's frame as a distance from the row, or None if it is not a fixed one."""
    kind = edge.value.literal.WhichOneof("literal_type")
    if kind in ("integer", "long"):
        return int(getattr(edge.value.literal, kind))
    return 0 if edge.current_row else None


def _hidden(scope: NameScope, name: str) -> list[TracedColumn]:
    relation = scope.relation
    if len(relation.visible) == len(relation.columns):
        return []
    return [column for column in relation.columns if column.hidden and column.name == name]


def _shown(expression: Message) -> str:
    """Return the name that Spark gives a simple call, such as sum(amount), or an empty string."""
    call = expression.unresolved_function
    names = [argument.unresolved_attribute.unparsed_identifier for argument in call.arguments]
    if not names or not all(names) or call.is_distinct:
        return ""
    return f"{_SHOWN_AS.get(call.function_name, call.function_name)}({', '.join(names)})"
