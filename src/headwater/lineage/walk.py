"""Walks the lineage graph upstream or downstream from a dataset or a column."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

from headwater.lineage.columns import Link, Use
from headwater.lineage.derivations import ANY_COLUMN, Derivation
from headwater.lineage.graph import LineageGraph, column_named


class ColumnNode(NamedTuple):
    """A node of the lineage graph: a column, or a table as a whole."""

    table: str
    column: str | None = None  # None for the table's rows, and so for all of it

    def __str__(self) -> str:
        return self.table if self.column is None else f"{self.table}.{self.column}"


@dataclass(frozen=True)
class Edge:
    """A job's use of one node to build another."""

    source: ColumnNode
    target: ColumnNode
    uses: tuple[Use, ...]  # none between whole tables
    job: str

    @property
    def is_direct(self) -> bool:
        return any(use.is_direct for use in self.uses)


@dataclass(frozen=True)
class Lineage:
    """The edges upstream or downstream of `start`, and the other names of the datasets on them."""

    start: ColumnNode
    down: bool
    edges: tuple[Edge, ...]
    aliases: dict[str, list[str]]


def walk(
    graph: LineageGraph, target: str, day: date | None = None, *, down: bool = False, depth: int | None = None
) -> Lineage:
    """Return the lineage of `target`, a DATASET[.COLUMN], breadth first and to at most `depth` edges away."""
    table, column = graph.find(target)
    steps = _Steps(graph, day)
    if column:
        column = column_named(table, column, (c for d in steps.writers(table) for c in d.lineage.columns))
    start = ColumnNode(table, column)
    follow = steps.down if down else steps.up if column else steps.up_by_table
    edges: dict[Edge, None] = {}
    seen, queue = {start}, deque([(start, 0)])
    while queue:
        node, distance = queue.popleft()
        for edge in follow(node) if depth is None or distance < depth else ():
            edges[edge] = None
            if (reached := edge.target if down else edge.source) not in seen:
                seen.add(reached)
                queue.append((reached, distance + 1))
    tables = sorted({node.table for node in seen})
    aliases = {name: others for name in tables if (others := graph.aliases(name)[1:])}
    return Lineage(start, down, tuple(edges), aliases)


class _Steps:
    """Finds the edges next to a node, and caches what it reads from the graph."""

    def __init__(self, graph: LineageGraph, day: date | None) -> None:
        self._graph = graph
        self.writers = cache(lambda table: graph.writers(table, day))
        self._readers = cache(graph.readers)
        self._uses = cache(self._uses_of)
        self._rows = cache(lambda table: [e for d in self.writers(table) for e in self._row_edges(table, d)])

    def up_by_table(self, node: ColumnNode) -> Iterator[Edge]:
        for derivation in self.writers(node.table):
            yield from (
                Edge(ColumnNode(self._graph.canonical(name)), node, (), derivation.job)
                for name in derivation.inputs
            )

    def up(self, node: ColumnNode) -> Iterator[Edge]:
        for derivation in self.writers(node.table):
            columns = derivation.lineage.columns
            for name in columns if node.column == ANY_COLUMN else filter(None, [node.column]):
                yield from self._edges(columns.get(name, ()), node, derivation)
        yield from self._rows(node.table)

    def down(self, node: ColumnNode) -> Iterator[Edge]:
        for reader in self._readers(node.table):
            if node.column is None:
                yield from (edge for edge in self.up_by_table(ColumnNode(reader)) if edge.source == node)
            else:
                yield from self._uses(reader)[node]
                for edge in self._uses(reader)[ColumnNode(node.table, ANY_COLUMN)]:
                    yield Edge(node, edge.target, edge.uses, edge.job)

    def _uses_of(self, reader: str) -> defaultdict[ColumnNode, list[Edge]]:
        found = defaultdict(list)
        for derivation in self.writers(reader):
            for column, links in (*derivation.lineage.columns.items(), (None, derivation.lineage.rows)):
                for edge in self._edges(links, ColumnNode(reader, column), derivation):
                    found[edge.source].append(edge)
        return found

    def _row_edges(self, table: str, derivation: Derivation) -> Iterator[Edge]:
        """Yield the edges into a table's rows. Every input gets one, since its number of rows may matter."""
        yield from self._edges(derivation.lineage.rows, ColumnNode(table), derivation)
        steering = {self._graph.canonical(link.table) for link in derivation.lineage.rows}
        for name in map(self._graph.canonical, derivation.inputs):
            if name not in steering:
                yield Edge(ColumnNode(name), ColumnNode(table), (), derivation.job)

    def _edges(self, links: Iterable[Link], target: ColumnNode, derivation: Derivation) -> Iterator[Edge]:
        uses: dict[ColumnNode, set[Use]] = defaultdict(set)
        for link in links:
            uses[ColumnNode(self._graph.canonical(link.table), link.column)].add(link.use)
        for source, found in uses.items():
            yield Edge(source, target, tuple(use for use in Use if use in found), derivation.job)
