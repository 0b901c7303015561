"""The results of a run's dbt nodes, and their side effects that are deferred until its release."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database

ON_RUN_START = "on-run-start"
_PENDING = schema.pending_effects


@dataclass(frozen=True)
class Effect:
    """A dbt node's deferred writes outside dbt's database.

    Its SQL may hold secrets, so it is rendered again when it runs, and is not stored.
    """

    node: str  # its id, or ON_RUN_START
    batch: tuple[datetime, datetime] | None = None  # of a microbatch model
    # Of a batch: a digest of its statements. Batches with the same ones need only one run.
    writes: str = ""


@dataclass(frozen=True)
class Timing:
    """When one phase of a dbt node started and ended."""

    name: str  # compile or execute
    started_at: datetime
    completed_at: datetime


@dataclass(frozen=True)
class NodeResult:
    """One build or test of a node. It holds no value from the rows."""

    node: str
    status: str  # as dbt spells it
    timings: tuple[Timing, ...] = ()
    message: str | None = None
    failures: int | None = None
    compiled_code: str | None = None
    relation_name: str | None = None
    effects: tuple[Effect, ...] = ()
    comments: tuple[tuple[str, str], ...] = ()  # for its table's head

    @property
    def seconds(self) -> float:
        return sum((timing.completed_at - timing.started_at).total_seconds() for timing in self.timings)


@dataclass(frozen=True)
class Pending:
    """What is still to be done for one run's release."""

    run_id: str
    effects: tuple[Effect, ...] = ()
    # For on-run-end. There are none if it has run, or if the project has no such hook.
    results: tuple[NodeResult, ...] = ()


def distinct(effects: Iterable[Effect]) -> tuple[Effect, ...]:
    """Return the last of each set of effects that would run the same statements."""
    return tuple({(effect.node, effect.writes): effect for effect in effects}.values())


def save(database: Database, pending: Pending) -> None:
    """Replace what is stored for its run. If nothing is left to do, nothing is stored."""
    with database.transaction() as connection:
        connection.execute(sa.delete(_PENDING).filter_by(run_id=pending.run_id))
        if pending.effects or pending.results:
            connection.execute(sa.insert(_PENDING).values(run_id=pending.run_id, body=codec.dump(pending)))


def due(database: Database) -> list[Pending]:
    """Return the work of the releases that have been published, oldest first."""
    releases = schema.releases.c
    query = sa.select(_PENDING.c.body).where(_PENDING.c.run_id == releases.run_id).order_by(releases.number)
    return database.records(Pending, query)
