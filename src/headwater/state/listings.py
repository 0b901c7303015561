"""Tables and releases, a page at a time."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.partitions import TableHead
from headwater.state.releases import Release, listed

_HEADS, _RELEASES, _RUNS = schema.table_heads.c, schema.releases.c, schema.runs.c
_FEW = 4


@dataclass(frozen=True)
class Version:
    """A table's head, with the release that published it."""

    head: TableHead
    release: int


def table_names(database: Database, containing: str) -> list[str]:
    """Return the names of the published tables that contain a text, in order."""
    wanted = (_HEADS.until == schema.STILL_CURRENT) & _HEADS.name.icontains(containing, autoescape=True)
    return sorted(name for (name,) in database.rows(sa.select(_HEADS.name).where(wanted)))


def tables(database: Database, names: Collection[str]) -> list[Version]:
    wanted = (_HEADS.until == schema.STILL_CURRENT) & _HEADS.name.in_(names)
    found = (
        Version(codec.load(TableHead, body), since)
        for body, since in database.rows(sa.select(_HEADS.body, _HEADS.since).where(wanted))
    )
    return sorted(found, key=lambda version: version.head.name)


def versions(database: Database, table: str, before: int | None, limit: int) -> list[Version]:
    """Return a table's versions before a release, newest first."""
    query = sa.select(_HEADS.body, _HEADS.since).where(
        _HEADS.name == table, _HEADS.since < (before or schema.STILL_CURRENT)
    )
    rows = database.rows(query.order_by(_HEADS.since.desc()).limit(limit))
    return [Version(codec.load(TableHead, body), since) for body, since in rows]


def releases(database: Database, pipelines: Collection[str], before: int | None, limit: int) -> list[Release]:
    """Return these pipelines' releases before a given one, newest first."""
    # The releases of a few pipelines are found from their runs. For many, the log is read from its end.
    if len(pipelines) <= _FEW:
        is_theirs = _RELEASES.run_id.in_(sa.select(_RUNS.id).where(_RUNS.pipeline.in_(pipelines)))
    else:
        pipeline = sa.select(_RUNS.pipeline).where(_RUNS.id == _RELEASES.run_id).scalar_subquery()
        is_theirs = pipeline.in_(pipelines)
    query = sa.select(_RELEASES.body).where(is_theirs, _RELEASES.number < (before or schema.STILL_CURRENT))
    return listed(database, query.order_by(_RELEASES.number.desc()).limit(limit))


def latest_releases(database: Database, pipeline: str, limit: int) -> list[Release]:
    query = (
        sa.select(_RELEASES.body)
        .join_from(schema.runs, schema.releases, _RUNS.id == _RELEASES.run_id)
        .where(_RUNS.pipeline == pipeline)
    )
    found = database.records(Release, query.order_by(_RUNS.started.desc()).limit(limit))
    return sorted(found, key=lambda release: -release.number)
