"""Looks up what the stored events say of the build of a version."""

import json
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from headwater.state import schema
from headwater.state.database import Database

_BUILDS = schema.lineage_builds.c


class RecordedBuild(NamedTuple):
    """The step that built a version: the id of its events' run, and the key of its `Derivation`."""

    run_id: str
    derivation: str


def recorded_builds(database: Database, table: str, versions: Collection[str]) -> dict[str, RecordedBuild]:
    """Return the last build of each of these versions that has one on record."""
    query = sa.select(_BUILDS.version, _BUILDS.run_id, _BUILDS.derivation).order_by(_BUILDS.time)
    query = query.where(database.sees(schema.lineage_builds))
    rows = database.rows(query.where(_BUILDS.dataset == table, _BUILDS.version.in_(versions)))
    return {version: RecordedBuild(run_id, key) for version, run_id, key in rows}


def recorded_sql(database: Database, run_id: str) -> str | None:
    """Return the SQL that a step ran, or None unless it is a SQL model whose SQL is safe to store."""
    bodies = database.rows(sa.select(schema.events.c.body).where(schema.events.c.run_id == run_id))
    facets = (json.loads(body)["job"].get("facets", {}) for (body,) in bodies)
    return next((found["sql"]["query"] for found in facets if "sql" in found), None)
