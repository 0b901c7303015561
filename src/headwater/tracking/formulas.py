"""Formulas, which say where the cells of a frame, series or scalar in memory come from.

Only frames become nodes of the graph. A series or scalar just carries its formula.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from headwater.tracking.graph import FrameStep, Node, OperationKind, Role, RowEdge
from headwater.tracking.maps import Everything, Maps, Mask, RowSpan, back_through, only

_PATHS_TO_A_SOURCE = 16


class Formula(NamedTuple):
    """The sources of a column of cells. A scalar is treated as a column with one row."""

    edges: tuple[RowEdge, ...] = ()
    methods: tuple[str, ...] = ()  # what was called on the way
    writes: bool = False  # whether it computes new values, as opposed to only moving cells

    @property
    def node(self) -> Node | None:
        """The graph node that this is an unchanged copy of, if any."""
        if len(self.edges) != 1 or self.writes:
            return None
        source, maps, role, _ = self.edges[0]
        return source if role is Role.KEEP and not maps else None

    def through(self, maps: Maps) -> "Formula":
        """Return the formula after a row mapping."""
        if not maps:
            return self
        edges = tuple(RowEdge(source, maps + own, role, doubt) for source, own, role, doubt in self.edges)
        return Formula(edges, self.methods, self.writes)

    def cast(self, role: Role) -> "Formula":
        """Return the formula as an input, in `role`, of something else. No edge gets a stronger role than it had."""
        edges = (RowEdge(source, maps, max(own, role), doubt) for source, maps, own, doubt in self.edges)
        return Formula(tuple(edges), self.methods, self.writes or role is not Role.CONTROL)

    def deciding(self) -> "Formula":
        """Return the formula as something that influences a cell, but is no part of its value."""
        return Formula(self.cast(Role.CONTROL).edges)

    def doubted(self, why: str) -> "Formula":
        """Return the formula marked as a superset, for this reason."""
        return self._replace(edges=tuple(edge._replace(doubt=edge.doubt or why) for edge in self.edges))

    def where(self, marked: Mask) -> "Formula":
        return self.through(only(marked))

    def whole(self, size: int) -> "Formula":
        """Return the formula of a scalar that is computed from all `size` rows."""
        return self.through((Everything(1, size),)).cast(Role.VALUE)

    def repeated(self, size: int) -> "Formula":
        """Return this scalar's formula, repeated for each of `size` rows."""
        return self.through((Everything(size, 1),))

    def at(self, row: int) -> "Formula":
        """Return the formula of one cell, as a scalar."""
        live = tuple(edge for edge in self.edges if len(back_through(edge.maps, np.array([row]))))
        return self._replace(edges=live).through((RowSpan(1, 0, 1, row),)).cast(Role.VALUE)

    def bundled(self, size: int) -> "Formula":
        """Gather many edges into one node.

        A series computed from itself in a loop would double its edges each time.
        """
        if len(self.edges) <= _PATHS_TO_A_SOURCE * len({edge.source for edge in self.edges}):
            return self
        kept = [edge for edge in self.edges if edge.role is Role.KEEP]
        others = Node(size, (edge for edge in self.edges if edge.role is not Role.KEEP))
        return self._replace(edges=(*kept, RowEdge(others, (), Role.VALUE)))

    def named(self, method: str) -> "Formula":
        return self if method in self.methods else Formula(self.edges, (*self.methods, method), self.writes)


NOTHING = Formula()
CONSTANT = Formula(writes=True)


def reading(node: Node) -> Formula:
    return Formula((RowEdge(node, (), Role.KEEP),))


def union(formulas: Iterable[Formula]) -> Formula:
    found = list(formulas)
    if len(found) == 1:
        return found[0]
    return Formula(
        tuple(dict.fromkeys(edge for formula in found for edge in formula.edges)),
        tuple(dict.fromkeys(method for formula in found for method in formula.methods)),
        any(formula.writes for formula in found),
    )


