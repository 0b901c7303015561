"""The positions of followers: stores that are updated after each release, such as the online store."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from headwater.project.errors import TransientError
from headwater.state import schema
from headwater.state.database import Database

_SECONDS_WAITED = 120
_FOLLOWERS = schema.followers
# A held day makes no release, so a follower has a second row for the last outcome that it saw.
_OUTCOMES = "{}/outcomes"
_POSITIONS = sa.union_all(
    sa.select(sa.literal(""), sa.func.max(schema.releases.c.number)),
    sa.select(sa.literal(_OUTCOMES.format("")), sa.func.max(schema.outcomes.c.id)),
    sa.select(_FOLLOWERS.c.name, _FOLLOWERS.c.release),
)


@dataclass(frozen=True)
class Lag:
    """A follower has seen the releases up to `seen`, and has yet to see those up to `latest`, if any."""

    seen: int
    latest: int
    outcome: int  # the id of the latest outcome


def behind(database: Database, names: Collection[str]) -> dict[str, Lag]:
    """Return the lag of each of these followers that has something to catch up on. It takes one query."""
    at = {name: number or 0 for name, number in database.rows(_POSITIONS)}

    def position(name: str) -> tuple[int, int]:
        return at.get(name, 0), at.get(_OUTCOMES.format(name), 0)

    return {name: Lag(position(name)[0], *position("")) for name in names if position(name) != position("")}


def mark_caught_up(database: Database, name: str, lag: Lag) -> None:
    """Record that a follower has caught up with `lag`."""
    with database.transaction() as connection:
        _set(connection, {name: lag.latest, _OUTCOMES.format(name): lag.outcome})


def mark_behind(connection: sa.Connection, name: str) -> None:
    """Make a follower count as behind, though nothing was run."""
    _set(connection, {_OUTCOMES.format(name): -1})


@contextmanager
def locked(database: Database, name: str) -> Iterator[None]:
    """Hold the lock under which a follower is updated, or marked as behind.

    It polls, so that a server's waiting threads do not use up its database connections.
    """
    with database.locks.attempt(f"following-{name}", seconds=_SECONDS_WAITED) as taken:
        if not taken:
            raise TransientError(
                f"Another process has been updating the {name} for {_SECONDS_WAITED} seconds."
            )
        yield


def _set(connection: sa.Connection, positions: dict[str, int]) -> None:
    connection.execute(sa.delete(_FOLLOWERS).where(_FOLLOWERS.c.name.in_(positions)))
    connection.execute(sa.insert(_FOLLOWERS), [{"name": n, "release": at} for n, at in positions.items()])
