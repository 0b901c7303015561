"""Turns the row ids that a walk found into records of delivered files, counted and paged."""

from collections.abc import Mapping
from dataclasses import dataclass

from headwater.extensions.provenance.answers import FileShare, Record
from headwater.extensions.provenance.scratch_database import ScratchDatabase
from headwater.state import deliveries
from headwater.state.deliveries import RECORDS_PER_DELIVERY


@dataclass(frozen=True)
class FoundRecords:
    """The records that a walk found in one source, and the columns that flow from them."""

    ids: str  # a table of row ids
    columns: tuple[str, ...]


def paged(
    scratch: ScratchDatabase, found: Mapping[str, FoundRecords], offset: int, limit: int | None
) -> tuple[list[FileShare], list[Record]]:
    """Return the count of records in each file, and one page of the records. Sources whose values flow in lead."""
    files, records = [], list[Record]()
    for table, own in sorted(found.items(), key=lambda item: (not item[1].columns, item[0])):
        ids = f"(select distinct #1 as id from {own.ids})"
        counts = dict(
            scratch.connection.execute(
                f"select id // {RECORDS_PER_DELIVERY}, count(*) from {ids} group by 1"
            ).fetchall()
        )
        known = sorted(
            deliveries.lookup(scratch.lake.database, counts).values(), key=lambda d: (d.day, d.file, d.id)
        )
        for delivery in known:
            files.append(FileShare(table, delivery.file, counts[delivery.id], own.columns))
            if offset < counts[delivery.id] and (limit is None or len(records) < limit):
                page = f"offset {offset}" + ("" if limit is None else f" limit {limit - len(records)}")
                numbers = scratch.column(
                    f"select id % {RECORDS_PER_DELIVERY} from {ids} where id // {RECORDS_PER_DELIVERY} = {delivery.id} order by 1 {page}"
                )
                records += (
                    Record(table, delivery.file, number, own.columns, delivery.sha256) for number in numbers
                )
            offset = max(offset - counts[delivery.id], 0)
    return files, records
