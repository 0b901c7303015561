"""Bookmarks, which tie a search index to the database whose changes it has followed.

Change numbers repeat after a restore, and in another database. A bookmark's random name does not.
"""

from uuid import uuid4

import sqlalchemy as sa

from headwater.state import schema
from headwater.state.database import Database

_FOLLOWERS = schema.followers
_LATEST = sa.select(sa.func.coalesce(sa.func.max(schema.catalog_entries.c.change), 0))
_IF_MARKED = sa.select(_LATEST.scalar_subquery()).where(_FOLLOWERS.c.name == sa.bindparam("bookmark"))


def is_blank(database: Database) -> bool:
    """Return whether no entry was ever supplied."""
    return not database.rows(_LATEST)[0][0]


def latest_change(database: Database, bookmark: str) -> int | None:
    """Return the number of the catalog's latest change, or None if this database has no such bookmark."""
    return next((number for (number,) in database.rows(_IF_MARKED, bookmark=bookmark)), None)


def move(database: Database, bookmark: str, change: int) -> str:
    """Replace a bookmark with one at `change`, and return the new one's name."""
    name = f"search index {uuid4().hex}"
    with database.transaction() as connection:
        connection.execute(sa.delete(_FOLLOWERS).where(_FOLLOWERS.c.name == bookmark))
        connection.execute(sa.insert(_FOLLOWERS).values(name=name, release=change))
    return name
