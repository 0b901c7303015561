"""The leader's work: validates the queued commit requests, and commits the valid ones in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Protocol

import sqlalchemy as sa

from headwater.lake.commits import requests
from headwater.lake.commits.ordering import serial_order
from headwater.lake.commits.requests import CommitRequest, Queued, QueueState
from headwater.lake.drafts import Published
from headwater.lake.publish import Commit, publishing
from headwater.lake.store import Lake
from headwater.state import approvals, outcomes, releases, runs
from headwater.state.runs import Run


class CommitListener(Protocol):
    """Something that must be stored with each release, in the same transaction, such as its lineage events."""

    def prepare(self, base: Published, commits: Sequence[tuple[Run, Commit]]) -> None:
        """Work out what to store for the commits that are about to follow `base`."""

    def record(self, connection: sa.Connection) -> None:
        """Store it, in their transaction."""

    def committed(self) -> None:
        """Do what need not keep other runs waiting. The publishing lock is released by now."""


@dataclass
class ValidatedBatch:
    """The outcome of validating a batch: the runs to commit, and the runs to retry.

    A run in neither list stays in the queue, behind one that has a claim.
    """

    passed: list[CommitRequest] = field(default_factory=list)  # in their serial order
    conflicting: list[Queued] = field(default_factory=list)


def validate(lake: Lake, queue: Sequence[Queued]) -> ValidatedBatch:
    """Decide which waiting requests can be committed, and in what order. `queue` must be sorted by rank."""
    log = releases.read_write_sets_after(lake.database, min(entry.request.base for entry in queue))
    batch, claims, valid = ValidatedBatch(), list[Queued](), list[Queued]()
    for entry in queue:
        own, base = entry.request.read_write_set, entry.request.base
        if entry.state is QueueState.WAITING:
            if any(number > base and own.conflicts_with(other) for number, other in log.items()):
                batch.conflicting.append(entry)
            elif not any(claim.request.read_write_set.conflicts_with(own) for claim in claims):
                valid.append(entry)
                continue
        if entry.has_a_claim:
            claims.append(entry)
    order = serial_order(
        [entry.request.read_write_set for entry in valid],
        [entry.request.restarts for entry in valid],
        spared=0 if valid and valid[0].has_a_claim else None,
    )
    batch.passed = [valid[position].request for position in order]
    batch.conflicting += (entry for position, entry in enumerate(valid) if position not in order)
    return batch


def commit(lake: Lake, batch: ValidatedBatch, listener: CommitListener) -> None:
    """Commit the valid requests, and send those with a conflict back to rebuild, in one transaction."""
    base = Published(lake, only={change.table for request in batch.passed for change in request.changes})
    commits = list[tuple[Run, Commit]]()
    for request in batch.passed:
        if request.release:
            number = base.release + len(commits) + 1
            release = replace(request.release, number=number, published_at=datetime.now(UTC))
            commits.append((request.run, Commit(release, request.changes, request.read_write_set)))
    listener.prepare(base, commits)
    with publishing(base, [each for _, each in commits]) as connection:
        for request in batch.passed:
            approvals.lapse(connection, request.lapsing)
            approvals.record(connection, request.decisions)
            # A promotion takes in no delivery, so a day that is held for a newer one stays held.
            stay = outcomes.unsettled_days(connection) if request.run.branch else set()
            recorded = (
                outcome for outcome in request.outcomes if (outcome.pipeline, outcome.day) not in stay
            )
            outcomes.record(connection, request.run.id, recorded)
        listener.record(connection)  # first, since finishing a run deletes what is still its branch's
        runs.finish(connection, [request.run.id for request in batch.passed])
        requests.mark_rebuilding(connection, batch.conflicting)
