"""sqlglot's private API: parsers that leave function calls as they were written.

sqlglot rewrites the functions that it knows for other dialects' sake, and loses arguments on the way:
in `date_trunc(unit, day)`, the column `unit` becomes a keyword.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from sqlglot import Dialect, exp

_OWN_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM")


def parse_as_written(sql: str, dialect: str) -> list[exp.Expr | None]:
    """Parse statements. A call is `exp.Anonymous`, unless it is COLUMNS() or has a syntax of its own."""
    return _parse(_parser_as_written(dialect), sql, dialect)


def parse_plain_spark(sql: str) -> list[exp.Expr | None]:
    """Parse Spark's SQL, knowing only CAST and CASE. Every other call is `exp.Anonymous`."""
    return _parse(_plain_spark_parser(), sql, "spark")


def _parse(parser: Callable[..., Any], sql: str, dialect: str) -> list[exp.Expr | None]:
    language = Dialect.get_or_raise(dialect)
    return list(parser(dialect=language).parse(language.tokenize(sql), sql))


@cache
def _parser_as_written(dialect: str) -> type:
    stock = Dialect.get_or_raise(dialect).parser_class
    settings = {
        "FUNCTIONS": {k: v for k, v in stock.FUNCTIONS.items() if k == "COLUMNS"},
        "FUNCTION_PARSERS": {k: v for k, v in stock.FUNCTION_PARSERS.items() if k in _OWN_SYNTAX},
        "NO_PAREN_FUNCTION_PARSERS": {k: v for k, v in stock.NO_PAREN_FUNCTION_PARSERS.items() if k != "IF"},
        # It would log a warning, with the statement's text.
        "_warn_unsupported": lambda self: None,
    }
    return type("Parser", (stock,), settings)


@cache
def _plain_spark_parser() -> type:
    stock = Dialect.get_or_raise("spark").parser_class
    settings = {
        "STRICT_CAST": True,  # or CAST would be read as TRY_CAST
        "FUNCTIONS": {},
        "FUNCTION_PARSERS": {"CAST": stock.FUNCTION_PARSERS["CAST"]},
        "NO_PAREN_FUNCTION_PARSERS": {"CASE": stock.NO_PAREN_FUNCTION_PARSERS["CASE"]},
    }
    return type("Parser", (stock,), settings)
