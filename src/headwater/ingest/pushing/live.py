"""Reads a pushed source's rows that have been accepted but not yet published."""

from collections.abc import Iterator
from datetime import date
from itertools import accumulate, chain

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.connectors.pushed import unpublished
from headwater.ingest.formats.pushed import joined, unpack
from headwater.ingest.load import Load, row_schema, typed
from headwater.ingest.reader import FileReader
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.project.contracts import Source
from headwater.project.row_ids import ROW_ID
from headwater.state import pushes
from headwater.state.pushes import Push, PushPosition

_BYTES_AT_ONCE = 4 * 2**20
_EVERYTHING = PushPosition(2**63 - 1, ())


def live_query(connection: duck.Connection, draft: Draft, source: Source, timezone: str) -> str:
    """Return a query for a source's published rows together with its accepted, unpublished ones."""
    name = source.table.name
    connection.register(
        stream := f"accepted_{name.partition('.')[2]}", accepted_rows(draft, source, timezone)
    )
    return " union all by name ".join(
        f"from ({query})" for query in (*draft.relations([name]).values(), typed(source.contract, stream))
    )


def accepted_rows(draft: Draft, source: Source, timezone: str, upto: PushPosition = _EVERYTHING) -> pa.Table:
    """Return the accepted rows that the draft's release lacks, with null row ids.

    A segment is read whole, even past `upto`.

    Rows move from pushes to segments and then into a release. The release was chosen first, and the segments are
    listed last, so a row that moves meanwhile is seen in the segment, and is dropped from the pushes.
    """
    lake, name, schema = draft.lake, source.table.name, row_schema(source.contract)
    waiting = _waiting(draft, name, 0, upto)
    segments = [segment for segment in pushes.segments(lake.database, name) if segment.day not in upto.held]
    sealed = {segment.day: segment.last for segment in segments}
    batches = []
    for segment in unpublished(draft, name, segments):
        batches += Load(lake, source, timezone, {segment.day: [segment.delivery]}).rows()
    for day, own in waiting.items():
        batches += read_pushes(
            draft, source, timezone, day, [push for push in own if push.id > sealed.get(day, 0)]
        )
    table = pa.Table.from_batches(batches, schema)
    return table.set_column(schema.get_field_index(ROW_ID), ROW_ID, pa.nulls(table.num_rows, pa.int64()))


def accepted_since(
    draft: Draft, source: Source, timezone: str, after: int, upto: PushPosition
) -> pa.Table | None:
    """Return the rows of the pushes after the id `after`.

    Returns None if a run has sealed any of them, since a segment cannot be split back into pushes.
    """
    waiting = _waiting(draft, source.table.name, after, upto)
    if pushes.last_sealed(draft.lake.database, source.table.name) > after:
        return None
    read = (read_pushes(draft, source, timezone, day, own) for day, own in waiting.items())
    return pa.Table.from_batches(chain.from_iterable(read), row_schema(source.contract))


def _waiting(draft: Draft, name: str, after: int, upto: PushPosition) -> dict[date, list[Push]]:
    database = draft.lake.database
    return {
        day: list(pushes.waiting(database, name, day, min(last, upto.last), after))
        for day, last in pushes.latest(database, name).items()
        if day not in upto.held
    }


def read_pushes(
    draft: Draft, source: Source, timezone: str, day: date, own: list[Push]
) -> Iterator[pa.RecordBatch]:
    """Yield the typed rows of one day's pushes, without the rejected lines.

    A row that a changed contract refuses is left out too; the next run holds its day.
    """
    reader, schema = FileReader(source, timezone, draft.lake.scratch), row_schema(source.contract)
    for content in _joined(own):
        for rows in reader.read_pushes(content):
            added = [pa.repeat(pa.scalar(day), rows.size), pa.nulls(rows.size, pa.int64())]
            batch = pa.record_batch([*rows.columns.values(), *added], schema=schema)
            refused = pc.is_in(pa.arange(0, rows.size), pa.array(list(rows.refused), pa.int64()))
            yield batch.filter(pc.invert(refused)) if rows.refused else batch


def _joined(own: list[Push]) -> Iterator[bytes]:
    """Yield the pushes joined into blocks of a few megabytes, since small ones are slow to read one by one."""
    while own:
        sizes = accumulate(push.size for push in own)
        end = next((n for n, size in enumerate(sizes, 1) if size > _BYTES_AT_ONCE), len(own))
        yield b"".join(joined(map(unpack, own[:end])))
        own = own[end:]
