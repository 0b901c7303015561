"""Parses a row condition in Spark SQL. It takes comparisons of columns and values, which mean the same in DuckDB."""

from typing import Any

import sqlglot
from sqlglot import exp

from headwater.checks.conditions import IsNull, Junction, Not, OtherColumn, Predicate, RowCondition

_OPERATORS = {exp.EQ: "==", exp.NEQ: "!=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}


def parse_spark_condition(text: str) -> RowCondition:
    """Return a Spark SQL condition as a tree. Raises ValueError if it is more than comparisons."""
    try:
        return _condition(sqlglot.condition(text, dialect="spark"))
    except sqlglot.errors.SqlglotError:
        raise ValueError(f"{text!r} is not Spark SQL") from None


def _condition(node: Any) -> RowCondition:
    node = node.unnest()
    if isinstance(node, exp.And | exp.Or):
        return Junction(node.key, (_condition(node.left), _condition(node.right)))
    if isinstance(node, exp.Not):
        return Not(_condition(node.this))
    return Not(_test(node)) if node.args.get("negate") else _test(node)


def _test(node: Any) -> RowCondition:
    if isinstance(node, exp.Column):
        return Predicate(_name(node), "==", True, None)
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        return IsNull(_name(node.this))
    if isinstance(node, exp.In) and node.expressions:
        return Predicate(_name(node.this), "in", [_value(item) for item in node.expressions], None)
    if isinstance(node, exp.Between):
        ends = ((">=", node.args["low"]), ("<=", node.args["high"]))
        return Junction("and", tuple(Predicate(_name(node.this), op, _value(end), None) for op, end in ends))
    # Spark takes a backslash in a pattern as an escape, and DuckDB does not.
    if isinstance(node, exp.Like) and node.expression.is_string and "\\" not in node.expression.name:
        return Predicate(_name(node.this), "like", node.expression.name, None)
    if type(node) in _OPERATORS:
        other = OtherColumn(_name(node.right)) if isinstance(node.right, exp.Column) else _value(node.right)
        return Predicate(_name(node.left), _OPERATORS[type(node)], other, None)
    raise _refusal(node)


def _name(node: Any) -> str:
    if not isinstance(node, exp.Column) or node.table:
        raise _refusal(node)
    return node.name


def _value(node: Any) -> Any:
    if (
        isinstance(node, exp.Cast)
        and node.is_type("date", "timestamp", "timestamptz")
        and node.this.is_string
    ):
        return node.this.name[:10] if node.is_type("date") else node.this.name
    if node.is_number:
        return node.to_py() if node.is_int else float(node.to_py())
    if isinstance(node, exp.Boolean) or node.is_string:
        return node.this
    raise _refusal(node)


def _refusal(node: Any) -> ValueError:
    return ValueError(
        f"{node.sql('spark')} is more of Spark SQL than a comparison of a column with values or another column. "
        "Write the condition for the pandas parser"
    )
