"""Iceberg's two kinds of Avro file: a manifest lists data files, and a manifest list lists a snapshot's manifests."""

import json
from collections.abc import Iterable, Sequence
from datetime import date
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import fastavro

from headwater.lake.iceberg.avro_schemas import Json, manifest_list_schema, manifest_schema
from headwater.project.tables import DAY

_EPOCH = date(1970, 1, 1).toordinal()
_EXISTING, _ADDED = 0, 1  # an entry's status
_DATA = 0  # the content of a file that holds rows, and not deletes


class ManifestEntry(NamedTuple):
    """A Parquet file in a manifest."""

    address: str
    rows: int
    size: int
    day: date
    added_in: int  # the release, which is the snapshot's id and its sequence number


class Manifest(NamedTuple):
    """A manifest in a manifest list. The names are Iceberg's."""

    manifest_path: str
    manifest_length: int
    sequence_number: int
    min_sequence_number: int
    added_snapshot_id: int
    added_files_count: int
    existing_files_count: int
    added_rows_count: int
    existing_rows_count: int
    partitions: list[Json]  # the bounds of each partition field
    partition_spec_id: int = 0
    content: int = _DATA
    deleted_files_count: int = 0
    deleted_rows_count: int = 0


def rows_in(manifests: Iterable[Manifest]) -> int:
    return sum(manifest.added_rows_count + manifest.existing_rows_count for manifest in manifests)


def write_manifest(
    local: Path,
    address: str,
    entries: Sequence[ManifestEntry],
    release: int,
    schema: Json,
    partition_fields: list[Json],
) -> Manifest:
    """Write a manifest of one or more entries, and return its description. It will be stored at `address`."""
    by_day = bool(partition_fields)
    header = {
        "schema": json.dumps(schema),
        "partition-spec": json.dumps(partition_fields),
        "partition-spec-id": "0",
        "content": "data",
    }
    records = (_record(entry, release, by_day=by_day) for entry in entries)
    length = _write(local, manifest_schema(by_day=by_day), records, header, "null")
    added = [entry.rows for entry in entries if entry.added_in == release]
    return Manifest(
        manifest_path=address,
        manifest_length=length,
        sequence_number=release,
        min_sequence_number=min(entry.added_in for entry in entries),
        added_snapshot_id=release,
        added_files_count=len(added),
        existing_files_count=len(entries) - len(added),
        added_rows_count=sum(added),
        existing_rows_count=sum(entry.rows for entry in entries) - sum(added),
        partitions=[_bounds([entry.day for entry in entries])] if by_day else [],
    )


def write_manifest_list(local: Path, manifests: Iterable[Manifest], release: int, parent: int | None) -> None:
    header = {
        "snapshot-id": str(release),
        "parent-snapshot-id": json.dumps(parent),
        "sequence-number": str(release),
    }
    _write(local, manifest_list_schema(), (manifest._asdict() for manifest in manifests), header, "deflate")


def read_manifest_list(local: Path) -> list[Manifest]:
    records: Iterable[Any] = fastavro.reader(BytesIO(local.read_bytes()))
    return [Manifest(*(record[name] for name in Manifest._fields)) for record in records]


def _write(local: Path, schema: Any, records: Iterable[Json], header: dict[str, str], codec: str) -> int:
    """Write an Avro file, and return its size."""
    content = BytesIO()
    fastavro.writer(content, schema, records, codec=codec, metadata={**header, "format-version": "2"})
    return local.write_bytes(content.getvalue())


def _record(entry: ManifestEntry, release: int, *, by_day: bool) -> Json:
    return {
        "status": _ADDED if entry.added_in == release else _EXISTING,
        "snapshot_id": entry.added_in,
        "sequence_number": entry.added_in,
        "file_sequence_number": entry.added_in,
        "data_file": {
            "content": _DATA,
            "file_path": entry.address,
            "file_format": "PARQUET",
            "partition": {DAY: entry.day.toordinal() - _EPOCH} if by_day else {},
            "record_count": entry.rows,
            "file_size_in_bytes": entry.size,
        },
    }


def _bounds(days: Sequence[date]) -> Json:
    lower, upper = (
        (day.toordinal() - _EPOCH).to_bytes(4, "little", signed=True) for day in (min(days), max(days))
    )
    return {"contains_null": False, "contains_nan": False, "lower_bound": lower, "upper_bound": upper}
