"""The table-days that a run read and wrote, which is all that is needed to tell whether two runs conflict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

Span = tuple[date, date]  # both ends included, and the days that were absent too
Spans = dict[str, tuple[Span, ...]]  # by table, in order, none touching another

EVERY_DAY: Span = (date.min, date.max)
# Stands for a table's existence, columns and SQL: a write of EVERY_DAY meets it, and one of real days does not.
ITS_SHAPE: Span = (date.min, date.min)


@dataclass(frozen=True)
class ReadWriteSet:
    reads: Spans = field(default_factory=dict)  # with all that it wrote
    writes: Spans = field(default_factory=dict)
    reads_all: bool = False  # even tables that are yet to come

    def conflicts_with(self, other: "ReadWriteSet") -> bool:
        """Whether this run cannot come after the other, because it read what the other replaces."""
        if self.reads_all:
            return bool(other.writes)
        return any(_meet(self.reads.get(table, ()), spans) for table, spans in other.writes.items())


def joined(*groups: Mapping[str, Iterable[Span]]) -> Spans:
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


def _meet(ours: Iterable[Span], theirs: tuple[Span, ...]) -> bool:
    return any(first <= end and start <= last for first, last in ours for start, end in theirs)
