"""Parses each form of `row_condition`: GX's condition objects, and strings for its own, pandas' and Spark's parsers.

GX's own parser stops after the first comparison and drops the rest, so it is not used.
"""

import ast
import re
from typing import Any

from headwater._compat.great_expectations.expectations import row_condition_from
from headwater.checks.conditions import (
    IsNull,
    Junction,
    Not,
    OtherColumn,
    PandasExpression,
    Predicate,
    RowCondition,
)

_OWN_PARSERS = ("great_expectations", "great_expectations__experimental__")
_PARSERS = (None, "pandas", "python", "spark", *_OWN_PARSERS)
_OPERATORS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_WORDS = {"&": " and ", "|": " or ", "&&": " and ", "||": " or "}
_PANDAS_TOKEN = re.compile(r"""`(?P<column>(?:[^`]|``)*)`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[&|]""")
_OWN_TOKEN = re.compile(
    r"""col\(\s*(["'])(?P<column>.*?)\1\s*\)|(["'])(?P<text>.*?)\3|&&?|\|\|?|(?P<word>[\w.]+)"""
)
_PANDAS_CONSTANTS = ("inf", "Inf")


def parse_condition(given: Any, parser: str | None) -> RowCondition | None:
    """Return a row condition as a tree, or None if it is empty. Raises ValueError if it cannot be honoured whole."""
    if parser not in _PARSERS:
        raise ValueError(f"condition_parser is '{parser}', not great_expectations, pandas or spark")
    if given is None or given == "":
        return None
    if not isinstance(given, str):
        return _from_object(row_condition_from(given), parser)
    if parser == "spark":
        from headwater.checks.spark_conditions import parse_spark_condition

        return parse_spark_condition(given)
    return _Query(given, is_pandas=parser not in _OWN_PARSERS).parse()


def _from_object(condition: Any, parser: str | None) -> RowCondition:
    if condition.type in ("and", "or") and condition.conditions:
        return Junction(condition.type, tuple(_from_object(part, parser) for part in condition.conditions))
    if condition.type == "nullity":
        return IsNull(condition.column.name) if condition.is_null else Not(IsNull(condition.column.name))
    if condition.type == "column_comparison":
        other = OtherColumn(condition.other_column.name)
        return Predicate(condition.column.name, str(condition.operator), other, on_null=False)
    if condition.type == "comparison":
        return _comparison(condition.column.name, str(condition.operator), condition.parameter)
    text = getattr(condition, "pass_through_filter", "")
    if not (parsed := parse_condition(text, "spark" if parser == "spark" else "pandas")):
        raise ValueError(f"its '{condition.type}' condition is empty")
    return parsed


def _comparison(column: str, operator: str, other: Any) -> RowCondition:
    """Return a comparison that treats null as pandas does: it differs from every value, so meets `!=` and `not in`."""
    if operator == "IN" or (operator == "==" and isinstance(other, list)):
        return Predicate(column, "in", other, on_null=False)
    if operator == "NOT_IN" or (operator == "!=" and isinstance(other, list)):
        return Not(Predicate(column, "in", other, on_null=False))
    return Predicate(column, operator, other, on_null=operator == "!=")


class _NotSimple(Exception):
    """The expression is more than a comparison of columns and values."""


class _Query:
    """A parser of conditions in Python's syntax, in which `&` and `|` bind as loosely as `and` and `or`."""

    def __init__(self, text: str, *, is_pandas: bool) -> None:
        self._text, self._is_pandas = text, is_pandas
        self._quoted: dict[str, str] = {}

    def parse(self) -> RowCondition:
        source = (_PANDAS_TOKEN if self._is_pandas else _OWN_TOKEN).sub(self._as_python, self._text)
        try:
            return self._condition(ast.parse(f"({source}\n)", mode="eval").body)
        except (SyntaxError, _NotSimple):
            form = (
                'a pandas query with no @variables. For Spark SQL, set "condition_parser": "spark"'
                if self._is_pandas
                else 'made of comparisons such as col("a") > 1, joined by & and |'
            )
            raise ValueError(f"{self._text!r} is not {form}") from None

    def _as_python(self, token: re.Match[str]) -> str:
        found = token.groupdict()
        if found["column"] is not None:
            identifier = f"quoted_column_{len(self._quoted)}_"
            self._quoted[identifier] = found["column"].replace("``", "`")
            return f" {identifier}"
        if found.get("text") is not None:
            return repr(found["text"])  # GX's own strings have no escapes
        if word := found.get("word"):
            return word.capitalize() if word.lower() in ("true", "false") else word.lower()
        return _WORDS.get(token[0], token[0])

    def _condition(self, node: ast.expr) -> RowCondition:
        match node:
            case ast.BoolOp(op, values):
                return Junction(type(op).__name__.lower(), tuple(map(self._condition, values)))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return Not(self._condition(operand))
            case ast.Compare(left, ops, rights) if len(ops) > 1:
                pairs = zip([left, *rights], ops, rights, strict=False)
                return Junction(
                    "and", tuple(self._condition(ast.Compare(a, [op], [b])) for a, op, b in pairs)
                )
        try:
            return self._simple(node)
        except _NotSimple:
            if not self._is_pandas:
                raise
        called = {id(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
        names = [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and id(n) not in called]
        columns = {name: self._quoted.get(name, name) for name in names if name not in _PANDAS_CONSTANTS}
        if not columns:
            raise ValueError(f"{ast.unparse(node)} names no column")
        return PandasExpression(ast.unparse(node), columns)

    def _simple(self, node: ast.expr) -> RowCondition:
        match node:
            case ast.Name():
                return _comparison(self._column(node), "==", True)
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.List() | ast.Tuple() as values]):
                operator = "IN" if isinstance(op, ast.In) else "NOT_IN"
                return _comparison(self._column(left), operator, self._value(values))
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.Constant() as value]):
                operator = "==" if isinstance(op, ast.In) else "!="
                return _comparison(self._column(left), operator, self._value(value))
            case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                operator = _OPERATORS[type(op)]
                if not isinstance(left, ast.Name):
                    left, operator, right = right, _MIRRORED[operator], left
                other = (
                    OtherColumn(self._column(right)) if isinstance(right, ast.Name) else self._value(right)
                )
                return _comparison(self._column(left), operator, other)
            case ast.Call(ast.Attribute(subject, method), arguments, []):
                return self._method(self._column(subject), method, [self._value(a) for a in arguments])
        raise _NotSimple

    def _method(self, column: str, method: str, arguments: list[Any]) -> RowCondition:
        match method, arguments:
            case "isnull" | "isna", []:
                return IsNull(column)
            case "notnull" | "notna", []:
                return Not(IsNull(column))
            case "isin", [list() as values]:
                return _comparison(column, "IN", values)
            case "between", [low, high]:
                return Junction("and", (_comparison(column, ">=", low), _comparison(column, "<=", high)))
        raise _NotSimple

    def _column(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and node.id in self._quoted:
            return self._quoted[node.id]
        if isinstance(node, ast.Name) and self._is_pandas and node.id not in _PANDAS_CONSTANTS:
            return node.id
        raise _NotSimple

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(str() | int() | float() as value):
                return value
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant(int() | float() as number)):
                return -number if isinstance(sign, ast.USub) else number
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item) for item in items]
            case ast.Call(ast.Name("date" | "Timestamp"), [ast.Constant(str() as text)], []):
                return text
        raise _NotSimple
