"""Keeps the versions of a source's days that a new contract loads to the same rows, so readers are not rebuilt."""

from collections.abc import Sequence
from dataclasses import replace

from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.state.partitions import Partition
from headwater.state.runs import BuildCache


def keep_versions(
    connection: duck.Connection, cache: BuildCache, base: Draft, partitions: Sequence[Partition]
) -> list[Partition]:
    """Return the partitions, each under its published version if its rows are the same, and else under a new origin."""
    kept, compared = [], {}
    for partition in partitions:
        if (published := base.partition(partition.table, partition.day)) is None:
            kept.append(partition)
            continue
        key = digest("same rows", published.version, partition.version, partition.schema)
        if (same := cache.get(bool, key)) is None:
            same = compared[key] = _has_same_rows(base.lake, connection, published, partition)
        if same:
            kept.append(replace(partition, version=published.version, origin=published.origin))
        else:
            kept.append(replace(partition, origin=partition.version))
    cache.put(compared)
    return kept


def _has_same_rows(lake: Lake, connection: duck.Connection, published: Partition, new: Partition) -> bool:
    """Return whether two partitions have the same rows. A new column that is all null makes no difference."""
    schema = lake.schema(new.schema)
    if published.rows != new.rows or not set(lake.schema(published.schema).fields) <= set(schema.fields):
        return False
    checksum = duck.checksum(map(duck.quote, schema.names))
    before, after = (
        f"(select {checksum} from ({lake.select([partition], schema)}))" for partition in (published, new)
    )
    return bool(connection.execute(f"select {before} is not distinct from {after}").fetchall()[0][0])
