"""Streams a source's deliveries as typed rows, setting aside those that cannot be read."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import PurePosixPath
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.delimited import DelimitedFile, TextBatch
from headwater.ingest.header import bind_header
from headwater.ingest.problems import BadFile
from headwater.ingest.values import Converter, arrow_type
from headwater.lake.duck import Connection
from headwater.lake.store import Lake
from headwater.project.contracts import Source
from headwater.project.tables import DAY, REASON, ROW_ID, UNPARSED
from headwater.records.deliveries import RECORDS_PER_DELIVERY, Delivery
from headwater.records.findings import SAMPLE_SIZE, Check, Finding, Severity, count

_MALFORMED = "the row has more or fewer fields than the header"


@dataclass
class _Tally:
    """The unreadable rows of one day, by column and reason."""

    records: int = 0
    rows: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    row_ids: dict[tuple[str | None, str], list[int]] = field(default_factory=lambda: defaultdict(list))


class Load:
    """Read `rows()` to its end; then `findings` and `rejected_rows()` are complete."""

    def __init__(
        self, lake: Lake, source: Source, timezone: str, days: Mapping[date, Sequence[Delivery]]
    ) -> None:
        self._lake, self._source, self._timezone, self._days = lake, source, timezone, days
        columns = {name: arrow_type(column) for name, column in source.contract.columns.items()}
        self._schema = pa.schema({**columns, DAY: pa.date32(), ROW_ID: pa.int64()})
        lake.scratch.mkdir(exist_ok=True)
        self._rejected = TemporaryFile(dir=lake.scratch)  # noqa: SIM115
        self._writer: pa.RecordBatchStreamWriter | None = None
        self.findings: list[Finding] = []
        self.failure: Exception | None = None  # DuckDB, which pulls the rows, would lose its type

    def rows(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches())

    def rejected_rows(self, connection: Connection) -> str | None:
        """A query for the rows that were set aside, if any were."""
        with self._rejected:
            if self._writer is None:
                return None
            self._writer.close()
            self._rejected.seek(0)
            connection.register("unreadable_stream", pa.ipc.open_stream(self._rejected))
            connection.execute("create or replace temp table unreadable as from unreadable_stream")
            connection.unregister("unreadable_stream")
        return "from unreadable"

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for day, deliveries in self._days.items():
                tally = _Tally()
                for delivery in deliveries:
                    try:
                        yield from self._read(delivery, tally)
                    except BadFile as problem:
                        self._report_file(delivery, problem, Severity.ERROR)
                self._report_rows(day, tally)
        except Exception as error:
            self.failure = error
            raise

    def _read(self, delivery: Delivery, tally: _Tally) -> Iterator[pa.RecordBatch]:
        contract = self._source.contract
        if delivery.size == 0:
            return
        file = DelimitedFile(self._lake.delivery_path(delivery.sha256), contract)
        binding = bind_header(file.header, contract, delivery.day)
        for title in binding.unknown:
            note = f"has a column '{title}' that the contract lacks. Add it and rerun to load it"
            self._report_file(delivery, BadFile("unknown_column", note, title), Severity.WARNING)
        converter = Converter(contract, self._timezone, semicolons=file.separator == ";")
        next_id = delivery.id * RECORDS_PER_DELIVERY + 1
        for text in file:
            size = len(text.columns[0])
            texts = {name: text.columns[position] for name, position in binding.positions.items()}
            converted = converter.convert(texts)
            values = {name: column.values for name, column in converted.items()}
            values[DAY] = pa.repeat(pa.scalar(delivery.day), size)
            values[ROW_ID] = pa.arange(next_id, next_id + size)
            arrays = [values[f.name] if f.name in values else pa.nulls(size, f.type) for f in self._schema]
            batch = pa.record_batch(arrays, schema=self._schema)
            problems = {name: c.problems for name, c in converted.items() if c.problems is not None}
            yield (
                self._set_aside(batch, text, texts, problems, tally) if problems or text.malformed else batch
            )
            next_id += size
            tally.records += size

    def _set_aside(
        self,
        batch: pa.RecordBatch,
        text: TextBatch,
        texts: Mapping[str, pa.Array],
        problems: Mapping[str, pa.Array],
        tally: _Tally,
    ) -> pa.RecordBatch:
        reasons: dict[int, list[tuple[str | None, str]]] = defaultdict(list)
        unparsed: dict[int, dict[str, object]] = defaultdict(dict)
        for name, column in problems.items():
            at = pc.indices_nonzero(column.is_valid())
            found = (array.to_pylist() for array in (at, column.take(at), texts[name].take(at)))
            for position, reason, value in zip(*found, strict=True):
                reasons[position].append((name, f"{name} {reason}"))
                unparsed[position][name] = value
        for position, fields in text.malformed.items():
            reasons[position], unparsed[position] = [(None, _MALFORMED)], {"fields": fields}
        positions = sorted(reasons)
        first_id = batch[ROW_ID][0].as_py()
        for position in positions:
            for key in reasons[position]:
                tally.rows[key] += 1
                if tally.rows[key] <= SAMPLE_SIZE:
                    tally.row_ids[key].append(first_id + position)
        rejected = batch.take(positions)
        rejected = rejected.append_column(REASON, ["; ".join(r for _, r in reasons[p]) for p in positions])
        rejected = rejected.append_column(
            UNPARSED, [json.dumps(unparsed[p], ensure_ascii=False) for p in positions]
        )
        self._writer = self._writer or pa.ipc.new_stream(self._rejected, rejected.schema)
        self._writer.write_batch(rejected)
        return batch.filter(pc.invert(pc.is_in(batch[ROW_ID], rejected[ROW_ID])))

    def _report_file(self, delivery: Delivery, problem: BadFile, severity: Severity) -> None:
        check = Check(self._source.table.name, problem.column, problem.check, severity)
        message = f"{PurePosixPath(delivery.file).name} {problem}"
        self.findings.append(Finding(check, message, delivery.day, approvable=severity is Severity.WARNING))

    def _report_rows(self, day: date, tally: _Tally) -> None:
        for (column, reason), rows in tally.rows.items():
            check = Check(
                self._source.table.name, column, "type" if column else "format", Severity.ERROR, reason
            )
            message = f"in {rows:,} of {count(tally.records, 'row')}, {reason}"
            self.findings.append(
                Finding(check, message, day, rows, row_ids=tuple(tally.row_ids[column, reason]))
            )
