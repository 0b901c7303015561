"""Finds the operation that removed a row, a column or a cell."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from headwater.tracking.graph import FrameStep, Node, Role
from headwater.tracking.maps import Mask, back_through
from headwater.tracking.walks import SAME_PLACE, Marks, back, edges_of, every_row


class Removal(NamedTuple):
    """The rows or cells of `node` that `step` removed."""

    step: FrameStep
    node: Node
    rows: Mask


def removals(last: FrameStep, asked: Marks, *, whole: bool = False) -> tuple[list[Removal], dict[str, None]]:
    """Return the removals of the marked rows or cells, and any doubts about those that remain.

    What one branch drops and another keeps is not removed. What all branches drop was removed by the last of them.
    """
    of_rows = all(isinstance(node, FrameStep) for node in asked)

    def parts(step: FrameStep) -> Sequence[Node]:
        return (step,) if of_rows else step.columns

    alive = back(every_row(parts(last), whole=whole), SAME_PLACE, whole=whole)
    lost = {node: rows & ~alive.marks[node] if node in alive.marks else rows for node, rows in asked.items()}
    found = []
    for step in _trunk(last):
        before = [node for parent in step.parents for node in parts(parent)]
        dropped = _dropped(before, parts(step), whole=whole)
        for node, rows in back(dropped, SAME_PLACE, whole=whole).marks.items():
            if node in lost and (gone := rows & lost[node]).any():
                lost[node] = lost[node] & ~gone
                found.append(Removal(step, node, gone))
    return sorted(found, key=lambda removal: (removal.step.number, removal.node.number)), alive.doubts


def _trunk(last: FrameStep) -> Iterator[FrameStep]:
    """Return the steps whose rows lead to those of `last`, newest first."""
    found = back(every_row([last], whole=True), [Role.KEEP], whole=True).marks
    return (node for node in sorted(found, key=lambda node: -node.number) if isinstance(node, FrameStep))


def _dropped(before: Sequence[Node], after: Sequence[Node], *, whole: bool) -> Marks:
    shared = set(before) & set(after)
    dropped = every_row((node for node in before if node not in shared), whole=whole)
    for node in (node for node in after if node not in shared):
        for edge in edges_of(node, SAME_PLACE):
            if edge.source in dropped:
                dropped[edge.source][0 if whole else back_through(edge.maps, np.arange(node.size))] = False
    return {node: rows for node, rows in dropped.items() if rows.any()}
