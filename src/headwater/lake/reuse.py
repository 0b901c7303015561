"""Lets a cumulative table's new version share the files whose rows its build did not change."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from headwater.lake.duck import Connection, checksum, quote_table
from headwater.state.partitions import DataFile


@dataclass(frozen=True)
class Loaded:
    """A DuckDB table that was filled from `files`, in order, with a checksum of each file's rows."""

    table: str
    files: Sequence[DataFile]
    checksums: Sequence[object]


def note_loaded(connection: Connection, table: str, files: Sequence[DataFile]) -> Loaded:
    return Loaded(table, files, _checksums(connection, table, files))


def split_changes(connection: Connection, loaded: Loaded) -> tuple[tuple[DataFile, ...], str]:
    """Return the leading files whose rows are all unchanged, and a query for the table's other rows."""
    name = quote_table(loaded.table)
    (remaining,) = connection.execute(f"select count(*) from {name}").fetchall()[0]
    now = _checksums(connection, loaded.table, loaded.files)
    kept: list[DataFile] = []
    for file, before, after in zip(loaded.files, loaded.checksums, now, strict=True):
        remaining -= file.rows
        # A file no larger than what follows it is merged in, which keeps their number logarithmic.
        if before != after or file.rows <= remaining:
            break
        kept.append(file)
    return tuple(kept), f"select * from {name} where rowid >= {sum(file.rows for file in kept)}"


def _checksums(connection: Connection, table: str, files: Sequence[DataFile]) -> list[object]:
    ends = list(accumulate(file.rows for file in files))
    spans = [
        f"select count(*), {checksum(['*columns(*)'])} from {quote_table(table)} "
        f"where rowid >= {start} and rowid < {end}"
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    return [connection.execute(span).fetchall() for span in spans]
