"""Explains the errors of reading rows for a check or a profile."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from headwater.lake import duck


@contextmanager
def reading_rows() -> Iterator[None]:
    """Turn an error about a row's values into a StepError, which holds the day.

    A view's SQL first meets its rows when they are checked or profiled, so that is where it can fail on them.
    """
    try:
        yield
    except duckdb.Error as error:
        raise duck.explain(error) from None
    except OSError as error:
        # An Arrow stream passes on only the text of DuckDB's error.
        if not str(error).startswith(("Conversion Error", "Invalid Input Error", "Out of Range Error")):
            raise
        raise duck.explain(duckdb.DataError(str(error))) from None
