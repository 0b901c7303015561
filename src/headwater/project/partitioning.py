"""How a table is cut into partitions, and which interval of an input each partition reads."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from headwater.project.days import ALL_DAYS, shift
from headwater.project.intervals import ALWAYS, Interval


@dataclass(frozen=True)
class Window:
    """How far a partition reads, around its own interval, in one stored input."""

    table: str
    back: int | None = None  # how many earlier periods. None means all of them.
    ahead: int = 0  # how many later periods. With -1, it stops where its own interval starts.


class Partitioning(ABC):
    """Maps a table's partitions, each known by its key, to the intervals that they read, and back."""

    @abstractmethod
    def input_interval(self, key: date, window: Window) -> Interval:
        """Return the interval of an input that one partition reads."""

    @abstractmethod
    def output_interval(self, changed: Interval, window: Window) -> Interval:
        """Return the interval of the partitions that read any of this interval of an input."""


@dataclass(frozen=True)
class Unpartitioned(Partitioning):
    """One partition, which stands for all time."""

    KEY: ClassVar[date] = ALL_DAYS

    def input_interval(self, key: date, window: Window) -> Interval:
        # The key sorts after every day, so what comes before it is each dated partition.
        return Interval(end=self.KEY) if window.ahead < 0 else ALWAYS

    def output_interval(self, changed: Interval, window: Window) -> Interval:
        return Interval.of(self.KEY)


@dataclass(frozen=True)
class ByDay(Partitioning):
    """A partition for each day. A dated table may have an unpartitioned version too, which readers are shown."""

    def input_interval(self, key: date, window: Window) -> Interval:
        if key == Unpartitioned.KEY:
            return Unpartitioned().input_interval(key, window)
        last = shift(key, window.ahead)
        if window.back is None:
            return Interval.through(last)
        return Interval.between(shift(key, -window.back), last)

    def output_interval(self, changed: Interval, window: Window) -> Interval:
        start = changed.start and shift(changed.start, -max(window.ahead, 0))
        if changed.end is None or window.back is None:
            return Interval(start)
        return Interval(start, shift(changed.end, window.back))
