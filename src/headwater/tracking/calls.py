"""A call to pandas, and the helpers with which rules work out where its result came from."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from headwater.tracking.formulas import NOTHING, Formula, FrameState, decided, union
from headwater.tracking.graph import Role
from headwater.tracking.maps import Maps, taking
from headwater.tracking.proxy import Proxy, is_data, plain, width
from headwater.tracking.sessions import current


class NotUnderstood(Exception):
    """Raised when a rule does not cover this use of its method. The answer will then be a superset."""


def require(condition: object) -> None:
    if not condition:
        raise NotUnderstood


@dataclass
class PandasCall:
    """One call of a pandas method on a tracked object, with its arguments and result."""

    name: str
    data: Any  # the plain object that it was called on, as it was before the call
    state: FrameState
    args: tuple[Any, ...] = ()  # as given, tracked or not
    kwargs: dict[str, Any] = field(default_factory=dict)
    result: Any = None  # for an in-place call, the changed object
    via: "PandasCall | None" = None  # the groupby or window whose method it is
    notes: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2].strip("_")

    @property
    def arguments(self) -> list[Any]:
        return [*self.args, *self.kwargs.values()]

    def get(self, position: int | None, name: str, default: Any = None) -> Any:
        """Return an argument, whether it was given by position or by name."""
        is_positional = position is not None and position < len(self.args)
        return self.args[position or 0] if is_positional else self.kwargs.get(name, default)

    def is_across(self, position: int | None = None) -> bool:
        """Return whether the call works across columns, with `axis=1`."""
        return isinstance(axis := self.get(position, "axis"), int | str) and axis in (1, "columns")

    def is_down(self, position: int | None = None) -> bool:
        return isinstance(axis := self.get(position, "axis"), int | str) and axis in (0, "index")

    def on(self, other: Any, *, without: Iterable[str] = ()) -> Any:
        """Repeat the call on another object, not in place, and return the result."""
        kwargs = {name: value for name, value in self.kwargs.items() if name not in ("inplace", *without)}
        return getattr(other, self.name.rpartition(".")[2])(*plain(self.args), **plain(kwargs))

    def column(self, label: Hashable) -> Formula:
        """Return the formula of the column with this label or, if there is none, of the index level."""
        if self.data.ndim == 2 and label in self.data.columns:
            return self.state.columns[int(self.data.columns.get_loc(label))]
        return self.state.levels[list(self.data.index.names).index(label)]

    def kept_columns(self) -> list[Formula]:
        """Return, for each column of the result, the formula of the input column with the same label."""
        if self.data.ndim == 1:
            return [self.state.columns[0]] * width(self.result)
        if self.result.columns.equals(self.data.columns):
            return list(self.state.columns)
        found = self.data.columns.get_indexer(self.result.columns)
        return [self.state.columns[at] if at >= 0 else NOTHING for at in found]

    def settings(self, size: int) -> Formula:
        """Return the sources of the call's arguments, repeated for each of `size` rows."""
        return union(origin(value) for value in self.arguments).repeated(size)


Rule = Callable[[PandasCall], FrameState | Formula]
RULES: dict[str, Rule] = {}


def rule(names: str, prefix: str = "") -> Callable[[Rule], Rule]:
    """Register a rule for the space-separated method names.

    A rule returns its result's state, or a scalar's formula.
    """

    def register(explain: Rule) -> Rule:
        RULES.update(dict.fromkeys((prefix + name for name in names.split()), explain))
        return explain

    return register


def origin(value: object) -> Formula:
    return current().origin(value)


def listed(labels: Any) -> list[Any]:
    is_several = pd.api.types.is_list_like(labels) and not isinstance(labels, tuple)
    return list(labels) if is_several else [] if labels is None else [labels]


def positions(index: Any) -> Any:
    """Return a series of row positions. Running a call on it shows where the call takes each row from."""
    return pd.Series(np.arange(len(index)), index=index, copy=False)


def aligned(source: Any, target: Any) -> Maps:
    """Return the row mapping by which pandas aligns the index `source` to `target`."""
    if source.equals(target):
        return ()
    require(source.nlevels == target.nlevels)
    return taking(source.get_indexer(target), len(source))


def state_of(value: Any) -> FrameState:
    """Return the state of a frame or series. An untracked one may come from anything that has left the tracker."""
    if isinstance(value, Proxy):
        return value._state
    unknown = current().untracked().repeated(len(value))
    levels = tuple(NOTHING if name is None else unknown for name in value.index.names)
    return FrameState(len(value), unknown.cast(Role.CONTROL), (unknown,) * width(value), levels)


def by_row(call: PandasCall, value: Any, index: Any, *, align: bool = True) -> Formula:
    """Return the formula of an argument that gives each row of `index` a value: a series, an array or a scalar."""
    if is_data(value):
        require(value.ndim == 1)
        return laid_over(call, value, 0, index, align=align)
    if (known := current().array(value)) and known.size == len(index):
        return decided(known.columns[0], meeting(known, None, call.state, index))
    found = origin(value).repeated(len(index))
    if isinstance(value, list | range | np.ndarray):  # its items go to the rows by position
        found = decided(found, call.state.unseen(ordered=True).repeated(len(index)))
    return found.doubted("an index was used row by row") if isinstance(value, pd.Index) else found


def by_label(call: PandasCall, value: Any, label: Hashable, index: Any) -> Formula:
    """Return the formula of the part of an argument that applies to one column of a frame."""
    if isinstance(value, dict):
        return by_row(call, value.get(label), index)
    if not is_data(value):
        return origin(value).repeated(len(index))
    data, state = plain(value), state_of(value)
    if label not in (labels := data.axes[-1]):
        return NOTHING
    at = int(labels.get_loc(label))
    if data.ndim == 1:
        return state.columns[0].at(at).repeated(len(index))
    return laid_over(call, value, at, index)


def laid_over(call: PandasCall, value: Any, at: int, index: Any, *, align: bool = True) -> Formula:
    """Return the formula of a frame's or series' column, aligned to `index` by label, or else by position."""
    state, own = state_of(value), plain(value).index
    require(align or len(own) == len(index))
    found = state.columns[at].through(aligned(own, index) if align else ())
    is_matched = align and state.levels != call.state.levels and index.equals(call.data.index)
    labels = call.state.levels if is_matched else ()
    return decided(found, meeting(state, own if align else None, call.state, index), *labels)


def meeting(state: FrameState, own: Any, beside: FrameState, index: Any) -> Formula:
    """Return what decides which row of `state` is aligned with each row of `index`.

    That is nothing if `state` has the same rows as `beside`. `own` is its index, or None to align by position.
    """
    maps = () if own is None else aligned(own, index)
    by_place = own is None or (isinstance(own, pd.RangeIndex) and (own.start, own.step) == (0, 1))
    found = [NOTHING]
    if state.unseen(ordered=by_place) != beside.unseen(ordered=by_place):
        found.append(state.across(maps, ordered=by_place, size=len(index)))
        found += [beside.unseen(ordered=True).repeated(len(index))] if own is None else []
    if own is not None and state.levels != beside.levels:
        found += (level.through(maps) for level in state.levels)
    return union(found)
