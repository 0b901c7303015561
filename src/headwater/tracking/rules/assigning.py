"""Rules for writing columns, cells and new rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from headwater.tracking.calls import PandasCall, by_label, by_row, laid_over, listed, origin, require, rule
from headwater.tracking.formulas import CONSTANT, NOTHING, Formula, FrameState, overwritten, union
from headwater.tracking.graph import ColumnVersion, OperationKind, Role
from headwater.tracking.maps import RowSpan, Take, compact, mask_of
from headwater.tracking.proxy import is_data, labels_of
from headwater.tracking.rules.indexing import IndexKeys, chooser, is_all, is_mask, keys_of, located, placing
from headwater.tracking.sessions import current

_IMPUTING = {"fillna", "ffill", "bfill", "interpolate", "combine_first", "isna", "isnull"}


@rule("insert")
def inserting(call: PandasCall) -> FrameState:
    columns = list(call.state.columns)
    columns.insert(call.get(0, "loc"), _stored(_column(call, call.get(2, "value")), call.get(1, "column")))
    return call.state.having(columns, OperationKind.DERIVE)


@rule("__setitem__ set.loc set.iloc set.at set.iat")
def assigning(call: PandasCall) -> FrameState:
    keys, data, result = keys_of(call), call.data, call.result
    if len(result) != len(data):
        return _adding_a_row(call, keys)
    at = located(result.columns, keys.columns, keys.indexer) if data.ndim == 2 else 0
    targets, labels = [at] if isinstance(at, int) else list(at), labels_of(result)
    columns = [*call.state.columns, *[NOTHING] * (len(labels) - len(call.state.columns))]
    if call.method == "setitem" and data.ndim == 2 and is_all(keys.rows):
        for n, target in enumerate(targets):
            new = _column(call, call.args[1], None if isinstance(at, int) else n)
            columns[target] = _stored(new, labels[target])
    else:
        rows = located(data.index, keys.rows, keys.indexer)
        marked, condition = mask_of(rows, len(data)), chooser(call, keys.rows)
        if not is_mask(keys.rows):
            condition = union([condition, placing(call, keys).repeated(len(data))]).cast(Role.CONTROL)
        for n, target in enumerate(targets):
            new = _cells(call, keys, rows, None if isinstance(at, int) else n, labels[target], len(targets))
            columns[target] = overwritten(columns[target], marked, new, condition)
    if len(columns) > len(call.state.columns):
        return call.state.having(columns, OperationKind.DERIVE)
    is_imputing = any(_IMPUTING & {*_methods(columns[target])} for target in targets)
    return call.state.having(columns, OperationKind.IMPUTE if is_imputing else OperationKind.TRANSFORM)


def _methods(formula: Formula) -> tuple[str, ...]:
    return formula.node.step.methods if isinstance(formula.node, ColumnVersion) else formula.methods


def _column(call: PandasCall, value: Any, nth: int | None = None) -> Formula:
    """Return the formula of a whole new column. If several are assigned at once, it is the `nth`."""
    index = call.data.index
    if isinstance(value, pd.DataFrame):
        return laid_over(call, value, nth or 0, index)
    if nth is not None:
        return origin(value).repeated(len(index))
    if isinstance(value, list) and len(set(map(id, value))) > 1 and not origin(value).edges:
        return current().untracked().repeated(len(index))  # it may be the original frame's tolist()
    return by_row(call, value, index)


def _stored(formula: Formula, label: Hashable) -> Formula:
    """Return a formula as stored under `label`. A cell counts as the same cell only in a column of the same name."""
    kept = [edge.source for edge in formula.edges if edge.role is Role.KEEP]
    is_own = kept and all(isinstance(source, ColumnVersion) and source.name == label for source in kept)
    return formula if is_own else formula.cast(Role.VALUE)


def _cells(
    call: PandasCall, keys: IndexKeys, rows: Any, nth: int | None, label: Hashable, of: int
) -> Formula:
    """Return the formula of the values that are written to some rows of one column."""
    value, index = call.args[1], call.result.index
    if isinstance(rows, int):
        return (origin(value) if nth is None else _field(call, value, keys, nth, label, of)).repeated(
            len(index)
        )
    is_aligned = keys.indexer == "loc" or (not keys.indexer and is_mask(keys.rows))
    if isinstance(value, pd.DataFrame):
        require(is_aligned and nth is not None)
        return by_label(call, value, label, index)
    require(nth is None or not is_data(value))
    if is_data(value) and is_aligned:
        return by_row(call, value, index)
    if is_data(value) or (nth is None and current().array(value)):
        order = np.full(len(index), -1)
        order[rows] = np.arange(len(rows))
        return by_row(call, value, index[rows], align=False).through((Take(compact(order)),))
    return origin(value).repeated(len(index))


def _field(call: PandasCall, value: Any, keys: IndexKeys, nth: int, label: Hashable, of: int) -> Formula:
    """Return the formula of one column's value in a row that is assigned, as a scalar."""
    if isinstance(value, pd.Series | dict):
        require(keys.indexer == "loc")
        return by_label(call, value, label, pd.RangeIndex(1))
    return origin(value[nth] if isinstance(value, list | tuple) and len(value) == of else value)


def _adding_a_row(call: PandasCall, keys: IndexKeys) -> FrameState:
    data, result, size = call.data, call.result, len(call.result)
    require(size == len(data) + 1 and result.index[:-1].equals(data.index) and not is_all(keys.rows))
    state = call.state.through((RowSpan(size, 0, size - 1),), size)
    labels = labels_of(result)
    columns = [*state.columns, *[NOTHING] * (len(labels) - len(state.columns))]
    targets = labels if is_all(keys.columns) else listed(keys.columns)
    for nth, label in enumerate(targets):
        new = _field(call, call.args[1], keys, nth, label, len(targets)).cast(Role.VALUE)
        at = labels.index(label)
        columns[at] = union([columns[at], new.through((RowSpan(size, size - 1, 1),)), CONSTANT])
    return state.having(columns, OperationKind.ADD_ROWS)
