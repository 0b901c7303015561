"""Rules for the methods of a `groupby` or a `resample`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from headwater.tracking.calls import PandasCall, by_row, listed, positions, require, rule
from headwater.tracking.formulas import NOTHING, Formula, FrameState, computed, decided, union
from headwater.tracking.graph import OperationKind, Role
from headwater.tracking.maps import Groups, Maps, Ranges, Rows, Take, compact, taking
from headwater.tracking.proxy import labels_of, width
from headwater.tracking.rules.rows import keeping
from headwater.tracking.rules.windows import (
    FILLS,
    REDUCTIONS,
    RUNNING,
    SHIFTS,
    filled,
    known_positions,
    shifted,
)

_AGGREGATES = f"{REDUCTIONS} size first last agg aggregate"
_IN_ANY_ORDER = {*REDUCTIONS.split(), "size"} - {"idxmin", "idxmax"}


class Grouping:
    """The groups of a `groupby`: each row's group, and the formulas of the keys."""

    def __init__(self, call: PandasCall) -> None:
        assert call.via
        self.call, self.by = call, call.via
        self._first: PandasCall = self.by.notes.get("first", self.by)
        if "members" not in self.by.notes:
            self.by.notes["members"] = self._members()
        self.members, self.count = self.by.notes["members"]
        self.keys = self._keys()

    def _members(self) -> tuple[Rows, int]:
        """Return the group of each row, and how many groups there are."""
        members = compact(self.by.result.ngroup())
        return members, int(members.max(initial=-1)) + 1

    def _keys(self) -> list[Formula]:
        call, by, names = self._first, self.by.get(0, "by"), self._first.data.index.names
        if by is None:
            levels = listed(self.by.get(1, "level"))
            return [call.state.levels[n if isinstance(n, int) else names.index(n)] for n in levels]
        return [self._key(key) for key in (by if isinstance(by, list) else [by])]

    def _key(self, key: Any) -> Formula:
        call = self._first
        if isinstance(key, pd.Grouper):
            return call.column(key.key) if key.key else union(call.state.levels)
        return by_row(call, key, call.data.index) if pd.api.types.is_array_like(key) else call.column(key)

    def source(self, label: Hashable) -> Formula:
        """Return the formula of the column from which a column of the result is computed."""
        call, selected = self.call, self.by.notes.get("selected")
        if call.method in ("size", "cumcount") or (call.result.ndim < call.data.ndim and selected is None):
            return union(self.keys)
        if call.data.ndim == 1:
            return call.state.columns[0]
        if selected is not None and not isinstance(selected, list):
            return call.column(selected)
        if isinstance(label, str) and (named := call.kwargs.get(label)) is not None:
            return call.column(named.column if isinstance(named, pd.NamedAgg) else named[0])
        is_nested = call.result.ndim == 2 and call.result.columns.nlevels > call.data.columns.nlevels
        return call.column(label[0] if is_nested and isinstance(label, tuple) else label)

    def peers(self) -> Maps:
        """Return the mapping from each row to all the rows of its group."""
        return Take(self.members), Groups(self.count, self.members)

    def earlier_peers(self) -> Maps:
        """Return the mapping from each row to the rows of its group up to itself."""
        order = np.argsort(self.members, kind="stable")
        place = np.argsort(order)
        starts = np.searchsorted(self.members[order], self.members)
        stops = np.where(self.members < 0, starts, place + 1)
        return Ranges(compact(starts), compact(stops)), Take(compact(order))

    def grouped(self, stand_in: Any) -> Any:
        return stand_in.groupby(np.where(self.members < 0, np.nan, self.members))


class Periods(Grouping):
    """The groups of a `resample`, which are periods of time, some perhaps with no rows."""

    def _members(self) -> tuple[Rows, int]:
        data, on = self._first.data, self._first.get(None, "on")
        times, sizes = pd.DatetimeIndex(data.index if on is None else data[on]), self._first.result.size()
        require(not times.hasnans)
        members = np.empty(len(times), np.int32)
        members[times.argsort()] = np.repeat(np.arange(len(sizes)), sizes)
        return members, len(sizes)

    def _keys(self) -> list[Formula]:
        on = self._first.get(None, "on")
        return [self._first.state.levels[0] if on is None else self._first.column(on)]


@rule(_AGGREGATES, "resample.")
def resampling(call: PandasCall) -> FrameState:
    groups = Periods(call)
    require(len(call.result) == groups.count)
    # Periods that are not of the calendar are counted from the earliest time.
    settings, offset = groups.by.notes["settings"], groups.by.notes.get("first", groups.by).result.freq
    if offset.n != 1:
        settings = decided(settings, groups.keys[0].whole(call.state.size), call.state.extent())
    state = _aggregated(call, groups, is_indexed=True)
    return state.having((computed(c, settings.repeated(state.size)) for c in state.columns), state.kind)


@rule(_AGGREGATES, "groupby.")
def aggregating(call: PandasCall) -> FrameState:
    groups = Grouping(call)
    require(len(call.result) == groups.count == groups.by.result.ngroups)
    # With these, the order of the result is not that of the groups' numbers.
    require(groups.by.get(None, "observed", True) and not isinstance(groups.by.get(0, "by"), pd.Grouper))
    return _aggregated(call, groups, is_indexed=groups.by.get(None, "as_index", True))


def _is_ordered(call: PandasCall) -> bool:
    """Whether the order of a group's rows may matter to the functions that a call names."""
    if call.method not in ("agg", "aggregate", "transform"):
        return call.method not in _IN_ANY_ORDER
    waiting = [
        given[1] if isinstance(given, tuple) else getattr(given, "aggfunc", given) for given in call.arguments
    ]
    while waiting:
        if isinstance(given := waiting.pop(), dict | list):
            waiting += given.values() if isinstance(given, dict) else given
        elif not (isinstance(given, str) and given in _IN_ANY_ORDER):
            return True
    return False


