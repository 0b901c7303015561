"""Screens DuckDB's errors, whose messages can quote a row."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from headwater.access.rights import Access
from headwater.project.errors import HeadwaterError
from headwater.project.policies import SHOW_PII


@contextmanager
def screening_errors(access: Access, table: str) -> Iterator[None]:
    """Withhold the message of an error about a value, if the table or anything upstream has masked columns.

    Use it around commands that read a table's rows, or that compute them again from its inputs.
    """
    try:
        yield
    except (HeadwaterError, duckdb.Error) as error:
        cause = error if isinstance(error, duckdb.Error) else error.__context__
        is_about_rows = isinstance(cause, duckdb.DataError | duckdb.InvalidInputException)
        if not is_about_rows or not any(map(access.masks_any, with_ancestors(access, table))):
            raise
        kind = type(error) if isinstance(error, HeadwaterError) else HeadwaterError
        raise kind(
            f"Reading {table} raised {type(cause).__name__}, whose message may quote personal values. "
            f"To see it, run with {SHOW_PII}=1."
        ) from None


def with_ancestors(access: Access, *tables: str) -> set[str]:
    """Return these tables, and all that they have ever been made from."""
    found, pending = set[str](), list(tables)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += access.tags.inputs(name)
    return found
