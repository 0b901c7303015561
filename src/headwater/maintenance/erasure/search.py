"""Finds the person's records in every delivery of a source that the lake has, and in its tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from headwater.execute.context import RunContext
from headwater.ingest.erasing.marks import AT, marked, name_today
from headwater.ingest.erasing.scan import MatchedRecords, Scanner
from headwater.ingest.problems import BadFile
from headwater.lake import duck
from headwater.lake.positions import files_where
from headwater.maintenance.erasure.condition import unusable
from headwater.maintenance.erasure.person import DataSubject
from headwater.maintenance.rewriting.history import ReleaseHistory
from headwater.project.columns import Column, header_key, spellings
from headwater.project.contracts import Source
from headwater.project.errors import TransientError
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import quarantine_name
from headwater.state.deliveries import RECORDS_PER_DELIVERY, Delivery, of_table
from headwater.state.partitions import DataFile

ERASED_ROWS = "erased_rows"  # a relation in the run's DuckDB that lists the ids of the person's rows


@dataclass(frozen=True)
class Searched:
    """One file's bytes, under all the names and days that they were delivered for."""

    deliveries: list[Delivery]
    found: MatchedRecords


class SubjectSearch:
    """A search of one source for the person. `run` fills in `searched` and `files`."""

    def __init__(
        self,
        context: RunContext,
        history: ReleaseHistory,
        source: Source,
        person: DataSubject,
        progress: Callable[[str], None],
    ) -> None:
        self._lake, self._connection, self._progress = context.lake, context.connection, progress
        self._source, self._person = source, person
        self._scanner = Scanner(source, context.settings.timezone, context.connection, context.lake.scratch)
        self._history = history
        self._deliveries: dict[str, list[Delivery]] = {}  # by hash
        self._tables: dict[str, dict[DataFile, None]] = defaultdict(dict)  # files by schema
        self.searched: dict[str, Searched] = {}  # by hash
        self.files: set[DataFile] = set()  # those of the source's tables that hold the person's rows

    def run(self) -> None:
        """Collect the person's identifiers, and then find the deliveries and files that have them."""
        source, history = self._source, self._history
        self._deliveries = self._deliveries_by_hash(history)
        for stored in history.stored:
            if (
                stored.partition.table in (source.table.name, quarantine_name(source.table.name))
                and stored.partition.files
            ):
                self._tables[stored.partition.schema].update(dict.fromkeys(stored.partition.files))
        try:
            self._learn()
        except duckdb.Error as error:
            fault = duck.explain(error)
            raise (fault if isinstance(fault, TransientError) else unusable(source, error)) from None
        self.files = set(self._files_with(self._find()))

    def _learn(self) -> None:
        person = self._person
        for key in self._tables:
            person.learn_from(self._rows(key, person.columns))
        for path, deliveries in self._kept("reading"):
            with suppress(BadFile):
                for batch in self._scanner.batches(path, deliveries[0].file):
                    person.learn_from(batch.query(person.columns))
                    person.learn_from_text([t.whole for t in batch.loose_texts(person.columns).values()])

    def _find(self) -> set[int]:
        """Return the ids of the person's rows.

        The tables are searched as well as the files, since today's contract may read a file differently.
        """
        marks, loaded = self._person.all_marks, defaultdict[int, set[int]](set)
        row_ids = {
            row_id
            for key in self._tables
            for mark in marks
            for row_id in marked(self._connection, mark, self._rows(key, mark.columns))
        }
        for row_id in row_ids:
            loaded[row_id // RECORDS_PER_DELIVERY].add(row_id % RECORDS_PER_DELIVERY)
        for path, deliveries in self._kept("searching"):
            also = frozenset[int]().union(*(loaded[delivery.id] for delivery in deliveries))
            found = self._scanner.find(path, deliveries[0].file, marks, also)
            self.searched[deliveries[0].sha256] = Searched(deliveries, found)
            row_ids.update(
                d.id * RECORDS_PER_DELIVERY + n for d in deliveries for n in (*found.records, *found.gone)
            )
        return row_ids

    def _files_with(self, row_ids: set[int]) -> Iterator[DataFile]:
        self._connection.register(ERASED_ROWS, pa.table({ROW_ID: pa.array(list(row_ids), pa.int64())}))
        for key, files in self._tables.items():
            theirs = f"where {ROW_ID} in (from {ERASED_ROWS})"
            yield from files_where(self._lake, self._connection, list(files), self._lake.schema(key), theirs)

    def _rows(self, key: str, columns: Mapping[str, Column]) -> str:
        """Return a query for the rows stored under one schema, which may be of an earlier contract."""
        known = spellings(self._source.contract.columns)
        stored = {known.get(header_key(name)): duck.quote(name) for name in self._lake.schema(key).names}
        typed = (
            f"try_cast({stored.get(name_today(self._source, name), 'null')} as {c.sql_type}) as {duck.quote(name)}"
            for name, c in columns.items()
        )
        scan = f"read_parquet({self._lake.listed(self._tables[key])}, hive_partitioning = false)"
        return f"select {', '.join(typed)}, {ROW_ID} as {AT} from {scan}"

    def _kept(self, doing: str) -> Iterator[tuple[Path, list[Delivery]]]:
        for number, (sha256, deliveries) in enumerate(self._deliveries.items(), 1):
            self._progress(f"{doing} deliveries, {number:,} of {len(self._deliveries):,}")
            with self._lake.storage.workspace() as folder:
                yield self._lake.storage.fetch([self._lake.delivery_path(sha256)], folder)[0], deliveries

    def _deliveries_by_hash(self, history: ReleaseHistory) -> dict[str, list[Delivery]]:
        """Return the source's kept deliveries by hash. An unregistered file need not be searched: it gets swept."""
        name, found = self._source.table.name, defaultdict(list)
        registered = of_table(self._lake.database, name)
        held = (delivery for outcome in history.held for delivery in outcome.deliveries.get(name, ()))
        there = {file.path for file in self._lake.storage.files("deliveries")}
        for delivery in sorted({*registered, *held}, key=lambda d: (d.day, d.file, d.id)):
            if self._lake.delivery_path(delivery.sha256) in there:
                found[delivery.sha256].append(delivery)
        return found
