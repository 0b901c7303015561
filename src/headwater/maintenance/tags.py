"""Tags, which name releases. A tagged release never expires."""

import sqlalchemy as sa

from headwater.lake.publish import PUBLISHING
from headwater.project.errors import UsageError
from headwater.state import history, schema
from headwater.state.database import Database
from headwater.state.history import LATEST, TAG, Version


def add_tag(database: Database, name: str, version: Version, timezone: str) -> int:
    if not TAG.fullmatch(name) or name == LATEST:
        raise UsageError(
            f"'{name}' cannot be a tag. Start with a letter, and go on with up to 99 letters, digits and . _ -"
        )
    with database.locks.hold(PUBLISHING):  # so that it cannot expire meanwhile
        number = history.resolve(database, version, timezone)
        if (other := history.tags(database).get(name, number)) != number:
            raise UsageError(f"'{name}' is already the tag of release {other}. To move it, remove it first.")
        database.add_missing(schema.tags, [{"name": name, "release": number}])
    return number


def remove_tag(database: Database, name: str) -> int:
    number = history.tagged(database, name)
    with database.transaction() as connection:
        connection.execute(sa.delete(schema.tags).filter_by(name=name))
    return number
