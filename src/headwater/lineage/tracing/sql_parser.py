"""Parses SQL for the tracers, with every ordinary call left as it was written."""

from sqlglot import exp
from sqlglot.errors import SqlglotError

from headwater._compat.sqlglot import parse_as_written
from headwater.lineage.tracing.values import Untraceable


def parse(sql: str, dialect: str) -> exp.Expr:
    """Parse one statement, or raise Untraceable."""
    try:
        parsed = parse_as_written(sql, dialect)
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
