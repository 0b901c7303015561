"""Lists the files that must not be swept."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

import sqlalchemy as sa

from headwater.lake.iceberg import files_behind
from headwater.lake.store import Lake
from headwater.state import codec, deliveries, outcomes, pushes, schema
from headwater.state.partitions import Partition, TableHead

T = TypeVar("T")


def needed(lake: Lake, kept: Sequence[int], abandoned: Collection[str] = ()) -> set[str]:
    """Return the paths needed by `kept` and later releases, held days, pushes, and branches and unfinished runs' work.

    Work moves from a run to a held day or a release. They are read in that order, so that no file slips between them.
    The `abandoned` runs need nothing, which matters to a dry run, since that has not finished them.
    """
    database, ids = lake.database, set[int]()
    unpublished = (schema.staged.c.body, schema.branches.c.contents)
    queries = (sa.select(column).where(column.table.c.run_id.not_in(abandoned)) for column in unpublished)
    cached = "".join(body for query in queries for (body,) in database.rows(query))
    hashes = set(re.findall(r"[0-9a-f]{64}", cached))
    # A build may keep published files, which are older than its run and can be compacted away meanwhile.
    found = set(re.findall(r'"(?:path|provenance)":"(tables/[^"]+)"', cached))

    def need(partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            found.update(file.path for file in partition.files)
            found.update(filter(None, [partition.provenance]))
            ids.update(partition.deliveries)

    for outcome in outcomes.unsettled(database):
        need(outcome.staged)
        hashes.update(file.sha256 for files in outcome.deliveries.values() for file in files)
    need(_kept_rows(lake, schema.table_days, Partition, kept))
    hashes.update(segment.sha256 for segment in pushes.segments(database))
    hashes.update(delivery.sha256 for delivery in deliveries.lookup(database, ids).values())
    found.update(map(lake.delivery_path, hashes))
    locations = (head.metadata_location for head in _kept_rows(lake, schema.table_heads, TableHead, kept))
    found.update(files_behind(lake, filter(None, locations)))
    return found


def _kept_rows(lake: Lake, table: sa.Table, kind: type[T], kept: Sequence[int]) -> Iterator[T]:
    query = sa.select(table.c.since, table.c.until, table.c.body).execution_options(yield_per=10_000)
    with lake.database.transaction() as connection:
        for row in connection.execute(query):
            at = bisect_left(kept, row.since)
            if at == len(kept) or kept[at] < row.until:
                yield codec.load(kind, row.body)
