"""The part of the lineage graph around some tables, small enough to draw."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from headwater.api.views.reader import Reader
from headwater.lineage.columns import Use
from headwater.lineage.derivations import Derivation, is_own
from headwater.project.intervals import Interval
from headwater.state import day_states, listings

MOST_TABLES = 40
_MOST_NEIGHBOURS = 14  # on each side of one table


@dataclass(frozen=True)
class GraphTable:
    """One node of a drawn lineage graph."""

    name: str
    kind: str  # empty for a dataset that the project does not build
    columns: list[str]
    inputs: list[str]  # of those that are drawn
    more_inputs: int
    more_readers: int


@dataclass(frozen=True)
class Neighbourhood:
    """The tables and column links of a drawn lineage graph."""

    tables: list[GraphTable]
    # An input's table and column, an output's table and column, and the use. No column means its rows.
    links: list[tuple[str, str, str, str | None, Use]]


class NeighbourhoodFinder:
    """Cuts neighbourhoods out of the lineage graph that one person may see."""

    def __init__(self, reader: Reader, day: date | None = None) -> None:
        self._database, self._day = reader.database, day
        self.graph, self._sees = reader.graph, reader.access.sees
        self._made, self._inputs = cache(self._builds), cache(self._inputs_of)
        self._readers = cache(self.graph.readers)

    def around(self, table: str, pinned: Iterable[str] = (), turn: int = 0) -> Neighbourhood:
        """Return the tables upstream and downstream of one, nearest first.

        `pinned` tables are always drawn. Where a table has too many neighbours to draw, each `turn` shows the next
        few.
        """
        return self._drawn(self._reach([(table, -1), (table, 1)], dict.fromkeys([table, *pinned]), turn))

    def of_pipeline(self, pipeline: str) -> Neighbourhood:
        """Return the tables that are connected to those that a pipeline last built."""
        names = [t.table for r in listings.latest_releases(self._database, pipeline, 3) for t in r.tables]
        names += (h.name for a in day_states.unsettled(self._database, pipeline, 1) for h in a.outcome.heads)
        seeds = list(filter(self._sees, dict.fromkeys(names)))[: MOST_TABLES // 2]
        return self._drawn(self._reach([(name, 0) for name in seeds], dict.fromkeys(seeds)))

    def of_tables(self, tables: Sequence[str]) -> Neighbourhood:
        return self._drawn(dict.fromkeys([*filter(self._sees, tables)][:MOST_TABLES]))

    def _reach(self, starts: list[tuple[str, int]], found: dict[str, None], turn: int = 0) -> dict[str, None]:
        """Add tables to `found`, breadth first. A start goes up with -1, down with 1, and both ways with 0."""
        queue, seen = deque(starts), set(starts)
        while queue and len(found) < MOST_TABLES:
            table, way = queue.popleft()
            near = _some(self._inputs(table), turn) if way <= 0 else []
            if way >= 0:
                near += (r for r in _some(self._readers(table), turn) if table in self._inputs(r))
            for name in near:
                if (name, way) not in seen and len(found) < MOST_TABLES:
                    seen.add((name, way))
                    queue.append((name, way))
                    found[name] = None
        return found

    def _drawn(self, names: dict[str, None]) -> Neighbourhood:
        tables = []
        links: dict[tuple[str, str, str, str | None, Use], None] = {}
        for name in names:
            for made in self._made(name):
                for column, found in (*made.lineage.columns.items(), (None, made.lineage.rows)):
                    for link in found:
                        if (source := self.graph.canonical(link.table)) in names and source != name:
                            links[source, link.column, name, column, link.use] = None
        read: dict[str, list[str]] = {}
        for source, column, *_ in links:
            read.setdefault(source, []).append(column)
        for name in names:
            builds, inputs = self._made(name), self._inputs(name)
            columns = [column for made in builds for column in made.lineage.columns] or read.get(name, [])
            tables.append(
                GraphTable(
                    name,
                    builds[-1].materialization if builds and is_own(name) else "",
                    list(dict.fromkeys(columns)),
                    [source for source in inputs if source in names],
                    sum(source not in names for source in inputs),
                    sum(reader not in names for reader in self._readers(name)),
                )
            )
        return Neighbourhood(tables, list(links))

    def _builds(self, table: str) -> list[Derivation]:
        """Return the lineage records to draw a table from.

        The chosen day's own attempt is preferred, since it may be held. A table that was never published has only
        attempts.
        """
        attempts = self.graph.attempts(table, Interval.of(self._day)) if self._day and is_own(table) else []
        found = [made for made in attempts if made.lineage.columns][-1:] or self.graph.writers(
            table, self._day
        )
        return found or self.graph.attempts(table)[-1:]

    def _inputs_of(self, table: str) -> list[str]:
        """Return a table's inputs. A source's files are left out, unless another producer writes them."""
        names = (
            self.graph.canonical(name)
            for made in self._made(table)
            for name in made.inputs
            if made.materialization != "source" or self.graph.writers(name)
        )
        return [name for name in dict.fromkeys(names) if name != table]


def _some(names: list[str], turn: int) -> list[str]:
    """Return the neighbours that are drawn on this turn."""
    start = turn * _MOST_NEIGHBOURS % len(names) if names else 0
    return [*names[start:], *names[:start]][:_MOST_NEIGHBOURS]
