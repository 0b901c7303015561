"""The lake's files: writing staged rows as Parquet, and reading table-days back."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from operator import itemgetter
from pathlib import Path
from uuid import uuid4

from headwater.lake.duck import Connection, columns_of, literal, quote
from headwater.lake.schemas import Field, Schema, stored_type
from headwater.project.settings import Settings
from headwater.project.tables import DAY, Grain
from headwater.records.database import Database
from headwater.records.documents import Documents
from headwater.records.table_days import DataFile, TableDay

_DAY_FOLDERS = f"hive_partitioning = true, hive_types = {{'{DAY}': 'date'}}"


class Lake:
    def __init__(self, settings: Settings) -> None:
        self.root = settings.lake
        self.scratch = settings.state / "scratch"
        self.database = Database(settings)
        self.documents = Documents(self.database)

    def schema(self, key: str) -> Schema:
        return self.documents.get(Schema, key)

    def table_folder(self, table: str) -> Path:
        return self.root.joinpath("tables", *table.split(".", 1))

    def delivery_path(self, sha256: str) -> Path:
        return self.root / "deliveries" / sha256[:2] / sha256

    def write(
        self, connection: Connection, query: str, table: str, key: str, days: Sequence[date], grain: Grain
    ) -> dict[date, tuple[DataFile, ...]]:
        """Write a query's rows, under the schema `key`, to new files that no reader sees until a release.

        A daily table's rows must lie in `days`. Any other table is written one version at a time.
        """
        schema, folder = self.schema(key), self.table_folder(table) / "data" / uuid4().hex[:16]
        present = {name.lower() for name in columns_of(connection, query)}
        columns = ", ".join(_stored(field, field.name.lower() in present) for field in schema.fields)
        options = f"format parquet, return_stats, field_ids {schema.field_ids()}"
        if len(days) > 1:
            target = folder
            options += f", partition_by {DAY}, write_partition_columns"
        elif grain is Grain.CUMULATIVE:
            # Several files, so that a later change to a few rows leaves most of them alone.
            target = folder
            options += ", row_groups_per_file 8"
        else:
            target = (folder / f"{DAY}={days[0]}" if grain is Grain.DAILY else folder) / "data_0.parquet"
        target.parent.mkdir(parents=True, exist_ok=True)
        copy = f"copy (select {columns} from ({query})) to {literal(target)} ({options})"
        written: dict[date, tuple[DataFile, ...]] = {}
        for path, rows, size, _, _, partition, *_ in sorted(
            connection.execute(copy).fetchall(), key=itemgetter(0)
        ):
            if rows:
                day = date.fromisoformat(partition[DAY]) if partition else days[0]
                file = DataFile(Path(path).relative_to(self.root).as_posix(), rows, size)
                written[day] = (*written.get(day, ()), file)
            else:
                Path(path).unlink()
        return written

    def select(self, parts: Iterable[TableDay], schema: Schema) -> str:
        """A query for the rows of `parts` under `schema`, matching columns by id."""
        paths: dict[str, list[str]] = defaultdict(list)
        for part in parts:
            paths[part.schema] += (file.path for file in part.files)
        selects = []
        for key, files in paths.items():
            if files:
                written = {field.id: quote(field.name) for field in self.schema(key).fields}
                # With the day in the folder's name, DuckDB skips files without opening them.
                layout = (
                    _DAY_FOLDERS if all(f"/{DAY}=" in file for file in files) else "hive_partitioning = false"
                )
                listed = ", ".join(literal(f"{self.root}/{file}") for file in files)
                selects.append(f"select {_typed(schema, written)} from read_parquet([{listed}], {layout})")
        return " union all ".join(selects) or f"select {_typed(schema, {})} where false"

    def make_durable(self, paths: Iterable[Path]) -> None:
        """Flush files, and the folders that name them, so that a release survives a power cut."""
        files = set(paths)
        folders = {folder for path in files for folder in path.parents if folder.is_relative_to(self.root)}
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(flush, files | folders))


def _stored(field: Field, present: bool) -> str:
    name = quote(field.name)
    value = f"cast({name if present else 'null'} as {stored_type(field.type)})"
    if present and field.type == "TIMESTAMP_NS":
        refusal = literal(f"{field.name} has nanoseconds, and the lake keeps microseconds")
        value = f"case when epoch_ns({name}) % 1000 <> 0 then error({refusal}) else {value} end"
    return f"{value} as {name}"


def _typed(schema: Schema, written: dict[int, str]) -> str:
    return ", ".join(
        f"cast({written.get(f.id, 'null')} as {f.type}) as {quote(f.name)}" for f in schema.fields
    )


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
