"""Reads stored rows together with where they are stored: in which file, and how far into it."""

from collections.abc import Sequence

from headwater.lake.duck import Connection, quote
from headwater.lake.encodings import decoded
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.tables import DAY
from headwater.state.partitions import DataFile

FILE = "__file"  # the index of the row's file among those that were given
POSITION = "__position"  # the index of the row in that file


def with_positions(lake: Lake, files: Sequence[DataFile], written: Schema, shown: Schema) -> str:
    """Return a query for the rows of distinct files of the schema `written`, with FILE and POSITION added.

    The columns are those of `shown`, matched by id. A file is told by its name, because DuckDB's `file_index`
    counts only the files that are left once a filter on the day has skipped some.
    """
    # Read under other names, since a column called `filename` or `file_row_number` would hide DuckDB's own.
    aliases = {field.id: f"field_{field.id}" for field in written.fields}
    values = {field.id: decoded(field, aliases[field.id]) for field in written.fields}
    columns = (f"cast({values.get(f.id, 'null')} as {f.type}) as {quote(f.name)}" for f in shown.fields)
    is_by_day = all(f"/{DAY}=" in file.path for file in files)
    names = lake.listed(files)
    return (
        f"select {', '.join(columns)}, list_position({names}, stored.filename) - 1 as {FILE}, "
        f"stored.file_row_number as {POSITION} "
        f"from read_parquet({names}, hive_partitioning = {is_by_day}) as stored({', '.join(aliases.values())})"
    )


def files_where(
    lake: Lake, connection: Connection, files: Sequence[DataFile], schema: Schema, clause: str
) -> list[DataFile]:
    """Return the files that hold a row that passes `clause`, which is a WHERE or a semi join."""
    query = f"select distinct {FILE} from ({with_positions(lake, files, schema, schema)}) {clause} order by 1"
    return [files[index] for (index,) in connection.execute(query).fetchall()]
