"""Removes the hidden `_day` and `_row_id` columns from a node's inputs, in dbt's database or in its SQL."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import duckdb

from headwater.dbt.lineage import BATCH_FILTER
from headwater.lake import duck
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY

Excluded = Mapping[str, Sequence[str]]  # the names of columns, by table

# A job's `_row_ids` goes with `_row_id`, and a join's second `_day` is renamed to `_day_1`.
_OURS = re.compile(rf"({DAY}|{ROW_ID})(?:(?<={ROW_ID})s)?([_:]\d+)*")
_NAME = r'(?:"(?:[^"]|"")+"|\w+)'
_TOKEN = re.compile(
    r"'(?:[^']|'')*'|--[^\n]*|/\*(?s:.*?)\*/"
    rf"|(?P<table>{_NAME}\.(?P<own>{_NAME}))(?P<column>\.(?:{_NAME}|\*))?|{_NAME}"
)
_NEXT_WORD = re.compile(rf"(?:\s|--[^\n]*|/\*.*?\*/)*+({_NAME})?", re.DOTALL)


def is_hidden(column: str, hidden: Collection[str]) -> bool:
    """Return whether a column is among `hidden`. If any is hidden, so are a join's copies, such as `_day_1`."""
    ours = _OURS.fullmatch(column)
    return bool(ours and hidden and (ours[1] in hidden or ours[2]))


def excluded_columns(connection: duck.Connection, hidden: Excluded) -> Excluded:
    """Return those of the hidden columns that the connection's tables have."""
    found = {
        table: [
            c for c in duck.columns_of(connection, f"from {duck.quote_table(table)}") if is_hidden(c, columns)
        ]
        for table, columns in hidden.items()
    }
    return {table: columns for table, columns in found.items() if columns}


def narrow(connection: duck.Connection, relations: duck.Relations, hidden: Excluded) -> Excluded:
    """Bind the relations again without their hidden columns, and return the columns that were left out.

    A view among them still sees all the columns of its own inputs.
    """
    excluded = excluded_columns(
        connection, {table: hidden[table] for table in hidden.keys() & relations.keys()}
    )
    whole: dict[str, str] = {}
    for name, query in relations.items() if excluded else ():
        whole[name] = _with_subqueries(query, {table: whole[table] for table in excluded if table in whole})
        shown = without(f"({whole[name]}\n)", excluded[name]) if name in excluded else whole[name]
        duck.bind(connection, {name: shown})
    return excluded


def as_narrowed(sql: str, excluded: Excluded) -> str:
    """Rewrite SQL so that it leaves out the excluded columns itself, and so gives the same rows over whole tables."""
    if not excluded:
        return sql

    def around(batch: re.Match[str]) -> str:
        """Wrap dbt's batch filter without changing it, since the tracers look for its exact text."""
        columns, alias = excluded.get(_table(batch[1])), batch[3] or ""
        return f"({without(batch[0].removesuffix(alias), columns)}){alias}" if columns else batch[0]

    subqueries = {table: without(duck.quote_table(table), columns) for table, columns in excluded.items()}
    pieces, end = [], 0
    for batch in BATCH_FILTER.finditer(sql):
        pieces += [_with_subqueries(sql[end : batch.start()], subqueries), around(batch)]
        end = batch.end()
    return "".join([*pieces, _with_subqueries(sql[end:], subqueries)])


def without(relation: str, columns: Sequence[str]) -> str:
    return f"select * exclude ({', '.join(map(duck.quote, columns))}) from {relation}"


def _with_subqueries(sql: str, subqueries: Mapping[str, str]) -> str:
    """Replace each read of one of these tables with its subquery, aliased to the table's name if it has no alias."""

    def replaced(token: re.Match[str]) -> str:
        if not token["table"] or _table(token["table"]) not in subqueries:
            return token[0]
        if token["column"]:
            return token["own"] + token["column"]
        following = _NEXT_WORD.match(sql, token.end())
        word = ((following and following[1]) or "").lower()
        has_alias = (
            word == "as" or (word and word not in _keywords()) or sql[: token.start()].rstrip().endswith(":")
        )
        return f"({subqueries[_table(token['table'])]}\n)" + ("" if has_alias else f" as {token['own']}")

    return _TOKEN.sub(replaced, sql) if subqueries else sql


def _table(rendered: str) -> str:
    return rendered.replace('"', "").lower()


@cache
def _keywords() -> frozenset[str]:
    """Return the words that cannot be a table's alias."""
    with duckdb.connect() as connection:
        query = "select keyword_name from duckdb_keywords() where keyword_category in ('reserved', 'type_function')"
        return frozenset(word for (word,) in connection.execute(query).fetchall())
