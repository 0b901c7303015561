"""Circuit breakers: a source that keeps failing is left alone for a while."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database, insert_missing


@dataclass(frozen=True)
class Breaker:
    """A source's recent failures. It is not contacted again before `open_until`."""

    source: str
    failures: int  # in a row
    error: str
    open_until: datetime | None = None


def failing(database: Database) -> dict[str, Breaker]:
    return {
        breaker.source: breaker for breaker in database.records(Breaker, sa.select(schema.breakers.c.body))
    }


def record(database: Database, source: str, breaker: Breaker | None) -> None:
    """Store a source's breaker, or clear it if given None."""
    with database.transaction() as connection:
        connection.execute(sa.delete(schema.breakers).where(schema.breakers.c.source == source))
        if breaker:
            insert_missing(connection, schema.breakers, [{"source": source, "body": codec.dump(breaker)}])
