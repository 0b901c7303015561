"""Lists every partition that a kept release or a held day has, each with a state of the lake to rebuild it in."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

import sqlalchemy as sa

from headwater.holds.held import as_held
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.plan.task_factory import TaskFactory
from headwater.plan.tasks import parents_of
from headwater.project.graph import Graph
from headwater.project.tables import TableKind, quarantine_name
from headwater.state import codec, history, outcomes, schema
from headwater.state.outcomes import Outcome
from headwater.state.partitions import Partition, TableHead
from headwater.state.runs import Run

Version = tuple[str, date, str, str, tuple[int, ...]]


def version_of(partition: Partition) -> Version:
    """Return a key that is equal for the same rows, even after a rollback or a compaction."""
    return partition.table, partition.day, partition.version, partition.schema, partition.deliveries


class Replacements(dict[Version, Partition]):
    """Rebuilt partitions, by the version that each replaces.

    They keep their versions, so nothing that read them goes stale, and approvals and rollbacks stand.
    """

    def of(self, partition: Partition) -> Partition:
        """Return a partition's replacement, or the partition itself if it has none."""
        new = self.get(version_of(partition))
        return replace(new, release=partition.release) if new else partition


class RewrittenDraft(Draft):
    """A release, or a held day on top of one, that shows the replacements made so far in place of the old partitions."""

    def __init__(self, base: Published, replacements: Replacements) -> None:
        super().__init__(base)
        self._replacements = replacements

    def partitions(self, table: str, days: Sequence[date]) -> list[Partition]:
        return list(map(self._replacements.of, super().partitions(table, days)))

    def task_factory(self, graph: Graph) -> TaskFactory:
        """Return what makes the tasks that build partitions again in this state."""
        return TaskFactory(graph, Run("", "", (), datetime.now(UTC)), self, ())


@dataclass(frozen=True)
class StoredPartition:
    """A partition of a kept release or a held day, with a state of the lake that contains it."""

    partition: Partition
    state: RewrittenDraft
    # It is in the releases from `since` up to, but not including, `until`. Both are 0 if it is held.
    since: int = 0
    until: int = 0

    @property
    def head(self) -> TableHead:
        return self.state.heads[self.partition.table]

    @property
    def is_merge(self) -> bool:
        """Whether it is a version of a source with `load: merge`."""
        return self.head.materialization == "source" and self.head.kind is TableKind.CUMULATIVE

    @property
    def quarantine_schema(self) -> str | None:
        """The key of the schema of its quarantine, or None if it had none."""
        beside = self.state.partition(quarantine_name(self.partition.table), self.partition.day)
        return beside.schema if beside and beside.version == self.partition.version else None

    def obstacle(self, graph: Graph) -> str | None:
        """Return why today's code cannot build it again, or None if no reason shows without trying."""
        table, head = graph.tables.get(self.partition.table), self.head
        if head.view_sql is not None or head.materialization == "quarantine":
            return None
        if table is None:
            return "nothing builds it now"
        if table.is_view or table.kind is not head.kind:
            return f"it is now {'a view' if table.is_view else table.kind}"
        lacking = [name for name in parents_of(table) if name not in self.state.heads]
        return f"it now reads {lacking[0]}, which was not there then" if lacking else None

    def inputs(self) -> dict[str, list[Partition]]:
        """Return the partitions that its reads cover in `state`, by table."""
        found = {r.table: self.state.read(r.table, r.interval) for r in self.partition.reads}
        if self.head.kind is TableKind.CUMULATIVE and self.partition.table in found:
            found[self.partition.table] = [
                p for p in found[self.partition.table] if p.day < self.partition.day
            ]
        return found


@dataclass(frozen=True, eq=False)
class ReleaseHistory:
    """All the partitions of the kept releases and the held days, as `load_history` read them."""

    lake: Lake
    replacements: Replacements  # those made so far, which every partition's `state` shows
    kept: list[int]  # the numbers of the kept releases, in order
    held: list[Outcome]  # the days that are held or waiting
    latest: Published
    stored: list[StoredPartition]  # those of held days, and then the published ones, the latest last

    def releases_in(self, since: int, until: int) -> list[int]:
        """Return the kept releases from `since` up to, but not including, `until`."""
        return self.kept[bisect_left(self.kept, since) : bisect_left(self.kept, until)]


def load_history(lake: Lake, replacements: Replacements) -> ReleaseHistory:
    """Read every partition that a kept release or a held day has."""
    kept, held = list(history.kept(lake.database)), outcomes.unsettled(lake.database)
    found = ReleaseHistory(lake, replacements, kept, held, Published(lake), [])
    for outcome in held:
        state = RewrittenDraft(found.latest, replacements)
        for change in as_held(found.latest, [outcome])[0].changes():
            state.apply(change)
        found.stored.extend(StoredPartition(partition, state) for partition in outcome.staged)
    states: dict[int, RewrittenDraft] = {}
    for row in lake.database.rows(sa.select(schema.table_days).order_by(schema.table_days.c.until)):
        # The last release that has it, so that most days share one and can be built together.
        release = max([row.since, *found.releases_in(row.since, row.until)[-1:]])
        if release not in states:
            states[release] = RewrittenDraft(Published(lake, release), replacements)
        partition = codec.load(Partition, row.body)
        found.stored.append(StoredPartition(partition, states[release], row.since, row.until))
    return found
