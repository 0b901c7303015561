"""Runs and commits work on the lake that belongs to no pipeline.

The work is recorded as a run, so that expiry and sweeping leave alone what it reads and writes.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

from headwater.execute.context import RunContext
from headwater.lake.commits.commit_queue import CommitConflict, commit
from headwater.lake.commits.requests import CommitRequest, table_change
from headwater.lake.drafts import Draft
from headwater.lake.publish import PUBLISHING
from headwater.lake.store import Lake
from headwater.lineage.emitter import Emitter
from headwater.lineage.release_events import ReleaseEvents
from headwater.project.errors import HeadwaterError, TransientError
from headwater.state import history, runs
from headwater.state.releases import Release, ReleaseKind
from headwater.state.runs import Parent, Run

SECONDS_TO_WAIT = 30


@contextmanager
def maintenance_run(context: RunContext, needs: int | None = None) -> Iterator[Run]:
    """Record a run with no pipeline for the length of the block. The release that it `needs` is kept meanwhile."""
    database = context.lake.database
    run = context.run_lock.join(Run(str(uuid4()), "", (), datetime.now(UTC)))
    with database.locks.hold(PUBLISHING):
        runs.begin(database, run, needs and history.resolve(database, needs, context.settings.timezone))
    try:
        yield run
    finally:
        with suppress(HeadwaterError), database.transaction() as connection:
            runs.finish(connection, [run.id])


def commit_request(run: Run, draft: Draft, kind: ReleaseKind, parent: Parent | None) -> CommitRequest:
    """Return the commit request for a draft. It has no release if the draft changes nothing."""
    changes, tables = draft.changes(), [table_change(draft, name) for name in draft.staged]
    release = Release(0, run.id, "", run.started_at, (), tuple(tables), parent=parent, kind=kind)
    return CommitRequest(
        run, draft.base.release, draft.read_write_set(), release if changes else None, changes
    )


def publish(lake: Lake, make_request: Callable[[], CommitRequest]) -> Release | None:
    """Commit the request that `make_request` returns for the latest release, and call it again after each conflict."""
    request = make_request()
    with closing(Emitter(lake.settings, lake.database, request.run, None)) as sender:
        while True:
            with suppress(CommitConflict):
                return commit(lake, request, ReleaseEvents(sender))
            request = replace(make_request(), restarts=request.restarts + 1)


def lock_lake(context: RunContext, work: str) -> None:
    """Take the lake for `work` that cannot go on beside runs. Raises TransientError if they do not end soon."""
    if not context.run_lock.lock_exclusive(SECONDS_TO_WAIT):
        raise TransientError(
            f"Runs are still at work, and {work} needs the lake alone. Nothing was changed. "
            "Pause the schedules or let them end, and run it again."
        )
