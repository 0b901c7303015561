"""A training set's rows, in whichever form is asked for."""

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
    def __init__(self, settings: Settings, lake: Lake, made: Made, requests_file: str | None) -> None:
        super().__init__(settings, self._query)
        self._lake, self._table, self._requests_file = lake, made.table, requests_file
        self.record, self.matched, self.is_exact = made.record, made.matched, made.is_exact
        self.name, self.release = made.record.name, made.record.release

    def to_arrow(self) -> pa.Table:
        return self._table

    def write(self, path: str | PathLike[str], format: str | None = None, *, exact: bool = True) -> int:
        """Save the set, which can also be as arrow. A model reads the file, so it is exact by default."""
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
