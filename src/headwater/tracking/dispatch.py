"""Runs each call on plain pandas, and only then applies a rule to explain it. No rule can affect a result."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from headwater.tracking.calls import RULES, PandasCall, origin, require
from headwater.tracking.formulas import NOTHING, Formula, FrameState, decided, union
from headwater.tracking.graph import OperationKind, Role
from headwater.tracking.maps import Everything
from headwater.tracking.proxy import Proxy, is_data, labels_of, plain, width
from headwater.tracking.sessions import captured_state, current
from headwater.tracking.steps import commit

COPIES = ("copy", "__copy__", "__deepcopy__")
PROXY_CLASSES: dict[int, type[Proxy]] = {}  # by the number of dimensions


def wrap(data: Any, state: FrameState) -> Any:
    return PROXY_CLASSES[data.ndim]._of(data, state)


def call_on(
    proxy: Proxy, name: str, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
) -> PandasCall:
    """Return a call on a tracked object, which has not run yet."""
    call = PandasCall(name, proxy._plain, proxy._state, args, kwargs or {})
    if not _fits(call.state, call.data):  # something changed it through pandas' internals
        call.state = _unknown(PandasCall("a change in place", call.data, call.state, result=call.data))
    return call


def run(call: PandasCall, work: Callable[..., Any]) -> Any:
    """Run a call with plain arguments, record its provenance, and return its result, tracked if it is pandas data."""
    memory = captured_state(call.arguments)
    result = call.result = work(*plain(call.args), **plain(call.kwargs))
    if result is NotImplemented:
        return result
    if memory and _ids(memory) != _ids(captured_state(call.arguments)):
        call.name = f"{call.method} with a function that keeps state"
    found = _explain(call)
    if isinstance(found, Formula):
        current().leave(decided(found, current().branch()).named(call.method), result)
    elif is_data(result):
        # A result may be one of the arguments, whose owner could change it without the tracker knowing.
        is_shared = any(result is plain(given) for given in (call.data, *call.arguments))
        data = plain(result).copy(deep=False) if is_shared or isinstance(result, Proxy) else result
        return wrap(data, _settled(found, call))
    else:
        current().leave_as_array(found, result)
    return result


def run_in_place(proxy: Proxy, call: PandasCall, work: Callable[..., Any]) -> Any:
    """Run a call that changes a tracked object, and update that object's state."""
    call.data, call.result = proxy._plain.copy(deep=False), proxy._plain
    returned = work(*plain(call.args), **plain(call.kwargs))
    found = _explain(call)
    assert isinstance(found, FrameState)
    proxy._become(_settled(found, call))
    return proxy if returned is proxy._plain else returned


def _explain(call: PandasCall) -> FrameState | Formula:
    """Return the provenance of a call's result by its rule, or a superset if no rule covers the call."""
    if explain := RULES.get(call.name) or RULES.get(call.name.partition(".")[0] + ".*"):
        # pandas has accepted the call, so whatever goes wrong here is only a use that the rule did not foresee.
        with suppress(Exception), current().explaining(call.arguments):
            found = explain(call)
            if isinstance(found, Formula):
                require(not is_data(call.result))
            elif is_data(call.result):
                require(_fits(found, call.result))
            else:
                require(np.shape(call.result)[:1] == (found.size,))
            return found
    return _unknown(call) if is_data(call.result) else _all_given(call)


def _ids(memory: list[tuple[object, int]]) -> list[tuple[int, int]]:
    return [(id(held), size) for held, size in memory]


def _fits(state: FrameState, data: Any) -> bool:
    return (state.size, len(state.columns), len(state.levels)) == (len(data), width(data), data.index.nlevels)


def _settled(state: FrameState, call: PandasCall) -> FrameState:
    """Return a result's final state. A frame becomes a step of the graph, and a series keeps its formula."""
    if state is call.state and call.name in COPIES:
        return state
    if (branch := current().branch()).edges:
        chosen = branch.repeated(state.size)
        columns = (decided(c, chosen) if c.writes or call.result.ndim == 1 else c for c in state.columns)
        state = state.having(columns, state.kind).noting(Role.ABSENCE, branch)
    if call.result.ndim == 2:
        if state.kind in (OperationKind.ONE_HOT, OperationKind.UNKNOWN) and not set(
            labels_of(call.result)
        ) <= set(labels_of(call.data)):
            # Its labels may be values of cells, and reading a label is not tracked.
            made = (c for c in state.columns if c.writes)
            current().leave(union([NOTHING, *made]).whole(state.size))
        return commit(state, call.result, call.name.rpartition(".")[2], (call.data, call.state))
    (column,) = state.columns
    # A series is not a step of the graph, so its cells must carry what decided its rows.
    if controls := [edge for edge in state.rows.edges if edge.role is Role.CONTROL]:
        column = union([column, Formula(tuple(controls))])
    column = column.bundled(state.size)
    is_silent = call.method in ("getitem", "setitem")
    return state.having([column if is_silent else column.named(call.method)])


def _given(call: PandasCall) -> list[Any]:
    return [*call.arguments, *(_given(call.via) if call.via else ())]


def _all_given(call: PandasCall) -> Formula:
    earlier = [call.via.state.whole()] if call.via else []
    found = union([call.state.whole(), *earlier, *map(origin, _given(call))])
    why = f"{call.method} is not understood here"
    return found._replace(edges=tuple(edge._replace(doubt=why) for edge in found.edges))


def _unknown(call: PandasCall) -> FrameState:
    """Return the state for a call that is not understood: every output cell may come from every input cell."""
    size, states = len(call.result), [call.state, *_states_in(_given(call))]
    given = _all_given(call)
    cells = given.repeated(size)
    rows = union(state.rows.through((Everything(size, state.size),)) for state in states)
    rows = rows.doubted(f"{call.method} is not understood here")
    columns, levels = (cells,) * width(call.result), (cells,) * call.result.index.nlevels
    return (
        FrameState(size, rows, columns, levels, OperationKind.UNKNOWN)
        .controlled(cells)
        .noting(Role.ABSENCE, given)
    )


def _states_in(values: list[Any]) -> Iterator[FrameState]:
    for value in values:
        if isinstance(value, Proxy):
            yield value._state
        elif isinstance(value, list | tuple | dict):
            yield from _states_in(list(value.values() if isinstance(value, dict) else value))
