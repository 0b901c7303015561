"""Rules for reading through brackets, `loc`, `iloc`, `at` and `iat`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headwater.tracking.calls import PandasCall, by_row, origin, positions, require, rule
from headwater.tracking.formulas import NOTHING, Formula, FrameState, decided, stacked, union
from headwater.tracking.graph import OperationKind, Role
from headwater.tracking.maps import Ranges, compact, taking
from headwater.tracking.proxy import plain
from headwater.tracking.rules.rows import keeping
from headwater.tracking.sessions import current

ALL = slice(None)


class IndexKeys(NamedTuple):
    """The row key and the column key of an indexing call."""

    rows: Any
    columns: Any
    indexer: str  # "loc", "iloc", or "" for brackets


def is_all(key: object) -> bool:
    return isinstance(key, slice) and key == ALL


def is_mask(key: Any) -> bool:
    if isinstance(key, list):
        return bool(key) and all(isinstance(flag, bool | np.bool_) for flag in key)
    if getattr(key, "ndim", 0) != 1:
        return False
    return bool(
        key.dtype.kind == "b" or (key.dtype == object and pd.api.types.infer_dtype(plain(key)) == "boolean")
    )


def keys_of(call: PandasCall) -> IndexKeys:
    key, data = call.args[0], call.data
    indexer = {"at": "loc", "iat": "iloc", "getitem": "", "setitem": ""}.get(call.method, call.method)
    require(not isinstance(key, pd.DataFrame))
    if data.ndim == 1:
        return IndexKeys(key, ALL, indexer)
    if not indexer:
        return (
            IndexKeys(key, ALL, "") if isinstance(key, slice) or is_mask(key) else IndexKeys(ALL, key, "loc")
        )
    if type(key) is not tuple:
        return IndexKeys(key, ALL, indexer)
    # On several levels, a pair may be one row's label.
    require(indexer == "iloc" or data.index.nlevels == 1 or not pd.api.types.is_scalar(key[0]))
    return IndexKeys(key[0], key[1], indexer) if len(key) == 2 else IndexKeys(key[0], ALL, indexer)


def located(axis: Any, key: Any, indexer: str) -> Any:
    """Return the position, or the array of positions, that a key selects on an axis."""
    if is_all(key):
        return np.arange(len(axis))
    if indexer == "iloc" and isinstance(key, int):
        return key % len(axis)
    if isinstance(key, str | int) and axis.nlevels == 1 and isinstance(at := axis.get_loc(key), int):
        return at
    stand_in = positions(axis)
    found = (getattr(stand_in, indexer) if indexer else stand_in)[plain(key)]
    return found.to_numpy() if isinstance(found, pd.Series) else int(found)


def chooser(call: PandasCall, key: Any) -> Formula:
    """Return what decided, for each row, whether the key selects it."""
    if is_mask(key):
        return by_row(call, key, call.data.index)
    is_by_label = not is_all(key) and call.method not in ("iloc", "iat")
    return decided(origin(key).repeated(call.state.size), *(call.state.levels if is_by_label else ()))


def placing(call: PandasCall, keys: IndexKeys) -> Formula:
    """Return, as a scalar, what decided which row a position names. A label that holds no data may be a position."""
    is_by_place = keys.indexer == "iloc" or not any(level.edges for level in call.state.levels)
    return call.state.unseen(ordered=True) if is_by_place and not is_all(keys.rows) else NOTHING


@rule("__getitem__ loc iloc at iat")
def reading(call: PandasCall) -> FrameState | Formula:
    keys, data, state = keys_of(call), call.data, call.state
    at = located(data.columns, keys.columns, keys.indexer) if data.ndim == 2 else 0
    columns = [state.columns[at]] if isinstance(at, int) else [state.columns[n] for n in at]
    is_computed = pd.api.types.is_array_like(keys.columns) and not isinstance(keys.columns, pd.Index)
    named = origin(keys.columns) if is_computed else current().label(keys.columns)
    current().choose_columns_by(keys.columns)
    state = state.having(
        (decided(column, named.repeated(state.size)) for column in columns), OperationKind.SELECT_COLUMNS
    )
    if is_all(keys.rows):
        return state
    rows, picking = located(data.index, keys.rows, keys.indexer), chooser(call, keys.rows)
    if isinstance(rows, int):
        # A position also moves when an earlier row goes.
        before = (Ranges(compact([0 if keys.indexer == "iloc" else rows]), compact([rows + 1])),)
        is_from_end = keys.indexer == "iloc" and keys.rows < 0
        there = state.extent() if is_from_end else state.seen.through(before)
        row = union([picking.at(rows), placing(call, keys), there]).deciding()
        cells = [decided(column.at(rows), row) for column in state.columns]
        if isinstance(at, int):
            return cells[0]
        # The row's labels leave the frame, as the name of the series.
        current().leave(union([*(level.at(rows) for level in state.levels), state.unseen(ordered=True)]))
        return FrameState(len(cells), NOTHING, (stacked(cells),), (NOTHING,))
    state = state._replace(kind=OperationKind.SELECT_ROWS)
    if (levels := call.result.index.nlevels) != len(state.levels):
        state = state._replace(levels=state.levels[-levels:])
        require(call.result.index.names == data.index.names[-levels:])
    if not is_mask(keys.rows) and placing(call, keys).edges:
        state = state.noting(Role.ABSENCE, call.state.extent(ordered=True))
    return keeping(state, picking, taking(rows, len(data)), len(rows))
