"""Tracks row ids through a plan: which inputs feed a relation, and whose ids each column still holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class IdOrigin(NamedTuple):
    """One read of an input's id column. A table that is joined to itself has two."""

    table: str
    column: str
    sides: tuple[int, ...] = ()  # the side that it took in each later join or union


@dataclass(frozen=True)
class Ids:
    """Marks a value that holds all of its row's ids from these origins, and nothing else."""

    origins: frozenset[IdOrigin]
    depth: int | None  # 0 for one id and 1 for a list; None for a null, which passes for either

    def on_side(self, side: int) -> "Ids":
        return Ids(on_side(self.origins, side), self.depth)


@dataclass(frozen=True)
class IdTrail:
    """The id columns that feed a relation, the inputs whose ids it has lost, and the steps that drop rows."""

    origins: frozenset[IdOrigin] = frozenset()
    lost: Mapping[str, str] = field(default_factory=dict)  # why, by table
    conditions: tuple[str, ...] = ()

    @property
    def tables(self) -> set[str]:
        return {origin.table for origin in self.origins} | self.lost.keys()

    def losing(self, tables: Iterable[str], reason: str) -> "IdTrail":
        """Return the trail with these tables' ids lost. A table that was already lost keeps its first reason."""
        return replace(self, lost=dict.fromkeys(tables, reason) | dict(self.lost))

    def keeping(self, named: Iterable[IdOrigin], reason: str) -> "IdTrail":
        """Return the trail with the ids of every origin lost, except those `named`."""
        return self.losing((origin.table for origin in self.origins.difference(named)), reason)

    def noting(self, *conditions: str) -> "IdTrail":
        """Return the trail with more row-dropping conditions."""
        return replace(self, conditions=tuple(dict.fromkeys((*self.conditions, *conditions))))

    def beside(self, other: "IdTrail") -> "IdTrail":
        """Return the trails of two inputs combined."""
        both = IdTrail(self.origins | other.origins, {**other.lost, **self.lost}, self.conditions)
        return both.noting(*other.conditions)


def on_side(origins: Iterable[IdOrigin], side: int) -> frozenset[IdOrigin]:
    return frozenset(origin._replace(sides=(*origin.sides, side)) for origin in origins)


def pooled(parts: Iterable[Ids | None], depth: int | None) -> Ids | None:
    """Return the union of several values' ids, or None if any of the values may hold something else."""
    given = list(parts)
    if None in given:
        return None
    return Ids(frozenset(origin for part in given if part for origin in part.origins), depth)
