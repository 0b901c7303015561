"""The log of erasures, with salted hashes that recognise an erased person's records without naming them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from headwater.project.columns import Column
from headwater.state import codec, schema
from headwater.state.database import Database

_ERASURES, _SCREENINGS = schema.erasures.c, schema.screenings.c


@dataclass(frozen=True)
class Erasure:
    """One request to erase a person from a source, as the log shows it."""

    number: int
    source: str
    condition: str  # with ? for each of its values
    records: int
    user: str
    reason: str
    at: datetime
    release: int | None = None  # None if the latest release held nothing of the person
    finished: bool = False


@dataclass(frozen=True)
class Phrase:
    """The hash of a run of words, by which a person's value is recognised in free text."""

    words: int
    hash: str
    is_vague: bool = False  # such as 42, which counts only where its column would be


@dataclass(frozen=True)
class Mark:
    """A test for a person's records: a record is theirs if the hash of its `keys` is one of `hashes`."""

    keys: tuple[str, ...]  # SQL, with no value in it
    columns: dict[str, Column]  # those that the keys name, as the contract then had them
    salt: str
    hashes: frozenset[str] = frozenset()
    # A record that has no such columns is the person's if its text has all the phrases of one of these.
    phrases: frozenset[tuple[Phrase, ...]] = frozenset()
    timezone: str = "UTC"  # in which the keys were spelled for hashing


@dataclass(frozen=True)
class Marks:
    """An erasure's marks, and the sources that they apply to.

    Each dictionary maps a source's name to a digest of where its connector reads from.
    """

    marks: tuple[Mark, ...] = ()
    holds_for: dict[str, str] = field(default_factory=dict)  # the sources that the marks apply to
    beside: dict[str, str] = field(default_factory=dict)  # the other contracts that there were at the time
    apart: dict[str, str] = field(default_factory=dict)  # those that have since been found to read other data


@dataclass(frozen=True)
class Screening:
    """The note that a kept delivery was searched for erased people."""

    terms: str  # a digest of the erasures and the contract that it was done under
    redacted: bool


def listed(database: Database) -> list[Erasure]:
    """Return all erasures, oldest first."""
    return database.records(Erasure, sa.select(_ERASURES.body).order_by(_ERASURES.number))


def with_marks(database: Database, number: int | None = None) -> dict[int, tuple[Erasure, Marks]]:
    """Return every erasure, oldest first, or just one."""
    query = sa.select(schema.erasures).order_by(_ERASURES.number)
    rows = database.rows(query if number is None else query.filter_by(number=number))
    return {row.number: (codec.load(Erasure, row.body), codec.load(Marks, row.marks)) for row in rows}


def set_marks(database: Database, number: int, marks: Marks) -> None:
    with database.transaction() as connection:
        connection.execute(sa.update(schema.erasures).filter_by(number=number), {"marks": codec.dump(marks)})


def add(connection: sa.Connection, erasure: Erasure, marks: Marks) -> None:
    row = {"number": erasure.number, "source": erasure.source}
    connection.execute(
        sa.insert(schema.erasures), {**row, "body": codec.dump(erasure), "marks": codec.dump(marks)}
    )


def update(connection: sa.Connection, erasure: Erasure) -> None:
    connection.execute(
        sa.update(schema.erasures).filter_by(number=erasure.number), {"body": codec.dump(erasure)}
    )


def screenings(database: Database, sha256: str) -> dict[str, Screening]:
    """Return the screenings of a delivered file, by source."""
    rows = database.rows(sa.select(schema.screenings).where(_SCREENINGS.sha256 == sha256))
    return {row.source: Screening(row.terms, row.redacted) for row in rows}


def redacted_for(database: Database, source: str) -> set[str]:
    """Return the hashes of a source's deliveries that have been redacted."""
    query = sa.select(_SCREENINGS.sha256).where(_SCREENINGS.source == source, _SCREENINGS.redacted)
    return {sha256 for (sha256,) in database.rows(query)}


def set_screenings(database: Database, sha256: str, by_source: Mapping[str, Screening]) -> None:
    with database.transaction() as connection:
        connection.execute(sa.delete(schema.screenings).where(_SCREENINGS.sha256 == sha256))
        for source, done in by_source.items():
            row = {"sha256": sha256, "source": source, "terms": done.terms, "redacted": done.redacted}
            connection.execute(sa.insert(schema.screenings), row)
