"""Writes a table's Iceberg metadata for a release. All use of PyIceberg is here.

Each metadata file holds one snapshot, whose id is the release's number, and each manifest covers
32 days. So a release rewrites only the manifests of the days that it touched, however long the
history is.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TypeVar, cast
from uuid import uuid4

from duckdb.sqltypes import DuckDBPyType
from pyarrow.fs import LocalFileSystem
from pyiceberg import manifest, types
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema as IcebergSchema
from pyiceberg.serializers import FromInputFile
from pyiceberg.table.metadata import TableMetadata, TableMetadataV2
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.transforms import IdentityTransform
from pyiceberg.typedef import Record

from headwater.lake.drafts import Draft
from headwater.lake.schemas import Schema, nested, parse_type
from headwater.lake.store import Lake
from headwater.project.days import shift
from headwater.project.errors import DamagedFile
from headwater.project.intervals import Interval
from headwater.project.tables import DAY, TableKind
from headwater.state.partitions import DataFile, Partition, TableHead

T = TypeVar("T")

_DAYS_PER_MANIFEST = 32
_MANIFEST_LIST, _METADATA = "manifests.avro", "table.metadata.json"
_EPOCH = date(1970, 1, 1)
_PRIMITIVES: dict[str, types.IcebergType] = {
    "boolean": types.BooleanType(),
    "integer": types.IntegerType(),
    "bigint": types.LongType(),
    "float": types.FloatType(),
    "double": types.DoubleType(),
    "date": types.DateType(),
    "time": types.TimeType(),
    "timestamp": types.TimestampType(),
    "timestamp with time zone": types.TimestamptzType(),
    "uuid": types.UUIDType(),
    "blob": types.BinaryType(),
    "varchar": types.StringType(),
}


def write_metadata(draft: Draft, table: str, release: int) -> list[str]:
    """Write the table as the draft has it. Returns the new files' paths, the metadata file last."""
    with draft.lake.storage.workspace() as workspace:
        return _Writer(draft, table, release, workspace).write()


def files_behind(lake: Lake, locations: Iterable[str]) -> set[str]:
    """Return the paths of these metadata files, and of the manifest lists and manifests that they refer to."""
    folders = {_in_lake(location).rpartition("/")[0] for location in locations}
    lists = [f"{folder}/{_MANIFEST_LIST}" for folder in sorted(folders)]
    found = {*lists, *(f"{folder}/{_METADATA}" for folder in folders)}
    with lake.storage.workspace() as workspace:
        for path, local in zip(lists, lake.storage.fetch(lists, workspace), strict=True):
            found.update(_in_lake(entry.manifest_path) for entry in _parsed(path, local, _manifests_in))
    return found


class MetadataChecker:
    """Finds the metadata files that are lost, cannot be parsed, or disagree with the database."""

    def __init__(self, lake: Lake, files: Iterable[DataFile]) -> None:
        """`files` are all the Parquet files in any kept release."""
        self._lake = lake
        self._files = {(f.path, f.rows, f.size) for f in files}
        self.seen: dict[str, bool] = {}  # by path, whether it is whole

    def faulty(self, head: TableHead) -> list[str]:
        """Return the paths of a head's faulty files. A manifest that many heads share is read once."""
        if not head.metadata_location:
            return []
        path = _in_lake(head.metadata_location)
        root = head.metadata_location.removesuffix(path)
        listing = f"{path.rpartition('/')[0]}/{_MANIFEST_LIST}"
        metadata, listed = self._read(path, FromInputFile.table_metadata), self._read(listing, _manifests_in)
        snapshot = metadata and metadata.current_snapshot()
        self.seen[path] = bool(
            metadata
            and snapshot
            and snapshot.manifest_list == head.metadata_location.replace(_METADATA, _MANIFEST_LIST)
            and _iceberg_schema(self._lake.schema(head.schema), 0).fields
            in (s.fields for s in metadata.schemas[-1:])
        )
        total = snapshot.summary.get("total-records") if snapshot and snapshot.summary else None
        self.seen[listing] = (
            listed is not None
            and total in (None, str(_rows_in(listed)))
            and all(entry.manifest_path.startswith(root) for entry in listed)
        )
        manifests = {_in_lake(entry.manifest_path): entry for entry in listed or () if self.seen[listing]}
        for name in manifests.keys() - self.seen.keys():
            found = self._read(name, _files_in)
            self.seen[name] = (
                found is not None
                and self._files.issuperset((at.removeprefix(root), rows, size) for at, rows, size in found)
                and sum(rows for _, rows, _ in found) == _rows_in([manifests[name]])
            )
        return [name for name in (path, listing, *manifests) if not self.seen[name]]

    def _read(self, path: str, parse: Callable[[PyArrowFile], T]) -> T | None:
        with self._lake.storage.workspace() as workspace, suppress(DamagedFile):
            return _parsed(path, self._lake.storage.fetch([path], workspace)[0], parse)
        return None


