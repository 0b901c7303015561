"""Turns what an operation did to a frame into a step of the graph."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from headwater._compat.pandas import array_at
from headwater.tracking.callers import calling_line
from headwater.tracking.formulas import NOTHING, Formula, FrameState, reading
from headwater.tracking.graph import ColumnVersion, FrameStep, Node, OperationKind, Role, RowEdge
from headwater.tracking.maps import Mask, only
from headwater.tracking.proxy import labels_of
from headwater.tracking.spreads import spread_of


def begin(data: Any, name: str, *, spreads: bool) -> FrameState:
    """Add an input to the graph, and return its state."""
    step = FrameStep(len(data), (), OperationKind.INPUT, name)
    step.keeps_spreads = spreads
    columns = [ColumnVersion(step, label) for label in labels_of(data)]
    levels = [None if label is None else ColumnVersion(step, label) for label in data.index.names]
    return _finish(step, data, columns, levels)


def commit(state: FrameState, data: Any, method: str, before: tuple[Any, FrameState]) -> FrameState:
    """Add a step to the graph, and return the frame's new state. `before` is what the method was called on."""
    unseen = _unseen(state)
    step = FrameStep(state.size, state.seen.edges, state.kind)
    step.unseen = unseen
    step.code = calling_line()
    step.keeps_spreads = any(parent.keeps_spreads for parent in step.parents)
    methods = dict.fromkeys(state.rows.methods)
    places = _Places(step, *before)

    def column(formula: Formula, label: Hashable, position: int | None = None) -> ColumnVersion:
        if isinstance(old := formula.node, ColumnVersion) and old.name == label:
            return old
        methods.update(dict.fromkeys(formula.methods))
        if not formula.writes:
            new = ColumnVersion(step, label, formula.edges)
            new.spread = old.spread if isinstance(old, ColumnVersion) else None
            return new
        if position is None or not (found := places.compared(formula, label, array_at(data, position))):
            return ColumnVersion(step, label, (*formula.edges, *places.replaced(label)))
        old, same = found
        edges = (RowEdge(old, only(same), Role.KEEP), RowEdge(old, only(~same), Role.VALUE))
        controls = (edge for edge in formula.edges if edge.role >= Role.CONTROL)
        new = ColumnVersion(step, label, (*edges, *controls, *places.replaced(label)))
        new.spread = old.spread if same.all() else None
        return new

    columns = [
        column(f, label, n) for n, (f, label) in enumerate(zip(state.columns, labels_of(data), strict=True))
    ]
    levels = [
        column(formula, "index" if label is None else label) if formula.edges else None
        for formula, label in zip(state.levels, data.index.names, strict=True)
    ]
    step.methods = tuple({**methods, **({} if method.startswith("_") else {method: None})})
    return _finish(step, data, columns, levels)


def _unseen(state: FrameState) -> tuple[RowEdge, ...]:
    """Return one edge for each role, however many filters and sorts there have been."""
    edges, found = state.unseen(ordered=True).edges, []
    for role in (Role.ABSENCE, Role.ORDER):
        own = [edge for edge in edges if edge.role is role]
        found += [RowEdge(Node(1, own), (), role)] if len(own) > 1 else own
    return tuple(found)


def _finish(
    step: FrameStep, data: Any, columns: list[ColumnVersion], levels: list[ColumnVersion | None]
) -> FrameState:
    step.columns = (*columns, *filter(None, levels))
    if step.keeps_spreads:
        for position, column in enumerate(columns):
            column.spread = column.spread or spread_of(array_at(data, position))
    read = tuple(reading(level) if level else NOTHING for level in levels)
    return FrameState(step.size, reading(step), tuple(map(reading, columns)), read, step.kind)


class _Places:
    """The earlier columns that a step may have overwritten."""

    def __init__(self, step: FrameStep, data: Any, state: FrameState) -> None:
        self._data, self._state = data, state
        self._parents = [
            (edge, {column.name: column for column in edge.source.columns})
            for edge in step.edges
            if edge.role is Role.KEEP and isinstance(edge.source, FrameStep)
        ]

    def replaced(self, label: Hashable) -> Iterator[RowEdge]:
        for edge, columns in self._parents:
            if label in columns:
                yield RowEdge(columns[label], edge.maps, Role.REPLACE, edge.doubt)

    def compared(self, formula: Formula, label: Hashable, array: Any) -> tuple[ColumnVersion, Mask] | None:
        """Return the old column and a mask of the unchanged cells, if the column was computed from itself alone."""
        causes = [edge for edge in formula.edges if edge.role < Role.CONTROL]
        if len(causes) != 1:
            return None
        old, maps, role, doubt = causes[0]
        if maps or doubt or role is not Role.VALUE or not isinstance(old, ColumnVersion) or old.name != label:
            return None
        at = next((n for n, each in enumerate(self._state.columns) if each.node is old), None)
        same = None if at is None else _same(array_at(self._data, at), array)
        return None if same is None else (old, same)


def _same(old: Any, new: Any) -> Mask | None:
    """Return a mask of the equal cells, or None if all count as changed, as they do when the type changes."""
    if old.dtype != new.dtype:
        return None
    if isinstance(old, pd.arrays.ArrowStringArray):
        return _same_text(pa.array(old), pa.array(new))
    try:
        if old.dtype == object:  # pd.NA is neither equal to anything nor unequal
            equal = (pd.Series(old, dtype=object) == pd.Series(new, dtype=object)).to_numpy()
        else:
            equal = old == new
        same: Mask = equal if isinstance(equal, np.ndarray) else equal.to_numpy(bool, na_value=False)
    except (TypeError, ValueError, NotImplementedError):  # cells that are themselves arrays
        return None
    if not same.all() and (missing := pd.isna(old)).any():
        same = same | (missing & pd.isna(new))
    return same


def _same_text(old: Any, new: Any) -> Mask:
    if old.equals(new):
        return np.ones(len(old), bool)
    equal = pc.equal(old, new)
    if equal.null_count:
        equal = pc.coalesce(equal, pc.and_(old.is_null(), new.is_null()))
    return np.asarray(equal)
