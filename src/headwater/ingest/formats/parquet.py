"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from headwater.ingest.formats.batches import CELLS_PER_BATCH, Batch
from headwater.ingest.problems import BadFile


def read_parquet(path: Path) -> Iterator[Batch]:
    try:
        with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
            schema = file.schema_arrow
            yield Batch(schema.names, [pa.array([], field.type) for field in schema], 0)
            for batch in file.iter_batches(max(1000, 4 * CELLS_PER_BATCH // len(schema))):
                yield Batch(schema.names, batch.columns, batch.num_rows)
    except (pa.ArrowException, OSError):
        raise BadFile("format", "is not a whole Parquet file") from None
