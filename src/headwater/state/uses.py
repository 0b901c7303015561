"""How often each table is read."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from headwater.project.errors import HeadwaterError
from headwater.state import schema
from headwater.state.database import Database

_USES = schema.table_uses.c
# As text, it suits both databases, and a one-off command need not compile it.
_COUNT = sa.text(
    "insert into table_uses (name, day, queries) values (:name, :day, 1) "
    "on conflict (name, day) do update set queries = table_uses.queries + 1"
).bindparams(sa.bindparam("day", type_=sa.Date))
_QUERIES = (
    sa.select(_USES.name, sa.func.sum(_USES.queries))
    .where(_USES.name.in_(sa.bindparam("names", expanding=True)), _USES.day >= sa.bindparam("first"))
    .group_by(_USES.name)
)
_WAIT_MS = 10  # enough for another query's count to commit


@dataclass(frozen=True)
class TableUse:
    """How many queries read a table, and the day of the last."""

    queries: int
    last: date


def since(database: Database, first: date) -> dict[str, TableUse]:
    query = sa.select(_USES.name, sa.func.sum(_USES.queries), sa.func.max(_USES.day)).where(
        _USES.day >= first
    )
    return {
        name: TableUse(queries, last) for name, queries, last in database.rows(query.group_by(_USES.name))
    }


def queries(database: Database, names: Iterable[str], first: date) -> dict[str, int]:
    """Return how often each of these tables was read since `first`. The cost does not grow with other tables."""
    return {name: int(number) for name, number in database.rows(_QUERIES, names=list(names), first=first)}


def first_day(database: Database) -> date | None:
    """Return the day when counting began, or None. Nothing is known of earlier reads."""
    found: date | None = database.rows(sa.select(sa.func.min(_USES.day)))[0][0]
    return found


def record(database: Database, tables: Collection[str], day: date) -> None:
    """Count one read of each table. The count is dropped if the database is busy, so that no query waits for it."""
    if tables:
        with suppress(HeadwaterError), database.transaction() as connection, _without_waiting(connection):
            # In order, so that two counts cannot deadlock.
            connection.execute(_COUNT, [{"name": name, "day": day} for name in sorted(tables)])


@contextmanager
def _without_waiting(connection: sa.Connection) -> Iterator[None]:
    """Make a transaction wait neither for other writers nor for the disk."""
    run = connection.exec_driver_sql
    if connection.dialect.name == "postgresql":
        run(f"set local lock_timeout = {_WAIT_MS}; set local synchronous_commit = off")
        yield
        return
    # The connection goes back to the pool, and a release may be the next to use it.
    usual = {name: run(f"pragma {name}").scalar() for name in ("busy_timeout", "synchronous")}
    try:
        run(f"pragma busy_timeout = {_WAIT_MS}")
        run("pragma synchronous = normal")
        yield
        run("commit")
    finally:
        connection.connection.rollback()  # `synchronous` cannot change inside a transaction
        for name, value in usual.items():
            run(f"pragma {name} = {value}")
