"""Half-open intervals of time, in which partitions are looked up, read and written."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Self

from headwater.project.days import OPEN_END, OPEN_START, shift


@dataclass(frozen=True, slots=True)
class Interval:
    """The time from `start` up to, but not including, `end`. None leaves that side unbounded.

    The database knows a partition by a key, and an interval by the `first` and `last` keys that it can hold.
    """

    start: date | None = None
    end: date | None = None

    @classmethod
    def between(cls, first: date, last: date) -> Self:
        """Return the interval that holds the keys from `first` to `last`, both included."""
        return cls(None if first == OPEN_START else first, None if last == OPEN_END else shift(last, 1))

    @classmethod
    def of(cls, key: date) -> Self:
        """Return the interval that holds one key."""
        return cls.between(key, key)

    @classmethod
    def through(cls, last: date) -> Self:
        """Return the interval that holds `last` and every key before it."""
        return cls.between(OPEN_START, last)

    @classmethod
    def spanning(cls, keys: Collection[date]) -> Self:
        """Return the shortest interval that holds all these keys, of which there must be one."""
        return cls.between(min(keys), max(keys))

    @property
    def first(self) -> date:
        return self.start or OPEN_START

    @property
    def last(self) -> date:
        return shift(self.end, -1) if self.end else OPEN_END

    def __contains__(self, key: date) -> bool:
        return self.first <= key <= self.last

    def covers(self, other: Self) -> bool:
        return self.first <= other.first and other.last <= self.last

    def overlaps(self, other: Self) -> bool:
        return self.first <= other.last and other.first <= self.last

    def among(self, keys: list[date]) -> list[date]:
        """Return those of the sorted keys that it holds."""
        return keys[bisect_left(keys, self.first) : bisect_right(keys, self.last)]


ALWAYS = Interval()


def union(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """Return the fewest intervals that hold the same time, in order."""
    found: list[tuple[date, date]] = []
    for first, last in sorted((each.first, each.last) for each in intervals):
        if first > last:
            continue
        if found and (first - found[-1][1]).days <= 1:
            found[-1] = (found[-1][0], max(found[-1][1], last))
        else:
            found.append((first, last))
    return tuple(Interval.between(*ends) for ends in found)
