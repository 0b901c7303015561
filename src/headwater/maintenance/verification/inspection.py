"""Reads every file that a kept release or a held day needs, and lists those that are lost or damaged."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from headwater.execute.context import RunContext
from headwater.ingest import kept
from headwater.lake.checksums import crc32_of
from headwater.lake.iceberg.checking import MetadataChecker
from headwater.maintenance.rewriting.history import ReleaseHistory, StoredPartition
from headwater.maintenance.verification.profiles import unlike_their_profiles
from headwater.maintenance.verification.report import Damage, Fault, FileKind, Verification
from headwater.project.days import is_day
from headwater.project.errors import DamagedFile
from headwater.state import codec, deliveries, pushes, schema
from headwater.state.deliveries import Delivery
from headwater.state.partitions import DataFile, TableHead


@dataclass
class _Need:
    """A file, with what needs it."""

    kind: FileKind
    table: str
    days: set[date] = field(default_factory=set)
    spans: set[tuple[int, int]] = field(default_factory=set)  # of releases


class Inspection:
    """One check of all the files that are needed. It changes nothing."""

    def __init__(self, context: RunContext, history: ReleaseHistory, progress: Callable[[str], None]) -> None:
        self._context, self._lake, self._history, self._progress = context, context.lake, history, progress
        self._needs: dict[str, _Need] = {}
        self._faulty: set[str] = set()
        self.deliveries: dict[str, list[Delivery]] = defaultdict(list)  # by path
        self.broken_heads = defaultdict[str, set[tuple[int, int]]](set)  # each table's spans of releases

    def run(self, only: Collection[str] | None = None) -> Verification:
        """Check the files and report the damage. `only` limits which data files and deliveries are read."""
        files, checks = self._list_table_files()
        checks |= self._list_deliveries()
        wanted = [path for path in checks if only is None or path in only]
        for number, path in enumerate(wanted, 1):
            self._progress(f"checking files, {number:,} of {len(wanted):,}")
            if not self._passes(checks[path]):
                self._faulty.add(path)
        unsure = {path for path in wanted if path in files and files[path].crc32 is None}
        self._faulty |= unlike_their_profiles(self._context, self._history.stored, unsure, self._faulty)
        metadata = self._check_metadata(files.values())
        damage = sorted(map(self._damage, self._faulty), key=lambda d: (d.table, d.days, d.path))
        return Verification(len(checks) + metadata, len(unsure), tuple(damage))

    def _list_table_files(self) -> tuple[dict[str, DataFile], dict[str, Callable[[Path], object]]]:
        files, checks = dict[str, DataFile](), dict[str, Callable[[Path], object]]()
        for stored in self._history.stored:
            for file in stored.partition.files:
                self._need(file.path, FileKind.ROWS, stored)
                files[file.path] = file
                checks[file.path] = partial(self._has_its_rows, file, stored.partition.schema)
            if path := stored.partition.provenance:
                self._need(path, FileKind.PROVENANCE, stored)
                checks[path] = partial(self._is_whole_zip, path)
        return files, checks

    def _list_deliveries(self) -> dict[str, Callable[[Path], object]]:
        lake, history = self._lake, self._history
        known = deliveries.lookup(lake.database, {n for s in history.stored for n in s.partition.deliveries})
        for stored in history.stored:
            for number in stored.partition.deliveries:
                self._need(lake.delivery_path(known[number].sha256), FileKind.DELIVERY, stored)
        held = (file for outcome in history.held for files in outcome.deliveries.values() for file in files)
        pushed = (segment.delivery for segment in pushes.segments(lake.database))
        for file in dict.fromkeys((*known.values(), *held, *pushed)):
            self.deliveries[path := lake.delivery_path(file.sha256)].append(file)
            self._needs.setdefault(path, _Need(FileKind.DELIVERY, file.table, {file.day}))
        return {path: partial(kept.checked, lake, same[0].sha256) for path, same in self.deliveries.items()}

    def _check_metadata(self, files: Iterable[DataFile]) -> int:
        """Check the Iceberg metadata, and return how many files were read."""
        checker = MetadataChecker(self._lake, files)
        for row in self._lake.database.rows(sa.select(schema.table_heads)):
            self._progress(f"checking metadata, {row.name}")
            for path in checker.faulty(codec.load(TableHead, row.body)):
                self._faulty.add(path)
                self._needs.setdefault(path, _Need(FileKind.METADATA, row.name)).spans.add(
                    (row.since, row.until)
                )
                self.broken_heads[row.name].add((row.since, row.until))
        return len(checker.seen)

    def _need(self, path: str, kind: FileKind, stored: StoredPartition) -> None:
        need = self._needs.setdefault(path, _Need(kind, stored.partition.table))
        need.days.add(stored.partition.day)
        need.spans.add((stored.since, stored.until))

    def _passes(self, check: Callable[[Path], object]) -> bool:
        with self._lake.storage.workspace() as workspace:
            try:
                return bool(check(workspace))
            except DamagedFile:
                return False

    def _has_its_rows(self, file: DataFile, key: str, workspace: Path) -> bool:
        (local,) = self._lake.storage.fetch([file.path], workspace)
        if local.stat().st_size != file.size:
            return False
        if file.crc32 is not None:
            return crc32_of(local) == file.crc32
        return _decodes(local, file.rows, self._lake.schema(key).names)

    def _is_whole_zip(self, path: str, workspace: Path) -> bool:
        return kept.is_whole_zip(self._lake.storage.fetch([path], workspace)[0])

    def _damage(self, path: str) -> Damage:
        need = self._needs[path]
        return Damage(
            path,
            need.kind,
            Fault.DAMAGED if self._lake.storage.exists(path) else Fault.LOST,
            need.table,
            tuple(sorted(filter(is_day, need.days))),
            tuple(sorted({number for span in need.spans for number in self._history.releases_in(*span)})),
            self.deliveries[path][0].file if path in self.deliveries else None,
        )


def _decodes(local: Path, rows: int, columns: Iterable[str]) -> bool:
    """Return whether a Parquet file can be read to its end, and has these columns and so many rows."""
    with local.open("rb") as stream:
        try:
            file, found = pq.ParquetFile(stream), 0
            for batch in file.iter_batches():
                batch.validate(full=True)
                found += batch.num_rows
            return found == rows and set(file.schema_arrow.names) == set(columns)
        except (pa.ArrowException, OSError, ValueError):
            return False
