"""Compares two versions of a table's partitions by checksums and sums, with one scan of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from headwater.lake import duck
from headwater.lake.schemas import is_number
from headwater.lake.store import Lake
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY
from headwater.state.partitions import Partition


@dataclass(frozen=True)
class ColumnChange:
    """A column whose values differ between two versions."""

    column: str
    # Its sum over the days that changed, for a column of numbers.
    before: int | float | Decimal | None
    after: int | float | Decimal | None


@dataclass(frozen=True)
class Comparison:
    """How a rebuilt table differs from its earlier version. The counts of rows cover only the changed days."""

    table: str
    identical: tuple[date, ...]
    changed: tuple[date, ...]  # leaves out the days on which only row ids differ
    rows_before: int | None  # None if its old files are damaged, or its days no longer match
    rows_after: int
    columns: tuple[ColumnChange, ...]


@dataclass(frozen=True)
class _Summary:
    rows: int = 0
    checksum: object = None
    values: object = None  # the checksum without row ids
    columns: dict[str, tuple[object, Any]] | None = None  # a checksum and a sum

    def of(self, column: str) -> tuple[object, Any]:
        return (self.columns or {}).get(column, (None, None))


def compare(
    lake: Lake, connection: duck.Connection, before: Sequence[Partition], after: Sequence[Partition]
) -> Comparison:
    """Compare two versions of a table.

    For a daily table, the days in `after` are compared. For any other, each side is one partition.
    """
    was, now = (_summarise(lake, connection, partitions) for partitions in (before, after))
    pairs = {
        partition.day: (was.get(partition.day, _Summary()), now.get(partition.day, _Summary()))
        for partition in after
    }
    changed = {day: (a, b) for day, (a, b) in pairs.items() if a.values != b.values}
    columns = []
    for name in dict.fromkeys(
        name for partition in (*after, *before) for name in lake.schema(partition.schema).names
    ):
        if name not in (DAY, *ID_COLUMNS) and any(
            a.of(name)[0] != b.of(name)[0] for a, b in changed.values()
        ):
            sums = (
                [s for pair in changed.values() if (s := pair[side].of(name)[1]) is not None]
                for side in (0, 1)
            )
            columns.append(ColumnChange(name, *(sum(found) if found else None for found in sums)))
    return Comparison(
        after[0].table,
        tuple(day for day, (a, b) in pairs.items() if a.checksum == b.checksum),
        tuple(changed),
        sum(a.rows for a, _ in changed.values()),
        sum(b.rows for _, b in changed.values()),
        tuple(columns),
    )


def _summarise(
    lake: Lake, connection: duck.Connection, partitions: Sequence[Partition]
) -> dict[date, _Summary]:
    found = {}
    for key in {partition.schema for partition in partitions}:
        schema, alike = lake.schema(key), [partition for partition in partitions if partition.schema == key]
        names = [duck.quote(name) for name in schema.names]
        summed = {f.name for f in schema.fields if is_number(f.type)}.difference(*(p.private for p in alike))
        sums = [f"sum({duck.quote(name)})" if name in summed else "null" for name in schema.names]
        checksums = [
            names,
            [duck.quote(name) for name in schema.names if name not in ID_COLUMNS] or ["0"],
            *([name] for name in names),
        ]
        day = DAY if len(partitions) > 1 else f"date '{partitions[0].day}'"
        selected = [f"{day}::varchar", "count(*)", *map(duck.checksum, checksums), *sums]
        query = f"select {', '.join(selected)} from ({lake.select(alike, schema)}) group by 1"
        for on, rows, whole, values, *rest in connection.execute(query).fetchall():
            columns = dict(
                zip(schema.names, zip(rest[: len(names)], rest[len(names) :], strict=True), strict=True)
            )
            found[date.fromisoformat(on)] = _Summary(rows, whole, values, columns)
    return found
