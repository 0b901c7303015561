"""Read-only SQL over a state of the lake."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb

from headwater.lake import duck
from headwater.lake.state import Draft
from headwater.project.errors import HeadwaterError, TransientError, UsageError, suggest
from headwater.records.table_days import TableDay


@contextmanager
def open_query(
    draft: Draft, sql: str, parts: Mapping[str, Sequence[TableDay]] = {}
) -> Iterator[duck.Connection]:
    """Yields a connection on which `sql` can run, and explains the errors that it raises there."""
    with draft.lake.connect() as connection:
        try:
            _require_read_only(connection, sql)
            named = [name for name in draft.heads if name.partition(".")[2].lower() in sql.lower()]
            lists_tables = re.search(r"(?i)\bshow\b|information_schema|duckdb_", sql)
            for name, query in draft.relations(draft.heads if lists_tables else named, parts).items():
                try:
                    duck.bind(connection, {name: query})
                except (duckdb.BinderException, duckdb.CatalogException) as error:
                    # A view that no longer fits its tables must not break queries that only resemble it.
                    if name.lower() in sql.lower().replace('"', ""):
                        raise HeadwaterError(f"The view {name} no longer works: {error}") from None
            yield connection
        except duckdb.CatalogException as error:
            raise HeadwaterError(_unknown_table(draft, sql) or str(error)) from None
        except duckdb.Error as error:
            fault = duck.explain(error)
            raise (fault if isinstance(fault, TransientError) else HeadwaterError(str(error))) from None


def _require_read_only(connection: duck.Connection, sql: str) -> None:
    kinds = [
        s.type for s in connection.extract_statements(re.sub(r"(?i)^\s*explain(\s+analyze)?\b", "", sql))
    ]
    # DuckDB expands a query with a PIVOT into several statements.
    is_pivot = kinds == [duckdb.StatementType.MULTI] and re.match(r"(?i)\s*(pivot|select|from|with)\b", sql)
    if kinds != [duckdb.StatementType.SELECT] and not is_pivot:
        raise UsageError("The lake is read-only here: give one SELECT. Tables change only through a run.")


def _unknown_table(draft: Draft, sql: str) -> str | None:
    if not draft.heads:
        return "Nothing is published yet. Start with `headwater run PIPELINE --date D`."
    for name in re.findall(r"(?i)\b(?:from|join|describe|summarize)\s+(\w+\.\w+)", sql):
        if name.lower() not in map(str.lower, draft.heads):
            return f"No table {name} is published.{suggest(name, draft.heads)}"
    return None
