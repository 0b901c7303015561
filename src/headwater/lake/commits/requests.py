"""Commit requests, and the queue in the database in which they wait."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field, with_config

from headwater.lake.drafts import Draft
from headwater.project.tables import TableKind
from headwater.state import codec, schema
from headwater.state.approvals import Approval
from headwater.state.database import Database
from headwater.state.outcomes import Outcome
from headwater.state.partitions import Change
from headwater.state.read_write_sets import ReadWriteSet
from headwater.state.releases import Release, TableChange
from headwater.state.runs import Run

# A run that has had this many conflicts gets a claim. The package's docstring says what that is.
RESTARTS_BEFORE_A_CLAIM = 3


class QueueState(StrEnum):
    """What a run in the commit queue is doing."""

    WAITING = "waiting"  # its request is ready for the leader
    REBUILDING = "rebuilding"  # it had a conflict, and will queue a new request
    YIELDING = "yielding"  # it will rebuild once the runs with an older claim have committed


_QUEUE = schema.proposals.c  # the table keeps its stored name
_NEXT_TICKET = sa.select(
    sa.func.coalesce(sa.func.max(schema.proposals.alias().c.ticket), 0) + 1
).scalar_subquery()
_OF_UNFINISHED_RUNS = sa.select(schema.proposals).where(
    _QUEUE.run_id == schema.runs.c.id, ~schema.runs.c.finished
)
_WAITING = _OF_UNFINISHED_RUNS.with_only_columns(_QUEUE.run_id).where(_QUEUE.state == QueueState.WAITING)
_IS_WAITING = _WAITING.where(_QUEUE.run_id == sa.bindparam("id"))
_COUNT_RUNS = sa.select(
    _OF_UNFINISHED_RUNS.with_only_columns(sa.func.count())
    .where(_QUEUE.state != QueueState.REBUILDING)
    .scalar_subquery(),
    sa.select(sa.func.count())
    .where(schema.runs.c.finished == sa.false(), schema.runs.c.id.not_in(sa.select(schema.branches.c.run_id)))
    .scalar_subquery(),
)
_ENQUEUE = sa.insert(schema.proposals).values(ticket=_NEXT_TICKET)


@with_config(serialize_by_alias=True)
@dataclass(frozen=True)
class CommitRequest:
    """Everything that a run wants stored in one transaction.

    It is self-contained and serialisable, because the leader that commits it may be another process.
    """

    run: Run
    base: int  # the release that it read
    read_write_set: Annotated[ReadWriteSet, Field(alias="footprint")]  # its stored name
    release: Release | None = None  # None if no table changes. The leader sets its number and time.
    changes: tuple[Change, ...] = ()
    outcomes: tuple[Outcome, ...] = ()  # what became of each of the run's days
    lapsing: tuple[int, ...] = ()  # the ids of the approvals that no longer apply
    decisions: tuple[Approval, ...] = ()  # the approvals and rejections to add
    restarts: int = 0  # how many conflicts the run has had so far


@dataclass(frozen=True)
class Queued:
    """A commit request with its position and state in the queue."""

    ticket: int  # its position: a lower ticket is further ahead
    state: QueueState
    request: CommitRequest

    @property
    def id(self) -> str:
        return self.request.run.id

    @property
    def has_a_claim(self) -> bool:
        """Whether the run has had enough conflicts to hold back others, counting one that it is rebuilding after."""
        return self.request.restarts + (self.state is not QueueState.WAITING) >= RESTARTS_BEFORE_A_CLAIM

    @property
    def rank(self) -> tuple[bool, int, str]:
        """The queue's sort key: runs with a claim come first, in the order in which they got it."""
        return not self.has_a_claim, self.ticket, self.id


def table_change(draft: Draft, table: str, code: str = "") -> TableChange:
    """Return the summary of a staged table's change that the release log shows."""
    change = draft.change(table)
    head, rows = change.head, None
    if head is None or head.view_sql is None:
        shown = change.written if head is None or head.kind is TableKind.DAILY else draft.read(table)
        rows = sum(partition.rows for partition in shown)
    engines = tuple(sorted({partition.engine for partition in change.written} - {""}))
    # A rollback writes partitions of earlier releases, whatever those did.
    reused = sum(bool(partition.built_as) and not partition.release for partition in change.written)
    return TableChange(table, len(change.days), rows, code, engines, reused=reused)


def enqueue(database: Database, request: CommitRequest) -> None:
    """Add a request to the queue. A run that comes again after a conflict keeps its ticket."""
    row = {"state": QueueState.WAITING, "body": codec.dump(request)}
    with database.transaction() as connection:
        if not connection.execute(sa.update(schema.proposals).filter_by(run_id=request.run.id), row).rowcount:
            connection.execute(_ENQUEUE, {**row, "run_id": request.run.id})


def queued(database: Database, own: CommitRequest | None = None) -> list[Queued]:
    """Return the queue entries of unfinished runs, sorted by rank. The caller's `own` request is not decoded again."""
    found = (
        Queued(
            row.ticket,
            QueueState(row.state),
            own if own and own.run.id == row.run_id else codec.load(CommitRequest, row.body),
        )
        for row in database.rows(_OF_UNFINISHED_RUNS)
    )
    return sorted(found, key=lambda entry: entry.rank)


def is_waiting(database: Database, run_id: str) -> bool:
    return bool(database.rows(_IS_WAITING, id=run_id))


def count_runs(database: Database) -> tuple[int, int]:
    """Return how many queued runs are not rebuilding, and how many runs are unfinished, leaving out branches."""
    ((waiting, unfinished),) = database.rows(_COUNT_RUNS)
    return waiting, unfinished


def mark_rebuilding(connection: sa.Connection, entries: Iterable[Queued]) -> None:
    """Mark runs that had a conflict as rebuilding.

    One with no claim yet moves to the end of the queue, so that a new claim never outranks an older one.
    """
    for entry in entries:
        own = sa.update(schema.proposals).filter_by(run_id=entry.id).values(state=QueueState.REBUILDING)
        connection.execute(own if entry.has_a_claim else own.values(ticket=_NEXT_TICKET))


def set_state(database: Database, run_id: str, state: QueueState) -> None:
    with database.transaction() as connection:
        connection.execute(sa.update(schema.proposals).filter_by(run_id=run_id), {"state": state})


def withdraw(database: Database, ids: Collection[str]) -> None:
    """Remove these runs' requests from the queue."""
    if ids:
        with database.transaction() as connection:
            connection.execute(sa.delete(schema.proposals).where(_QUEUE.run_id.in_(ids)))
