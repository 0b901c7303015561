"""`TrainingRows`, the rows of a training set."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import pyarrow as pa

from headwater.api.rows import Rows
from headwater.extensions.features.training import Made
from headwater.lake import export
from headwater.lake.query import Query, reading
from headwater.lake.store import Lake
from headwater.project.errors import UsageError
from headwater.project.settings import Settings


class TrainingRows(Rows):
    """A training set's rows, with the methods of `Rows`.

    `name` and `release` identify the set, and `record` is its `TrainingSet`. `matched` counts, for each view, the
    requests that had values. `is_exact` is false if a rebuilt set differs because a person has been erased.
    """

    def __init__(self, settings: Settings, lake: Lake, made: Made, requests_file: str | None) -> None:
        super().__init__(settings, self._query)
        self._lake, self._table, self._requests_file = lake, made.table, requests_file
        self.record, self.matched, self.is_exact = made.record, made.matched, made.is_exact
        self.name, self.release = made.record.name, made.record.release

    def to_arrow(self) -> pa.Table:
        """Return all the rows as an Arrow table."""
        return self._table

    def write(self, path: str | PathLike[str], format: str | None = None, *, exact: bool = True) -> int:
        """Save the set as parquet, csv, arrow or json. A model reads the file, so it is exact by default."""
        if str(Path(path).resolve()) == self._requests_file:
            raise UsageError(
                f"{path} holds the requests, which a rebuild needs. Write the set somewhere else."
            )
        form = format or Path(path).suffix[1:].lower()
        if form in export.FORMATS:
            return super().write(path, form, exact=exact)
        if form not in ("arrow", "feather"):
            raise UsageError(f"{path}: the format must be parquet, csv, arrow or json, not '{form}'.")
        from pyarrow import feather

        with export.saved(self._target(path)) as partial:
            feather.write_feather(self._table, partial)
        return int(self._table.num_rows)

    @contextmanager
    def _query(self) -> Iterator[Query]:
        with reading(self._lake) as connection:
            connection.register("training_set", self._table)
            yield Query(connection, "from training_set")
