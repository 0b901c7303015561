"""`Rows`, the result of a query, which can be fetched or saved in several forms."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from headwater.lake import duck, export
from headwater.lake.query import Query
from headwater.project.errors import HeadwaterError, UsageError
from headwater.project.phrases import count
from headwater.project.settings import Settings

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

BATCH_ROWS = 100_000

log = logging.getLogger("headwater")


class Rows:
    """A query's rows, to fetch, stream or save.

    Each method runs the query anew, on the release that was chosen when this was made.
    """

    def __init__(self, settings: Settings, prepare: Callable[[], AbstractContextManager[Query]]) -> None:
        self._settings, self._prepare = settings, prepare

    @contextmanager
    def cursor(self) -> Iterator[duck.Connection]:
        """Open a DuckDB cursor over the rows. Use it in a `with` block."""
        with self._prepare() as query:
            yield query.connection.execute(query.sql)

    def to_arrow(self) -> pa.Table:
        """Return all the rows as an Arrow table."""
        with self._prepare() as query:
            return query.connection.sql(query.sql).to_arrow_table()

    def to_pandas(self) -> pd.DataFrame:
        """Return a pandas frame with Arrow's types.

        NumPy's types would make floats of decimals, and of integers among nulls.
        """
        import pandas as pd

        return self.to_arrow().to_pandas(types_mapper=pd.ArrowDtype)

    def to_polars(self) -> pl.DataFrame:
        """Return a Polars frame. It needs Headwater's `polars` extra."""
        try:
            import polars as pl
        except ImportError:
            raise HeadwaterError("Polars is not installed. Install Headwater's `polars` extra.") from None
        table = self.to_arrow()
        try:
            return pl.DataFrame(table)
        except pl.exceptions.PolarsError as error:
            raise HeadwaterError(
                f"Polars cannot hold this result. Cast or rename the column: {error}"
            ) from None

    @contextmanager
    def batches(self, rows: int = BATCH_ROWS) -> Iterator[pa.RecordBatchReader]:
        """Open a stream of Arrow batches, of which only a few are in memory at a time. Use it in a `with` block."""
        import pyarrow as pa

        # Through a relation: a cursor's reader would first take all rows into memory.
        with self._prepare() as query:
            reader = query.connection.sql(query.sql).to_arrow_reader(rows)
            yield pa.RecordBatchReader.from_batches(reader.schema, _explained(reader))

    def write(self, path: str | PathLike[str], format: str | None = None, *, exact: bool = False) -> int:
        """Save the rows as csv, json or parquet, and return their number. `format` defaults to the file's suffix.

        Unless `exact`, a CSV's cells that a spreadsheet would run as formulas are given a leading apostrophe.
        """
        written = self._save(path, format, exact=exact)
        if written.guarded:
            log.warning("%s: %s To keep them as they are, pass exact=True.", path, guard_notice(written))
        return written.rows

    def _save(self, path: str | PathLike[str], format: str | None, *, exact: bool) -> export.Written:
        form, target = _known(format or Path(path).suffix[1:].lower(), f"{path}: "), self._target(path)
        with self._prepare() as query:
            return export.to_file(query, target, form, exact=exact)

    def _target(self, path: str | PathLike[str]) -> Path:
        """Return the absolute path to save to. A path among the lake's own files is refused."""
        target = Path(path).resolve()
        own = (self._settings.lake, self._settings.state)
        if any(isinstance(folder, Path) and target.is_relative_to(folder.resolve()) for folder in own):
            raise UsageError(f"{path} is among the lake's own files. Write it somewhere else.")
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise UsageError(f"Cannot write {path}: name a file in a folder that exists on this machine.")
        return target

    def write_to(self, stream: BinaryIO, format: str) -> int:
        """Write the rows, always exactly, to a file that is open for bytes, and return their number."""
        with self._prepare() as query:
            return export.to_stream(query, stream, _known(format))


def guard_notice(written: export.Written) -> str:
    """Return the sentence that says how many cells were changed so as not to run as formulas."""
    return f"Put a ' before {count(written.guarded, 'cell')} that a spreadsheet would run as a formula."


def _explained(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Yield the batches, and turn an error that comes while streaming into one of Headwater's."""
    try:
        yield from reader
    except OSError as error:  # Arrow's wrapping for any error of DuckDB's
        raise duck.storage_fault(error) or HeadwaterError(str(error)) from None


def _known(form: str, where: str = "") -> str:
    if form not in export.FORMATS:
        raise UsageError(f"{where}the format must be one of {', '.join(export.FORMATS)}, not '{form}'.")
    return form
