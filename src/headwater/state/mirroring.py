"""Copies what a preview needs of production's records into a database of its own."""

import sqlalchemy as sa

from headwater.state import schema
from headwater.state.database import insert_missing

_ROWS_AT_ONCE = 2000
# A preview adds rows of its own to these, and no row changes.
_ADDED_TO = (
    schema.documents,
    schema.profiles,
    schema.deliveries,
    schema.known,
    schema.lineage_names,
    schema.lineage_aliases,
    schema.lineage_edges,
    schema.lineage_versions,
)
_REPLACED = (
    schema.releases,
    schema.tags,
    schema.outcomes,
    schema.approvals,
    schema.erasures,
    schema.screenings,
    schema.declared_tags,
    schema.push_segments,
    schema.verdicts,
)


def can_refresh(production: sa.Connection, own: sa.Connection) -> bool:
    """Return whether a copy's work is still good: production keeps the releases under it, and has erased nobody since."""
    releases, erasures = schema.releases.c, sa.select(sa.func.count()).select_from(schema.erasures)
    kept = sa.select(releases.number, releases.run_id).where(~releases.expired)
    is_kept = set(own.execute(kept)) <= set(production.execute(kept))
    return is_kept and own.scalar(erasures) == production.scalar(erasures)


def refresh(production: sa.Connection, own: sa.Connection) -> None:
    """Bring a copy up to production's latest release. It also keeps the releases that its own runs began on."""
    releases, runs, events, builds = (
        schema.releases.c,
        schema.runs.c,
        schema.events.c,
        schema.lineage_builds.c,
    )
    began_on = own.scalar(sa.select(sa.func.min(runs.began_on)).where(~runs.finished))
    first = began_on or production.scalar(sa.select(sa.func.max(releases.number))) or 0
    spans = (schema.table_heads, schema.table_days)
    for table in (*_REPLACED, *spans):
        own.execute(sa.delete(table))
    of_builds = events.run_id.in_(sa.select(builds.run_id).where(builds.branch.is_(None)))
    queries = {
        **{table: sa.select(table) for table in (*_ADDED_TO, *_REPLACED)},
        **{table: sa.select(table).where(table.c.until > first) for table in spans},
        schema.runs: sa.select(schema.runs).where(runs.finished),
        schema.lineage_builds: sa.select(schema.lineage_builds).where(builds.branch.is_(None)),
        schema.events: sa.select(events.digest, events.run_id, events.body)
        .where(of_builds)
        .order_by(events.id),
    }
    for table, query in queries.items():
        result = production.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
        for rows in result.mappings().partitions():
            insert_missing(own, table, [dict(row) for row in rows])
    own.execute(sa.update(schema.releases).where(releases.number < first).values(expired=True))
