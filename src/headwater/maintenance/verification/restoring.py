"""Rebuilds damaged partitions, and replaces them only where the result has the same rows."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace

import duckdb

from headwater.execute.context import RunContext
from headwater.execute.rebuilding import rebuild
from headwater.intake.feeds import Arrival
from headwater.lake.drafts import Published
from headwater.maintenance.rewriting.history import (
    ReleaseHistory,
    Replacements,
    RewrittenDraft,
    StoredPartition,
)
from headwater.maintenance.verification.profiles import differing
from headwater.plan.tasks import Task
from headwater.project.errors import DamagedFile, ProjectError, StepError
from headwater.project.tables import Stage, Table, quarantine_name
from headwater.state import deliveries
from headwater.state.partitions import DataFile, Partition


class NotReproducible(Exception):
    """A partition cannot be rebuilt as it was. The message says why."""


class NewFiles(Replacements):
    """Maps lists of damaged files to rebuilt ones, for every partition that has the same list."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[tuple[DataFile, ...], tuple[DataFile, ...]] = {}

    def of(self, partition: Partition) -> Partition:
        return (
            replace(partition, files=self.files[partition.files])
            if partition.files in self.files
            else partition
        )


class PartitionRestorer:
    """Rebuilds partitions, each after those that it reads.

    A file that comes out with its recorded checksum is put back under its own path at once. Other files of the same
    rows are noted in `new`, and no release names them until they are committed.
    """

    def __init__(
        self, context: RunContext, history: ReleaseHistory, new: NewFiles, progress: Callable[[str], None]
    ) -> None:
        self._context, self._lake, self._history, self._new = context, context.lake, history, new
        self._progress = progress
        self._damaged: set[str] = set()
        self.equivalent: set[str] = set()  # the paths of those mended with other bytes
        self.obstacles: dict[str, str] = {}  # by path, why a partition that has it could not be made again

    def restore(self, paths: Iterable[str]) -> None:
        self._damaged = set(paths)
        if not (reached := [stored for stored in self._history.stored if self.faults_of(stored.partition)]):
            return
        tables = self._context.definitions.graph.tables.values()
        makers = {name: table for table in tables for name in (table.name, quarantine_name(table.name))}
        order = {name: at for at, name in enumerate(makers)}
        # Published days first, since a held day's may read them.
        for stored in sorted(
            reached, key=lambda s: (not s.since, order.get(s.partition.table, 0), s.partition.day)
        ):
            if faults := self.faults_of(stored.partition):
                self._progress(f"{stored.partition.table}, {stored.partition.day}")
                try:
                    self._restore(makers.get(stored.partition.table), stored)
                except NotReproducible as why:
                    # The first version to lack a file is the one that wrote it.
                    self.obstacles = dict.fromkeys(faults, str(why)) | self.obstacles

    def faults_of(self, partition: Partition) -> list[str]:
        """Return the files of a partition that are still lost or damaged."""
        paths = (*(file.path for file in self._new.of(partition).files), partition.provenance)
        return [path for path in paths if path in self._damaged]

    def _restore(self, table: Table | None, stored: StoredPartition) -> None:
        old = stored.partition
        if table is None or not (beside := stored.state.partition(table.name, old.day)):
            raise NotReproducible("nothing builds the table now")
        own, task = self._as_built(
            table, replace(stored, partition=old if old.table == table.name else beside)
        )
        is_as_built = task.fingerprint == own.partition.fingerprint
        change = "its code has changed" if task.code != own.partition.code else "what it read has changed"
        try:
            built = self._build(table, task, own).get(old.table) or replace(old, files=())
        except DamagedFile as error:
            raise NotReproducible(str(error).removesuffix(f". {DamagedFile.MEND}")) from None
        except (StepError, ProjectError, duckdb.Error) as error:
            failure = type(error).__name__ if isinstance(error, duckdb.Error) else error
            raise NotReproducible(f"today's code fails on it: {failure}") from None
        self._put_back_identical(old, built)
        is_identical = self._new.of(old).files == old.files and self._damaged.isdisjoint(
            f.path for f in old.files
        )
        if is_identical and not self.faults_of(old):
            return
        if not is_as_built:
            raise NotReproducible(f"{change} since it was built")
        if built.rows != old.rows or any(
            differing(self._context, [replace(stored, partition=built)], with_times=True)
        ):
            raise NotReproducible("the same code and inputs now give other rows")
        self.equivalent.update(self.faults_of(old))
        if old.provenance in self._damaged and built.provenance:
            self._put_back(built.provenance, old.provenance)
        if not is_identical:
            self._new.files[old.files] = built.files

    def _as_built(self, table: Table, stored: StoredPartition) -> tuple[StoredPartition, Task]:
        """Return the task that built a partition, in the release that it was built on if later ones differ."""
        graph, history, partition = self._context.definitions.graph, self._history, stored.partition
        if why := stored.obstacle(graph):
            raise NotReproducible(why)
        task = self._task(table, stored)
        if task.code == partition.code and task.fingerprint != partition.fingerprint:
            # A held day has no record of the release under it.
            for release in history.releases_in(stored.since, stored.until)[:1] or history.kept[::-1]:
                then = replace(stored, state=RewrittenDraft(Published(self._lake, release), self._new))
                for change in stored.state.changes():
                    then.state.apply(change)
                if (
                    not then.obstacle(graph)
                    and (same := self._task(table, then)).fingerprint == partition.fingerprint
                ):
                    return then, same
        return stored, task

    def _task(self, table: Table, stored: StoredPartition) -> Task:
        factory, partition = stored.state.task_factory(self._context.definitions.graph), stored.partition
        if table.stage is not Stage.INGEST:
            return factory.build(table, partition.day)
        files = deliveries.in_order(self._lake.database, partition.deliveries)
        return factory.load(
            table, Arrival(partition.day, files, partition.content, may_lack=partition.may_lack)
        )

    def _build(self, table: Table, task: Task, stored: StoredPartition) -> dict[str, Partition]:
        """Return the partition and its quarantine, by name, under the schemas that they had."""
        for read in (read for partitions in task.inputs.values() for read in partitions):
            if not self._damaged.isdisjoint(file.path for file in read.files):
                raise NotReproducible(f"it is built from {read.table}, which could not be made as it was")
        built = rebuild(
            self._context, stored.state, table, [task], [stored.partition], stored.quarantine_schema
        )
        return {each.table: each for each in (*built.quarantined.values(), *built.partitions.values())}

    def _put_back_identical(self, old: Partition, built: Partition) -> None:
        made = {replace(file, path=""): file.path for file in built.files}
        for file in old.files:
            if file.path in self._damaged and (same := made.get(replace(file, path=""))):
                self._put_back(same, file.path)

    def _put_back(self, made: str, path: str) -> None:
        storage = self._lake.storage
        with storage.workspace() as workspace:
            storage.put(shutil.copyfile(storage.fetch([made], workspace)[0], workspace / "copy"), path)
        storage.make_durable([path])
        self._damaged.remove(path)