def _parsed(path: str, local: Path, parse: Callable[[PyArrowFile], T]) -> T:
    try:
        return parse(PyArrowFile(str(local), str(local), LocalFileSystem()))
    except (PermissionError, MemoryError):
        raise
    except Exception:  # the readers of Avro and JSON fail in many ways on bad bytes
        raise DamagedFile.changed(path) from None


def _manifests_in(file: PyArrowFile) -> list[manifest.ManifestFile]:
    return list(manifest.read_manifest_list(file))


def _files_in(file: PyArrowFile) -> list[tuple[str, int, int]]:
    """Return the address, the rows and the size of each file that a manifest lists."""
    listed = manifest.ManifestFile.from_args(
        manifest_path=file.location, added_snapshot_id=0, sequence_number=0
    )
    return [
        (data.file_path, data.record_count, data.file_size_in_bytes)
        for data in (entry.data_file for entry in listed.fetch_manifest_entry(PyArrowFileIO()))
    ]


def _rows_in(manifests: Iterable[manifest.ManifestFile]) -> int:
    return sum((m.added_rows_count or 0) + (m.existing_rows_count or 0) for m in manifests)


def _in_lake(address: str) -> str:
    """Return an address's path within the lake, which may have moved since the address was written."""
    return "/".join(address.split("/")[-6:])


