"""Streams a source's deliveries as typed rows, setting aside those that cannot be read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.formats.json_records import SURROGATE, escaped, to_json
from headwater.ingest.hints import contract_fix
from headwater.ingest.problems import NULL_MARKER, BadFile
from headwater.ingest.reader import FileReader, RecordBatch, RefusedRecord
from headwater.ingest.values import arrow_type
from headwater.lake.duck import Connection, quote
from headwater.lake.store import Lake
from headwater.project.contracts import Contract, Source
from headwater.project.phrases import count
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY, REASON, UNPARSED
from headwater.state.deliveries import RECORDS_PER_DELIVERY, Delivery
from headwater.state.findings import SAMPLE_SIZE, Check, Finding, Severity
from headwater.state.pushes import REJECTED

_UNKNOWN_COLUMNS_NAMED = 20

# Returns a delivery's path on this machine, given a temporary folder to download it to.
Locate = Callable[[Delivery, Path], Path]


def days_of(moments: pa.Array, timezone: str) -> pa.Array:
    """Return the day of each date or timestamp, in this time zone."""
    if pa.types.is_timestamp(moments.type) and moments.type.tz:
        moments = pc.local_timestamp(moments.cast(pa.timestamp("us", timezone)))
    return moments.cast(pa.date32(), safe=False)


def row_schema(contract: Contract) -> pa.Schema:
    """Return the Arrow schema of a source's rows: the contract's columns, the day and the row id."""
    columns = {name: arrow_type(column) for name, column in contract.columns.items()}
    return pa.schema({**columns, DAY: pa.date32(), ROW_ID: pa.int64()})


def typed(contract: Contract, stream: str, *others: str) -> str:
    """Return a query for a stream of rows, with the contract's SQL types and Headwater's own columns."""
    # DuckDB binds `select * replace` in time that grows with the square of the number of columns.
    casts = (
        f"{quote(name)}::{column.sql_type} as {quote(name)}" for name, column in contract.columns.items()
    )
    return f"select {', '.join([*casts, DAY, ROW_ID, *others])} from {stream}"


def _unparsed(refusal: RefusedRecord) -> str:
    """Return a refused record's original values as JSON.

    Half of a surrogate pair is written as the text of its escape, since DuckDB refuses JSON that has one.
    """
    return SURROGATE.sub(lambda half: "\\" + escaped(half[0]), to_json(refusal.unparsed))


@dataclass
class _Tally:
    """The unreadable rows of one day, by column and reason."""

    records: int = 0
    # The ids of pushed lines that were rejected as they came.
    rejected: list[int] = field(default_factory=list)
    rows: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    row_ids: dict[tuple[str | None, str], list[int]] = field(default_factory=lambda: defaultdict(list))
    # The refused values that are common spellings of null. No other value may be quoted in a finding.
    markers: dict[tuple[str | None, str], set[str]] = field(default_factory=lambda: defaultdict(set))


class RowStream:
    """Reads deliveries as one stream of typed rows, each with its day and row id.

    `findings` and `rejected_rows()` are complete only once the stream has been read to its end. With `day_from`,
    each row gets its own day, and rows of days not asked for are skipped unless `every_day` is set.
    """

    def __init__(
        self,
        lake: Lake,
        source: Source,
        timezone: str,
        days: Mapping[date, Sequence[Delivery]],
        locate: Locate,
        *,
        every_day: bool = False,
    ) -> None:
        self._locate = locate
        self._lake, self._source, self._timezone, self._every_day = lake, source, timezone, every_day
        self._days: dict[Delivery, list[date]] = defaultdict(list)
        for day, deliveries in days.items():
            for delivery in deliveries:
                self._days[delivery].append(day)
        self._schema = row_schema(source.contract)
        self._reader = FileReader(source, timezone, lake.scratch)
        self._writer: pa.RecordBatchStreamWriter | None = None
        self._tallies: dict[date, _Tally] = defaultdict(_Tally)
        self.findings: list[Finding] = []
        self.erased: Counter[date] = Counter()  # records that `forget` took out
        self.failure: Exception | None = (
            None  # the original error, whose type DuckDB loses as it pulls the rows
        )

    def rows(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches())

    def query(self, connection: Connection) -> str:
        """Return a query for the rows. It can be run only once."""
        connection.register("delivered", self.rows())
        return typed(self._source.contract, "delivered")

    def rejected_rows(self, connection: Connection) -> str | None:
        """Return a query for the rows that were set aside as unreadable, or None if there were none."""
        if self._writer is None:
            return None
        with self._rejected:
            self._writer.close()
            self._rejected.seek(0)
            connection.register("unreadable_stream", pa.ipc.open_stream(self._rejected))
            rows = typed(self._source.contract, "unreadable_stream", REASON, UNPARSED)
            connection.execute(f"create or replace temp table unreadable as {rows}")
            connection.unregister("unreadable_stream")
        return "from unreadable"

    @cached_property
    def _rejected(self) -> IO[bytes]:
        return TemporaryFile(dir=self._lake.scratch)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            self._lake.scratch.mkdir(exist_ok=True)
            for delivery, days in self._days.items():
                try:
                    with self._lake.storage.temporary_path() as workspace:
                        yield from self._read(self._locate(delivery, workspace), delivery, days)
                except BadFile as problem:
                    self._report_file(delivery, problem, Severity.ERROR)
            self._report_rows()
        except Exception as error:
            self.failure = error
            raise

    def _read(self, path: Path, delivery: Delivery, days: list[date]) -> Iterator[pa.RecordBatch]:
        next_id, last_day = delivery.id * RECORDS_PER_DELIVERY + 1, None
        unknown: dict[str, None] = {}
        for rows in self._reader.read(path, delivery.file, max(days), unknown):
            split = self._source.contract.split_by
            on = self._own_days(rows, split, last_day) if split else pa.repeat(pa.scalar(days[0]), rows.size)
            arrays = [*rows.columns.values(), on, pa.arange(next_id, next_id + rows.size)]
            batch = pa.record_batch(arrays, schema=self._schema)
            wanted = None if self._every_day or not split else set(days)
            for counted in (
                pc.value_counts(on).to_pylist() if split else [{"values": days[0], "counts": rows.size}]
            ):
                self._tallies[counted["values"]].records += counted["counts"]
            if rows.refused:
                batch = self._set_aside(batch, rows.refused, wanted)
            if rows.erased:
                self.erased.update(on.take(list(rows.erased)).to_pylist())
                blank = pa.array([next_id + position for position in rows.erased])
                batch = batch.filter(pc.invert(pc.is_in(batch[ROW_ID], blank)))
            yield batch if wanted is None else batch.filter(pc.is_in(batch[DAY], pa.array(days)))
            next_id, last_day = next_id + rows.size, on[-1]
        for title in list(unknown)[:_UNKNOWN_COLUMNS_NAMED]:
            note = f"has a column '{title}' that the contract lacks. Add it and rerun to load it"
            self._report_file(delivery, BadFile("unknown_column", note, title), Severity.WARNING)

    def _own_days(self, rows: RecordBatch, column: str, previous: pa.Scalar | None) -> pa.Array:
        """Return each row's day under `day_from`. A row with none is refused, and filed under its neighbour's day."""
        days = days_of(rows.columns[column], self._timezone)
        if rows.erased:
            days = pc.coalesce(days, pa.array(map(rows.erased.get, range(rows.size)), pa.date32()))
        for position in set(pc.indices_nonzero(days.is_null()).to_pylist()).difference(rows.erased):
            rows.refused.setdefault(
                position, RefusedRecord([(column, f"{column} is missing, so the row has no day")], {})
            )
        days = pc.fill_null_forward(days)
        days = pc.fill_null_backward(days) if previous is None else days.fill_null(previous)
        if days.null_count:
            why = rows.refused[min(rows.refused)].reasons[0][1] if rows.refused else f"{column} is missing"
            raise BadFile("day_from", f"cannot be split into days: {why}", column)
        return days

    def _set_aside(
        self, batch: pa.RecordBatch, refused: Mapping[int, RefusedRecord], wanted: set[date] | None
    ) -> pa.RecordBatch:
        days, first_id = batch[DAY].to_pylist(), batch[ROW_ID][0].as_py()
        positions = [position for position in sorted(refused) if wanted is None or days[position] in wanted]
        for position in positions:
            tally = self._tallies[days[position]]
            if refused[position].was_told:
                tally.rejected.append(first_id + position)
                continue
            for key in refused[position].reasons:
                tally.rows[key] += 1
                given = refused[position].unparsed.get(key[0] or "")
                if isinstance(given, str) and NULL_MARKER.fullmatch(given.strip()):
                    tally.markers[key].add(given.strip())
                if tally.rows[key] <= SAMPLE_SIZE:
                    tally.row_ids[key].append(first_id + position)
        if not positions:
            return batch
        reasons = ["; ".join(reason for _, reason in refused[position].reasons) for position in positions]
        rejected = batch.take(positions).append_column(REASON, reasons)
        rejected = rejected.append_column(UNPARSED, [_unparsed(refused[position]) for position in positions])
        self._writer = self._writer or pa.ipc.new_stream(self._rejected, rejected.schema)
        self._writer.write_batch(rejected)
        return batch.filter(pc.invert(pc.is_in(batch[ROW_ID], rejected[ROW_ID])))

    def _report_file(self, delivery: Delivery, problem: BadFile, severity: Severity) -> None:
        check = Check(self._source.table.name, problem.column, problem.check, severity)
        message = f"{PurePosixPath(delivery.file).name} {problem}"
        approvable = severity is Severity.WARNING
        self.findings += (Finding(check, message, day, approvable=approvable) for day in self._days[delivery])

    def _report_rows(self) -> None:
        for day, tally in self._tallies.items():
            if tally.rejected:
                check = Check(self._source.table.name, None, REJECTED, Severity.WARNING)
                message = f"{len(tally.rejected):,} of {count(tally.records, 'pushed line')} had been rejected on arrival"
                sample = tuple(tally.rejected[:SAMPLE_SIZE])
                self.findings.append(Finding(check, message, day, len(tally.rejected), row_ids=sample))
            for (column, reason), rows in tally.rows.items():
                check = Check(
                    self._source.table.name, column, "type" if column else "format", Severity.ERROR, reason
                )
                message = f"in {rows:,} of {count(tally.records, 'row')}, {reason}"
                if column:
                    message += contract_fix(self._source, column, reason, tally.markers[column, reason])
                self.findings.append(
                    Finding(check, message, day, rows, row_ids=tuple(tally.row_ids[column, reason]))
                )
