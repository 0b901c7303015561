"""Finds the operations that changed a column's distribution, added the column or removed it."""

from collections.abc import Iterable, Iterator

from headwater.project.errors import UsageError
from headwater.tracking import walks
from headwater.tracking.answers import Block
from headwater.tracking.graph import ColumnVersion, Node, OperationKind
from headwater.tracking.history import OperationHistory
from headwater.tracking.removals import removals
from headwater.tracking.walks import SAME_PLACE


def changes(history: OperationHistory, among: Iterable[Node]) -> Iterator[Block]:
    wanted = {node for node in among if isinstance(node, ColumnVersion)}
    if not any(step.keeps_spreads for step in history.steps):
        raise UsageError("No distributions were measured for this frame. Track it without spreads=False.")
    first = [column for column in wanted if not walks.edges_of(column, SAME_PLACE)]
    gone = removals(history.last, walks.every_row(first, whole=True), whole=True)[0]
    for step in (step for step in history.steps if step.kind is not OperationKind.INPUT):
        for new in (column for column in step.columns if column.step is step and column in wanted):
            olds = [e.source for e in walks.edges_of(new, SAME_PLACE) if isinstance(e.source, ColumnVersion)]
            if new.spread and not (olds and new.spread.is_like(olds[0].spread)):
                yield history.change(step, olds[0] if olds else None, new)
        if removed := {removal.node for removal in gone if removal.step is step}:
            starts = walks.every_row(removed, whole=True)
            later = walks.forward(history.nodes, starts, SAME_PLACE, whole=True).marks
            before = dict.fromkeys(column for parent in step.parents for column in parent.columns)
            yield from (history.change(step, old, None) for old in before if old in later)
