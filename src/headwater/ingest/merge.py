"""Upserts a day's delivery into a table, rewriting only the files that hold one of its keys."""

from collections.abc import Sequence
from dataclasses import replace

from headwater.lake import duck
from headwater.lake.positions import files_where
from headwater.lake.store import Lake
from headwater.project.tables import TableKind
from headwater.state.partitions import Partition


def merge(
    lake: Lake, connection: duck.Connection, key: Sequence[str], before: Partition, delivered: Partition
) -> Partition:
    """Return the `delivered` partition plus the rows of `before` whose keys it does not replace."""
    schema = lake.schema(delivered.schema)
    names = ", ".join(map(duck.quote, key))
    keys = f"(select {names} from ({lake.select([delivered], schema)}))"
    affected = before.files
    if before.schema == delivered.schema and before.files:
        affected = tuple(
            files_where(lake, connection, before.files, schema, f"semi join {keys} using ({names})")
        )
    survivors = (
        f"from ({lake.select([replace(before, files=affected)], schema)}) anti join {keys} using ({names})"
    )
    days = [delivered.day]
    rewritten = (
        lake.write(connection, survivors, before.table, delivered.schema, days, TableKind.CUMULATIVE)
        if affected
        else {}
    )
    untouched = tuple(file for file in before.files if file not in affected)
    return replace(delivered, files=(*untouched, *rewritten.get(delivered.day, ()), *delivered.files))
