"""Changes partitions in place, in every kept release and held day, with the Iceberg metadata that lists them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from headwater.lake.drafts import Published
from headwater.lake.iceberg import write_metadata
from headwater.maintenance.rewriting.history import (
    ReleaseHistory,
    RewrittenDraft,
    StoredPartition,
    version_of,
)
from headwater.state import codec, outcomes, partitions, schema
from headwater.state.outcomes import Outcome
from headwater.state.partitions import Change, TableHead

Span = tuple[int, int]  # the releases from the first up to the second


@dataclass(frozen=True)
class Rewrite:
    """The database rows to update so that a history's replacements take the place of the old partitions."""

    history: ReleaseHistory
    given_up: Sequence[StoredPartition]  # the partitions that could not be rebuilt
    rows: list[StoredPartition]  # the published partitions that change
    moved: list[StoredPartition]  # those of the rows whose files change
    heads: list[tuple[Span, TableHead]]  # the heads that have new Iceberg metadata

    @classmethod
    def prepare(
        cls,
        history: ReleaseHistory,
        given_up: Sequence[StoredPartition],
        also: Mapping[str, Collection[Span]] = {},
    ) -> "Rewrite":
        """Write new Iceberg metadata where files change and for the releases in `also`, and return the updates."""
        replacements = history.replacements
        changed = [s for s in history.stored if replacements.of(s.partition) != s.partition]
        history.lake.storage.make_durable(
            {file.path for s in changed for file in replacements.of(s.partition).files}
        )
        rows = [s for s in changed if s.since]
        moved = [s for s in rows if replacements.of(s.partition).files != s.partition.files]
        spans = {name: set(own) for name, own in also.items()}
        for stored in moved:
            spans.setdefault(stored.partition.table, set()).add((stored.since, stored.until))
        heads = [row for name in sorted(spans) for row in _rewrite_metadata(history, name, spans[name])]
        return cls(history, given_up, rows, moved, heads)

    def apply(self, connection: sa.Connection) -> None:
        for stored in self.rows:
            own = {"name": stored.partition.table, "day": stored.partition.day, "since": stored.since}
            body = codec.dump(self.history.replacements.of(stored.partition))
            connection.execute(sa.update(schema.table_days).filter_by(**own), {"body": body})
        for (since, _), head in self.heads:
            own_head = sa.update(schema.table_heads).filter_by(name=head.name, since=since)
            connection.execute(own_head, {"body": codec.dump(head)})
        _scrub_held_days(connection, self.history, self.given_up)


def _scrub_held_days(
    connection: sa.Connection, history: ReleaseHistory, given_up: Sequence[StoredPartition]
) -> None:
    """Update the held days' partitions. They are only for inspection, so one that could not be rebuilt is dropped."""
    table, dropped = schema.outcomes, {version_of(stored.partition) for stored in given_up}
    for row in connection.execute(sa.select(table.c.id, table.c.body).where(outcomes.is_unsettled())).all():
        outcome = codec.load(Outcome, row.body)
        staged = tuple(history.replacements.of(p) for p in outcome.staged if version_of(p) not in dropped)
        if staged != outcome.staged:
            heads = tuple(
                head for head in outcome.heads if any(partition.table == head.name for partition in staged)
            )
            body = codec.dump(replace(outcome, staged=staged, heads=heads))
            connection.execute(sa.update(table).filter_by(id=row.id), {"body": body})


def _rewrite_metadata(
    history: ReleaseHistory, name: str, spans: set[Span]
) -> Iterator[tuple[Span, TableHead]]:
    """Write a table's Iceberg metadata again for these releases, each on top of the one before, and yield the heads."""
    lake, table = history.lake, schema.table_heads
    previous: tuple[int, TableHead] | None = None
    for row in lake.database.rows(sa.select(table).filter_by(name=name).order_by(table.c.since)):
        head = codec.load(TableHead, row.body)
        if head.metadata_location and any(since <= row.since < until for since, until in spans):
            with lake.storage.workspace() as workspace:
                paths = write_metadata(_step(history, previous, row.since, head), name, row.since, workspace)
            lake.storage.make_durable(paths)
            head = replace(head, metadata_location=f"{lake.storage.url}/{paths[-1]}")
            yield (row.since, row.until), head
        previous = (row.since, head) if head.metadata_location else previous


def _step(
    history: ReleaseHistory, previous: tuple[int, TableHead] | None, release: int, head: TableHead
) -> RewrittenDraft:
    """Return a draft that takes a table from its `previous` head to the one in `release`."""
    lake, name = history.lake, head.name
    if previous is None or previous[1].kind is not head.kind:
        state = RewrittenDraft(Published(lake, release, [name]), history.replacements)
        state.apply(Change(name, head, tuple(state.partitions(name, state.days(name))), full_refresh=True))
        return state
    base = Published(lake, previous[0], [name])
    base.heads[name] = previous[1]
    written = partitions.only_in(lake.database, release, base.release, name)
    gone = {partition.day for partition in partitions.only_in(lake.database, base.release, release, name)}
    state = RewrittenDraft(base, history.replacements)
    state.apply(Change(name, head, tuple(written), tuple(gone - {partition.day for partition in written})))
    return state
