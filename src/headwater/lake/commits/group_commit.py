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
class Verdicts:
    """The outcome of validating a batch: the runs to commit, and the runs to retry.

    A run in neither list stays in the queue, behind one that has a claim.
    """

    passed: list[CommitRequest] = field(default_factory=list)  # in their serial order
    turned_back: list[Queued] = field(default_factory=list)


def validate(lake: Lake, queue: Sequence[Queued]) -> Verdicts:
    """Decide which waiting requests can be committed, and in what order. `queue` must be sorted by rank."""
    log = releases.read_write_sets_after(lake.database, min(entry.proposal.base for entry in queue))
    verdicts, claims, valid = Verdicts(), list[Queued](), list[Queued]()
    for entry in queue:
        own, base = entry.proposal.read_write_set, entry.proposal.base
        if entry.state is QueueState.WAITING:
            if any(number > base and own.conflicts_with(other) for number, other in log.items()):
                verdicts.turned_back.append(entry)
            elif not any(claim.proposal.read_write_set.conflicts_with(own) for claim in claims):
                valid.append(entry)
                continue
        if entry.has_a_claim:
            claims.append(entry)
    order = serial_order(
        [entry.proposal.read_write_set for entry in valid],
        [entry.proposal.restarts for entry in valid],
        spared=0 if valid and valid[0].has_a_claim else None,
    )
    verdicts.passed = [valid[position].proposal for position in order]
    verdicts.turned_back += (entry for position, entry in enumerate(valid) if position not in order)
    return verdicts


def commit(lake: Lake, verdicts: Verdicts, listener: CommitListener) -> None:
    """Commit the valid requests, and send those with a conflict back to rebuild, in one transaction."""
    base = Published(lake, only={change.table for passed in verdicts.passed for change in passed.changes})
    commits = list[tuple[Run, Commit]]()
    for passed in verdicts.passed:
        if passed.release:
            number = base.release + len(commits) + 1
            release = replace(passed.release, number=number, published_at=datetime.now(UTC))
            commits.append((passed.run, Commit(release, passed.changes, passed.read_write_set)))
    listener.prepare(base, commits)
    with publishing(base, [each for _, each in commits]) as connection:
        for passed in verdicts.passed:
            approvals.lapse(connection, passed.lapsing)
            approvals.record(connection, passed.decisions)
            outcomes.record(connection, passed.run.id, passed.outcomes)
        runs.finish(connection, [passed.run.id for passed in verdicts.passed])
        requests.turn_back(connection, verdicts.turned_back)
        listener.record(connection)
