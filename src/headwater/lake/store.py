"""The `Lake` object, which writes rows as Parquet files and makes the queries that read them back."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from headwater.lake import duck, pairing
from headwater.lake.checksums import described
from headwater.lake.duck import Connection, columns_of, literal, quote
from headwater.lake.encodings import decoded, encoded
from headwater.lake.schemas import Encoding, Field, Schema
from headwater.lake.small_batches import RecentBatches, as_parquet, fetch_days
from headwater.lake.storage import open_storage
from headwater.lake.storage.overlay import OverlayStorage
from headwater.project.settings import Settings
from headwater.project.tables import DAY, TableKind
from headwater.state.database import Database
from headwater.state.documents import Documents
from headwater.state.partitions import DataFile, Partition

if TYPE_CHECKING:
    import pyarrow as pa

_DAY_FOLDERS = f"hive_partitioning = true, hive_types = {{'{DAY}': 'date'}}"
# Beyond these, checksums would cost a query more than the few columns and days that it reads.
_FILES_CHECKED, _BYTES_CHECKED = 500, 32 * 2**20


class FileQuery(str):
    """The SQL that reads some files of one schema. It says what it reads, so that a copy can stand in for them."""

    files: Sequence[DataFile]
    columns: str  # its select list
    width: int  # the number of its columns


class Lake:
    """A project's storage and database, opened together. Raises ProjectError if they do not belong together.

    It deals in files and schemas. `Published` says which files make up a table in a release.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings, self.scratch = settings, settings.state / "scratch"
        self.damaged: set[str] = set()  # hashes of kept deliveries that a connector should store again
        self.recent = RecentBatches()
        self.storage = open_storage(settings.lake, self.scratch)
        if settings.lake_under:
            self.storage = OverlayStorage(
                Path(settings.lake), open_storage(settings.lake_under, self.scratch)
            )
        self.database = Database(settings)
        self.documents = Documents(self.database)
        self._is_paired = pairing.is_paired(self.database, self.storage)

    def on_branch(self, run_id: str) -> "Lake":
        """Return the same lake, with the lineage and tags of the branch that this run builds."""
        view = copy.copy(self)
        view.database = self.database.on_branch(run_id)
        return view

    def connect(self, timezone: str | None = None) -> Connection:
        """Return a new in-memory DuckDB that can run `select`'s queries, by default in the project's time zone."""
        connection = duck.connect(self.scratch, timezone or self.settings.timezone)
        self.storage.attach(connection)
        return connection

    def adopt(self, connection: Connection) -> None:
        """Make another library's DuckDB database like those of `connect`."""
        duck.configure(connection, self.scratch, self.settings.timezone)
        self.storage.attach(connection)

    def schema(self, key: str) -> Schema:
        """Return the schema that is stored under a key, such as `Partition.schema`."""
        return self.documents.get(Schema, key)

    def table_folder(self, table: str) -> str:
        return f"tables/{table.replace('.', '/', 1)}"

    def delivery_path(self, sha256: str) -> str:
        return f"deliveries/{sha256[:2]}/{sha256}"

    def put(self, local: Path, path: str) -> None:
        """Store a file or a folder. The first one ties the lake to its database."""
        if not self._is_paired:
            pairing.pair(self.database, self.storage)
            self._is_paired = True
        self.storage.put(local, path)

    def write(
        self,
        connection: Connection,
        query: str,
        table: str,
        key: str,
        days: Sequence[date],
        kind: TableKind,
        names: Iterable[str] | None = None,
        *,
        is_computed: bool = False,
    ) -> dict[date, tuple[DataFile, ...]]:
        """Write a query's rows, under the schema `key`, to new files that no reader sees until a release.

        A daily table's rows must lie in `days`. Any other table is written one version at a time. `names` are the
        query's columns, if they are known. `is_computed` says that it only reads a table, and so may be run twice.
        """
        schema, folder = self.schema(key), f"{self.table_folder(table)}/data/{uuid4().hex[:16]}"
        present = {name.lower() for name in (columns_of(connection, query) if names is None else names)}
        columns = ", ".join(_stored(field, field.name.lower() in present) for field in schema.fields)
        if is_computed and kind is TableKind.DAILY:
            by_day = fetch_days(connection, f"select {columns} from ({query})", schema, len(days))
            if by_day is not None:
                return self._write_small(by_day, folder)
        options = f"format parquet, return_files, field_ids {schema.field_ids()}"
        name = ""
        if len(days) > 1:
            options += f", partition_by {DAY}, write_partition_columns"
        elif kind is TableKind.CUMULATIVE:
            # Several files, so that a later change to a few rows leaves most of them alone.
            options += ", row_groups_per_file 8"
        else:
            name = f"{DAY}={days[0]}/data_0.parquet" if kind is TableKind.DAILY else "data_0.parquet"
        written: dict[date, tuple[DataFile, ...]] = {}
        with self.storage.workspace() as local:
            if "/" in name:
                (local / name).parent.mkdir()
            statement = f"copy (select {columns} from ({query})) to {literal(local / name)} ({options})"
            ((total, paths),) = connection.execute(statement).fetchall()
            for path in sorted(paths) if total else ():
                inside = path.removeprefix(f"{local}/")
                day = (
                    date.fromisoformat(inside.partition("/")[0].partition("=")[2])
                    if len(days) > 1
                    else days[0]
                )
                if (file := described(path, f"{folder}/{inside}", total if len(paths) == 1 else None)).rows:
                    written[day] = (*written.get(day, ()), file)
                else:
                    Path(path).unlink()
            if written:
                self.put(local, folder)
        return written

    def _write_small(
        self, by_day: Mapping[date, "pa.Table"], folder: str
    ) -> dict[date, tuple[DataFile, ...]]:
        """Write a file for each day, in half the time that COPY takes, and keep the rows for their readers."""
        written: dict[date, tuple[DataFile, ...]] = {}
        with self.storage.workspace() as local:
            for day, content in as_parquet(by_day):
                inside = f"{DAY}={day}/data_0.parquet"
                (path := local / inside).parent.mkdir()
                path.write_bytes(content)
                written[day] = (described(str(path), f"{folder}/{inside}", len(by_day[day])),)
            if written:
                self.put(local, folder)
        self.recent.add({file.path: by_day[day] for day, (file,) in written.items()})
        return written

    def select(self, partitions: Iterable[Partition], schema: Schema, *, collated: bool = False) -> str:
        """Return a query for the partitions' rows under `schema`, matching columns by id.

        `collated` is for users' SQL. Headwater's own compares text exactly.
        """
        by_schema: dict[str, list[Partition]] = defaultdict(list)
        for partition in partitions:
            by_schema[partition.schema].append(partition)
        selects = []
        for key, alike in by_schema.items():
            if files := [file for partition in alike for file in partition.files]:
                written = {field.id: decoded(field, quote(field.name)) for field in self.schema(key).fields}
                # With the day in the folder's name, DuckDB skips files without opening them.
                by_day = all(f"/{DAY}=" in file.path for file in files)
                layout = _DAY_FOLDERS if by_day else "hive_partitioning = false"
                columns = _typed(schema, written, collated=collated)
                query = FileQuery(f"select {columns} from read_parquet({self.listed(files)}, {layout})")
                query.files, query.columns, query.width = files, columns, len(schema.fields)
                selects.append(query)
        if len(selects) == 1:
            return selects[0]
        return " union all ".join(selects) or f"select {_typed(schema, {}, collated=collated)} where false"

    def read(self, partitions: Sequence[Partition], columns: Sequence[str]) -> "pa.Table | None":
        """Return some columns of small partitions of one schema, in order, in the types that their files hold.

        Returns None if there are no files, or if a column has an encoding that only `select` undoes.
        """
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        files = [file for partition in partitions for file in partition.files]
        fields = self.schema(partitions[0].schema).fields
        if not files or any(field.encoding is not Encoding.NEAREST for field in fields):
            return None
        if (kept := self.recent.rows(files)) is not None:
            return kept.select(columns)
        contents = (pa.BufferReader(self.storage.read(file)) for file in files)
        tables = [ParquetFile(content, pre_buffer=False).read(use_threads=False) for content in contents]
        # DuckDB may write a column as required in one file, and as optional in the next.
        return pa.concat_tables(tables, promote_options="default").select(columns)

    def listed(self, files: Iterable[DataFile]) -> str:
        """Return the files as a list in DuckDB's SQL. Their checksums are checked first, if that is quick."""
        files = list(files)
        if len(files) <= _FILES_CHECKED and sum(file.size for file in files) <= _BYTES_CHECKED:
            self.storage.check_cheaply(files)
        return f"[{', '.join(literal(self.storage.for_duckdb(file)) for file in files)}]"


def _stored(field: Field, present: bool) -> str:
    name = quote(field.name)
    return f"{encoded(field, name) if present else f'null::{field.stored_type}'} as {name}"


def _typed(schema: Schema, written: dict[int, str], *, collated: bool) -> str:
    def typed(field: Field) -> str:
        value = f"cast({written.get(field.id, 'null')} as {field.type})"
        return f"{value} collate {field.collation}" if collated and field.collation else value

    return ", ".join(f"{typed(field)} as {quote(field.name)}" for field in schema.fields)
