"""Finds the partitions that the person's rows went into, by following what each of them read."""

from collections.abc import Collection

from headwater.maintenance.rewriting.history import (
    ReleaseHistory,
    StoredPartition,
    Version,
    version_of,
)
from headwater.project.graph import Graph
from headwater.project.tables import Stage, Table, quarantine_name
from headwater.state.partitions import DataFile


def downstream(history: ReleaseHistory, source: str) -> set[str]:
    """Return the source, the tables that have ever read from it however indirectly, and their quarantines."""
    edges = {
        (read.table, stored.partition.table) for stored in history.stored for read in stored.partition.reads
    }
    found = {source}
    while more := {reader for read, reader in edges if read in found} - found:
        found |= more
    return found | set(map(quarantine_name, found))


def reached(
    history: ReleaseHistory, graph: Graph, source: str, files: Collection[DataFile]
) -> dict[Version, StoredPartition]:
    """Return the latest copy of each version that may hold the person.

    `files` are the files of the source's own tables that hold them.
    """
    tables = downstream(history, source) - {source, quarantine_name(source)}
    found = {
        version_of(s.partition) for s in history.stored if any(file in files for file in s.partition.files)
    }
    derived = sorted(
        (s for s in history.stored if s.partition.table in tables), key=lambda s: s.partition.day
    )
    found |= {version_of(s.partition) for s in derived if _read_what_is_gone(graph, s)}
    pending = [
        (version_of(s.partition), {version_of(p) for ps in s.inputs().values() for p in ps}) for s in derived
    ]
    size = -1
    while size != len(found):
        size = len(found)
        for version, inputs in pending:
            if not found.isdisjoint(inputs):
                found.add(version)
    beside = {(quarantine_name(table), day, version) for table, day, version, *_ in found if table in tables}
    found |= {version for version, _ in pending if version[:3] in beside}
    return {version_of(s.partition): s for s in history.stored if version_of(s.partition) in found}


def _read_what_is_gone(graph: Graph, stored: StoredPartition) -> bool:
    """Return whether a partition was built from inputs that have since been replaced.

    Nothing can then show that the person is not in it. Only held days and abandoned tables are left like this.
    """
    partition, head = stored.partition, stored.head
    table = Table(head.name, Stage.DBT, head.kind, head.materialization, "", {})
    return bool(partition.files or partition.profile) and stored.state.task_factory(graph).is_stale(
        table, partition.day
    )
