"""Describes a step of the graph for users."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from headwater.project.phrases import some
from headwater.tracking.graph import ColumnVersion, FrameStep, Node, OperationKind, Role
from headwater.tracking.walks import SAME_PLACE, edges_of, made

# These give each column new rows. They may pad with nulls, but are not described as changing a column.
_CARRYING = (OperationKind.JOIN, OperationKind.APPEND, OperationKind.SELECT_ROWS, OperationKind.SORT)


@dataclass(frozen=True)
class Operation:
    """One operation on a tracked frame: its kind, the columns that it touched, and its line of code."""

    number: int
    kind: OperationKind
    methods: tuple[str, ...]
    used: tuple[Hashable, ...]  # the columns that it read
    changed: tuple[Hashable, ...]  # those that it added, renamed or wrote cells of
    removed: tuple[Hashable, ...]
    rows_before: int
    rows: int
    code: str

    def __str__(self) -> str:
        others = [name for name in self.used if name not in self.changed]
        parts = [str(self.kind), some(() if self.kind in _CARRYING else self.changed)]
        if others:
            parts.append(f"{'by' if self.kind in _CARRYING else 'from'} {some(others)}")
        if self.removed and self.kind is OperationKind.SELECT_COLUMNS:
            parts.append(f"without {some(self.removed)}")
        if self.methods:
            parts.append(f"({', '.join(self.methods)})")
        return " ".join(filter(None, parts))


def is_changed(column: ColumnVersion) -> bool:
    """Return whether the step that made this column version added it, renamed it or wrote any of its cells."""
    before = [edge.source for edge in edges_of(column, SAME_PLACE) if isinstance(edge.source, ColumnVersion)]
    return all(old.name != column.name for old in before) or bool(made(column).any())


def operation_of(step: FrameStep, number: int) -> Operation:
    own = [column for column in step.columns if column.step is step]
    changed = [column for column in own if is_changed(column)]
    carried = {*step.columns, *(edge.source for column in own for edge in edges_of(column, SAME_PLACE))}
    present = {column.name for column in step.columns}
    before = (column for parent in step.parents for column in parent.columns)
    read = (edge for node in (step, *changed) for edge in node.edges if edge.role >= Role.VALUE)
    return Operation(
        number,
        step.kind,
        step.methods,
        _names(edge.source for edge in read),
        _names(changed),
        _names(column for column in before if column not in carried and column.name not in present),
        step.parents[0].size if step.parents else 0,
        step.size,
        step.code,
    )


def _names(nodes: Iterable[Node]) -> tuple[Hashable, ...]:
    return tuple(dict.fromkeys(node.name for node in nodes if isinstance(node, ColumnVersion)))
