"""Lists every partition that a kept release or a held day has, each with a state of the lake to rebuild it in."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import sqlalchemy as sa

from headwater.holds.held import as_held
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.tables import TableKind
from headwater.state import codec, history, outcomes, schema
from headwater.state.outcomes import Outcome
from headwater.state.partitions import Partition, TableHead

Version = tuple[str, date, str, str, tuple[int, ...]]


def version_of(partition: Partition) -> Version:
    """Return a key that is equal for the same rows, even after a rollback or a compaction."""
    return partition.table, partition.day, partition.version, partition.schema, partition.deliveries


class Scrubbed(dict[Version, Partition]):
    """Partitions without the person, by the version that each replaces.

    They keep their versions, so nothing that read them goes stale, and approvals and rollbacks stand.
    """

    def of(self, partition: Partition) -> Partition:
        """Return a partition's replacement, or the partition itself if it has none."""
        new = self.get(version_of(partition))
        return replace(new, release=partition.release) if new else partition


class ScrubbedRelease(Draft):
    """A release, or a held day on top of one, that shows the partitions scrubbed so far in place of the old."""

    def __init__(self, base: Published, scrubbed: Scrubbed) -> None:
        super().__init__(base)
        self._scrubbed = scrubbed

    def partitions(self, table: str, days: Sequence[date]) -> list[Partition]:
        return list(map(self._scrubbed.of, super().partitions(table, days)))


@dataclass(frozen=True)
class StoredPartition:
    """A partition of a kept release or a held day, with a state of the lake that contains it."""

    partition: Partition
    state: ScrubbedRelease
    # it is in the releases from `since` up to, but not including, `until`. Both are 0 if it is held.
    since: int = 0
    until: int = 0

    @property
    def head(self) -> TableHead:
        return self.state.heads[self.partition.table]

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
    scrubbed: Scrubbed  # the replacements made so far, which every partition's `state` shows
    kept: list[int]  # the numbers of the kept releases, in order
    held: list[Outcome]  # the days that are held or waiting
    latest: Published
    stored: list[StoredPartition]  # those of held days, and then the published ones, the latest last

    def releases_in(self, since: int, until: int) -> list[int]:
        """Return the kept releases from `since` up to, but not including, `until`."""
        return self.kept[bisect_left(self.kept, since) : bisect_left(self.kept, until)]


def load_history(lake: Lake, scrubbed: Scrubbed) -> ReleaseHistory:
    """Read every partition that a kept release or a held day has."""
    kept, held = list(history.kept(lake.database)), outcomes.unsettled(lake.database)
    found = ReleaseHistory(lake, scrubbed, kept, held, Published(lake), [])
    for outcome in held:
        state = ScrubbedRelease(found.latest, scrubbed)
        for change in as_held(found.latest, [outcome])[0].changes():
            state.apply(change)
        found.stored.extend(StoredPartition(partition, state) for partition in outcome.staged)
    states: dict[int, ScrubbedRelease] = {}
    for row in lake.database.rows(sa.select(schema.table_days).order_by(schema.table_days.c.until)):
        # The last release that has it, so that most days share one and can be built together.
        release = max([row.since, *found.releases_in(row.since, row.until)[-1:]])
        if release not in states:
            states[release] = ScrubbedRelease(Published(lake, release), scrubbed)
        partition = codec.load(Partition, row.body)
        found.stored.append(StoredPartition(partition, states[release], row.since, row.until))
    return found
