"""The provenance graph: a node for each operation and each column that it made, joined by row mappings."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from itertools import count
from math import isclose
from typing import NamedTuple

from headwater.tracking.maps import Maps

_NUMBERS = count()


class Role(IntEnum):
    """How an edge's source affects its target, strongest first. The numbers are stored in provenance files."""

    KEEP = 0  # it is the same cell, or the same row
    REPLACE = 1  # it takes that cell's place
    VALUE = 2  # it was worked out from that cell
    CONDITION = 3  # that cell chose what was written
    CONTROL = (
        4  # that cell or row decided that the row is there, which cells were used, or that one was left alone
    )
    ABSENCE = 5  # that cell kept a row out, which would otherwise have counted
    ORDER = 6  # that cell decided the order of the rows


class OperationKind(StrEnum):
    """The kind of an operation, as answers show it."""

    INPUT = "input"
    SELECT_ROWS = "select rows"
    SELECT_COLUMNS = "select columns"
    SORT = "sort"
    RELABEL = "relabel"
    TRANSFORM = "transform"
    IMPUTE = "impute"
    DERIVE = "derive"
    ONE_HOT = "one-hot"
    ADD_ROWS = "add rows"
    JOIN = "join"
    APPEND = "append"
    AGGREGATE = "aggregate"
    UNKNOWN = "unknown"


class RowEdge(NamedTuple):
    """A dependency on an earlier node. `maps` say which of its rows each row depends on."""

    source: "Node"
    maps: Maps
    role: Role
    doubt: str = ""  # why the true sources may be fewer


@dataclass(frozen=True)
class Spread:
    """A column's distribution. Numbers have a mean and deviation, and others a count of distinct values."""

    rows: int
    nulls: int
    distinct: int | None = None
    min: object = None
    max: object = None
    mean: float | None = None
    std: float | None = None

    def is_like(self, other: "Spread | None") -> bool:
        """Return whether two distributions are equal, apart from the rounding of sums taken in another order."""
        return other is not None and all(
            isclose(a, b) if isinstance(a, float) and isinstance(b, float) else a == b
            for a, b in zip(vars(self).values(), vars(other).values(), strict=True)
        )


class Node:
    """A node of the graph, with `size` rows. Its edges lead only to nodes with lower numbers."""

    __slots__ = ("__weakref__", "edges", "number", "size")

    def __init__(self, size: int, edges: Iterable[RowEdge] = ()) -> None:
        self.number, self.size, self.edges = next(_NUMBERS), size, tuple(edges)


class FrameStep(Node):
    """An operation, and the rows of the frame that it gave."""

    __slots__ = ("code", "columns", "keeps_spreads", "kind", "methods", "name", "unseen")

    def __init__(self, size: int, edges: Iterable[RowEdge], kind: OperationKind, name: str = "") -> None:
        super().__init__(size, edges)
        self.kind, self.name, self.code, self.keeps_spreads = kind, name, "", False
        self.methods: tuple[str, ...] = ()
        self.columns: tuple[ColumnVersion, ...] = ()  # its columns, then the index levels that hold data
        self.unseen: tuple[
            RowEdge, ...
        ] = ()  # to scalars, for what has kept rows out of it or put them in order

    @property
    def parents(self) -> list["FrameStep"]:
        kept = (edge.source for edge in self.edges if edge.role is Role.KEEP)
        return [source for source in dict.fromkeys(kept) if isinstance(source, FrameStep)]


class ColumnVersion(Node):
    """One version of a column. Later steps share it for as long as they leave it and its rows alone."""

    __slots__ = ("name", "spread", "step")

    def __init__(self, step: FrameStep, name: Hashable, edges: Iterable[RowEdge] = ()) -> None:
        super().__init__(step.size, edges)
        self.step, self.name = step, name
        self.spread: Spread | None = None
