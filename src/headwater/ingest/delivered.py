"""Gives a source's suite what it needs of the deliveries: their text, and how the contract reads a value.

A DAG file imports this module, so Arrow and the file readers are loaded only when they are used.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headwater.project.contracts import Contract, Source
from headwater.project.errors import DamagedFile
from headwater.project.row_ids import ROW_ID

if TYPE_CHECKING:
    import pyarrow as pa

    from headwater.ingest.formats.batches import Cells
    from headwater.lake.duck import Connection
    from headwater.lake.store import Lake


@dataclass(frozen=True)
class DeliveredSource:
    """A source as its deliveries write it, before the contract converts their values."""

    source: Source
    timezone: str

    @property
    def contract(self) -> Contract:
        return self.source.contract

    def read_value(self, name: str, text: str) -> Any:
        """Return what a column would hold if the text were delivered in it, or None if it would hold nothing.

        A date in ISO form is read whatever the column's `format`. Raises ValueError if the text has two readings.
        """
        import pyarrow as pa

        from headwater.ingest.values import NO_MARK, NO_ORDER, Converter, Writing

        contract, column = self.contract, self.contract.columns[name]
        writing = Writing(self.timezone, decimal=contract.decimal, dates=contract.dates)
        for reading in (column, column.model_copy(update={"format": ()})):
            converted = Converter({name: reading}, writing).convert({name: pa.array([text])})[name]
            if converted.problems is None:
                return converted.values[0].as_py()
            if (problem := converted.problems[0].as_py()) in (NO_MARK, NO_ORDER):
                raise ValueError(f"{text!r} {problem}")
        return None

    def load_text(
        self, lake: Lake, connection: Connection, rows: str, names: Sequence[str], table: str
    ) -> None:
        """Fill a temporary table with `_row_id` and the text of some columns, from the deliveries behind `rows`.

        A value that came with a type of its own, as in Parquet or as a JSON number, has no text and is null.
        """
        import pyarrow as pa

        from headwater.ingest.delivery_store import DeliveryStore
        from headwater.ingest.problems import BadFile
        from headwater.lake.duck import quote
        from headwater.state import deliveries

        listed = ", ".join(f"{quote(name)} varchar" for name in names)
        connection.execute(f"create or replace temp table {table} ({ROW_ID} bigint, {listed})")
        ids = connection.execute(
            f"select distinct {ROW_ID} // {deliveries.RECORDS_PER_DELIVERY} from ({rows})"
        ).fetchall()
        store = DeliveryStore(lake.settings, lake, self.source)
        for delivery in deliveries.lookup(lake.database, (number for (number,) in ids)).values():
            next_id = delivery.id * deliveries.RECORDS_PER_DELIVERY + 1
            # Loading has already reported a bad file. Only a merge's older rows can outlive their delivery.
            with suppress(BadFile, DamagedFile), lake.storage.workspace() as workspace:
                for texts in self._texts(
                    store.fetch(delivery, workspace), delivery.file, names, lake.scratch
                ):
                    size = len(texts[0])
                    batch = pa.table([pa.arange(next_id, next_id + size), *texts], [ROW_ID, *names])
                    connection.from_arrow(batch).insert_into(table)
                    next_id += size

    def _texts(self, path: Path, file: str, names: Sequence[str], scratch: Path) -> Iterator[list[pa.Array]]:
        """Yield the named columns of each batch. Every record is there, so positions match those of a load."""
        import pyarrow as pa

        from headwater.ingest.binding import Binder
        from headwater.ingest.formats import read_file
        from headwater.ingest.reader import layout_of

        for table in read_file(path, file, layout_of(self.source), scratch):
            binder = Binder(self.contract.columns)
            for batch in filter(lambda batch: batch.size, table):
                found, missing = binder.bind(batch.header), pa.nulls(batch.size, pa.string())
                yield [_text_of(batch.columns[found[n]]) if n in found else missing for n in names]


def _text_of(cells: Cells) -> pa.Array:
    """Return the cells that are text, with nulls in place of the rest."""
    import pyarrow as pa

    from headwater.ingest.formats.json_records import SURROGATE

    if isinstance(cells, list):
        texts = [cell if type(cell) is str and not SURROGATE.search(cell) else None for cell in cells]
        return pa.array(texts, pa.string())
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    is_text = cells.type in (pa.string(), pa.large_string(), pa.string_view())
    return cells.cast(pa.string()) if is_text else pa.nulls(len(cells), pa.string())
