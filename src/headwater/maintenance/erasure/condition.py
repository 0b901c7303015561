"""Parses the condition that picks out a person. It holds their identifier, so it is never stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import duckdb
import sqlglot
from sqlglot import Dialect, exp

from headwater.lake.duck import Connection, columns_of, quote
from headwater.project.columns import Column
from headwater.project.contracts import Source
from headwater.project.errors import UsageError, suggest
from headwater.project.policies import SHOW_PII, has_tag, shows_pii
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY, PII

_EXAMPLE = "such as \"email = 'ann@example.org'\""
_VALUES = (
    exp.Literal,
    exp.RawString,
    exp.ByteString,
    exp.HexString,
    exp.BitString,
    exp.National,
    exp.UnicodeString,
)
_SEARCHES = (
    exp.Like,
    exp.ILike,
    exp.Contains,
    exp.StartsWith,
    exp.EndsWith,
    exp.RegexpLike,
    exp.RegexpFullMatch,
)
_BEYOND_A_ROW = (exp.Query, exp.Star, exp.Columns, exp.PositionalColumn, exp.Placeholder, exp.Parameter)


@dataclass(frozen=True)
class Clause:
    """One of the alternatives that OR joins. Rows that agree in its `keys` all satisfy it, or none does."""

    sql: str
    columns: dict[str, Column]
    keys: tuple[str, ...]
    spelled_out: tuple[tuple[str, ...], ...] = ()  # values of the keys that it names outright, as SQL
    seeks_text: bool = False  # it is one LIKE, or the like


@dataclass(frozen=True)
class ErasureCondition:
    """A parsed `--where` condition."""

    masked: str  # its SQL with ? for each value, which is safe to store
    clauses: tuple[Clause, ...]


def parse_condition(connection: Connection, source: Source, text: str) -> ErasureCondition:
    try:
        trees = Dialect.get_or_raise("duckdb").parse_into(exp.Condition, text)
    except sqlglot.errors.SqlglotError:
        trees = []
    if len(trees) != 1 or trees[0] is None or trees[0].find(*_BEYOND_A_ROW):
        raise UsageError(
            f"--where takes one SQL condition on the columns of {source.table.name}, {_EXAMPLE}."
        )
    tree = trees[0]
    try:
        clauses = tuple(_clause(connection, source, branch) for branch in _operands(tree, exp.Or))
    except duckdb.Error as error:
        raise unusable(source, error) from None
    masked = tree.transform(lambda n: exp.Placeholder() if isinstance(n, (*_VALUES, exp.JSONPath)) else n)
    return ErasureCondition(_sql(masked), clauses)


def unusable(source: Source, error: duckdb.Error) -> UsageError:
    """Return the error for a condition that DuckDB cannot apply, without any personal value that it quotes."""
    reason = str(error).splitlines()[0]
    has_pii = any(has_tag(note.tags, PII) for note in source.table.notes.values())
    if isinstance(error, duckdb.DataError | duckdb.InvalidInputException) and has_pii and not shows_pii():
        reason = f"{type(error).__name__}, which may quote personal values. To see it, run with {SHOW_PII}=1."
    return UsageError(f"--where cannot be applied to {source.table.name}: {reason}")


def _clause(connection: Connection, source: Source, branch: exp.Expr) -> Clause:
    columns = dict(sorted(_columns(source, branch).items()))
    nulls = ", ".join(f"null::{column.sql_type} as {quote(name)}" for name, column in columns.items())
    if not columns or connection.execute(f"from (select {nulls}) where {_sql(branch)}").fetchall():
        raise UsageError(
            f"--where is true of rows that name nobody, or names no column. Say whose records they are, {_EXAMPLE}."
        )
    if columns_of(connection, f"select {_sql(branch)} as it from (select {nulls})") != {"it": "BOOLEAN"}:
        raise UsageError(f"--where must be true or false, {_EXAMPLE}.")
    keys: dict[str, list[str]] = {}
    for term in _operands(branch, exp.And):
        if equality := _equality(term):
            keys.setdefault(equality[0], equality[1])
        else:
            keys |= {quote(name): [] for name in _columns(source, term)}
    kinds = [columns_of(connection, f"select {key} as it from (select {nulls})")["it"] for key in keys]
    # A value that the key's type would round or respell is not one that the key can have.
    exact = [
        [f"try_cast({v} as {kind})" for v in values if _holds(connection, f"try_cast({v} as {kind}) = {v}")]
        for values, kind in zip(keys.values(), kinds, strict=True)
    ]
    is_plain = len(keys) == len(list(_operands(branch, exp.And)))
    return Clause(
        _sql(branch),
        columns,
        tuple(keys),
        tuple(product(*exact)) if is_plain else (),
        isinstance(branch, _SEARCHES) and not branch.args.get("negate"),
    )


def _equality(term: exp.Expr) -> tuple[str, list[str]] | None:
    """Return the left side and the values of a term such as `lower(email) in ('a', 'b')`, or None.

    The left side gets stored, so it must hold no value.
    """
    if isinstance(term, exp.EQ):
        key, values = (term.left, [term.right]) if term.left.find(exp.Column) else (term.right, [term.left])
    elif isinstance(term, exp.In) and term.expressions:
        key, values = term.this, term.expressions
    else:
        return None
    if key.find(*_VALUES, exp.Collate) or any(value.find(exp.Column) for value in values):
        return None
    return _sql(key), [f"({_sql(value)})" for value in values]


def _columns(source: Source, tree: exp.Expr) -> dict[str, Column]:
    known = source.contract.columns
    names = {name.lower(): name for name in known}
    found = {}
    for written in (column.parts[0].name for column in tree.find_all(exp.Column)):
        if written.lower() in (DAY, ROW_ID):
            raise UsageError(
                f"{written} tells where a record was loaded, not whose it is, so it cannot keep the person "
                f"out of later deliveries. Name them by the source's own columns, {_EXAMPLE}."
            )
        if written.lower() not in names:
            hint = suggest(written, known) or " Text goes in single quotes."
            raise UsageError(f"{source.table.name} has no column {written}.{hint}")
        found[names[written.lower()]] = known[names[written.lower()]]
    return found


def _operands(tree: exp.Expr, kind: type[exp.And | exp.Or]) -> Iterator[exp.Expr]:
    pending = [tree]
    while pending:
        node = pending.pop().unnest()
        if isinstance(node, kind):
            pending += (node.expression, node.this)
        else:
            yield node


def _holds(connection: Connection, test: str) -> bool:
    return bool(connection.execute(f"select try({test})").fetchall()[0][0])


def _sql(tree: exp.Expr) -> str:
    return tree.sql("duckdb", comments=False)
