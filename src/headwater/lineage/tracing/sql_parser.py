"""Parses SQL with every ordinary call left as it was written.

sqlglot rewrites the functions that it knows for other dialects' sake, and loses arguments on the way:
in `date_trunc(unit, day)`, the column `unit` becomes a keyword.
"""

from functools import cache
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError

from headwater.lineage.tracing.values import Untraceable

_OWN_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM")


def parse(sql: str, dialect: str) -> exp.Expr:
    """Parse one statement, or raise Untraceable."""
    language = Dialect.get_or_raise(dialect)
    try:
        parsed = _parser(dialect)(dialect=language).parse(language.tokenize(sql), sql)
    except SqlglotError as error:
        raise Untraceable(str(error)) from error
    statements: list[exp.Expr] = [s for s in parsed if s and not isinstance(s, exp.Semicolon)]
    if len(statements) != 1:
        raise Untraceable("not one statement")
    return statements[0]


def allow_only(node: exp.Expr, *understood: str) -> None:
    """Raise Untraceable if a node has any other clause, which its tracer would otherwise ignore."""
    if extra := [name for name, value in node.args.items() if value and name not in understood]:
        raise Untraceable(f"{node.key} has {extra}")


@cache
def _parser(dialect: str) -> Any:
    stock = Dialect.get_or_raise(dialect).parser_class
    settings = {
        "FUNCTIONS": {k: v for k, v in stock.FUNCTIONS.items() if k == "COLUMNS"},
        "FUNCTION_PARSERS": {k: v for k, v in stock.FUNCTION_PARSERS.items() if k in _OWN_SYNTAX},
        "NO_PAREN_FUNCTION_PARSERS": {k: v for k, v in stock.NO_PAREN_FUNCTION_PARSERS.items() if k != "IF"},
        # It would log a warning, with the statement's text.
        "_warn_unsupported": lambda self: None,
    }
    return type("Parser", (stock,), settings)
