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
from headwater.state.partitions import Partition, TableHead

Version = tuple[str, date, str, str, tuple[int, ...]]


def version_of(part: Partition) -> Version:
    """Return a key that is equal for the same rows, even after a rollback or a compaction."""
    return part.table, part.day, part.version, part.schema, part.deliveries


class Scrubbed(dict[Version, Partition]):
    """Partitions without the person, by the version that each replaces.

    They keep their versions, so nothing that read them goes stale, and approvals and rollbacks stand.
    """

    def of(self, part: Partition) -> Partition:
        """Return a partition's replacement, or the partition itself if it has none."""
        new = self.get(version_of(part))
        return replace(new, release=part.release) if new else part


class ScrubbedRelease(Draft):
    """A release, or a held day on top of one, that shows the partitions scrubbed so far in place of the old."""

    def __init__(self, base: Published, scrubbed: Scrubbed) -> None:
        super().__init__(base)
        self._scrubbed = scrubbed

    def partitions(self, table: str, days: Sequence[date]) -> list[Partition]:
        return list(map(self._scrubbed.of, super().partitions(table, days)))


@dataclass(frozen=True)
class Stored:
    """A partition of a kept release or a held day, with a state of the lake that contains it."""

    part: Partition
    state: ScrubbedRelease
    # it is in the releases from `since` up to, but not including, `until`. Both are 0 if it is held.
    since: int = 0
    until: int = 0

    @property
    def head(self) -> TableHead:
        return self.state.heads[self.part.table]

    def inputs(self) -> dict[str, list[Partition]]:
        """Return the partitions that its reads cover in `state`, by table."""
        found = {r.table: self.state.read(r.table, r.first, r.last) for r in self.part.reads}
        if self.head.kind is TableKind.CUMULATIVE and self.part.table in found:
            found[self.part.table] = [p for p in found[self.part.table] if p.day < self.part.day]
        return found


class ReleaseHistory:
    """All the partitions of the kept releases and the held days, as read from the database at one moment."""

    def __init__(self, lake: Lake, scrubbed: Scrubbed | None = None) -> None:
        self.lake, self.scrubbed = lake, Scrubbed() if scrubbed is None else scrubbed
        self.kept, self.held = list(history.kept(lake.database)), outcomes.unsettled(lake.database)
        self.latest = Published(lake)
        self.stored: list[Stored] = []  # those of held days, and then the published ones, the latest last
        for outcome in self.held:
            state = ScrubbedRelease(self.latest, self.scrubbed)
            for change in as_held(self.latest, [outcome])[0].changes():
                state.apply(change)
            self.stored += (Stored(part, state) for part in outcome.staged)
        states: dict[int, ScrubbedRelease] = {}
        for row in lake.database.rows(sa.select(schema.table_days).order_by(schema.table_days.c.until)):
            # The last release that has it, so that most days share one and can be built together.
            release = max([row.since, *self.releases_in(row.since, row.until)[-1:]])
            if release not in states:
                states[release] = ScrubbedRelease(Published(lake, release), self.scrubbed)
            self.stored.append(Stored(codec.load(Partition, row.body), states[release], row.since, row.until))

    def releases_in(self, since: int, until: int) -> list[int]:
        """Return the kept releases from `since` up to, but not including, `until`."""
        return self.kept[bisect_left(self.kept, since) : bisect_left(self.kept, until)]
