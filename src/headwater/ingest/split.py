"""Summarises, day by day, a file that holds many days, so that a new export rebuilds only the days that differ."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

import duckdb

from headwater.ingest.row_stream import Locate, RowStream
from headwater.lake.duck import quote
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.project.contracts import Source
from headwater.project.days import OPEN_START
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY
from headwater.state.deliveries import Delivery
from headwater.state.documents import remembered


@dataclass(frozen=True)
class Contents:
    """The days that one file has rows for. An unreadable file has none."""

    readable: bool = True
    # Each day's rows, and the sum of their hashes.
    days: dict[date, tuple[int, int]] = field(default_factory=dict)


def contents_of(lake: Lake, source: Source, timezone: str, delivery: Delivery, locate: Locate) -> Contents:
    """Return each day's row count and checksum in a file. The result is cached by the file's hash and the contract."""
    key = digest("days", delivery.sha256, sorted(source.table.code.items()))
    return remembered(lake.database, Contents, key, lambda: _read(lake, source, timezone, delivery, locate))


def rows_lacking(
    lake: Lake,
    source: Source,
    timezone: str,
    day: date,
    earlier: Delivery,
    exports: Sequence[Delivery],
    locate: Locate,
) -> int:
    """Count the rows that an earlier export has for a day and no later one has, matching by key if there is one."""
    columns = ", ".join(map(quote, source.contract.key or source.contract.columns))

    def work_out() -> int:
        with lake.connect() as connection:
            connection.execute("create temp table seen (is_earlier boolean, day date, hash ubigint)")
            for delivery in (earlier, *exports):
                stream = RowStream(lake, source, timezone, {OPEN_START: [delivery]}, locate, every_day=True)
                hashes = f"select ?, {DAY}, hash(row({columns})::varchar) from ({stream.query(connection)})"
                try:
                    connection.execute(f"insert into seen {hashes}", [delivery is earlier])
                except duckdb.Error as error:
                    raise stream.failure or error from None
                stream.rejected_rows(connection)  # closes its scratch file
            lacking = "select hash from seen where is_earlier and day = ? except all select hash from seen where not is_earlier"
            return int(connection.execute(f"select count(*) from ({lacking})", [day]).fetchall()[0][0])

    files = [delivery.sha256 for delivery in (earlier, *exports)]
    key = digest("lacking", day, files, sorted(source.table.code.items()))
    return remembered(lake.database, int, key, work_out)


def _read(lake: Lake, source: Source, timezone: str, delivery: Delivery, locate: Locate) -> Contents:
    # As of `OPEN_START`, no column with a `since` is required. Each day's own load checks those.
    stream = RowStream(lake, source, timezone, {OPEN_START: [delivery]}, locate, every_day=True)
    days: dict[date, tuple[int, int]] = {}

    def add(query: str) -> None:
        summary = f"select {DAY}, count(*), sum(hash(row(*columns(* exclude {ROW_ID}))::varchar)) from ({query}) group by 1"
        for day, rows, checksum in connection.execute(summary).fetchall():
            before = days.get(day, (0, 0))
            days[day] = (before[0] + rows, (before[1] + checksum) % 2**63)

    # The sums are stored, and are of text, so an instant must always be spelled alike.
    with lake.connect("UTC") as connection:
        try:
            add(stream.query(connection))
        except duckdb.Error as error:
            raise stream.failure or error from None
        if rejected := stream.rejected_rows(connection):
            add(rejected)
    for day, erased in stream.erased.items():
        rows, checksum = days.get(day, (0, 0))
        days[day] = (rows + erased, checksum)
    readable = all(finding.approvable for finding in stream.findings)
    return Contents(readable, days if readable else {})
