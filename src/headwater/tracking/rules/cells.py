"""Rules for operations that compute each cell from cells of the same row."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from headwater._compat.pandas import array_at
from headwater.tracking.callers import fields_read
from headwater.tracking.calls import (
    PandasCall,
    aligned,
    by_label,
    by_row,
    meeting,
    origin,
    require,
    rule,
    state_of,
)
from headwater.tracking.formulas import (
    NOTHING,
    Formula,
    FrameState,
    computed,
    decided,
    overwritten,
    stacked,
    union,
)
from headwater.tracking.graph import OperationKind, Role
from headwater.tracking.maps import taking
from headwater.tracking.proxy import Proxy, is_data, labels_of, plain, width
from headwater.tracking.sessions import current

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
IN_PLACE_OPERATORS = tuple(f"__i{name}__" for name in _ARITHMETIC)
OPERATORS = (
    *(f"__{side}{name}__" for name in _ARITHMETIC for side in ("", "r")),
    *(f"__{name}__" for name in (*_COMPARISONS, "neg", "pos", "abs", "invert", "round")),
)


def argument(call: PandasCall, value: Any, label: Hashable, *, down: bool = False) -> Formula:
    """Return an argument's formula for one column of the result. With `down`, a series is aligned with the rows."""
    index = call.result.index
    if call.data.ndim == 1 and not isinstance(value, pd.DataFrame):
        return by_row(call, value, index)
    if isinstance(value, pd.Series) and down:
        return by_row(call, value, index)
    return by_label(call, value, label, index)


def _beside(call: PandasCall) -> FrameState:
    """Return the called object's state, aligned to the result, which may have more rows."""
    return call.state.through(aligned(call.data.index, call.result.index), len(call.result))


@rule(" ".join([*OPERATORS, *IN_PLACE_OPERATORS, *_COMPARISONS, *_ARITHMETIC[:7]]))
@rule("radd rsub rmul rtruediv rfloordiv rmod rpow div rdiv divide multiply subtract combine ufunc.*")
@rule("abs round clip between isna isnull notna notnull astype replace convert_dtypes infer_objects")
@rule("to_datetime to_numeric to_timedelta isna isnull notna notnull", "pandas.")
@rule("round around clip", "numpy.")
def by_cell(call: PandasCall) -> FrameState:
    require(call.name != "combine" or call.data.ndim == 1)
    state, result = _beside(call), call.result
    given = [value for value in call.arguments if plain(value) is not call.data]
    operands = [value for value in given if isinstance(value, Proxy) and plain(value).ndim == call.data.ndim]
    if state is not call.state:
        others = (state_of(o).through(aligned(plain(o).index, result.index), state.size) for o in operands)
        for other in others:
            levels = tuple(map(union, zip(state.levels, other.levels, strict=True)))
            state = state._replace(rows=union([state.rows, other.rows]), levels=levels)
    if result.ndim < call.data.ndim:  # a date assembled from several columns
        return state.having([computed(*state.columns)])
    require(result.ndim == call.data.ndim)
    own = [column.through(aligned(call.data.index, result.index)) for column in call.kept_columns()]
    for operand in operands:
        met = meeting(call.state, call.data.index, state_of(operand), result.index)
        own = [decided(column, met) for column in own]
    if call.name in ("replace", "astype"):  # their dictionaries and series are not aligned with the rows
        settings = call.settings(state.size)
        return state.having(computed(column, settings) for column in own)
    down = call.is_down(None if call.name == "clip" else 1)
    return state.having(
        computed(column, *(argument(call, value, label, down=down) for value in given))
        for column, label in zip(own, labels_of(result), strict=True)
    )


@rule("str.* dt.* cat.*")
def by_accessor(call: PandasCall) -> FrameState:
    require(is_data(call.result) and call.result.index.equals(call.data.index))
    require(not any(isinstance(value, pd.DataFrame) for value in call.arguments))
    own, size = call.state.columns[0], call.state.size
    if call.name == "cat.codes":  # a code depends on which other values there are
        own = decided(own.whole(size), call.state.extent()).repeated(size)
    found = computed(own, *(by_row(call, value, call.data.index) for value in call.arguments))
    return call.state.having(
        [found] * width(call.result),
        OperationKind.ONE_HOT if "dummies" in call.name else OperationKind.DERIVE,
    )


@rule("isin")
def membership(call: PandasCall) -> FrameState:
    values, size = call.get(0, "values"), call.state.size
    require(call.data.ndim == 1 or not is_data(values))
    if isinstance(values, Proxy):
        among = decided(values._state.columns[0].whole(values._state.size), values._state.extent())
    else:
        among = origin(values)
    return call.state.having(computed(column, among.repeated(size)) for column in call.state.columns)


