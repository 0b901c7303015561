"""Writes a table's manifests, manifest list and metadata file for a release."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from uuid import UUID, uuid4

from headwater.lake.drafts import Draft
from headwater.lake.iceberg.avro_schemas import DAY_PARTITION_ID, Json
from headwater.lake.iceberg.files import MANIFEST_LIST, METADATA, parsed
from headwater.lake.iceberg.manifests import (
    Manifest,
    ManifestEntry,
    read_manifest_list,
    rows_in,
    write_manifest,
    write_manifest_list,
)
from headwater.lake.iceberg.schemas import iceberg_schema
from headwater.lake.schemas import Schema
from headwater.project.days import shift
from headwater.project.errors import DamagedFile
from headwater.project.intervals import Interval
from headwater.project.tables import DAY, TableKind
from headwater.state.partitions import Partition

T = TypeVar("T")

_DAYS_PER_MANIFEST = 32


def write_metadata(draft: Draft, table: str, release: int, workspace: Path) -> list[str]:
    """Write the table as the draft has it. Returns the new files' paths, the metadata file last."""
    return _Writer(draft, table, release, workspace).write()


@dataclass(frozen=True)
class _Previous:
    """What a release takes over from a table's last metadata file."""

    table_uuid: UUID
    last_column_id: int
    schemas: list[Json]
    snapshot_id: int
    manifest_list: str
    rows: int | None  # None if its snapshot does not say


