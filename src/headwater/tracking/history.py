"""Names the steps behind one frame, and turns marked rows into the entries of an answer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, partial

import numpy as np

from headwater.tracking.answers import Block, Item, SpreadChange
from headwater.tracking.graph import ColumnVersion, FrameStep, Node, OperationKind, Role, Spread
from headwater.tracking.maps import Mask, back_through
from headwater.tracking.operations import Operation, operation_of
from headwater.tracking.prov import Prov
from headwater.tracking.walks import CAUSES, SAME_PLACE, Marks, ancestry, edges_of, made


class OperationHistory:
    """The steps that led to one frame. Inputs go by their names, and operations by their numbers."""

    def __init__(self, last: FrameStep) -> None:
        self.last = last
        self._operations: dict[FrameStep, Operation] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        return ancestry(self.last)

    @cached_property
    def steps(self) -> list[FrameStep]:
        return [node for node in self.nodes if isinstance(node, FrameStep)]

    @cached_property
    def names(self) -> dict[FrameStep, str | int]:
        names, seen = dict[FrameStep, str | int](), Counter[str]()
        for step in self.steps:
            seen[step.name] += 1
            number = seen[step.name]
            names[step] = (step.name if number == 1 else f"{step.name} {number}") if step.name else number
        return names

    def operation(self, step: FrameStep) -> Operation:
        if step not in self._operations:
            self._operations[step] = operation_of(step, int(self.names[step]))
        return self._operations[step]

    def operations(self, steps: Iterable[FrameStep]) -> list[Block]:
        wanted = {step for step in steps if step.kind is not OperationKind.INPUT}
        return [
            Block(self.operation(step), partial(self._export_step, step))
            for step in self.steps
            if step in wanted
        ]

    def begun(self, marks: Marks) -> Iterator[tuple[ColumnVersion, Mask]]:
        """Yield each marked cell once, in the column version that wrote it."""
        for node in self.nodes:
            if isinstance(node, ColumnVersion) and node in marks and (rows := marks[node] & made(node)).any():
                yield node, rows

    def cells(self, column: ColumnVersion, rows: Mask, relation: str = "") -> Block:
        by = None if column.step.kind is OperationKind.INPUT else self.operation(column.step)
        item = Item(self.names[column.step], None, column.name, relation, by)
        return Block(item, partial(self._export_cell, column), np.flatnonzero(rows))

    def removed(self, step: FrameStep, node: Node, rows: Mask | None) -> Block:
        """Return the entries for what a step removed. If `rows` is None, it removed the whole column."""
        home, label = (node.step, node.name) if isinstance(node, ColumnVersion) else (node, None)
        assert isinstance(home, FrameStep)
        what = "column" if rows is None else "cell" if isinstance(node, ColumnVersion) else "row"
        item = Item(self.names[home], None, label, f"removed {what}", self.operation(step))

        def export(prov: Prov, row: int) -> None:
            prov.invalidated(
                self._entity(prov, node, None if rows is None else row), self._activity(prov, step)
            )

        return Block(item, export, None if rows is None else np.flatnonzero(rows))

    def change(self, step: FrameStep, old: ColumnVersion | None, new: ColumnVersion | None) -> Block:
        def export(prov: Prov, _: int) -> None:
            self._relate(prov, step, *(self._measured(prov, each) if each else None for each in (old, new)))

        column = new or old
        assert column
        before, after = (each.spread if each else None for each in (old, new))
        return Block(SpreadChange(self.operation(step), column.name, before, after), export)

    def _measured(self, prov: Prov, column: ColumnVersion) -> str:
        prov.entity(name := self._entity(prov, column), **vars(column.spread or Spread(column.size, 0)))
        return name

    def _relate(self, prov: Prov, step: FrameStep, old: str | None, new: str | None) -> None:
        activity = self._activity(prov, step)
        if new:
            prov.generated(new, activity)
        if old and new:
            prov.used(activity, old)
            prov.derived(new, old, activity)
        elif old:
            prov.invalidated(old, activity)

    def _export_step(self, step: FrameStep, prov: Prov, _: int) -> None:
        operation, activity = self.operation(step), self._activity(prov, step)
        for parent in step.parents:
            self._relate(prov, step, self._entity(prov, parent), self._entity(prov, step))
            for column in (column for column in parent.columns if column.name in operation.removed):
                prov.invalidated(self._entity(prov, column), activity)
        for column in (column for column in step.columns if column.name in operation.changed):
            prov.generated(new := self._entity(prov, column), activity)
            for edge in edges_of(column, CAUSES):
                if isinstance(edge.source, ColumnVersion):
                    self._relate(prov, step, self._entity(prov, edge.source), new)

    def _export_cell(self, column: ColumnVersion, prov: Prov, row: int) -> None:
        cell, step = self._entity(prov, column, row), column.step
        if step.kind is not OperationKind.INPUT:
            self._relate(prov, step, None, cell)
            for source, at in _sources(column, row, CAUSES):
                self._relate(prov, step, self._entity(prov, source, at), cell)
            if step.kind is not OperationKind.AGGREGATE:
                for source, at in _sources(column, row, SAME_PLACE):
                    self._relate(prov, step, self._entity(prov, source, at), None)

    def _entity(self, prov: Prov, node: Node, row: int | None = None) -> str:
        step = node.step if isinstance(node, ColumnVersion) else node
        assert isinstance(step, FrameStep)
        label = str(node.name) if isinstance(node, ColumnVersion) else None
        parts = ["frame", self.names[step], *(() if label is None else ("column", label))]
        name = "/".join(map(str, [*parts, *(() if row is None else ("row", row))]))
        prov.entity(name, frame=self.names[step], column=label, row=row)
        return name

    def _activity(self, prov: Prov, step: FrameStep) -> str:
        operation = self.operation(step)
        name = f"operation/{operation.number}"
        prov.activity(name, label=str(operation), kind=str(step.kind), code=step.code or None)
        return name


def _sources(node: Node, row: int, roles: frozenset[Role]) -> Iterator[tuple[ColumnVersion, int]]:
    """Yield the cells that a cell was directly made from, each in the column version that wrote it."""
    waiting = [(e.source, back_through(e.maps, np.array([row]))) for e in edges_of(node, roles)]
    while waiting:
        source, rows = waiting.pop()
        if len(rows):
            onward = edges_of(source, [Role.KEEP] if isinstance(source, ColumnVersion) else roles)
            waiting += [(edge.source, back_through(edge.maps, rows)) for edge in onward]
            if isinstance(source, ColumnVersion):
                own = rows[made(source)[rows]] if onward else rows
                yield from ((source, int(at)) for at in np.unique(own))
