"""What a run asks to publish, and the queue in which it waits."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from headwater.lake.state import Draft
from headwater.project.tables import Grain
from headwater.records import codec, schema
from headwater.records.approvals import Approval
from headwater.records.database import Database
from headwater.records.footprints import Footprint
from headwater.records.outcomes import Outcome
from headwater.records.releases import Release, TableChange
from headwater.records.runs import Run
from headwater.records.table_days import Change

# After so many, nothing that would spoil the run again is published until it has had its turn.
RESTARTS_BEFORE_A_CLAIM = 3


class State(StrEnum):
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
_WAITING = _OF_UNFINISHED_RUNS.with_only_columns(_PROPOSALS.run_id).where(_PROPOSALS.state == State.WAITING)
_IS_WAITING = _WAITING.where(_PROPOSALS.run_id == sa.bindparam("id"))
_TURNOUT = sa.select(
    _OF_UNFINISHED_RUNS.with_only_columns(sa.func.count())
    .where(_PROPOSALS.state != State.REBUILDING)
    .scalar_subquery(),
    sa.select(sa.func.count()).where(schema.runs.c.finished == sa.false()).scalar_subquery(),
)
_JOIN_THE_LINE = sa.insert(schema.proposals).values(ticket=_NEXT_TICKET)


@dataclass(frozen=True)
class Proposal:
    """All that must land together. It is whole in itself, because another process may be the one to publish it."""

    run: Run
    base: int  # the release that it read
    footprint: Footprint
    release: Release | None = None  # None if no table changes. It gets its number and time as it lands.
    changes: tuple[Change, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    lapsing: tuple[int, ...] = ()
    decisions: tuple[Approval, ...] = ()
    restarts: int = 0


@dataclass(frozen=True)
class Queued:
    ticket: int
    state: State
    proposal: Proposal

    @property
    def id(self) -> str:
        return self.proposal.run.id

    @property
    def has_a_claim(self) -> bool:
        return self.proposal.restarts + (self.state is not State.WAITING) >= RESTARTS_BEFORE_A_CLAIM

    @property
    def rank(self) -> tuple[bool, int, str]:
        """Claims first, in the order in which they were won."""
        return not self.has_a_claim, self.ticket, self.id


def table_change(draft: Draft, table: str, code: str = "") -> TableChange:
    """A staged table's line in its release."""
    change = draft.change(table)
    head, rows = change.head, None
    if head is None or head.view_sql is None:
        shown = change.written if head is None or head.grain is Grain.DAILY else draft.read(table)
        rows = sum(part.rows for part in shown)
    engines = tuple(sorted({part.engine for part in change.written} - {""}))
    return TableChange(table, len(change.days), rows, code, engines)


def enqueue(database: Database, proposal: Proposal) -> None:
    """A run that comes again keeps its ticket."""
    row = {"state": State.WAITING, "body": codec.dump(proposal)}
    with database.transaction() as connection:
        if not connection.execute(
            sa.update(schema.proposals).filter_by(run_id=proposal.run.id), row
        ).rowcount:
            connection.execute(_JOIN_THE_LINE, {**row, "run_id": proposal.run.id})


def queued(database: Database) -> list[Queued]:
    """Those of unfinished runs, by rank."""
    found = (
        Queued(row.ticket, State(row.state), codec.load(Proposal, row.body))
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
        own = sa.update(schema.proposals).filter_by(run_id=entry.id).values(state=State.REBUILDING)
        connection.execute(own if entry.has_a_claim else own.values(ticket=_NEXT_TICKET))


def set_state(database: Database, run_id: str, state: State) -> None:
    with database.transaction() as connection:
        connection.execute(sa.update(schema.proposals).filter_by(run_id=run_id), {"state": state})


def withdraw(database: Database, ids: Collection[str]) -> None:
    if ids:
        with database.transaction() as connection:
            connection.execute(sa.delete(schema.proposals).where(_PROPOSALS.run_id.in_(ids)))
