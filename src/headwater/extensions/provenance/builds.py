"""Looks up how stored partitions were built: with which SQL, and from which versions of their inputs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from headwater.lake.drafts import Draft, Published
from headwater.lake.schemas import Schema
from headwater.lineage.columns import ColumnLineage
from headwater.lineage.derivations import Derivation
from headwater.lineage.recorded import recorded_builds, recorded_sql
from headwater.project.tables import quarantine_name
from headwater.state import history
from headwater.state.partitions import Partition, fingerprint

_UNKNOWN = Derivation("", (), ColumnLineage({}))


@dataclass(frozen=True)
class TableBuild:
    """The partitions that one query or job built together."""

    partitions: tuple[Partition, ...]
    derivation: Derivation
    sql: str | None  # None unless it is a SQL model whose SQL is safe to store
    draft: Draft  # for its views and its inputs' columns
    inputs: dict[str, list[Partition]]
    is_pinned: bool  # False if the exact versions that it read have expired

    @property
    def table(self) -> str:
        return self.partitions[0].table

    def quarantined(self) -> str | None:
        """Return a query for the rows that its gate quarantined, or None if there are none."""
        name, lake = quarantine_name(self.table), self.draft.lake
        partitions = [
            found
            for partition in self.partitions
            if (found := self.draft.partition(name, partition.day)) and found.files
        ]
        return lake.select(partitions, lake.schema(partitions[0].schema)) if partitions else None


class Builds:
    """Finds the builds behind the partitions of a release, from the recorded lineage."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self._database = draft, draft.lake.database
        self.height = cache(self._height)

    @cached_property
    def _kept(self) -> Collection[int]:
        return history.kept(self._database)

    def of(self, partitions: Sequence[Partition]) -> Iterator[TableBuild]:
        """Yield the builds of some partitions of one table, in order of day."""
        # Files that were reused were made by the SQL of the build that wrote them.
        versions = {partition.day: partition.built_as or partition.version for partition in partitions}
        records = recorded_builds(self._database, partitions[0].table, list(versions.values()))
        groups: dict[object, list[Partition]] = {}
        for partition in partitions:
            run_id, _ = records.get(versions[partition.day], (partition.version, ""))
            groups.setdefault((run_id, partition.release, partition.schema), []).append(partition)
        for group in groups.values():
            run_id, key = records.get(versions[group[0].day], ("", ""))
            derivation = self.draft.lake.documents.get(Derivation, key) if key else _UNKNOWN
            draft = self._as_built(group[0], derivation)
            read = [_inputs(draft, partition) for partition in group]
            inputs = {
                name: list({found.day: found for own in read for found in own.get(name, ())}.values())
                for name in dict.fromkeys(name for own in read for name in own)
            }
            is_pinned = all(map(_is_as_read, group, read))
            yield TableBuild(
                tuple(group), derivation, recorded_sql(self._database, run_id), draft, inputs, is_pinned
            )

    def schema(self, table: str, partitions: Sequence[Partition]) -> Schema:
        """Return the schema in which to show these partitions. The table may be gone from the release."""
        return (
            self.draft.schema(table, partitions[-1:])
            if table in self.draft.heads
            else self.draft.lake.schema(partitions[-1].schema)
        )

    def derivation(self, draft: Draft, table: str) -> Derivation:
        """Return the derivation of a table's latest version."""
        versions = [partition.version for partition in draft.partitions(table, draft.days(table)[-1:])]
        keys = (key for _, key in recorded_builds(self._database, table, versions).values())
        return next((draft.lake.documents.get(Derivation, key) for key in keys), _UNKNOWN)

    def _height(self, table: str) -> int:
        """Return a table's distance from the sources. Walks go in this order, so that they visit each table once."""
        partitions = self.draft.partitions(table, self.draft.days(table)[-1:])
        inputs = {read.table for partition in partitions for read in partition.reads} - {table}
        return 1 + max(map(self.height, inputs), default=-1)

    def _as_built(self, partition: Partition, derivation: Derivation) -> Draft:
        """Return the release in which a partition was built, or the current one if that has expired."""
        if partition.release not in self._kept or partition.release == self.draft.base.release:
            return self.draft
        draft, names = (
            self.draft,
            {
                partition.table,
                quarantine_name(partition.table),
                *derivation.inputs,
                *(read.table for read in partition.reads),
            },
        )
        while True:
            draft = Draft(Published(draft.lake, partition.release, names))
            if (behind := {name for head in draft.heads.values() for name in head.view_inputs}) <= names:
                return draft
            names |= behind


def _inputs(draft: Draft, partition: Partition) -> dict[str, list[Partition]]:
    return {read.table: draft.seen_by(partition.table, read) for read in partition.reads}


def _is_as_read(partition: Partition, inputs: dict[str, list[Partition]]) -> bool:
    """Return whether these inputs are the versions from which the partition was built."""
    return partition.fingerprint == fingerprint(
        partition.table, partition.day, partition.code, partition.content, inputs
    )
