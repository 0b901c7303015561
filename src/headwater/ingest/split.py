"""What a file of many days holds for each of them, so that a longer history rebuilds only what differs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import duckdb

from headwater.ingest.load import Load
from headwater.lake.duck import quote
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.project.contracts import Source
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY
from headwater.state.deliveries import Delivery
from headwater.state.documents import remembered


@dataclass(frozen=True)
class Contents:
    readable: bool = True
    days: dict[date, tuple[int, int]] = field(
        default_factory=dict
    )  # each day's rows, and the sum of their hashes


def contents_of(
    lake: Lake, source: Source, timezone: str, delivery: Delivery, local: Path | None = None
) -> Contents:
    key = digest("days", delivery.sha256, sorted(source.table.code.items()))
    return remembered(lake.database, Contents, key, lambda: _read(lake, source, timezone, delivery, local))


def rows_lacking(
    lake: Lake,
    source: Source,
    timezone: str,
    day: date,
    earlier: Delivery,
    exports: Mapping[Delivery, Path | None],
) -> int:
    """Count the rows that an earlier export has for a day and no later one has, matching by key if there is one.

    `exports` gives a local copy of each later export that the lake does not have yet.
    """
    columns = ", ".join(map(quote, source.contract.key or source.contract.columns))

    def work_out() -> int:
        with lake.connect() as connection:
            connection.execute("create temp table seen (is_earlier boolean, day date, hash ubigint)")
            for delivery, local in {earlier: None, **exports}.items():
                load = Load(lake, source, timezone, {date.min: [delivery]}, every_day=True, local=local)
                hashes = f"select ?, {DAY}, hash(row({columns})::varchar) from ({load.query(connection)})"
                try:
                    connection.execute(f"insert into seen {hashes}", [delivery is earlier])
                except duckdb.Error as error:
                    raise load.failure or error from None
                load.rejected_rows(connection)  # closes its scratch file
            lacking = "select hash from seen where is_earlier and day = ? except all select hash from seen where not is_earlier"
            return int(connection.execute(f"select count(*) from ({lacking})", [day]).fetchall()[0][0])

    files = [delivery.sha256 for delivery in (earlier, *exports)]
    key = digest("lacking", day, files, sorted(source.table.code.items()))
    return remembered(lake.database, int, key, work_out)


def _read(lake: Lake, source: Source, timezone: str, delivery: Delivery, local: Path | None) -> Contents:
    # Under the earliest of days, no column with a `since` is missed; each day's own load checks those.
    load = Load(lake, source, timezone, {date.min: [delivery]}, every_day=True, local=local)
    days: dict[date, tuple[int, int]] = {}

    def add(query: str) -> None:
        summary = f"select {DAY}, count(*), sum(hash(row(*columns(* exclude {ROW_ID}))::varchar)) from ({query}) group by 1"
        for day, rows, checksum in connection.execute(summary).fetchall():
            before = days.get(day, (0, 0))
            days[day] = (before[0] + rows, (before[1] + checksum) % 2**63)

    # The sums are stored, and are of text, so an instant must always be spelled alike.
    with lake.connect("UTC") as connection:
        try:
            add(load.query(connection))
        except duckdb.Error as error:
            raise load.failure or error from None
        if rejected := load.rejected_rows(connection):
            add(rejected)
    for day, erased in load.erased.items():
        rows, checksum = days.get(day, (0, 0))
        days[day] = (rows + erased, checksum)
    readable = all(finding.approvable for finding in load.findings)
    return Contents(readable, days if readable else {})