class _Writer:
    """Writes one table's metadata in a workspace, and puts it in the lake."""

    def __init__(self, draft: Draft, table: str, release: int, workspace: Path) -> None:
        self.draft, self.table, self.release = draft, table, release
        self.storage, self.workspace, self.local = draft.lake.storage, workspace, workspace / uuid4().hex
        self.location = f"{self.storage.url}/{draft.lake.table_folder(table)}"
        # Not metadata/, where some readers take the newest file whether it was published or not.
        self.folder = f"{draft.lake.table_folder(table)}/releases/{release}-{self.local.name[:8]}"
        self.daily = draft.heads[table].kind is TableKind.DAILY

    def write(self) -> list[str]:
        self.local.mkdir()
        manifests = (
            self._daily_manifests() if self.daily else self._manifest("all", self.draft.read(self.table))
        )
        write_manifest_list(self.local / MANIFEST_LIST, manifests, self.release, self.parent)
        names = [*(file.name for file in self.local.iterdir()), METADATA]
        metadata = json.dumps(self._metadata(rows_in(manifests)), separators=(",", ":"))
        (self.local / METADATA).write_bytes(metadata.encode())
        self.draft.lake.put(self.local, self.folder)
        return [f"{self.folder}/{name}" for name in names]

    @cached_property
    def own_schema(self) -> Schema:
        return self.draft.lake.schema(self.draft.heads[self.table].schema)

    @cached_property
    def schemas(self) -> list[Json]:
        """All the schemas that the table has had, the current one last."""
        earlier = self.previous.schemas if self.previous else []
        current = iceberg_schema(self.own_schema, len(earlier))
        return earlier if earlier and earlier[-1]["fields"] == current["fields"] else [*earlier, current]

    @cached_property
    def partition_fields(self) -> list[Json]:
        return [
            {"source-id": field.id, "field-id": DAY_PARTITION_ID, "transform": "identity", "name": DAY}
            for field in self.own_schema.fields
            if self.daily and field.name == DAY
        ]

    @cached_property
    def previous(self) -> _Previous | None:
        """The metadata to build on, or None if the table is new, fully refreshed or moved."""
        head = self.draft.base.heads.get(self.table)
        location = (head and head.metadata_location) or ""
        if self.table in self.draft.full_refresh or not location.startswith(f"{self.location}/"):
            return None
        return self._read(location, self._parse_previous)

    @property
    def parent(self) -> int | None:
        return self.previous.snapshot_id if self.previous else None

    def _parse_previous(self, local: Path) -> _Previous:
        metadata = json.loads(local.read_bytes())
        if metadata["schemas"] != [iceberg_schema(self.own_schema, 0)]:
            # Other schemas are copied as they are, so they must not be damaged.
            from pyiceberg.schema import Schema as IcebergSchema

            for schema in metadata["schemas"]:
                IcebergSchema.model_validate(schema)
        (snapshot,) = metadata["snapshots"]
        rows = snapshot.get("summary", {}).get("total-records")
        return _Previous(
            UUID(metadata["table-uuid"]),
            int(metadata["last-column-id"]),
            metadata["schemas"],
            int(snapshot["snapshot-id"]),
            snapshot["manifest-list"],
            rows and int(rows),
        )

    def _metadata(self, rows: int) -> Json:
        now, previous, schema_id = int(time.time() * 1000), self.previous, self.schemas[-1]["schema-id"]
        snapshot = {
            "snapshot-id": self.release,
            **({"parent-snapshot-id": self.parent} if previous else {}),
            "sequence-number": self.release,
            "timestamp-ms": now,
            "manifest-list": self._address(MANIFEST_LIST),
            "summary": {"operation": "overwrite", "total-records": str(rows)},
            "schema-id": schema_id,
        }
        return {
            "location": self.location,
            "table-uuid": str(previous.table_uuid if previous else uuid4()),
            "last-updated-ms": now,
            "last-column-id": max(self.own_schema.last_id, previous.last_column_id if previous else 0),
            "schemas": self.schemas,
            "current-schema-id": schema_id,
            "partition-specs": [{"spec-id": 0, "fields": self.partition_fields}],
            "default-spec-id": 0,
            "last-partition-id": DAY_PARTITION_ID - 1 + len(self.partition_fields),
            # Earlier releases share these files, so no other engine may delete them.
            "properties": {"gc.enabled": "false"},
            "current-snapshot-id": self.release,
            "snapshots": [snapshot],
            "snapshot-log": [{"snapshot-id": self.release, "timestamp-ms": now}],
            "metadata-log": [],
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "refs": {"main": {"snapshot-id": self.release, "type": "branch"}},
            "statistics": [],
            "partition-statistics": [],
            "format-version": 2,
            "last-sequence-number": self.release,
        }

    def _daily_manifests(self) -> list[Manifest]:
        days = self.draft.change(self.table).days if self.previous else self.draft.days(self.table)
        starts = {shift(day, -(day.toordinal() % _DAYS_PER_MANIFEST)) for day in days}
        manifests = [m for m in self._earlier_manifests() if _first_day(m) not in starts]
        for start in sorted(starts):
            window = Interval.between(start, shift(start, _DAYS_PER_MANIFEST - 1))
            manifests += self._manifest(str(start), self.draft.read(self.table, window))
        return manifests

    def _earlier_manifests(self) -> list[Manifest]:
        if not self.previous:
            return []
        manifests = self._read(self.previous.manifest_list, read_manifest_list)
        if self.previous.rows not in (None, rows_in(manifests)):  # Avro that is cut short can still be valid
            raise DamagedFile.changed(self._path(self.previous.manifest_list))
        return manifests

    def _manifest(self, name: str, partitions: Sequence[Partition]) -> list[Manifest]:
        staged, root = self.draft.staged.get(self.table, ()), self.storage.url
        entries = [
            ManifestEntry(
                f"{root}/{file.path}",
                file.rows,
                file.size,
                p.day,
                self.release if p.day in staged else p.release,
            )
            for p in partitions
            for file in p.files
        ]
        if not entries:
            return []
        local, address = self.local / f"{name}.avro", self._address(f"{name}.avro")
        return [
            write_manifest(local, address, entries, self.release, self.schemas[-1], self.partition_fields)
        ]

    def _read(self, address: str, parse: Callable[[Path], T]) -> T:
        path = self._path(address)
        return parsed(path, self.storage.fetch([path], self.workspace)[0], parse)

    def _address(self, name: str) -> str:
        return f"{self.storage.url}/{self.folder}/{name}"

    def _path(self, address: str) -> str:
        return address.removeprefix(f"{self.storage.url}/")


def _first_day(manifest: Manifest) -> date:
    return date.fromisoformat(manifest.manifest_path.rpartition("/")[2].removesuffix(".avro"))
