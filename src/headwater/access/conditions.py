"""Parses a policy's condition on rows, and renders it as SQL."""

from collections.abc import Collection

from sqlglot import exp, parse
from sqlglot.errors import SqlglotError

from headwater.project.errors import ProjectError
from headwater.project.policies import ACCESS_FILE


def parsed(rows: str) -> exp.Expr:
    """Return a condition's syntax tree. Raises ProjectError unless it is exactly one SQL condition."""
    try:
        found = parse(rows, "duckdb")
    except SqlglotError:
        found = []
    if len(found) != 1 or not isinstance(found[0], exp.Condition | exp.Subquery):
        raise ProjectError(f"{ACCESS_FILE}: rows: {rows!r} is not one SQL condition.")
    return found[0]


def all_of(conditions: Collection[str]) -> str:
    """Return the condition that rows meet if they meet all of these."""
    if len(conditions) == 1:
        return next(iter(conditions))
    return exp.and_(*map(parsed, sorted(conditions))).sql("duckdb")


def condition(rows: str, login: str) -> str:
    """Return the condition as SQL, with the login in place of `:user`."""

    def bound(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Placeholder):
            return node
        if node.name != "user":
            raise ProjectError(f"{ACCESS_FILE}: rows: {rows!r} can use :user, and no other parameter.")
        return exp.Literal.string(login)

    return f"({parsed(rows).transform(bound).sql('duckdb', comments=False)})"
