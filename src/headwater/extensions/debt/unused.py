"""Finds the published tables that nothing uses."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import sqlalchemy as sa

from headwater.project.days import OPEN_START
from headwater.project.graph import Graph
from headwater.state import schema, uses
from headwater.state.database import Database


@dataclass(frozen=True)
class Unused:
    """A table that nobody has queried recently, and that feeds nothing in use."""

    table: str
    owner: str
    last_queried: date | None
    action: str


def find_unused(
    database: Database, graph: Graph, tables: Collection[str], consumed: Collection[str], days: int
) -> tuple[list[Unused], list[str]]:
    """Return the published `tables` that are unused, and those that are too new to tell.

    `consumed` are the tables that an exposure, or a job outside the project, reads.
    """
    start = datetime.now(UTC).date() - timedelta(days)
    read, counted_from = uses.since(database, OPEN_START), uses.first_day(database)
    used = {*consumed, *(name for name, use in read.items() if use.last >= start)}
    idle = set(tables) - _with_ancestors(graph, used)
    born = _first_published(database, idle)
    old = {name for name, day in born.items() if counted_from and max(day, counted_from) <= start}
    # What feeds a new table, or one that is yet to be published, may be about to be used.
    old -= _with_ancestors(graph, (idle - old) | (graph.tables.keys() - set(tables)))
    found = []
    for name in sorted(old):
        table = graph.tables.get(name)
        action = (
            f"Delete {table.file}, or declare its reader as a dbt exposure" if table else "Nothing builds it"
        )
        found.append(
            Unused(name, table.owner if table else "", read[name].last if name in read else None, action)
        )
    return found, sorted(idle - old)


def _with_ancestors(graph: Graph, tables: set[str]) -> set[str]:
    return tables.union(*(graph.ancestors.get(name, ()) for name in tables))


def _first_published(database: Database, tables: Collection[str]) -> Mapping[str, date]:
    """Return the day on which each table was first published, by lineage, which is kept longer than releases."""
    versions = schema.lineage_versions.c
    query = sa.select(versions.dataset, sa.func.min(versions.time)).where(versions.dataset.in_(tables))
    rows = database.rows(query.group_by(versions.dataset))
    return {name: datetime.fromtimestamp(time, UTC).date() for name, time in rows}
