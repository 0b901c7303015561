"""Builds a query for the rows of some observations of a table."""

from collections.abc import Collection, Sequence
from uuid import uuid4

from headwater.diagnose.timelines import Observation
from headwater.holds.held import as_held
from headwater.lake import duck
from headwater.lake.drafts import Published
from headwater.lake.store import Lake
from headwater.project.intervals import Interval
from headwater.project.tables import DAY, TableKind
from headwater.state import history


def rows_of(
    lake: Lake, connection: duck.Connection, observations: Sequence[Observation], tables: Collection[str]
) -> str:
    """Return a query for the rows of these observations. For a view, `tables` must include all that it reads."""
    partitions, last = (
        [observation.partition for observation in observations if observation.partition],
        observations[-1],
    )
    if last.derivation.materialization != "view":
        return lake.select(partitions, lake.schema(partitions[-1].schema))
    built_in = max(partition.release for partition in partitions)
    release = history.first_kept_from(lake.database, built_in) if built_in else None
    draft, shown = as_held(Published(lake, release, tables), [m.held for m in observations if m.held])
    name, copy = partitions[-1].table, f"rows_{uuid4().hex}"
    first, end = observations[0].day, last.day
    seen = {
        table: shown.get(table) or draft.read(table, Interval.between(first, end)) for table in draft.heads
    }
    duck.bind(connection, draft.relations([name], seen))
    days = (
        f"where {DAY} in {duck.day_list(p.day for p in partitions)}"
        if last.derivation.kind is TableKind.DAILY
        else ""
    )
    # Copied, because the other side of a comparison binds the view to other SQL or other files.
    connection.execute(f"create temp table {copy} as from {duck.quote_table(name)} {days}")
    return f"from {copy}"
