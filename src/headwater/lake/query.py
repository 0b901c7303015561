"""Read-only SQL over a state of the lake."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import duckdb

from headwater.lake import duck
from headwater.lake.comments import add_comments
from headwater.lake.drafts import Draft
from headwater.lake.pruning import needed_days
from headwater.lake.read_only import one_query
from headwater.lake.store import Lake
from headwater.lake.tokens import Token, mentions, named_in_strings, tokenize
from headwater.lake.travel import with_versions
from headwater.project.errors import HeadwaterError, TransientError, UsageError, suggest
from headwater.project.tables import DAY, TableKind
from headwater.state import partitions
from headwater.state.partitions import Partition
from headwater.state.releases import NOTHING_PUBLISHED

LARGE_ROWS = 500_000

_LISTS_TABLES = re.compile(r"show|information_schema|(duckdb|pg|sqlite|pragma)_\w+")
_UNBOUND = (duckdb.BinderException, duckdb.CatalogException)


@dataclass(frozen=True)
class Query:
    """SQL, and a connection on which it can run."""

    connection: duck.Connection
    sql: str
    may_be_large: bool = False
    tables: frozenset[str] = frozenset()  # those that it names, and those behind their views


@contextmanager
def reading(lake: Lake) -> Iterator[duck.Connection]:
    """Yield a connection whose errors keep DuckDB's full text, which is safe to show to the query's author."""
    with lake.connect() as connection:
        try:
            yield connection
        except duckdb.Error as error:
            fault = duck.explain(error)
            raise (fault if isinstance(fault, TransientError) else HeadwaterError(str(error))) from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except UnicodeEncodeError as error:
            raise UsageError(f"This is not valid UTF-8: {error.object[: error.end][-40:]!a}") from None


@contextmanager
def open_query(
    draft: Draft, sql: str, partitions: Mapping[str, Sequence[Partition]] = {}
) -> Iterator[duck.Connection]:
    """Yield a connection on which `sql` can run, and explain the errors that it raises there."""
    with prepare(draft, sql, partitions) as query:
        yield query.connection


@contextmanager
def prepare(
    draft: Draft,
    sql: str,
    partitions: Mapping[str, Sequence[Partition]] = {},
    resolve: Callable[[str], int] | None = None,
    others: Callable[[duck.Connection, Sequence[Token]], duck.Relations] | None = None,
) -> Iterator[Query]:
    """Check that `sql` only reads, define the tables that it names, and yield it ready to run.

    `resolve` gives the release of a version, and enables `AT (VERSION => ...)`. `others` gives any relations that the
    query names and that the release does not hold.
    """
    with reading(draft.lake) as connection:
        earlier: duck.Relations = {}
        as_typed = sql
        if resolve and "=>" in sql:
            sql, earlier = with_versions(draft.lake, connection, sql, resolve)
            define(connection, earlier)
        sql = one_query(connection, sql)
        tokens = tokenize(sql)
        define(connection, others(connection, tokens) if others else {})
        mentioned = Counter(name for name, _ in mentions(tokens, draft.heads))
        mentioned.update(named_in_strings(tokens, draft.heads))
        shown = {**_pruned(draft, connection, sql, mentioned), **partitions}
        relations = draft.relations(mentioned, shown)
        if sql.strip().lower() == "describe" or any(_LISTS_TABLES.fullmatch(token.name) for token in tokens):
            for name, query in draft.relations(draft.heads, partitions).items():
                with suppress(*_UNBOUND):
                    duck.bind(connection, {name: query})
                    add_comments(connection, name, draft.heads[name].comments)
        else:
            define(connection, relations)
        stored = (name for name in relations if draft.heads[name].view_sql is None)
        rows = sum(
            partition.rows
            for name in stored
            for partition in (shown[name] if name in shown else draft.read(name))
        )
        is_limited = any(token.text == "limit" for token in tokens)
        may_be_large = not is_limited and (rows > LARGE_ROWS or bool(earlier))
        try:
            yield Query(
                connection, sql, may_be_large, tables_in(draft, as_typed) if earlier else frozenset(relations)
            )
        except _UNBOUND as error:
            reason = _broken_view(draft, list(mentioned)) or _unknown_table(draft, sql, error)
            raise HeadwaterError(reason or str(error)) from None


def tables_in(draft: Draft, sql: str) -> frozenset[str]:
    """Return the tables that a query names, and those behind their views."""
    named = {name for name, _ in mentions(tokenize(sql), draft.heads)}
    return frozenset(named | _behind_views(draft, named))


def define(connection: duck.Connection, relations: duck.Relations) -> None:
    """Define each relation as a view. Unlike `duck.bind`, this opens no file until a query reads the view."""
    for name, query in relations.items():
        connection.execute(
            f"create schema if not exists {duck.quote(name.partition('.')[0])};"
            f"create or replace view {duck.quote_table(name)} with (defer_binding) as {query}"
        )


def _behind_views(draft: Draft, tables: Iterable[str]) -> set[str]:
    found, pending = set[str](), list(tables)
    while pending:
        inputs = {name for name in draft.heads[pending.pop()].view_inputs if name in draft.heads} - found
        found |= inputs
        pending += inputs
    return found


def _pruned(
    draft: Draft, connection: duck.Connection, sql: str, mentioned: Mapping[str, int]
) -> dict[str, list[Partition]]:
    heads, behind_views = draft.heads, _behind_views(draft, mentioned)
    daily = {
        name: count
        for name, count in mentioned.items()
        if heads[name].kind is TableKind.DAILY and heads[name].view_sql is None
        if name not in behind_views and name not in draft.staged
    }
    spans = needed_days(connection, sql, daily) if daily and DAY in sql.lower() else {}
    database, release = draft.lake.database, draft.base.release
    return {name: partitions.between(database, release, name, span) for name, span in spans.items()}


def _broken_view(draft: Draft, tables: Sequence[str]) -> str | None:
    views = [name for name in tables if draft.heads[name].view_sql is not None]
    with draft.lake.connect() as connection:
        for name, query in draft.relations(views).items():
            try:
                duck.bind(connection, {name: query})
            except _UNBOUND as error:
                return f"The view {name} no longer works: {error}"
    return None


def _unknown_table(draft: Draft, sql: str, error: duckdb.Error) -> str | None:
    if not isinstance(error, duckdb.CatalogException):
        return None
    if not draft.heads:
        return NOTHING_PUBLISHED
    for name in re.findall(r"(?i)\b(?:from|join|describe|summarize)\s+(\w+\.\w+)", sql):
        if name.lower() not in map(str.lower, draft.heads):
            return f"No table {name} is published.{suggest(name, draft.heads)}"
    for name in draft.heads:
        if f"table with name {name.partition('.')[2]} does not exist" in str(error).lower():
            return f"A table's name starts with its schema. Did you mean '{name}'?"
    return None
