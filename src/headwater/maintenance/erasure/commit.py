"""Swaps the rebuilt partitions in for the old, in every kept release and held day, in one transaction."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from headwater.execute.context import RunContext
from headwater.lake.drafts import Draft, Published
from headwater.lake.publish import PUBLISHING, Commit, publishing
from headwater.lineage.emitter import Emitter
from headwater.lineage.release_events import ReleaseEvents
from headwater.maintenance.rewriting.history import ReleaseHistory, StoredPartition
from headwater.maintenance.rewriting.rewrite import Rewrite
from headwater.maintenance.runs import commit_request
from headwater.state import erasures, schema
from headwater.state.erasures import Erasure
from headwater.state.partitions import Change
from headwater.state.releases import ReleaseKind
from headwater.state.runs import Run


def commit(
    context: RunContext,
    run: Run,
    history: ReleaseHistory,
    erasure: Erasure,
    given_up: Sequence[StoredPartition],
) -> Erasure:
    """Commit an erasure and return its updated record.

    If it changes the latest release's tables, it also adds a release, which is how other engines learn of it.
    """
    lake, replacements = context.lake, history.replacements
    rewrite = Rewrite.prepare(history, given_up)
    with lake.database.locks.hold(PUBLISHING):
        draft = Draft(Published(lake))
        for stored in (stored for stored in rewrite.moved if stored.until == schema.STILL_CURRENT):
            draft.apply(Change(stored.partition.table, stored.head, (replacements.of(stored.partition),)))
        request, commits = commit_request(run, draft, ReleaseKind.ERASURE, context.parent), []
        if request.release:
            erasure = replace(erasure, release=draft.base.release + 1)
            release = replace(
                request.release,
                number=draft.base.release + 1,
                published_at=datetime.now(UTC),
                user=erasure.user,
                reason=erasure.reason,
            )
            commits.append(Commit(release, request.changes, request.read_write_set))
        emitter = Emitter(context.settings, lake.database, run, context.parent)
        events = ReleaseEvents(emitter)
        events.prepare(draft.base, [(run, each) for each in commits])
        with publishing(draft.base, commits) as connection:
            rewrite.apply(connection)
            erasures.update(connection, erasure)
            events.record(connection)
    events.committed()
    emitter.close()
    return erasure