def _aggregated(call: PandasCall, groups: Grouping, *, is_indexed: bool) -> FrameState:
    size = groups.count
    maps = (Groups(size, groups.members),)
    keys = [computed(key.through(maps)) for key in groups.keys]
    rows = union([*keys, call.state.across(maps, ordered=_is_ordered(call), size=size)]).deciding()
    leading = [] if is_indexed else keys
    labels, settings = labels_of(call.result), call.settings(size)
    if leading:
        named = [key if isinstance(key, str) else key.name for key in _as_list(groups.by.get(0, "by"))]
        require([label[0] if isinstance(label, tuple) else label for label in labels[: len(keys)]] == named)
    labelled = call.state.levels if call.method.startswith("idx") else ()
    values = (union([groups.source(label), *labelled]).through(maps) for label in labels[len(leading) :])
    columns = (*leading, *(computed(value, settings, rows) for value in values))
    levels = (NOTHING,) if leading else tuple(keys)
    state = FrameState(
        size, call.state.rows.through(maps), columns, levels, OperationKind.AGGREGATE
    ).controlled(*keys)
    return state.noting(Role.ORDER, union(groups.keys).whole(call.state.size))


def _as_list(by: Any) -> list[Any]:
    return by if isinstance(by, list) else [by]


@rule(f"transform rank cumcount {RUNNING} {SHIFTS} {FILLS}", "groupby.")
def within_groups(call: PandasCall) -> FrameState:
    groups, method, size = Grouping(call), call.method, call.state.size
    require(call.result.index.equals(call.data.index))
    keys, columns = union(groups.keys).cast(Role.CONTROL), []
    looks_back = method == "ffill" or (
        method.startswith("cum") and (method != "cumcount" or call.get(0, "ascending", True))
    )
    peers = groups.earlier_peers() if looks_back else groups.peers()
    rows = union([keys.through(peers), call.state.across(peers, ordered=_is_ordered(call))])
    for label in labels_of(call.result):
        source = groups.source(label)
        if method in SHIFTS.split():
            column = shifted(call, source, groups.grouped(positions(call.data.index)))
        elif method in FILLS.split():
            missing, known = known_positions(call.data[label] if call.data.ndim == 2 else call.data, 0)
            column = filled(
                source, missing | (groups.members < 0), call.on(groups.grouped(known)), source.through(peers)
            )
        else:
            column = computed(source.through(peers))
            if method == "transform" and call.get(0, "func") not in (
                *REDUCTIONS.split(),
                "size",
                "first",
                "last",
                "rank",
            ):
                if width(call.result) > 1:  # pandas may hand the function all columns at once
                    column = computed(
                        *(groups.source(n).through(groups.peers()) for n in labels_of(call.result))
                    )
                column = column.doubted("transform was given whole groups")
            column = computed(column, call.settings(size))
        columns.append(decided(column, keys, rows))
    return call.state.having(
        columns, OperationKind.IMPUTE if method in FILLS.split() else OperationKind.TRANSFORM
    )


@rule("head tail nth filter sample get_group __iter__", "groupby.")
def choosing_rows(call: PandasCall) -> FrameState:
    groups, data, result = Grouping(call), call.data, call.result
    if data.index.is_unique:
        rows = data.index.get_indexer(result.index)
    elif call.method == "iter":
        rows = np.flatnonzero(groups.members == call.notes["number"])
    else:
        require(call.method in ("head", "tail", "nth"))
        rows = call.on(groups.grouped(positions(data.index)))
    require(data.index.take(rows).equals(result.index))
    columns = call.kept_columns() if result.ndim == data.ndim else [call.column(result.name)]
    state = call.state.having(columns, OperationKind.SELECT_ROWS).controlled(*groups.keys)
    deciding = call.settings(len(data))
    if call.method == "filter":
        deciding = union([deciding, union([*columns, *groups.keys]).through(groups.peers())])
    elif call.method not in ("get_group", "iter"):
        keys = union(groups.keys).whole(len(data))
        state = state.noting(Role.ABSENCE, union([keys, state.extent(ordered=True)]))
    return keeping(state, deciding, taking(rows, len(data)), len(rows))


@rule("groupby.key")
def naming_a_group(call: PandasCall) -> Formula:
    groups = Grouping(call)
    return union(groups.keys).through((Groups(groups.count, groups.members),)).at(call.notes["number"])


@rule("duplicated")
def duplicates(call: PandasCall) -> FrameState:
    frame = call.data if call.data.ndim == 2 else call.data.to_frame("values")
    labels = listed(call.get(0, "subset")) if call.data.ndim == 2 else []
    members = compact(frame.groupby(labels or list(frame.columns), dropna=False, sort=False).ngroup())
    read = union(map(call.column, labels) if labels else call.state.columns)
    alike = (Take(members), Groups(len(members), members))
    return call.state.having([computed(read.through(alike), call.state.across(alike, ordered=True))])


@rule("value_counts")
def counting_values(call: PandasCall) -> FrameState:
    require(call.data.ndim == 1 and call.get(3, "bins") is None)
    size, own = len(call.result), call.state.columns[0]
    maps = (Groups(size, compact(call.result.index.get_indexer(call.data))),)
    key = computed(own.through(maps))
    if call.get(0, "normalize"):
        counts = decided(own.whole(call.state.size), call.state.extent()).repeated(size)
    else:
        counts = decided(key, call.state.across(maps, size=size))
    state = FrameState(size, call.state.rows.through(maps), (counts,), (key,), OperationKind.AGGREGATE)
    return state.noting(Role.ORDER, decided(own.whole(call.state.size), call.state.extent()))
