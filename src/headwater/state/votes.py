"""Clicks and thumbs on search results: one row for each voter, result and digest of a query's terms."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from headwater.state import schema
from headwater.state.database import Database, insert_missing

_TABLE, _VOTES = schema.search_votes, schema.search_votes.c
_ON = sa.select(_VOTES.key, _VOTES.voter, _VOTES.clicks, _VOTES.thumb, _VOTES.at).where(
    _VOTES.key.in_(sa.bindparam("keys", expanding=True)), _VOTES.terms == sa.bindparam("terms")
)
_AT_ONCE = 5000


@dataclass(frozen=True)
class Vote:
    """One person's feedback on a search result."""

    voter: str
    clicks: int
    thumb: int  # 1, -1, or 0 for neither
    at: float


def cast(database: Database, key: str, terms: str, voter: str, thumb: int | None) -> None:
    """Record a thumb, or a click if `thumb` is None."""
    own = {"key": key, "terms": terms, "voter": voter}
    change = {"clicks": _VOTES.clicks + 1} if thumb is None else {"thumb": sa.literal(thumb)}
    with database.transaction() as connection:
        insert_missing(connection, _TABLE, [{**own, "clicks": 0, "thumb": 0, "at": 0}])
        connection.execute(sa.update(_TABLE).filter_by(**own).values(at=time.time(), **change))


def on(database: Database, keys: Iterable[str], terms: str) -> dict[str, list[Vote]]:
    """Return the votes on these entries for a query's terms, by entry."""
    found: dict[str, list[Vote]] = {}
    listed = list(keys)
    for start in range(0, len(listed), _AT_ONCE):
        for key, *vote in database.rows(_ON, keys=listed[start : start + _AT_ONCE], terms=terms):
            found.setdefault(key, []).append(Vote(*vote))
    return found
