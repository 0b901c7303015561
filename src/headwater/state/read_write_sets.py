"""The partitions that a run read and wrote, which is all that is needed to tell whether two runs conflict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from headwater.project.days import OPEN_START
from headwater.project.intervals import Interval, union

# An interval is stored as its first and last keys.
_Stored = Annotated[
    Interval,
    PlainValidator(lambda ends: Interval.between(*map(date.fromisoformat, ends))),
    PlainSerializer(lambda interval: (interval.first, interval.last), return_type=tuple[date, date]),
]
Intervals = dict[str, tuple[_Stored, ...]]  # by table, in order, none touching another

# The interval that stands for a table's existence, columns and SQL. It lies before every real day, so a write of
# all time overlaps it and a write of some days does not. Stored read sets hold this value.
SCHEMA = Interval.of(OPEN_START)


@dataclass(frozen=True)
class ReadWriteSet:
    """The intervals that a run read and wrote, by table. It is stored with the run's release."""

    reads: Intervals = field(default_factory=dict)  # includes all that it wrote
    writes: Intervals = field(default_factory=dict)
    reads_all: bool = False  # it depends on every table, even new ones, as a rollback does

    def conflicts_with(self, other: "ReadWriteSet") -> bool:
        """Return whether this run read what the other writes, and so cannot commit after it. It is not symmetric."""
        if self.reads_all:
            return bool(other.writes)
        return any(
            read.overlaps(written)
            for table, writes in other.writes.items()
            for read in self.reads.get(table, ())
            for written in writes
        )


def joined(*groups: Mapping[str, Iterable[Interval]]) -> Intervals:
    """Return the union of several sets of intervals, by table."""
    tables = sorted({table for group in groups for table in group})
    return {table: union(each for group in groups for each in group.get(table, ())) for table in tables}
