"""Follows marked rows through the graph, in either direction."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush

import numpy as np

from headwater.tracking.graph import ColumnVersion, FrameStep, Node, OperationKind, Role, RowEdge
from headwater.tracking.maps import Mask, back_through, forward_through, mask_of

Marks = Mapping[Node, Mask]

SAME_PLACE = frozenset({Role.KEEP, Role.REPLACE})
FLOW = frozenset({Role.KEEP, Role.VALUE})
CAUSES = FLOW | {Role.CONDITION}
INFLUENCES = CAUSES | {Role.CONTROL}
# All that could change a cell's value, given that its row is there.
DECISIONS = INFLUENCES | {Role.ABSENCE, Role.ORDER}


@dataclass
class Reach:
    """The result of a walk: the marked rows of each node reached, and why they may be a superset."""

    marks: dict[Node, Mask]
    doubts: dict[str, None] = field(default_factory=dict)

    def add(self, edge: RowEdge, node: Node, marked: Mask) -> None:
        self.marks[node] = self.marks[node] | marked if node in self.marks else marked
        if edge.doubt:
            self.doubts[edge.doubt] = None


def edges_of(node: Node, roles: Collection[Role]) -> list[RowEdge]:
    edges = [edge for edge in node.edges if edge.role in roles]
    if roles == DECISIONS:
        # A step is reached for which rows it has, and a sort has no say in that.
        is_sort = isinstance(node, FrameStep) and node.kind is OperationKind.SORT
        return [edge for edge in edges if edge.role is Role.KEEP or not is_sort]
    if Role.CONTROL in roles and isinstance(node, ColumnVersion):  # a cell is there only because its row is
        edges.append(RowEdge(node.step, (), Role.CONTROL))
    return edges


def ancestry(last: FrameStep) -> list[Node]:
    """Return all the nodes that a frame depends on, and the frames in between, oldest first."""
    found, waiting = set[Node](), list[Node]([last])
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += [edge.source for edge in edges_of(node, set(Role))]
            waiting += node.columns if isinstance(node, FrameStep) else ()
    return sorted(found, key=lambda node: node.number)


def back(starts: Marks, roles: Collection[Role], *, whole: bool = False) -> Reach:
    """Follow marked rows back along edges with these roles.

    With `whole`, rows are ignored, and a mark is one flag.
    """
    reach = Reach(dict(starts))
    waiting = [(-node.number, node) for node in starts]
    heapify(waiting)
    while waiting:
        _, node = heappop(waiting)
        rows = np.flatnonzero(reach.marks[node])
        for edge in edges_of(node, roles):
            if len(found := rows if whole else back_through(edge.maps, rows)):
                if edge.source not in reach.marks:
                    heappush(waiting, (-edge.source.number, edge.source))
                reach.add(edge, edge.source, mask_of(found, 1 if whole else edge.source.size))
    return reach


def forward(nodes: Iterable[Node], starts: Marks, roles: Collection[Role], *, whole: bool = False) -> Reach:
    """Follow marked rows forward along edges with these roles.

    `nodes` are those that may be reached, oldest first.
    """
    reach = Reach(dict(starts))
    for node in nodes:
        for edge in edges_of(node, roles):
            if (marked := reach.marks.get(edge.source)) is not None:
                found = marked if whole else forward_through(edge.maps, marked)
                if found.any():
                    reach.add(edge, node, found)
    return reach


def every_row(nodes: Iterable[Node], *, whole: bool = False) -> dict[Node, Mask]:
    return {node: np.ones(1 if whole else node.size, bool) for node in nodes}


def made(node: Node, roles: Collection[Role] = (Role.KEEP,)) -> Mask:
    """Return a mask of the cells or rows that this node creates, as opposed to carrying over."""
    found = np.ones(node.size, bool)
    for edge in edges_of(node, roles):
        found &= ~forward_through(edge.maps, np.ones(edge.source.size, bool))
    return found
