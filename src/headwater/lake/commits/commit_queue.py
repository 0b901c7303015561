"""Commits a run's changes, together with those of any other runs that are waiting.

No server stands between runs. Each puts a request in a queue in the database, and whichever finds the publishing
lock free becomes the leader and commits for all.
"""

import time
from contextlib import suppress

from headwater.lake.commits import group_commit, requests
from headwater.lake.commits.group_commit import CommitListener
from headwater.lake.commits.requests import RESTARTS_BEFORE_A_CLAIM, CommitRequest, QueueState
from headwater.lake.commits.run_lock import lock_of
from headwater.lake.publish import PUBLISHING
from headwater.lake.store import Lake
from headwater.project.errors import HeadwaterError, TransientError
from headwater.state import releases, runs
from headwater.state.releases import Release

_GATHER_GAP, _GATHER_AT_MOST = 0.04, 0.5  # seconds


class CommitConflict(Exception):
    """Another run has replaced something that this one read. It must plan again, on the latest release."""


def commit(lake: Lake, request: CommitRequest, listener: CommitListener) -> Release | None:
    """Commit a request, and return its release if it makes one. Raises CommitConflict if it is out of date.

    Its run must have begun, and this process must hold that run's lock.
    """
    if not _Waiter(lake, request, listener).submit():
        raise CommitConflict
    release = request.release and releases.of_run(lake.database, request.run.id)
    if request.release and not release:
        raise TransientError(
            "This run lost its connection to the database, and was given up for dead. Run it again."
        )
    return release


class _Waiter:
    """Sees one commit request through the queue, and acts as the leader whenever the lock is free."""

    def __init__(self, lake: Lake, request: CommitRequest, listener: CommitListener) -> None:
        self._lake, self._request, self._listener = lake, request, listener
        self._database, self._locks, self._id = lake.database, lake.database.locks, request.run.id

    def submit(self) -> bool:
        """Queue the request and wait. Return True if it was committed, and False if it had a conflict."""
        partitions = (partition for change in self._request.changes for partition in change.written)
        self._lake.storage.make_durable(file.path for partition in partitions for file in partition.files)
        requests.enqueue(self._database, self._request)
        try:
            self._wait()
        except BaseException:
            with suppress(HeadwaterError):  # the database may be what failed
                requests.withdraw(self._database, [self._id])
            raise
        if runs.is_finished(self._database, self._id):
            return True
        if self._request.restarts + 1 >= RESTARTS_BEFORE_A_CLAIM and self._rival():
            requests.set_state(self._database, self._id, QueueState.YIELDING)
            self._wait_for_claims()  # or their commits would conflict with its rebuild
            requests.set_state(self._database, self._id, QueueState.REBUILDING)
        return False

    def _wait(self) -> None:
        while self._is_waiting():
            with self._locks.attempt(PUBLISHING) as is_leader:
                if is_leader:
                    self._lead()
            self._listener.committed()
            if not is_leader:
                # Wait for the leader. The lock is shared, so that all the runs in its batch go on at once.
                with self._locks.hold(PUBLISHING, shared=True):
                    pass
            elif self._is_waiting():
                self._wait_for_claims()

    def _is_waiting(self) -> bool:
        return requests.is_waiting(self._database, self._id)

    def _lead(self) -> None:
        """Validate the queue and commit what is valid. The publishing lock must be held."""
        self._gather()
        queue = requests.queued(self._database, self._request)
        # A killed run's request is not committed: whoever killed it may have had a reason.
        dead = [e.id for e in queue if e.id != self._id and not self._locks.is_held(lock_of(e.id))]
        requests.withdraw(self._database, dead)
        queue = [entry for entry in queue if entry.id not in dead]
        if not any(entry.id == self._id and entry.state is QueueState.WAITING for entry in queue):
            return
        try:
            group_commit.commit(self._lake, group_commit.validate(self._lake, queue), self._listener)
        except HeadwaterError:
            alone = [
                entry for entry in queue if entry.id == self._id or entry.state is not QueueState.WAITING
            ]
            if alone == queue or not self._is_waiting():
                raise
            # The fault may be another run's, which will meet it again when it leads.
            group_commit.commit(self._lake, group_commit.validate(self._lake, alone), self._listener)

    def _gather(self) -> None:
        """Wait briefly while more requests keep arriving.

        A request that just misses a batch cannot be ordered before it, and so is more likely to conflict.
        """
        opened = last_came = time.monotonic()
        seen = 0
        while (now := time.monotonic()) < min(opened + _GATHER_AT_MOST, last_came + _GATHER_GAP):
            waiting, unfinished = requests.count_runs(self._database)
            if waiting >= unfinished or not waiting:
                return
            if waiting > seen:
                seen, last_came = waiting, now
            time.sleep(_GATHER_GAP / 10)

    def _wait_for_claims(self) -> None:
        """Wait until no conflicting run has a claim ahead of this one. Ranks change, so this polls."""
        while rival := self._rival():
            with self._locks.attempt(rival, shared=True, seconds=1):
                pass

    def _rival(self) -> str | None:
        """Return the lock of a live, conflicting run that has a claim, or None.

        Only runs of a higher rank count, so no two runs wait for each other.
        """
        own, queue = self._request.read_write_set, requests.queued(self._database, self._request)
        ahead = next((queue[:at] for at, entry in enumerate(queue) if entry.id == self._id), [])
        rivals = (
            lock_of(entry.id)
            for entry in ahead
            if entry.has_a_claim
            and (
                own.conflicts_with(entry.request.read_write_set)
                or entry.request.read_write_set.conflicts_with(own)
            )
        )
        return next(filter(self._locks.is_held, rivals), None)
