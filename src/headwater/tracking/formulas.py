"""Where the cells of a live frame, series or scalar come from. Only frames become nodes of the graph."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from headwater.tracking.graph import FrameStep, Node, OperationKind, Role, RowEdge
from headwater.tracking.maps import Everything, Maps, Mask, RowSpan, back_through, only

_PATHS_TO_A_SOURCE = 16


class Formula(NamedTuple):
    """The sources of a column of cells. A scalar's is that of a column with one row."""

    edges: tuple[RowEdge, ...] = ()
    methods: tuple[str, ...] = ()  # what was called on the way
    writes: bool = False  # as opposed to only moving cells about

    @property
    def node(self) -> Node | None:
        """What it is, if it is nothing but a stored node."""
        if len(self.edges) != 1 or self.writes:
            return None
        source, maps, role, _ = self.edges[0]
        return source if role is Role.KEEP and not maps else None

    def through(self, maps: Maps) -> "Formula":
        if not maps:
            return self
        edges = tuple(RowEdge(source, maps + own, role, doubt) for source, own, role, doubt in self.edges)
        return Formula(edges, self.methods, self.writes)

    def cast(self, role: Role) -> "Formula":
        """As an ingredient of something else. No edge gets a stronger role than it had."""
        edges = (RowEdge(source, maps, max(own, role), doubt) for source, maps, own, doubt in self.edges)
        return Formula(tuple(edges), self.methods, self.writes or role is not Role.CONTROL)

    def deciding(self) -> "Formula":
        """As something that has a say in a cell, and is no part of its value."""
        return Formula(self.cast(Role.CONTROL).edges)

    def doubted(self, why: str) -> "Formula":
        return self._replace(edges=tuple(edge._replace(doubt=edge.doubt or why) for edge in self.edges))

    def where(self, marked: Mask) -> "Formula":
        return self.through(only(marked))

    def whole(self, size: int) -> "Formula":
        """A scalar that is worked out from all `size` rows."""
        return self.through((Everything(1, size),)).cast(Role.VALUE)

    def repeated(self, size: int) -> "Formula":
        """A scalar, in each of `size` rows."""
        return self.through((Everything(size, 1),))

    def at(self, row: int) -> "Formula":
        """One cell, as a scalar."""
        live = tuple(edge for edge in self.edges if len(back_through(edge.maps, np.array([row]))))
        return self._replace(edges=live).through((RowSpan(1, 0, 1, row),)).cast(Role.VALUE)

    def bundled(self, size: int) -> "Formula":
        """A series that is worked out from itself again and again would otherwise double its edges each time."""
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
    written = union([new.cast(Role.VALUE), condition.cast(Role.CONDITION)]).where(marked)
    return union([union([old, condition.cast(Role.CONTROL)]).where(~marked), written])


def decided(column: Formula, *deciding: Formula) -> Formula:
    """Return the same cells, with other cells noted as having had a say in them."""
    return union([column, *(each.deciding() for each in deciding if each.edges)])


def stacked(scalars: Sequence[Formula]) -> Formula:
    """A column with one of these in each row."""
    return union(scalar.through((RowSpan(len(scalars), row, 1),)) for row, scalar in enumerate(scalars))


class FrameState(NamedTuple):
    """All that is known of a frame or a series."""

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
        return FrameState(self.size, self.rows, tuple(columns), self.levels, kind)

    def controlled(self, *deciding: Formula) -> "FrameState":
        return self._replace(rows=union([self.rows, *(each.cast(Role.CONTROL) for each in deciding)]))

    def noting(self, role: Role, scalar: Formula) -> "FrameState":
        """Note a scalar that kept rows out (ABSENCE) or put them in order (ORDER). It outlasts any later mapping."""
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
        """The rows, without what `unseen` gives."""
        return self.rows._replace(edges=tuple(edge for edge in self.rows.edges if edge.role <= Role.CONTROL))

    def across(self, maps: Maps, *, ordered: bool = False, size: int | None = None) -> Formula:
        """Return what decides which rows there are to draw on, for `size` cells that draw on them by `maps`."""
        unseen = self.unseen(ordered=ordered).repeated(self.size if size is None else size)
        return union([self.seen.through(maps), unseen]).deciding()

    def extent(self, *, ordered: bool = False) -> Formula:
        """Return the same for a scalar that draws on all rows, as their number does."""
        return self.across((Everything(1, self.size),), ordered=ordered, size=1)

    def whole(self) -> Formula:
        """A scalar that is worked out from all of it."""
        return decided(union([*self.columns, *self.levels]).whole(self.size), self.extent(ordered=True))
