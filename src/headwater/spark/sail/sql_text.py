"""Parses simple SQL expressions, as in `filter("amount > 0")`, into Spark Connect's protocol."""

import re
from collections.abc import Sequence
from typing import Any

from pyspark.sql.connect import proto
from sqlglot import exp
from sqlglot.errors import SqlglotError

from headwater._compat.pyspark.protocol import Message
from headwater._compat.sqlglot import parse_plain_spark
from headwater.spark.sail.values import NeedsSpark

_Expression = proto.Expression
_OPERATORS: dict[type[exp.Expr], str] = {
    exp.And: "and",
    exp.Or: "or",
    exp.EQ: "=",
    exp.NullSafeEQ: "<=>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
}
_TYPES = {
    "INT": "int",
    "BIGINT": "bigint",
    "DOUBLE": "double",
    "TEXT": "string",
    "BOOLEAN": "boolean",
    "DATE": "date",
}
_PREDICATES = (exp.Predicate, exp.Not)
# Escapes, comments, variables, and quotes that sqlglot and Spark might each read in their own way.
_DOUBTFUL = re.compile(r"""[\\"$;!](?!=)|\\|--|/\*|''""")


def parse_expression(text: str) -> Message:
    """Parse a SQL expression, or raise NeedsSpark if sqlglot and Spark might read it differently."""
    refusal = NeedsSpark(f"the SQL text {text[:60]!r}")
    try:
        if _DOUBTFUL.search(re.sub(r"(?<=[ (,=])''(?=[ ),]|$)", "", text)):
            raise refusal
        (tree,) = parse_plain_spark(text)
        if isinstance(tree, exp.Alias):
            return _Expression(alias=_Expression.Alias(expr=_read(tree.this), name=[tree.alias]))
        return _read(tree)
    except (SqlglotError, ValueError, RecursionError):
        raise refusal from None


def _call(name: str, *arguments: Message) -> Message:
    return _Expression(
        unresolved_function=_Expression.UnresolvedFunction(function_name=name, arguments=arguments)
    )


def _literal(**value: Any) -> Message:
    return _Expression(literal=_Expression.Literal(**value))


def _number(text: str) -> Message:
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return _literal(**{"integer" if -(2**31) <= int(text) < 2**31 else "long": int(text)})
    if re.fullmatch(r"-?[0-9]{1,18}\.[0-9]{1,18}", text):
        return _literal(decimal=_Expression.Literal.Decimal(value=text))
    raise ValueError(text)


def _parts(node: exp.Expr, *names: str) -> Sequence[Any]:
    """Return some of a node's parts. It must have no others."""
    if any(part for name, part in node.args.items() if name not in names):
        raise ValueError(node)
    return [node.args.get(name) for name in names]


def _read(node: Any) -> Message:
    # The two parsers rank chains of comparisons, such as `a = b is null`, differently.
    if isinstance(node, exp.Predicate) and any(
        isinstance(part, _PREDICATES) for part in node.iter_expressions()
    ):
        raise ValueError(node)
    if type(node) in _OPERATORS:
        return _call(_OPERATORS[type(node)], _read(node.this), _read(node.expression))
    match node:
        case exp.Paren():
            return _read(node.this)
        case exp.Star() if not any(node.args.values()):
            return _Expression(unresolved_star=_Expression.UnresolvedStar())
        case exp.Column() if all(isinstance(part, exp.Identifier) for part in node.parts):
            name = ".".join(f"`{part.name.replace('`', '``')}`" for part in node.parts)
            return _Expression(unresolved_attribute=_Expression.UnresolvedAttribute(unparsed_identifier=name))
        case exp.Null():
            return _literal(null=proto.DataType())
        case exp.Boolean():
            return _literal(boolean=node.this)
        case exp.Literal():
            return _literal(string=node.this) if node.is_string else _number(node.this)
        case exp.Neg():
            is_number = isinstance(node.this, exp.Literal) and not node.this.is_string
            return _number(f"-{node.this.this}") if is_number else _call("negative", _read(node.this))
        case exp.Not():
            return _call("not", _read(node.this))
        case exp.NEQ():
            return _call("not", _call("=", _read(node.this), _read(node.expression)))
        case exp.Is() if isinstance(node.expression, exp.Null):
            return _call("isnotnull" if node.args.get("negate") else "isnull", _read(node.this))
        case exp.Like():
            text, pattern, negate = _parts(node, "this", "expression", "negate")
            like = _call("like", _read(text), _read(pattern))
            return _call("not", like) if negate else like
        case exp.In():
            value, candidates = _parts(node, "this", "expressions")
            return _call("in", _read(value), *map(_read, candidates or ()))
        case exp.Between():
            value, low, high = map(_read, _parts(node, "this", "low", "high"))
            return _call("and", _call(">=", value, low), _call("<=", value, high))
        case exp.Case():
            branches, default = _parts(node, "ifs", "default")
            pairs = (part for branch in branches for part in _parts(branch, "this", "true"))
            return _call("when", *map(_read, [*pairs, *filter(None, [default])]))
        case exp.Cast() if type(node) is exp.Cast:
            return _Expression(cast=_Expression.Cast(expr=_read(node.this), type_str=_type(node.to)))
        case exp.Anonymous() if isinstance(node.this, str):
            return _call(node.this, *map(_read, node.expressions))
    raise ValueError(node)


def _type(node: Any) -> str:
    sizes = ",".join(size.name for size in node.expressions)
    if node.this.name == "DECIMAL" and sizes:
        return f"decimal({sizes})"
    if sizes or node.this.name not in _TYPES:
        raise ValueError(node)
    return _TYPES[node.this.name]
