"""Reaches the DuckDB connections behind dbt-duckdb, and intercepts the SQL that dbt sends through them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.adapters.duckdb.environments.local import DuckDBCursorWrapper
from duckdb import DuckDBPyConnection

_EXECUTE: Any = DuckDBCursorWrapper.execute


def thread_cursor(adapter: Any) -> DuckDBPyConnection:
    """Return the cursor on which dbt runs the current node, inside that node's transaction."""
    cursor: DuckDBPyConnection = adapter.connections.get_thread_connection().handle.cursor()
    return cursor


@contextmanager
def new_cursor() -> Iterator[DuckDBPyConnection]:
    """Open another cursor on dbt's database, which dbt must have connected to."""
    with closing(DuckDBConnectionManager.env().handle()) as handle:
        yield handle.cursor()


def close_database() -> None:
    DuckDBConnectionManager.close_all_connections()


def commit_if_open(adapter: Any) -> None:
    if adapter.connections.get_thread_connection().transaction_open:
        adapter.connections.commit()


def rewriting_sql(rewrite: Callable[[DuckDBPyConnection, str], str]) -> AbstractContextManager[object]:
    """Pass all SQL through `rewrite` before it runs, including that which a Python model gives its `session`."""

    def execute(wrapper: Any, sql: str, bindings: Any = None) -> Any:
        return _EXECUTE(wrapper, rewrite(wrapper._cursor, sql), bindings)

    def relation(wrapper: Any, query: str, **options: Any) -> Any:
        call = partial(wrapper._cursor.sql, rewrite(wrapper._cursor, query), **options)
        # DuckDB looks for the DataFrames that a query names among its caller's variables.
        caller = sys._getframe(1)
        return eval("_call()", caller.f_globals, {**caller.f_locals, "_call": call})

    return patch.multiple(DuckDBCursorWrapper, create=True, execute=execute, sql=relation, query=relation)


def wrapping_queries(adapter: Any, wrapper: Callable[..., Any]) -> AbstractContextManager[object]:
    """Call `wrapper(send, ...)` for each query of a template. Calling `send(...)` runs the query."""
    return patch.object(adapter.connections, "add_query", partial(wrapper, adapter.connections.add_query))


def wrapping_method(adapter: Any, name: str, wrapper: Callable[..., Any]) -> AbstractContextManager[object]:
    """Call `wrapper(method, ...)` when a template calls the adapter's method of this name."""
    return patch.object(adapter, name, partial(wrapper, getattr(adapter, name)))