@rule("map")
def mapping(call: PandasCall) -> FrameState:
    lookup = call.get(0, "func")
    if isinstance(lookup, Proxy):
        found = taking(plain(lookup).index.get_indexer(call.data), lookup._state.size)
        keys = union(lookup._state.levels).cast(Role.CONTROL)
        looked_up = union([lookup._state.columns[0], keys]).through(found)
        rows = lookup._state.across(found, size=call.state.size)
        return call.state.having([computed(call.state.columns[0], looked_up, rows)])
    settings = call.settings(call.state.size)
    return call.state.having(computed(column, settings) for column in call.state.columns)


@rule("apply")
def applying(call: PandasCall) -> FrameState:
    function, state = call.get(0, "func"), call.state
    require(callable(function))
    if call.notes:  # the function was given tracked columns
        found = [call.notes[label] for label in call.data.columns]
        if call.result.ndim == 1:
            return FrameState(len(found), NOTHING, (stacked([origin(value) for value in found]),), (NOTHING,))
        return _beside(call).having(by_row(call, value, call.result.index) for value in found)
    require(call.result.index.equals(call.data.index))
    settings = call.settings(state.size)
    if call.data.ndim == 1:
        require(call.get(None, "by_row", True))
        return state.having([computed(state.columns[0], settings)] * width(call.result), OperationKind.DERIVE)
    if isinstance(function, np.ufunc):
        return state.having(map(computed, state.columns))
    require(call.is_across(1))
    if (labels := fields_read(function, set(call.data.columns), dir(pd.Series))) is None:
        read = computed(*state.columns, *state.levels).doubted("apply was given whole rows")
        read = decided(read, current().column_choices().repeated(state.size))
    else:
        read = computed(*(call.column(label) for label in call.data.columns if label in labels))
    return state.having([computed(read, settings)] * width(call.result), OperationKind.DERIVE)


@rule("fillna combine_first")
def filling(call: PandasCall) -> FrameState:
    value = call.get(0, "value" if call.name == "fillna" else "other")
    require(not call.is_across() and call.result.index.equals(call.data.index))
    require(labels_of(call.result) == labels_of(call.data) or call.data.ndim == 1)
    columns = []
    for at, (label, old) in enumerate(zip(labels_of(call.data), call.state.columns, strict=True)):
        filled = pd.isna(array_at(call.data, at))
        if call.data.ndim == 2 and isinstance(value, dict | pd.Series) and label not in plain(value):
            columns.append(old)
            continue
        if call.get(None, "limit"):
            filled = filled & ~pd.isna(array_at(call.result, at))
        columns.append(overwritten(old, filled, computed(old, argument(call, value, label))))
    return call.state.having(columns, OperationKind.IMPUTE)


@rule("where mask")
def choosing(call: PandasCall) -> FrameState:
    condition, other, index = call.get(0, "cond"), call.get(1, "other"), call.data.index
    require(not call.is_across() and not callable(condition) and not callable(other))
    require(not is_data(condition) or plain(condition).index.equals(index))
    columns = []
    for label, old in zip(labels_of(call.data), call.state.columns, strict=True):
        flags = plain(condition)[label] if isinstance(condition, pd.DataFrame) else plain(condition)
        marked = np.asarray(flags, bool) ^ (call.name == "where")
        require(marked.shape == (len(index),))
        chooser = (
            by_label(call, condition, label, index)
            if np.ndim(plain(condition)) == 2
            else by_row(call, condition, index)
        )
        columns.append(overwritten(old, marked, argument(call, other, label, down=True), chooser))
    return call.state.having(columns)


@rule("numpy.where numpy.select")
def choosing_in_numpy(call: PandasCall) -> FrameState:
    if call.method == "where":
        conditions, choices, default = [call.args[0]], [call.args[1]], call.args[2]
    else:
        conditions, choices = call.get(0, "condlist"), call.get(1, "choicelist")
        default = call.get(2, "default")
    index = call.data.index
    require(call.result.shape == (len(index),))
    open_rows, parts = np.ones(len(index), bool), []
    for condition, choice in zip(conditions, choices, strict=True):
        chosen = open_rows & np.asarray(plain(condition), bool)
        parts.append(by_row(call, condition, index, align=False).cast(Role.CONDITION).where(open_rows))
        parts.append(by_row(call, choice, index, align=False).where(chosen))
        open_rows = open_rows & ~chosen
    rest = by_row(call, default, index, align=False).where(open_rows)
    return call.state.having([computed(*parts, rest).named(call.method)])


@rule("values to_numpy __array__")
def as_array(call: PandasCall) -> FrameState:
    return call.state.having([computed(*call.state.columns, call.settings(call.state.size))])


@rule("pandas.cut pandas.qcut")
def binning(call: PandasCall) -> FrameState:
    own, size = call.state.columns[0], call.state.size
    require(plain(call.get(0, "x")) is call.data)
    if call.method == "qcut" or np.ndim(call.get(1, "bins")) == 0:  # the edges come from the data
        own = decided(own.whole(size), call.state.extent()).repeated(size)
    others = (origin(value).repeated(size) for value in call.arguments if plain(value) is not call.data)
    return call.state.having([computed(own, *others)])
