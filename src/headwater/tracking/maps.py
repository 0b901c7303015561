"""Row mappings, which say on which earlier rows each row of a result depends."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


class Map(ABC):
    """A mapping from a result's rows to its source's. A subclass's name and fields are stored in provenance files."""

    @abstractmethod
    def back(self, rows: Rows) -> Rows:
        """Return the earlier rows behind these, perhaps with repeats."""

    @abstractmethod
    def forward(self, marked: Mask) -> Mask:
        """Return a mask of the rows that depend on a marked earlier row."""


# Applied from the result towards its source. With no mappings, each row depends on the row in the same position.
Maps = tuple[Map, ...]


@dataclass(frozen=True, eq=False)
class Take(Map):
    """Each row depends on one earlier row, given by position."""

    rows: Rows  # -1 for none

    def back(self, rows: Rows) -> Rows:
        found = self.rows[rows]
        return found[found >= 0]

    def forward(self, marked: Mask) -> Mask:
        return np.append(marked, False)[self.rows]


@dataclass(frozen=True)
class RowSpan(Map):
    """Of `size` rows, the `length` rows from `start` depend on the earlier rows from `offset`, in order."""

    size: int
    start: int
    length: int
    offset: int = 0

    def back(self, rows: Rows) -> Rows:
        return rows[(rows >= self.start) & (rows < self.start + self.length)] - self.start + self.offset

    def forward(self, marked: Mask) -> Mask:
        found = np.zeros(self.size, bool)
        found[self.start : self.start + self.length] = marked[self.offset : self.offset + self.length]
        return found


@dataclass(frozen=True, eq=False)
class Only(Map):
    """The rows whose bit is set depend on the row in the same position, and the others on none."""

    bits: NDArray[np.uint8]

    def back(self, rows: Rows) -> Rows:
        found: Rows = rows[(self.bits[rows >> 3] >> (7 - (rows & 7))) & 1 == 1]
        return found

    def forward(self, marked: Mask) -> Mask:
        found: Mask = marked & np.unpackbits(self.bits, count=len(marked)).view(bool)
        return found


@dataclass(frozen=True)
class Everything(Map):
    """Each of `size` rows depends on all `of` earlier rows."""

    size: int
    of: int

    def back(self, rows: Rows) -> Rows:
        return np.arange(self.of if len(rows) else 0)

    def forward(self, marked: Mask) -> Mask:
        return np.full(self.size, marked.any())


@dataclass(frozen=True, eq=False)
class Groups(Map):
    """Each row is a group, and depends on its members."""

    size: int
    members: Rows  # the group of each earlier row, or -1

    def back(self, rows: Rows) -> Rows:
        return np.flatnonzero(Take(self.members).forward(mask_of(rows, self.size)))

    def forward(self, marked: Mask) -> Mask:
        return mask_of(Take(self.members).back(np.flatnonzero(marked)), self.size)


@dataclass(frozen=True, eq=False)
class Ranges(Map):
    """Each row depends on the earlier rows from its start up to, but not including, its stop."""

    starts: Rows
    stops: Rows

    def back(self, rows: Rows) -> Rows:
        size = int(self.stops.max(initial=0)) + 1
        opened, closed = (np.bincount(ends[rows], minlength=size) for ends in (self.starts, self.stops))
        return np.flatnonzero(np.cumsum(opened - closed))

    def forward(self, marked: Mask) -> Mask:
        before = np.append(0, np.cumsum(marked))
        found: Mask = before[self.stops] > before[self.starts]
        return found


def compact(rows: Any) -> Rows:
    """Return positions as 32-bit integers. Those that pandas left missing become -1."""
    found = np.asarray(rows)
    return (np.nan_to_num(found, nan=-1) if found.dtype.kind == "f" else found).astype(np.int32)


def taking(positions: Any, of: int) -> Maps:
    """Return the smallest mapping that takes these positions from `of` earlier rows."""
    rows = compact(positions)
    if len(rows) and rows[0] >= 0 and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return () if len(rows) == of else (RowSpan(len(rows), 0, len(rows), int(rows[0])),)
    return (Take(rows),)


def only(marked: Mask) -> Maps:
    return (Only(np.packbits(marked)),)


def mask_of(rows: Rows, size: int) -> Mask:
    found = np.zeros(size, bool)
    found[rows] = True
    return found


def back_through(maps: Maps, rows: Rows) -> Rows:
    for each in maps:
        rows = each.back(rows)
    return rows


def forward_through(maps: Maps, marked: Mask) -> Mask:
    for each in reversed(maps):
        marked = each.forward(marked)
    return marked
