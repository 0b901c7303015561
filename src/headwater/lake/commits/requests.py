"""What a run asks to publish, and the queue in which it waits."""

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

# After so many, nothing that would spoil the run again is published until it has had its turn.
RESTARTS_BEFORE_A_CLAIM = 3


class QueueState(StrEnum):
    WAITING = "waiting"
    REBUILDING = "rebuilding"
    YIELDING = "yielding"  # it will rebuild once those with an older claim have been published


_PROPOSALS = schema.proposals.c
_NEXT_TICKET = sa.select(
    sa.func.coalesce(sa.func.max(schema.proposals.alias().c.ticket), 0) + 1
).scalar_subquery()
_OF_UNFINISHED_RUNS = sa.select(schema.proposals).where(
    _PROPOSALS.run_id == schema.runs.c.id, ~schema.runs.c.finished
)
_WAITING = _OF_UNFINISHED_RUNS.with_only_columns(_PROPOSALS.run_id).where(
    _PROPOSALS.state == QueueState.WAITING
)
_IS_WAITING = _WAITING.where(_PROPOSALS.run_id == sa.bindparam("id"))
_TURNOUT = sa.select(
    _OF_UNFINISHED_RUNS.with_only_columns(sa.func.count())
    .where(_PROPOSALS.state != QueueState.REBUILDING)
    .scalar_subquery(),
    sa.select(sa.func.count()).where(schema.runs.c.finished == sa.false()).scalar_subquery(),
)
_JOIN_THE_LINE = sa.insert(schema.proposals).values(ticket=_NEXT_TICKET)


@with_config(serialize_by_alias=True)
@dataclass(frozen=True)
class CommitRequest:
    """All that must land together. It is whole in itself, because another process may be the one to publish it."""

    run: Run
    base: int  # the release that it read
    read_write_set: Annotated[ReadWriteSet, Field(alias="footprint")]  # its stored name
    release: Release | None = None  # None if no table changes. It gets its number and time as it lands.
    changes: tuple[Change, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    lapsing: tuple[int, ...] = ()
    decisions: tuple[Approval, ...] = ()
    restarts: int = 0


@dataclass(frozen=True)
class Queued:
    ticket: int
    state: QueueState
    proposal: CommitRequest

    @property
    def id(self) -> str:
        return self.proposal.run.id

    @property
    def has_a_claim(self) -> bool:
        return self.proposal.restarts + (self.state is not QueueState.WAITING) >= RESTARTS_BEFORE_A_CLAIM

    @property
    def rank(self) -> tuple[bool, int, str]:
        """Claims first, in the order in which they were won."""
        return not self.has_a_claim, self.ticket, self.id


def table_change(draft: Draft, table: str, code: str = "") -> TableChange:
    """A staged table's line in its release."""
    change = draft.change(table)
    head, rows = change.head, None
    if head is None or head.view_sql is None:
        shown = change.written if head is None or head.kind is TableKind.DAILY else draft.read(table)
        rows = sum(part.rows for part in shown)
    engines = tuple(sorted({part.engine for part in change.written} - {""}))
    return TableChange(table, len(change.days), rows, code, engines)


def enqueue(database: Database, proposal: CommitRequest) -> None:
    """A run that comes again keeps its ticket."""
    row = {"state": QueueState.WAITING, "body": codec.dump(proposal)}
    with database.transaction() as connection:
        if not connection.execute(
            sa.update(schema.proposals).filter_by(run_id=proposal.run.id), row
        ).rowcount:
            connection.execute(_JOIN_THE_LINE, {**row, "run_id": proposal.run.id})


def queued(database: Database) -> list[Queued]:
    """Those of unfinished runs, by rank."""
    found = (
        Queued(row.ticket, QueueState(row.state), codec.load(CommitRequest, row.body))
        for row in database.rows(_OF_UNFINISHED_RUNS)
    )
    return sorted(found, key=lambda entry: entry.rank)


def is_waiting(database: Database, run_id: str) -> bool:
    return bool(database.rows(_IS_WAITING, id=run_id))


def turnout(database: Database) -> tuple[int, int]:
    """How many runs wait for others, and how many are unfinished."""
    ((waiting, unfinished),) = database.rows(_TURNOUT)
    return waiting, unfinished


def turn_back(connection: sa.Connection, entries: Iterable[Queued]) -> None:
    """One with no claim yet goes to the end of the line, so that a new claim never outranks an older one."""
    for entry in entries:
        own = sa.update(schema.proposals).filter_by(run_id=entry.id).values(state=QueueState.REBUILDING)
        connection.execute(own if entry.has_a_claim else own.values(ticket=_NEXT_TICKET))


def set_state(database: Database, run_id: str, state: QueueState) -> None:
    with database.transaction() as connection:
        connection.execute(sa.update(schema.proposals).filter_by(run_id=run_id), {"state": state})


def withdraw(database: Database, ids: Collection[str]) -> None:
    if ids:
        with database.transaction() as connection:
            connection.execute(sa.delete(schema.proposals).where(_PROPOSALS.run_id.in_(ids)))
