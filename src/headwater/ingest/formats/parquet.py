"""Reads Parquet files."""

import base64
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from headwater.ingest.formats.batches import CELLS_PER_BATCH, Batch, Layout
from headwater.ingest.problems import BadFile
from headwater.project.columns import header_key

# The others follow Spark and Hive, whose INT96 is an instant in UTC.
_WRITE_LOCAL_TIMES = ("impala", "fastparquet")


def read_parquet(path: Path, layout: Layout) -> Iterator[Batch]:
    try:
        with pq.ParquetFile(path, coerce_int96_timestamp_unit=_int96_unit(path)) as file:
            schema = _with_zones(file, layout)
            yield Batch(schema.names, [pa.array([], field.type) for field in schema], 0)
            for batch in file.iter_batches(max(1000, 4 * CELLS_PER_BATCH // max(len(schema), 1))):
                columns = [
                    cells if cells.type == kind else cells.cast(kind)
                    for cells, kind in zip(batch.columns, schema.types, strict=True)
                ]
                yield Batch(schema.names, columns, batch.num_rows)
    except (pa.ArrowException, OSError):
        raise BadFile("format", "is not a whole Parquet file") from None


def _int96_unit(path: Path) -> str:
    """Return "ns" if microseconds would cut an INT96 time short. Otherwise "us", which reaches the year 9999."""
    with (
        pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as coarse,
        pq.ParquetFile(path, coerce_int96_timestamp_unit="ns") as fine,
    ):
        columns = [column.path for column in coarse.schema if column.physical_type == "INT96"]
        if not columns or b"org.apache.spark.version" in (coarse.metadata.metadata or {}):
            return "us"  # Spark has nothing finer
        is_finer = is_far = False
        for batches in zip(
            coarse.iter_batches(columns=columns), fine.iter_batches(columns=columns), strict=True
        ):
            for micros, nanos in zip(*(_leaves(batch.to_struct_array()) for batch in batches), strict=True):
                # Beyond the years 1677 to 2262 both sides wrap around alike.
                is_finer |= bool(pc.not_equal(pc.multiply(micros, 1000), nanos).true_count)
                is_far |= bool(pc.greater(pc.abs(micros), 2**63 // 1000).true_count)
    if is_finer and is_far:
        raise BadFile("format", "has a time finer than a microsecond, which a timestamp would lose")
    return "ns" if is_finer else "us"


def _leaves(values: pa.Array) -> Iterator[pa.Array]:
    """Yield the timestamps at any depth of an array, as numbers."""
    if pa.types.is_timestamp(values.type):
        yield values.cast(pa.int64())
    elif pa.types.is_nested(values.type):
        for inner in values.flatten() if pa.types.is_struct(values.type) else [values.values]:
            yield from _leaves(inner)


def _with_zones(file: pq.ParquetFile, layout: Layout) -> pa.Schema:
    """Return the file's schema with UTC on the INT96 times that are instants, since Arrow gives them no zone.

    A column that sets its own `timezone`, or is a `timestamp_ntz`, says that they are local times after all.
    """
    schema, leaves = file.schema_arrow, list(file.schema)
    is_instant = [leaf.physical_type == "INT96" for leaf in leaves]
    if not any(is_instant) or (file.metadata.created_by or "").lower().startswith(_WRITE_LOCAL_TIMES):
        return schema
    if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        written = _leaf_types(pa.struct(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))))
        is_instant = [
            old and bool(getattr(kind, "tz", None)) for old, kind in zip(is_instant, written, strict=False)
        ]
    flags = iter(is_instant)
    fields = [field.with_type(_in_utc(field.type, flags)) for field in schema]
    return pa.schema(
        given if layout.titles.get(header_key(given.name)) in layout.zoned else zoned
        for given, zoned in zip(schema, fields, strict=True)
    )


def _leaf_types(kind: pa.DataType) -> Iterator[pa.DataType]:
    """Yield the type of each of Parquet's columns that an Arrow type is stored in."""
    kind = getattr(kind, "storage_type", kind)
    if not kind.num_fields:
        yield kind
    for at in range(kind.num_fields):
        yield from _leaf_types(kind.field(at).type)


def _in_utc(kind: pa.DataType, flags: Iterator[bool]) -> pa.DataType:
    """Return a type with UTC on some of its timestamps. Each leaf takes the next flag, which says whether."""
    if pa.types.is_struct(kind):
        return pa.struct([inner.with_type(_in_utc(inner.type, flags)) for inner in kind])
    if pa.types.is_map(kind):
        return pa.map_(_in_utc(kind.key_type, flags), _in_utc(kind.item_type, flags))
    if pa.types.is_nested(kind):
        return pa.list_(_in_utc(kind.value_type, flags))
    is_instant = [next(flags, False) for _ in _leaf_types(kind)] == [True]
    return pa.timestamp(kind.unit, "UTC") if is_instant and pa.types.is_timestamp(kind) else kind
