"""How each training set was made. No row of it is kept."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from headwater.project.errors import UsageError, suggest
from headwater.state import codec, schema
from headwater.state.database import Database

_SETS = schema.training_sets


@dataclass(frozen=True)
class Fitted:
    """One transform of one column, with what it learned."""

    column: str
    kind: Literal["impute", "scale", "one_hot", "bin", "hash"]
    fill: bool | int | float | str | None = None
    center: float = 0
    spread: float = 1
    categories: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()  # a column for each category, and last the one for all else
    edges: tuple[float, ...] = ()
    buckets: int = 0


@dataclass(frozen=True)
class TrainingSet:
    """The record of a training set, with enough to make it again and to check that it came out the same."""

    name: str
    release: int
    views: tuple[str, ...]
    at: str  # the column of the requests that holds their time
    timezone: str
    rows: int
    columns: tuple[str, ...]  # of the requests
    requests: str  # checksums of the requests, and of the joined features
    features: str
    engine: str  # the version of DuckDB that computed the checksums
    made_at: datetime
    fitted: tuple[Fitted, ...] = ()
    file: str | None = None  # where the requests came from, unless it was a frame
    query: str | None = None

    @property
    def tag(self) -> str:
        return f"training-{self.name}"


def listed(database: Database) -> list[TrainingSet]:
    """Return all training sets, newest first."""
    return sorted(
        database.records(TrainingSet, sa.select(_SETS.c.body)), key=lambda s: s.made_at, reverse=True
    )


def lookup(database: Database, name: str) -> TrainingSet | None:
    return next(
        iter(database.records(TrainingSet, sa.select(_SETS.c.body).where(_SETS.c.name == name))), None
    )


def find(database: Database, name: str) -> TrainingSet:
    if found := lookup(database, name):
        return found
    hint = (
        suggest(name, (known.name for known in listed(database))) or " `headwater features sets` lists them."
    )
    raise UsageError(f"There is no training set '{name}'.{hint}")


def keep(database: Database, made: TrainingSet) -> TrainingSet:
    """Store a training set unless its name is taken, and return the one that is stored under that name."""
    database.add_missing(_SETS, [{"name": made.name, "body": codec.dump(made)}])
    return find(database, made.name)


def drop(database: Database, name: str) -> None:
    with database.transaction() as connection:
        connection.execute(sa.delete(_SETS).filter_by(name=name))
