"""Checks the stored Iceberg metadata, by reading it with PyIceberg as another engine would."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from pyarrow.fs import LocalFileSystem
from pyiceberg import manifest
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
from pyiceberg.schema import Schema as IcebergSchema
from pyiceberg.serializers import FromInputFile

from headwater.lake.iceberg.files import MANIFEST_LIST, METADATA, in_lake, parsed
from headwater.lake.iceberg.schemas import iceberg_schema
from headwater.lake.store import Lake
from headwater.project.errors import DamagedFile
from headwater.state.partitions import DataFile, TableHead

T = TypeVar("T")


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
        path = in_lake(head.metadata_location)
        root = head.metadata_location.removesuffix(path)
        listing = f"{path.rpartition('/')[0]}/{MANIFEST_LIST}"
        metadata, listed = self._read(path, FromInputFile.table_metadata), self._read(listing, _manifests_in)
        snapshot = metadata and metadata.current_snapshot()
        self.seen[path] = bool(
            metadata
            and snapshot
            and snapshot.manifest_list == head.metadata_location.replace(METADATA, MANIFEST_LIST)
            and IcebergSchema.model_validate(iceberg_schema(self._lake.schema(head.schema), 0)).fields
            in (s.fields for s in metadata.schemas[-1:])
        )
        total = snapshot.summary.get("total-records") if snapshot and snapshot.summary else None
        self.seen[listing] = (
            listed is not None
            and total in (None, str(_rows_in(listed)))
            and all(entry.manifest_path.startswith(root) for entry in listed)
        )
        manifests = {in_lake(entry.manifest_path): entry for entry in listed or () if self.seen[listing]}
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
            (local,) = self._lake.storage.fetch([path], workspace)
            return parsed(path, local, lambda at: parse(PyArrowFile(str(at), str(at), LocalFileSystem())))
        return None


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
