"""Rules for operations in which a cell depends on other rows of its column."""

from typing import Any

import numpy as np
import pandas as pd

from headwater._compat.pandas import array_at
from headwater.tracking.calls import PandasCall, positions, require, rule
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
from headwater.tracking.graph import OperationKind
from headwater.tracking.maps import Everything, Maps, Ranges, Rows, Take, compact, taking
from headwater.tracking.proxy import is_data, labels_of
from headwater.tracking.sessions import current

REDUCTIONS = "sum prod mean median min max std var sem skew kurt count nunique any all quantile idxmin idxmax"
SHIFTS, FILLS, RUNNING = "shift diff pct_change", "ffill bfill", "cumsum cumprod cummin cummax"


def shifted(call: PandasCall, column: Formula, stand_in: Any) -> Formula:
    """Return the formula of a shifted column. `stand_in` holds each row's position, grouped as the column is."""
    require(not call.is_across() and call.get(None, "freq") is None and len(call.args) < 2)
    rows = compact(stand_in.shift(call.get(0, "periods", 1)))
    moved = column.through(taking(rows, call.state.size))
    moved = decided(moved, call.state.across(_between(rows), ordered=True))
    return computed(moved, call.settings(call.state.size), NOTHING if call.method == "shift" else column)


def known_positions(data: Any, at: int) -> tuple[Any, Any]:
    """Return a mask of a column's missing cells, and the positions of the others."""
    missing = pd.isna(array_at(data, at))
    return missing, positions(data.index).mask(missing)


def filled(column: Formula, missing: Any, sources: Any, gaps: Formula) -> Formula:
    """Return the formula of a filled column.

    `gaps` is what decided, for each missing cell, where it is filled from.
    """
    rows = compact(sources)
    new = computed(column, column.through((Take(rows),)))
    return decided(overwritten(column, missing & (rows >= 0), new), gaps.where(missing))


def _between(rows: Rows) -> Maps:
    """Map each row to those from itself to the one given for it."""
    own = np.arange(len(rows), dtype=np.int32)
    other = np.where(rows < 0, own, rows)
    return (Ranges(np.minimum(own, other), np.maximum(own, other) + 1),)


def _gaps(state: FrameState, column: Formula, known: Any) -> Formula:
    """Return, for each missing cell, the run of missing cells that it is in, and what put those rows together."""
    starts, stops = compact(known.ffill()) + 1, compact(known.bfill().fillna(state.size))
    around = (Ranges(np.maximum(starts - 1, 0), np.minimum(stops + 1, state.size)),)
    run = (Ranges(np.minimum(starts, stops), stops),)
    return union([column.through(run), state.across(around, ordered=True)])


def so_far(size: int) -> Maps:
    return (Ranges(np.zeros(size, np.int32), compact(np.arange(1, size + 1))),)


@rule(SHIFTS)
def shifting(call: PandasCall) -> FrameState:
    return call.state.having(shifted(call, c, positions(call.data.index)) for c in call.state.columns)


@rule(FILLS)
def carrying(call: PandasCall) -> FrameState:
    require(not call.is_across())
    gaps = (known_positions(call.data, at) for at in range(len(call.state.columns)))
    pairs = zip(call.state.columns, gaps, strict=True)
    return call.state.having(
        (filled(c, missing, call.on(known), _gaps(call.state, c, known)) for c, (missing, known) in pairs),
        OperationKind.IMPUTE,
    )


@rule("interpolate")
def interpolating(call: PandasCall) -> FrameState:
    require(not call.is_across())
    size, columns = call.state.size, []
    for at, column in enumerate(call.state.columns):
        missing, known = known_positions(call.data, at)
        if call.get(0, "method", "linear") == "linear":
            ends = (column.through((Take(compact(rows)),)) for rows in (known.ffill(), known.bfill()))
            new = computed(column, *ends)
        else:
            new = call.state.having([column]).whole().repeated(size).doubted("interpolate may use any row")
        written = overwritten(column, missing & ~pd.isna(array_at(call.result, at)), new)
        columns.append(decided(written, _gaps(call.state, column, known).where(missing)))
    return call.state.having(columns, OperationKind.IMPUTE)


@rule(f"{RUNNING} rank")
def running(call: PandasCall) -> FrameState:
    require(not call.is_across(0))
    size = call.state.size
    maps = (Everything(size, size),) if call.name == "rank" else so_far(size)
    rows = call.state.across(maps, ordered=call.name != "rank" or call.get(1, "method") == "first")
    return call.state.having(computed(column.through(maps), rows) for column in call.kept_columns())


@rule("rolling.* expanding.* ewm.*")
def sliding(call: PandasCall) -> FrameState:
    window, size = call.via, call.state.size
    assert window
    require(call.result.index.equals(call.data.index) and call.method not in ("corr", "cov"))
    require(window.get(None, "method", "single") == "single" and window.get(None, "times") is None)
    maps, on = so_far(size), window.get(None, "on")
    if window.name == "rolling":
        stand_in = positions(call.data.index if on is None else pd.Index(call.data[on]))
        options = {name: getattr(window.result, name) for name in ("window", "center", "closed")}
        frames = stand_in.rolling(**options, min_periods=0)
        maps = (Ranges(np.maximum(compact(frames.min()), 0), compact(frames.max()) + 1),)
    labels = labels_of(call.result)
    own = call.kept_columns() if call.data.ndim == 1 else [call.column(label) for label in labels]
    times = NOTHING
    if window.name == "rolling" and not isinstance(window.result.window, int):
        times = union(call.state.levels if on is None else [call.column(on)]).through(maps)
    given = union([call.settings(size), window.notes["settings"].repeated(size)])
    settings = decided(given, times, call.state.across(maps, ordered=True))
    return call.state.having(
        column if on is not None and label == on else computed(column.through(maps), settings)
        for label, column in zip(labels, own, strict=True)
    )


@rule(f"{REDUCTIONS} unique tolist to_list item")
def reducing(call: PandasCall) -> FrameState | Formula:
    state, result = call.state, call.result
    labelled = state.levels if call.name.startswith("idx") else ()
    rows = state.extent(ordered=call.name.startswith("idx") or call.name not in REDUCTIONS.split())
    if not is_data(result):
        return computed(union([*state.columns, *labelled]).whole(state.size), call.settings(1), rows)
    if call.data.ndim == 1 or result.ndim == 2:
        return summarising(call)
    if call.is_across(0 if call.name != "quantile" else 1):
        read = call.data.select_dtypes(["number", "bool"]) if call.get(None, "numeric_only") else call.data
        chosen = current().column_choices().repeated(state.size)
        return state.having([decided(computed(*map(call.column, read.columns)), chosen)])
    scalars = [
        decided(union([call.column(label), *labelled]).whole(state.size), rows) for label in result.index
    ]
    return FrameState(
        len(result), NOTHING, (computed(stacked(scalars), call.settings(len(result))),), (NOTHING,)
    )


@rule("mode describe")
def summarising(call: PandasCall) -> FrameState:
    require(not call.is_across(0))
    size = len(call.result)
    whole = call.state.having(call.kept_columns()).through((Everything(size, call.state.size),), size)
    rows = call.state.extent().repeated(size)
    columns = tuple(computed(column, call.settings(size), rows) for column in whole.columns)
    return FrameState(size, whole.rows, columns, (NOTHING,), OperationKind.AGGREGATE)
