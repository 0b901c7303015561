"""A view's SQL first meets its rows when it is gated or profiled, so that is where it can fail on them."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from headwater.lake import duck


@contextmanager
def reading_rows() -> Iterator[None]:
    """Such a failure holds the day, as one in building a table does."""
    try:
        yield
    except duckdb.Error as error:
        raise duck.explain(error) from None
    except OSError as error:
        # Through a stream of Arrow's, only the text of DuckDB's error comes.
        if not str(error).startswith(("Conversion Error", "Invalid Input Error", "Out of Range Error")):
            raise
        raise duck.explain(duckdb.DataError(str(error))) from None
