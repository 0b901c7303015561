"""Spares the readers of a source whose days, loaded again under a new contract, come out as they were."""

from collections.abc import Sequence
from dataclasses import replace

from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.state.partitions import Partition
from headwater.state.runs import BuildCache


def keep_versions(
    connection: duck.Connection, cache: BuildCache, base: Draft, parts: Sequence[Partition]
) -> list[Partition]:
    """The parts under the versions that they had if their rows are the same, and otherwise under a new origin."""
    kept, compared = [], {}
    for part in parts:
        if (published := base.partition(part.table, part.day)) is None:
            kept.append(part)
            continue
        key = digest("same rows", published.version, part.version, part.schema)
        if (same := cache.get(bool, key)) is None:
            same = compared[key] = _has_same_rows(base.lake, connection, published, part)
        if same:
            kept.append(replace(part, version=published.version, origin=published.origin))
        else:
            kept.append(replace(part, origin=part.version))
    cache.put(compared)
    return kept


def _has_same_rows(lake: Lake, connection: duck.Connection, published: Partition, new: Partition) -> bool:
    """A new column makes no difference to a day on which it is empty."""
    schema = lake.schema(new.schema)
    if published.rows != new.rows or not set(lake.schema(published.schema).fields) <= set(schema.fields):
        return False
    checksum = duck.checksum(map(duck.quote, schema.names))
    before, after = (f"(select {checksum} from ({lake.select([part], schema)}))" for part in (published, new))
    return bool(connection.execute(f"select {before} is not distinct from {after}").fetchall()[0][0])
