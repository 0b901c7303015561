"""Which input rows are behind a relation's rows, and which of them a column's ids name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class IdOrigin(NamedTuple):
    """One reading of an input's id column. A table that is joined to itself has two."""

    table: str
    column: str
    sides: tuple[int, ...] = ()  # of each join or union since


@dataclass(frozen=True)
class Ids:
    """A value that holds every id that its row has from these origins, and nothing but ids."""

    origins: frozenset[IdOrigin]
    depth: int | None  # 0 for one id and 1 for a list; None for a null, which passes for either

    def on_side(self, side: int) -> "Ids":
        return Ids(on_side(self.origins, side), self.depth)


@dataclass(frozen=True)
class IdTrail:
    origins: frozenset[IdOrigin] = frozenset()
    lost: Mapping[str, str] = field(default_factory=dict)  # why, by table
    conditions: tuple[str, ...] = ()

    @property
    def tables(self) -> set[str]:
        return {origin.table for origin in self.origins} | self.lost.keys()

    def losing(self, tables: Iterable[str], reason: str) -> "IdTrail":
        """A table keeps the first reason that it was given."""
        return replace(self, lost=dict.fromkeys(tables, reason) | dict(self.lost))

    def keeping(self, named: Iterable[IdOrigin], reason: str) -> "IdTrail":
        return self.losing((origin.table for origin in self.origins.difference(named)), reason)

    def noting(self, *conditions: str) -> "IdTrail":
        return replace(self, conditions=tuple(dict.fromkeys((*self.conditions, *conditions))))

    def beside(self, other: "IdTrail") -> "IdTrail":
        both = IdTrail(self.origins | other.origins, {**other.lost, **self.lost}, self.conditions)
        return both.noting(*other.conditions)


def on_side(origins: Iterable[IdOrigin], side: int) -> frozenset[IdOrigin]:
    return frozenset(origin._replace(sides=(*origin.sides, side)) for origin in origins)


def pooled(parts: Iterable[Ids | None], depth: int | None) -> Ids | None:
    """The ids of all the parts, unless one may hold something else."""
    given = list(parts)
    if None in given:
        return None
    return Ids(frozenset(origin for part in given if part for origin in part.origins), depth)
