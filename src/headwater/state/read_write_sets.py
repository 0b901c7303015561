"""The partitions that a run read and wrote, which is all that is needed to tell whether two runs conflict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

from headwater.project.days import OPEN_END, OPEN_START

Span = tuple[date, date]  # both ends included, and the days that were absent too
Spans = dict[str, tuple[Span, ...]]  # by table, in order, none touching another

EVERY_DAY: Span = (OPEN_START, OPEN_END)
# The span that stands for a table's existence, columns and SQL. It lies before every real day, so a write of
# EVERY_DAY overlaps it and a write of some days does not. Stored read sets hold this value.
SCHEMA_SPAN: Span = (OPEN_START, OPEN_START)


@dataclass(frozen=True)
class ReadWriteSet:
    """The spans of days that a run read and wrote, by table. It is stored with the run's release."""

    reads: Spans = field(default_factory=dict)  # includes all that it wrote
    writes: Spans = field(default_factory=dict)
    reads_all: bool = False  # it depends on every table, even new ones, as a rollback does

    def conflicts_with(self, other: "ReadWriteSet") -> bool:
        """Return whether this run read what the other writes, and so cannot commit after it. It is not symmetric."""
        if self.reads_all:
            return bool(other.writes)
        return any(_overlap(self.reads.get(table, ()), spans) for table, spans in other.writes.items())


def joined(*groups: Mapping[str, Iterable[Span]]) -> Spans:
    """Return the union of several sets of spans, by table, with overlapping and adjacent spans merged."""
    tables = sorted({table for group in groups for table in group})
    return {table: _join(span for group in groups for span in group.get(table, ())) for table in tables}


def _join(spans: Iterable[Span]) -> tuple[Span, ...]:
    found: list[Span] = []
    for first, last in sorted(span for span in spans if span[0] <= span[1]):
        if found and (first - found[-1][1]).days <= 1:
            found[-1] = (found[-1][0], max(found[-1][1], last))
        else:
            found.append((first, last))
    return tuple(found)


def _overlap(ours: Iterable[Span], theirs: tuple[Span, ...]) -> bool:
    return any(first <= end and start <= last for first, last in ours for start, end in theirs)