class _Writer:
    """Writes one table's manifests, manifest list and metadata file for one release."""

    def __init__(self, draft: Draft, table: str, release: int, workspace: Path) -> None:
        self.draft, self.table, self.release = draft, table, release
        self.storage, self.workspace, self.local = draft.lake.storage, workspace, workspace / "new"
        self.location = f"{self.storage.url}/{draft.lake.table_folder(table)}"
        # Not metadata/, where some readers take the newest file whether it was published or not.
        self.folder = f"{draft.lake.table_folder(table)}/releases/{release}-{uuid4().hex[:8]}"
        self.daily = draft.heads[table].kind is TableKind.DAILY

    @cached_property
    def own_schema(self) -> Schema:
        return self.draft.lake.schema(self.draft.heads[self.table].schema)

    @cached_property
    def schemas(self) -> list[IcebergSchema]:
        """All the schemas that the table has had, the current one last."""
        earlier = list(self.previous.schemas) if self.previous else []
        current = _iceberg_schema(self.own_schema, len(earlier))
        return earlier if earlier and earlier[-1].fields == current.fields else [*earlier, current]

    @property
    def schema(self) -> IcebergSchema:
        return self.schemas[-1]

    @cached_property
    def spec(self) -> PartitionSpec:
        day_ids = [self.schema.find_field(DAY).field_id] if self.daily else []
        return PartitionSpec(*(PartitionField(i, 1000, IdentityTransform(), DAY) for i in day_ids))

    def write(self) -> list[str]:
        self.local.mkdir()
        manifests = (
            self._daily_manifests() if self.daily else self._manifest("all", self.draft.read(self.table))
        )
        parent = self.previous.current_snapshot_id if self.previous else None
        output = self._output(_MANIFEST_LIST)
        with manifest.write_manifest_list(2, output, self.release, parent, self.release, "deflate") as writer:
            writer.add_manifests(manifests)
        now = int(time.time() * 1000)
        rows = _rows_in(manifests)
        snapshot = Snapshot.model_validate(
            {
                "snapshot_id": self.release,
                "parent_snapshot_id": parent,
                "sequence_number": self.release,
                "timestamp_ms": now,
                "manifest_list": output.location,
                "summary": Summary(Operation.OVERWRITE, **{"total-records": str(rows)}),
                "schema_id": self.schema.schema_id,
            }
        )
        metadata = TableMetadataV2.model_validate(
            {
                "location": self.location,
                "table_uuid": self.previous.table_uuid if self.previous else uuid4(),
                "last_updated_ms": now,
                "last_column_id": max(self.own_schema.last_id, getattr(self.previous, "last_column_id", 0)),
                "last_sequence_number": self.release,
                "schemas": self.schemas,
                "current_schema_id": self.schema.schema_id,
                "partition_specs": [self.spec],
                "last_partition_id": self.spec.last_assigned_field_id,
                "sort_orders": [UNSORTED_SORT_ORDER],
                "current_snapshot_id": self.release,
                "snapshots": [snapshot],
                "snapshot_log": [{"snapshot-id": self.release, "timestamp-ms": now}],
                # Earlier releases share these files, so no other engine may delete them.
                "properties": {"gc.enabled": "false"},
            }
        )
        names = [*(file.name for file in self.local.iterdir()), _METADATA]
        (self.local / names[-1]).write_text(metadata.model_dump_json(), encoding="utf-8")
        self.draft.lake.put(self.local, self.folder)
        return [f"{self.folder}/{name}" for name in names]

    def _output(self, name: str) -> PyArrowFile:
        """Return a file that is written in the workspace, but carries the address that it will have in the lake."""
        return PyArrowFile(
            f"{self.storage.url}/{self.folder}/{name}", str(self.local / name), LocalFileSystem()
        )

    def _read(self, url: str, parse: Callable[[PyArrowFile], T]) -> T:
        path = url.removeprefix(f"{self.storage.url}/")
        return _parsed(path, self.storage.fetch([path], self.workspace)[0], parse)

    @cached_property
    def previous(self) -> TableMetadata | None:
        """The metadata to build on, or None if the table is new, fully refreshed or moved."""
        head = self.draft.base.heads.get(self.table)
        location = (head and head.metadata_location) or ""
        if self.table in self.draft.full_refresh or not location.startswith(f"{self.location}/"):
            return None
        return self._read(location, FromInputFile.table_metadata)

    def _daily_manifests(self) -> list[manifest.ManifestFile]:
        snapshot = self.previous.current_snapshot() if self.previous else None
        days = self.draft.change(self.table).days if snapshot else self.draft.days(self.table)
        starts = {shift(day, -(day.toordinal() % _DAYS_PER_MANIFEST)) for day in days}
        earlier = self._read(snapshot.manifest_list, _manifests_in) if snapshot else ()
        manifests = [m for m in earlier if date.fromisoformat(Path(m.manifest_path).stem) not in starts]
        for start in sorted(starts):
            partitions = self.draft.read(
                self.table, Interval.between(start, shift(start, _DAYS_PER_MANIFEST - 1))
            )
            manifests += self._manifest(str(start), partitions)
        return manifests

    def _manifest(self, name: str, partitions: Sequence[Partition]) -> list[manifest.ManifestFile]:
        if not any(partition.files for partition in partitions):
            return []
        output = self._output(f"{name}.avro")
        with manifest.write_manifest(2, self.spec, self.schema, output, self.release, "null") as writer:
            for partition in partitions:
                for entry in self._entries(partition):
                    writer.add_entry(entry)
        return [writer.to_manifest_file()]

    def _entries(self, partition: Partition) -> Iterator[manifest.ManifestEntry]:
        added_in = (
            self.release if partition.day in self.draft.staged.get(self.table, ()) else partition.release
        )
        statuses = manifest.ManifestEntryStatus
        for file in partition.files:
            yield manifest.ManifestEntry.from_args(
                status=statuses.ADDED if added_in == self.release else statuses.EXISTING,
                snapshot_id=added_in,
                sequence_number=added_in,
                file_sequence_number=added_in,
                data_file=manifest.DataFile.from_args(
                    content=manifest.DataFileContent.DATA,
                    file_path=f"{self.storage.url}/{file.path}",
                    file_format=manifest.FileFormat.PARQUET,
                    partition=Record((partition.day - _EPOCH).days) if self.daily else Record(),
                    record_count=file.rows,
                    file_size_in_bytes=file.size,
                ),
            )


def _iceberg_schema(schema: Schema, schema_id: int) -> IcebergSchema:
    fields = (_field(f.name, parse_type(f.stored_type), count(f.id)) for f in schema.fields)
    return IcebergSchema(*fields, schema_id=schema_id)


def _field(name: str, kind: DuckDBPyType, ids: Iterator[int]) -> types.NestedField:
    own = next(ids)
    inner = [_field(child, child_type, ids) for child, child_type in nested(kind)]
    converted: types.IcebergType
    if kind.id == "struct":
        converted = types.StructType(*inner)
    elif kind.id == "list":
        converted = types.ListType(inner[0].field_id, inner[0].field_type, element_required=False)
    elif kind.id == "map":
        key, value = inner
        converted = types.MapType(key.field_id, key.field_type, value.field_id, value.field_type, False)
    elif kind.id == "decimal":
        converted = types.DecimalType(*(cast("int", size) for _, size in kind.children))
    else:
        converted = _PRIMITIVES[kind.id]
    return types.NestedField(own, name, converted, required=False)
