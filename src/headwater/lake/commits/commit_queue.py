"""One run's attempts to publish. No server stands between runs: whichever finds the lock free publishes for all."""

import time
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import replace

from openlineage.client.event_v2 import RunEvent

from headwater.lake.commits import group_commit, requests
from headwater.lake.commits.requests import RESTARTS_BEFORE_A_CLAIM, CommitRequest, QueueState
from headwater.lake.commits.run_lock import lock_of
from headwater.lake.publish import PUBLISHING
from headwater.lake.store import Lake
from headwater.lineage.emitter import Emitter
from headwater.project.errors import HeadwaterError, TransientError
from headwater.project.settings import Settings
from headwater.state import releases, runs
from headwater.state.releases import Release

_GATHER_GAP, _GATHER_AT_MOST = 0.04, 0.5  # seconds


def publish(
    settings: Settings,
    lake: Lake,
    propose: Callable[[], CommitRequest],
    overtaken: Callable[[], None] = lambda: None,
    emitter: Emitter | None = None,
) -> Release | None:
    """Publish what `propose` makes of the latest release, asking again for as long as others replace what it read.

    Its run must have begun, with this process present.
    """
    proposal = propose()
    with (
        nullcontext(emitter)
        if emitter
        else closing(Emitter(settings, lake.database, proposal.run, None)) as sender
    ):
        while not _Turn(settings, lake, proposal, sender).take():
            overtaken()
            proposal = replace(propose(), restarts=proposal.restarts + 1)
    release = proposal.release and releases.of_run(lake.database, proposal.run.id)
    if proposal.release and not release:
        raise TransientError(
            "This run lost its connection to the database, and was given up for dead. Run it again."
        )
    return release


class _Turn:
    def __init__(self, settings: Settings, lake: Lake, proposal: CommitRequest, sender: Emitter) -> None:
        self._sender = sender
        self._settings, self._lake, self._proposal = settings, lake, proposal
        self._database, self._locks, self._id = lake.database, lake.database.locks, proposal.run.id

    def take(self) -> bool:
        """False if the run must start over."""
        parts = (part for change in self._proposal.changes for part in change.written)
        self._lake.storage.make_durable(file.path for part in parts for file in part.files)
        requests.enqueue(self._database, self._proposal)
        try:
            self._wait()
        except BaseException:
            with suppress(HeadwaterError):  # the database may be what failed
                requests.withdraw(self._database, [self._id])
            raise
        if runs.is_finished(self._database, self._id):
            return True
        if self._proposal.restarts + 1 >= RESTARTS_BEFORE_A_CLAIM and self._rival():
            requests.set_state(self._database, self._id, QueueState.YIELDING)
            self._let_claims_pass()  # or it would rebuild only to be overtaken by them
            requests.set_state(self._database, self._id, QueueState.REBUILDING)
        return False

    def _wait(self) -> None:
        while self._is_waiting():
            with self._locks.attempt(PUBLISHING) as leads:
                events = self._lead() if leads else []
            self._sender.send(events)
            if not leads:
                # Shared, so that all whom the leader has dealt with go on at once.
                with self._locks.hold(PUBLISHING, shared=True):
                    pass
            elif self._is_waiting():
                self._let_claims_pass()

    def _is_waiting(self) -> bool:
        return requests.is_waiting(self._database, self._id)

    def _lead(self) -> list[RunEvent]:
        self._gather()
        queue = requests.queued(self._database)
        # What a killed run left in the queue is not published: whoever killed it may have had a reason.
        dead = [e.id for e in queue if e.id != self._id and not self._locks.is_held(lock_of(e.id))]
        requests.withdraw(self._database, dead)
        queue = [entry for entry in queue if entry.id not in dead]
        if not any(entry.id == self._id and entry.state is QueueState.WAITING for entry in queue):
            return []
        try:
            return group_commit.commit(self._settings, self._lake, group_commit.validate(self._lake, queue))
        except HeadwaterError:
            alone = [
                entry for entry in queue if entry.id == self._id or entry.state is not QueueState.WAITING
            ]
            if alone == queue or not self._is_waiting():
                raise
        # The fault may be another run's, which will meet it again when it leads.
        return group_commit.commit(self._settings, self._lake, group_commit.validate(self._lake, alone))

    def _gather(self) -> None:
        """A run that just misses a batch cannot be ordered before it, so the door stays open while runs keep coming."""
        opened = last_came = time.monotonic()
        known = 0
        while (now := time.monotonic()) < min(opened + _GATHER_AT_MOST, last_came + _GATHER_GAP):
            waiting, unfinished = requests.turnout(self._database)
            if waiting >= unfinished or not waiting:
                return
            if waiting > known:
                known, last_came = waiting, now
            time.sleep(_GATHER_GAP / 10)

    def _let_claims_pass(self) -> None:
        """Ranks change, so it looks again now and then."""
        while rival := self._rival():
            with self._locks.attempt(rival, shared=True, seconds=1):
                pass

    def _rival(self) -> str | None:
        """The lock of a run with a claim that this one conflicts with. It has a higher rank, so no two wait for each other."""
        own, queue = self._proposal.read_write_set, requests.queued(self._database)
        ahead = next((queue[:at] for at, entry in enumerate(queue) if entry.id == self._id), [])
        rivals = (
            lock_of(entry.id)
            for entry in ahead
            if entry.has_a_claim
            and (
                own.conflicts_with(entry.proposal.read_write_set)
                or entry.proposal.read_write_set.conflicts_with(own)
            )
        )
        return next(filter(self._locks.is_held, rivals), None)