def computed(*ingredients: Formula) -> Formula:
    return union(ingredients).cast(Role.VALUE)


def overwritten(old: Formula, marked: Mask, new: Formula, condition: Formula = NOTHING) -> Formula:
    """Return the formula of a column whose `marked` cells were replaced with `new`, as chosen by `condition`."""
    written = union([new.cast(Role.VALUE), condition.cast(Role.CONDITION)]).where(marked)
    return union([union([old, condition.cast(Role.CONTROL)]).where(~marked), written])


def decided(column: Formula, *deciding: Formula) -> Formula:
    """Return a column's formula, with other cells added as having influenced it."""
    return union([column, *(each.deciding() for each in deciding if each.edges)])


def stacked(scalars: Sequence[Formula]) -> Formula:
    """Return the formula of a column that has one of these scalars in each row."""
    return union(scalar.through((RowSpan(len(scalars), row, 1),)) for row, scalar in enumerate(scalars))


class FrameState(NamedTuple):
    """The provenance of a frame or series: a formula for its rows, each column and each index level."""

    size: int
    rows: Formula
    columns: tuple[Formula, ...]
    levels: tuple[Formula, ...]  # of its index
    kind: OperationKind = OperationKind.TRANSFORM  # of the operation that made it

    def through(self, maps: Maps, size: int) -> "FrameState":
        if not maps:
            return self
        columns, levels = (tuple(f.through(maps) for f in part) for part in (self.columns, self.levels))
        return FrameState(size, self.rows.through(maps), columns, levels, self.kind)

    def having(
        self, columns: Iterable[Formula], kind: OperationKind = OperationKind.TRANSFORM
    ) -> "FrameState":
        """Return the state with other columns, and the same rows."""
        return FrameState(self.size, self.rows, tuple(columns), self.levels, kind)

    def controlled(self, *deciding: Formula) -> "FrameState":
        """Return the state with cells added that decided which rows it has."""
        return self._replace(rows=union([self.rows, *(each.cast(Role.CONTROL) for each in deciding)]))

    def noting(self, role: Role, scalar: Formula) -> "FrameState":
        """Record a scalar that kept rows out (ABSENCE) or ordered them (ORDER).

        Later row mappings do not remove it.
        """
        if not scalar.edges:
            return self
        edge = RowEdge(Node(1, scalar.deciding().edges), (), role)
        return self._replace(rows=self.rows._replace(edges=(*self.rows.edges, edge)))

    def unseen(self, *, ordered: bool = False) -> Formula:
        """Return, as a scalar, what has kept rows out and, if `ordered`, what has put the others in order."""
        steps = (e.source for e in self.rows.edges if e.role is Role.KEEP and isinstance(e.source, FrameStep))
        edges = (*self.rows.edges, *(edge for step in steps for edge in step.unseen))
        roles = (Role.ABSENCE, Role.ORDER) if ordered else (Role.ABSENCE,)
        return Formula(tuple(dict.fromkeys(RowEdge(e.source, (), e.role) for e in edges if e.role in roles)))

    @property
    def seen(self) -> Formula:
        """The formula of the rows, without the ABSENCE and ORDER edges that `unseen` returns."""
        return self.rows._replace(edges=tuple(edge for edge in self.rows.edges if edge.role <= Role.CONTROL))

    def across(self, maps: Maps, *, ordered: bool = False, size: int | None = None) -> Formula:
        """Return what decides which rows exist to be read, for `size` cells that read rows through `maps`."""
        unseen = self.unseen(ordered=ordered).repeated(self.size if size is None else size)
        return union([self.seen.through(maps), unseen]).deciding()

    def extent(self, *, ordered: bool = False) -> Formula:
        """Return what decides which rows exist, for a scalar that depends on all of them, such as their count."""
        return self.across((Everything(1, self.size),), ordered=ordered, size=1)

    def whole(self) -> Formula:
        """Return the formula of a scalar that is computed from the whole frame."""
        return decided(union([*self.columns, *self.levels]).whole(self.size), self.extent(ordered=True))
