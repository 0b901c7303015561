"""A branch's events, which are stored with the id of its run and hidden from production until it is promoted.

The graph's names and edges are shared by all builds, so a branch adds none until then.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from headwater.lineage.derivations import DatasetNaming
from headwater.lineage.store import SharedRows, shared_rows
from headwater.state import schema
from headwater.state.database import insert_missing, take_turns
from headwater.state.partitions import Change

_EVENTS, _BUILDS = schema.events.c, schema.lineage_builds.c


def _names_and_edges(connection: sa.Connection, naming: DatasetNaming, branch: str) -> SharedRows:
    """Return the rows that a branch's builds add to the graph. One step stands for all that derive alike."""
    steps = sa.select(sa.func.max(_BUILDS.run_id)).where(_BUILDS.branch == branch)
    found = connection.scalars(steps.group_by(_BUILDS.dataset, _BUILDS.derivation))
    return shared_rows(connection, naming, list(set[str](found)))


def bodies(connection: sa.Connection, branch: str) -> list[str]:
    """Return a branch's events as JSON, oldest first."""
    return list(
        connection.scalars(sa.select(_EVENTS.body).where(_EVENTS.branch == branch).order_by(_EVENTS.id))
    )


def drop_superseded(connection: sa.Connection, branch: str, changes: Sequence[Change]) -> None:
    """Delete the steps that built nothing among `changes`, such as those of an edit that was taken back."""
    written = (partition for change in changes for partition in change.written)
    kept = {(each.table, version) for each in written for version in (each.version, each.built_as)}
    query = sa.select(_BUILDS.run_id, _BUILDS.dataset, _BUILDS.version).where(_BUILDS.branch == branch)
    builds = connection.execute(query).all()
    used = {step for step, table, version in builds if (table, version) in kept}
    if unused := {step for step, _, _ in builds} - used:
        steps = sa.bindparam("steps", list(unused), sa.String, expanding=True, literal_execute=True)
        for table in schema.BRANCHED:
            connection.execute(sa.delete(table).where(table.c.branch == branch, table.c.run_id.in_(steps)))


def reveal(connection: sa.Connection, naming: DatasetNaming, branch: str) -> None:
    """Make a branch's events production's, in the transaction that promotes it."""
    take_turns(connection, "events")
    for table, rows in _names_and_edges(connection, naming, branch).items():
        insert_missing(connection, table, rows)
    for table in schema.BRANCHED:
        connection.execute(sa.update(table).where(table.c.branch == branch).values(branch=None))
