"""Writes an expression of a Spark Connect plan for people to read, in terms of the job's inputs."""

import re
from collections.abc import Callable, Iterable
from datetime import date, timedelta

from headwater._compat.pyspark.protocol import Message
from headwater.lineage.tracing.values import TracedValue
from headwater.spark.tracing.context import DATE, EPOCH, WORD, PlanContext

MASK = "?"
_LONGEST = 240
_SHORT_NUMBER = 5  # characters. A longer one may be somebody's id.
_SYMBOLS = ("+", "-", "*", "/", "%", "<", "<=", ">", ">=", "=", "!=", "<=>")
_INFIX = {name: name for name in (*_SYMBOLS, "and", "or", "like", "ilike", "rlike")} | {"==": "="}
_AFFIXES = {
    "isnull": "{} is null",
    "isnotnull": "{} is not null",
    "not": "not {}",
    "!": "not {}",
    "negative": "-{}",
}
_NUMBERS = ("byte", "short", "integer", "long", "float", "double")
_PYTHON_DATES = range((date.min - EPOCH).days, (date.max - EPOCH).days + 1)  # Spark's go further
_NESTED = re.compile(r"'[^']*'|\([^()']*\)")
_TRAILING_ALIAS = re.compile(r"\s+as\s+(\w+|`[^`]*`)$", re.IGNORECASE)


def cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def typed(context: PlanContext, text: str) -> str:
    """Return text from a job with anything masked that may come from a row, or differ from day to day."""
    if context.has_seen_rows:
        return MASK
    if day := context.job.day:
        text = DATE.sub(lambda found: "<day>" if found[0] == str(day) else MASK, text)
    if context.job.text is not None:
        # What the code does not spell out came from elsewhere, such as a file or the environment.
        public = context.public_words | {"day"}
        text = WORD.sub(lambda found: found[0] if found[0].lower() in public else MASK, text)
    # PostgreSQL stores no NUL.
    return " ".join(text.replace("\0", " ").split())


def column_name(context: PlanContext, name: str) -> str:
    """Return a column's name, masked unless an input has it, since a pivot names its columns after values."""
    return name if any(name in names for names in context.job.schemas.values()) else typed(context, name)


def literal_text(context: PlanContext, node: Message) -> str:
    kind = node.WhichOneof("literal_type")
    if kind == "null":
        return "null"
    if context.has_seen_rows:
        return MASK
    if kind in _NUMBERS or kind == "boolean":
        number = str(getattr(node, kind)).lower()
        return typed(context, number) if len(number) > _SHORT_NUMBER else number
    if kind == "decimal":
        return typed(context, str(node.decimal.value))
    if kind == "string":
        return f"'{cut(typed(context, node.string)) or node.string[:1]}'".replace("\0", " ")
    if kind == "date" and node.date in _PYTHON_DATES:
        return typed(context, str(EPOCH + timedelta(node.date)))
    return MASK


class ExpressionText:
    """Renders expressions as SQL-like text, with values that may come from rows masked."""

    def __init__(self, context: PlanContext, resolve: Callable[[Message], TracedValue]) -> None:
        self._context, self._resolve = context, resolve

    def of(self, expression: Message) -> str:
        kind = expression.WhichOneof("expr_type")
        return cut(self._text(kind, getattr(expression, kind)))

    def listed(self, expressions: Iterable[Message]) -> str:
        return ", ".join(map(self.of, expressions))

    def _text(self, kind: str, node: Message) -> str:
        match kind:
            case "literal":
                return literal_text(self._context, node)
            case "unresolved_attribute":
                return self._resolve(node).shown or column_name(self._context, node.unparsed_identifier)
            case "alias":
                return self.of(node.expr)
            case "expression_string":
                return _TRAILING_ALIAS.sub("", typed(self._context, node.expression))
            case "cast":
                return f"cast({self.of(node.expr)} as {node.type_str or node.type.WhichOneof('kind')})"
            case "unresolved_function" | "call_function":
                return self._call(node)
            case "common_inline_user_defined_function":
                return f"{node.function_name.replace('<lambda>', 'udf')}({self.listed(node.arguments)})"
            case "window":
                partition = [f"partition by {self.listed(node.partition_spec)}"] * bool(node.partition_spec)
                order = ", ".join(self._text("sort_order", key) for key in node.order_spec)
                keys = " ".join([*partition, *[f"order by {order}"] * bool(order)])
                return f"{self.of(node.window_function)} over ({keys})"
            case "sort_order":
                is_descending = node.direction == node.SORT_DIRECTION_DESCENDING
                return self.of(node.child) + (" desc" if is_descending else "")
            case "unresolved_extract_value":
                return f"{self._operand(node.child)}[{self.of(node.extraction)}]"
            case "lambda_function":
                names = (self._text("unresolved_named_lambda_variable", name) for name in node.arguments)
                return f"({', '.join(names)}) -> {self.of(node.function)}"
            case "unresolved_named_lambda_variable":
                return str(node.name_parts[0].partition("_")[0])  # PySpark numbers them as it goes
            case "unresolved_star":
                return "*"
            case "subquery_expression":
                return "(a subquery)"
        return "…"

    def _call(self, node: Message) -> str:
        name, arguments = node.function_name.lower(), node.arguments
        if name in _INFIX and len(arguments) == 2:
            return f" {_INFIX[name]} ".join(map(self._operand, arguments))
        if name in _AFFIXES and len(arguments) == 1:
            return _AFFIXES[name].format(self._operand(arguments[0]))
        if name == "in":
            # How many values there are is itself a fact about rows.
            values = MASK if self._context.has_seen_rows else self.listed(arguments[1:])
            return f"{self._operand(arguments[0])} in ({values})"
        if name == "when":
            parts = [self.of(argument) for argument in arguments]
            cases = [f"when {test} then {then}" for test, then in zip(parts[::2], parts[1::2], strict=False)]
            return " ".join(["case", *cases, *[f"else {parts[-1]}"] * (len(parts) % 2), "end"])
        return f"{name}({'distinct ' * getattr(node, 'is_distinct', False)}{self.listed(arguments)})"

    def _operand(self, expression: Message) -> str:
        text = bare = self.of(expression)
        while _NESTED.search(bare):
            bare = _NESTED.sub("", bare)
        return f"({text})" if " " in bare else text
