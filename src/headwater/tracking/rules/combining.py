"""Rules for joins and appends."""

import inspect
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from headwater.tracking.calls import PandasCall, aligned, listed, meeting, require, rule, state_of
from headwater.tracking.formulas import NOTHING, Formula, FrameState, decided, union
from headwater.tracking.graph import OperationKind, Role
from headwater.tracking.maps import RowSpan, compact, taking
from headwater.tracking.proxy import labels_of, plain

_MERGE, _JOIN = inspect.signature(pd.merge), inspect.signature(pd.DataFrame.join)
_PLACES = ("_headwater_left", "_headwater_right")


@rule("pandas.concat")
def concatenating(call: PandasCall) -> FrameState:
    given, result = call.get(0, "objs"), call.result
    if isinstance(given, dict):
        given = [given[key] for key in call.get(None, "keys", given)]
    frames = [frame for frame in given if frame is not None]
    if call.is_across():
        return _side_by_side(frames, result)
    require(all(frame.ndim == result.ndim for frame in frames))
    size, sizes = len(result), [len(plain(frame)) for frame in frames]
    require(size == sum(sizes))
    states = [
        state_of(frame).through((RowSpan(size, start, length),), size)
        for frame, start, length in zip(frames, accumulate([0, *sizes]), sizes, strict=False)
    ]
    parts: list[list[Formula]] = [[] for _ in labels_of(result)]
    for frame, state in zip(frames, states, strict=True):
        is_alike = result.ndim == 1 or frame.columns.equals(result.columns)
        places = range(len(parts)) if is_alike else result.columns.get_indexer(frame.columns)
        for at, column in zip(places, state.columns, strict=True):
            if at >= 0:
                parts[at].append(column)
    levels = [] if call.get(None, "ignore_index") else _merged_levels(states)
    levels = [NOTHING] * (result.index.nlevels - len(levels)) + levels
    return FrameState(
        size, union(s.rows for s in states), tuple(map(union, parts)), tuple(levels), OperationKind.APPEND
    )


def _side_by_side(frames: list[Any], result: Any) -> FrameState:
    states = [state_of(f).through(aligned(plain(f).index, result.index), len(result)) for f in frames]
    owns = list(map(state_of, frames))
    met = [
        union(meeting(own, plain(frame).index, other, result.index) for other in (owns[0], owns[-1]))
        for frame, own in zip(frames, owns, strict=True)
    ]
    columns = tuple(decided(column, *met) for state in states for column in state.columns)
    return FrameState(
        len(result), union(s.rows for s in states), columns, tuple(_merged_levels(states)), OperationKind.JOIN
    )


def _merged_levels(states: list[FrameState]) -> list[Formula]:
    return [union(same) for same in zip(*(state.levels for state in states), strict=True)]


@rule("join")
def joining(call: PandasCall) -> FrameState:
    given = _JOIN.bind(None, *call.args, **call.kwargs).arguments
    if isinstance(given["other"], list | tuple):
        states = [call.state.through(aligned(call.data.index, call.result.index), len(call.result))]
        others = _side_by_side(list(given["other"]), call.result)
        met = [meeting(state_of(f), plain(f).index, call.state, call.result.index) for f in given["other"]]
        columns = (*states[0].columns, *(decided(c, *met, *states[0].levels) for c in others.columns))
        return FrameState(
            others.size, union([states[0].rows, others.rows]), columns, states[0].levels, OperationKind.JOIN
        )
    how, on = given.get("how", "left"), given.get("on")
    options = {"how": how, "sort": given.get("sort", False)}
    if how != "cross":
        options |= {"left_on": on, "left_index": on is None, "right_index": True}
    return _merged(call, call, _side(given["other"]), options)


@rule("merge pandas.merge")
def merging(call: PandasCall) -> FrameState:
    given = _MERGE.bind(*([None] if call.name == "merge" else []), *call.args, **call.kwargs).arguments
    options = {
        n: given[n]
        for n in ("how", "on", "left_on", "right_on", "left_index", "right_index", "sort")
        if n in given
    }
    return _merged(
        call, call if call.name == "merge" else _side(given["left"]), _side(given["right"]), options
    )


def _side(frame: Any) -> PandasCall:
    data = plain(frame)
    return PandasCall("merge", data.to_frame() if data.ndim == 1 else data, state_of(frame))


def _merged(call: PandasCall, left: PandasCall, right: PandasCall, options: dict[str, Any]) -> FrameState:
    """Return a join's state. Joining only the keys again, with each side's positions, shows which rows matched."""
    result, size = call.result, len(call.result)
    by_index = [bool(options.get(name)) for name in ("left_index", "right_index")]
    keys = [_labels(options.get(name) or options.get("on")) for name in ("left_on", "right_on")]
    if not any(keys) and not any(by_index) and options.get("how") != "cross":
        keys = [list(left.data.columns.intersection(right.data.columns))] * 2
    stand_ins = [
        side.data[[key for key in dict.fromkeys(own) if key in side.data.columns]].assign(
            **{place: np.arange(len(side.data))}
        )
        for side, own, place in zip((left, right), keys, _PLACES, strict=True)
    ]
    met = pd.merge(*stand_ins, **options)
    require(met.index.equals(result.index))
    places = [compact(met[place]) for place in _PLACES]
    maps = [taking(rows, len(side.data)) for rows, side in zip(places, (left, right), strict=True)]
    states = [side.state.through(own, size) for side, own in zip((left, right), maps, strict=True)]
    matched = [
        list(state.levels) if indexed else [side.column(key).through(own) for key in labels]
        for side, state, own, labels, indexed in zip((left, right), states, maps, keys, by_index, strict=True)
    ]
    shared = [] if any(by_index) else [a for a, b in zip(*keys, strict=True) if a == b]
    columns = []
    for n, side in enumerate((left, right)):
        # The keys choose a side's cells, unless the join keeps each of its rows as it is.
        is_kept = options.get("how") in (("left", "left_anti"), ("right", "right_anti"))[n]
        looked_up = (
            NOTHING if is_kept else union([*matched[0], *matched[1], side.state.across(maps[n], size=size)])
        )
        for label, column in zip(side.data.columns, states[n].columns, strict=True):
            if label in shared and n == 1:
                continue
            if label in keys[n] and (label in shared or any(by_index)):
                other = matched[1 - n][keys[n].index(label)]
                column = union(
                    [column, other if label in shared else other.cast(Role.VALUE).where(places[n] < 0)]
                )
            columns.append(decided(column, looked_up))
    require(all(label in side.data.columns for label in shared for side in (left, right)))
    if call.get(None, "indicator"):
        columns.append(union([*matched[0], *matched[1]]).cast(Role.CONDITION))
    state = FrameState(
        size,
        union(s.rows for s in states),
        tuple(columns),
        _levels(result, states, by_index),
        OperationKind.JOIN,
    )
    return state.controlled(*matched[0], *matched[1])


def _labels(keys: Any) -> list[Any]:
    return list(keys) if isinstance(keys, tuple) else listed(keys)


def _levels(result: Any, states: list[FrameState], by_index: list[bool]) -> tuple[Formula, ...]:
    if not any(by_index) and result.index.names == [None]:
        return (NOTHING,)
    if sum(by_index) == 1:
        return states[by_index.index(False)].levels
    if len(states[0].levels) == len(states[1].levels) == 1:
        return tuple(_merged_levels(states))
    every = union(level for state in states for level in state.levels).cast(Role.VALUE)
    return (every.doubted("the levels of a joined index are not told apart"),) * int(result.index.nlevels)
