"""Rebuilds each partition that may hold the person, without them. Nothing refers to the new files yet."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from headwater.execute.batching import batches
from headwater.execute.context import RunContext
from headwater.execute.rebuilding import rebuild
from headwater.maintenance.erasure.checking import require_no_new_failure
from headwater.maintenance.erasure.search import ERASED_ROWS, SubjectSearch
from headwater.maintenance.rewriting.history import ReleaseHistory, StoredPartition, version_of
from headwater.plan.tasks import Task
from headwater.project.errors import StepError
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import Table
from headwater.state.partitions import DataFile, Partition


def emptying(stored: StoredPartition, why: str) -> str:
    """Return the description of the loss of a partition that cannot be rebuilt."""
    return f"{stored.partition.table} would be emptied, because {why}"


class PartitionEraser:
    """Makes partitions without the person, and adds them to the history's `replacements`."""

    def __init__(self, context: RunContext, history: ReleaseHistory, progress: Callable[[str], None]) -> None:
        self._context, self._lake, self._progress = context, context.lake, progress
        self._replacements = history.replacements
        self._graph = context.definitions.graph
        self._set_aside: dict[tuple[object, ...], Partition] = {}
        self.losses: dict[str, list[StoredPartition]] = defaultdict(list)  # by what is lost and why
        self.given_up: list[StoredPartition] = []

    def filter(self, search: SubjectSearch, reached: Iterable[StoredPartition]) -> None:
        """Rewrite the source's own files without the person's row ids."""
        filtered: dict[DataFile, tuple[DataFile, ...]] = {}
        for stored in reached:
            partition = stored.partition
            self._progress(f"{partition.table}, {partition.day}")
            for file in (file for file in partition.files if file in search.files and file not in filtered):
                self._lake.storage.check([file])  # or the new file would vouch for damaged rows
                rows = self._lake.select(
                    [replace(partition, files=(file,))], self._lake.schema(partition.schema)
                )
                others = f"from ({rows}) where {ROW_ID} not in (from {ERASED_ROWS}) order by {ROW_ID}"
                written = self._lake.write(
                    self._context.connection,
                    others,
                    partition.table,
                    partition.schema,
                    [partition.day],
                    stored.head.kind,
                )
                filtered[file] = written.get(partition.day, ())
            files = tuple(new for file in partition.files for new in filtered.get(file, (file,)))
            self._replacements[version_of(partition)] = replace(partition, files=files)

    def derive(self, reached: Iterable[StoredPartition]) -> None:
        """Rebuild the derived partitions. A filter would leave the person in a sum, a list or upper(email)."""
        by_table, quarantined = defaultdict[str, list[StoredPartition]](list), list[StoredPartition]()
        for stored in sorted(reached, key=lambda stored: stored.partition.day):
            if stored.head.materialization == "quarantine":
                quarantined.append(stored)
            elif stored.head.view_sql is not None:
                self._replacements[version_of(stored.partition)] = stored.partition
            elif why := stored.obstacle(self._graph):
                self._give_up(stored, why)
            else:
                by_table[stored.partition.table].append(stored)
        for table in (table for table in self._graph.tables.values() if table.name in by_table):
            groups = defaultdict(list)
            for at, stored in enumerate(by_table[table.name]):
                alike = (stored.state, stored.partition.schema, stored.quarantine_schema)
                groups[at if table.reads_itself else alike].append(stored)
            for group in groups.values():
                factory = group[0].state.task_factory(self._graph)
                by_day = {stored.partition.day: stored for stored in group}
                wanted = [factory.build(table, day) for day in by_day]
                for tasks in batches(self._context, group[0].state, table, wanted):
                    self._attempt(table, tasks, [by_day[task.day] for task in tasks])
        for partition in (stored.partition for stored in quarantined):
            new = self._set_aside.get(version_of(partition)[:3]) or replace(partition, files=())
            self._replacements[version_of(partition)] = replace(partition, files=new.files, schema=new.schema)

    def _attempt(self, table: Table, tasks: Sequence[Task], group: Sequence[StoredPartition]) -> None:
        try:
            self._build(table, tasks, group)
        except StepError as error:
            for task, stored in zip(tasks, group, strict=True):
                if len(tasks) == 1 or error.structural:
                    self._give_up(stored, f"today's code fails on it: {error.summary}")
                else:
                    self._attempt(table, [task], [stored])

    def _build(self, table: Table, tasks: Sequence[Task], group: Sequence[StoredPartition]) -> None:
        state, old = group[0].state, [stored.partition for stored in group]
        self._progress(f"{table.name}, as of release {state.base.release}")
        is_other_code = any(partition.code != tasks[0].code for partition in old)
        # The checks run only to quarantine rows. One that fails without the person does not stop an erasure.
        aside = group[0].quarantine_schema if table.quarantine_up_to else None
        built = rebuild(self._context, state, table, tasks, old, aside, leave_out_misfits=is_other_code)
        lost = built.lost_columns
        partitions = {}
        for task, stored in zip(tasks, group, strict=True):
            # Rows made by other code or inputs than the record says lose their fingerprint, so that neither they
            # nor their readers pass for unchanged.
            is_as_recorded = task.fingerprint == stored.partition.fingerprint and all(
                partition.fingerprint for read in task.inputs.values() for partition in read
            )
            fingerprint = stored.partition.fingerprint if is_as_recorded else ""
            partitions[task.day] = replace(
                built.partitions[task.day], reads=task.reads, fingerprint=fingerprint
            )
        self._set_aside.update(
            (version_of(partition)[:3], partition) for partition in built.quarantined.values()
        )
        if is_other_code and not lost:
            require_no_new_failure(self._context, state, table, old, list(partitions.values()))
        self._replacements.update(
            (version_of(stored.partition), partitions[stored.partition.day]) for stored in group
        )
        if lost:
            why = (
                f"would lose the values of {', '.join(lost)}, which today's code does not make with that type"
            )
            self.losses[f"{table.name} {why}"] += group

    def _give_up(self, stored: StoredPartition, why: str) -> None:
        self._replacements[version_of(stored.partition)] = replace(
            stored.partition, files=(), profile="", fingerprint="", provenance=""
        )
        self.given_up.append(stored)
        if stored.partition.files:
            self.losses[emptying(stored, why)].append(stored)
