"""The tracked frame and series: pandas' own classes, with every public method passed through the tracker."""

import copy
import inspect
import re
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import pandas as pd

from headwater._compat.pandas import BLOCK_MANAGER
from headwater.tracking import rules
from headwater.tracking.accessors import WINDOWS, Indexer, ObjectProxy, evaluated
from headwater.tracking.callers import caller
from headwater.tracking.calls import PandasCall
from headwater.tracking.dispatch import PROXY_CLASSES, call_on, run, run_in_place, wrap
from headwater.tracking.formulas import decided, union
from headwater.tracking.proxy import SLOTS, Proxy, plain
from headwater.tracking.sessions import current

_IN_PLACE = {"__setitem__", "__delitem__", "insert", "update", "isetitem", *rules.IN_PLACE_OPERATORS}
_TAKE_FUNCTIONS = ("__getitem__", "__setitem__", "where", "mask")
_COUNT_ROWS = ("__len__", "shape", "size", "empty")
_SHOW_NO_CELLS = (
    *("columns", "dtype", "dtypes", "name", "ndim", "attrs", "flags", "info", "memory_usage"),
    *(
        "__repr__",
        "_repr_html_",
        "_repr_latex_",
        "_repr_data_resource_",
        "__contains__",
        "__dir__",
        "__sizeof__",
    ),
)
_SPECIAL = (
    *("__getitem__", "__iter__", "__array__", "__arrow_c_stream__", "__bool__"),
    *("__copy__", "__deepcopy__", "__matmul__", "__rmatmul__", "__divmod__", "__rdivmod__"),
)


class _Tracked(Proxy):
    """The methods that tracked frames and series share."""

    __slots__ = ()

    def _was_read(self) -> None:
        current().leave(self._state.whole())

    def _labels_were_read(self) -> None:
        state = self._state
        current().count(state)
        labels = decided(union(state.levels).whole(state.size), state.extent(ordered=True))
        current().leave_as_index(labels, self._plain.index)

    def __getattr__(self, name: str) -> Any:
        if name in SLOTS:
            raise AttributeError(name)
        found = getattr(self._plain, name)
        return run(call_on(self, "__getitem__", (name,)), lambda _: found)

    def __setattr__(self, name: str, value: Any) -> None:
        data = self._plain
        if name in ("columns", "index", BLOCK_MANAGER):
            run_in_place(self, call_on(self, f"set.{name}", (value,)), partial(setattr, data, name))
        elif not hasattr(type(data), name) and name not in vars(data) and name in data.axes[-1]:
            run_in_place(self, call_on(self, "__setitem__", (name, value)), partial(setattr, data))
        else:
            setattr(data, name, value)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        is_by_cell = method == "__call__" and ufunc.signature is None and not kwargs
        call = call_on(self, f"{'ufunc' if is_by_cell else 'numpy'}.{ufunc.__name__}", inputs, kwargs)
        for target in kwargs.get("out", ()):
            if isinstance(target, Proxy):
                return run_in_place(target, call, getattr(ufunc, method))
        return run(call, getattr(ufunc, method))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # Bypass dispatch, or a tracked object in a container that `plain` does not open would recurse.
        work = getattr(function, "__wrapped__", function)
        return run(call_on(self, f"numpy.{function.__name__}", args, kwargs), work)

    def __reduce_ex__(self, protocol: Any) -> Any:
        self._was_read()
        return copy.copy, (self._plain,)

    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        return type(self._plain).pipe(self, func, *args, **kwargs)

    def pop(self, item: Any) -> Any:
        this: Any = self
        found = this[item]
        del this[item]
        return found

    @property
    def index(self) -> Any:
        self._labels_were_read()
        return self._plain.index


class TrackedSeries(_Tracked, pd.Series):  # type: ignore[misc]
    """A Series that records where its cells come from."""

    __slots__ = SLOTS

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return pd.Series(*args, **kwargs)

    def __contains__(self, label: Any) -> bool:
        self._labels_were_read()
        return label in self._plain


class TrackedFrame(_Tracked, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame that records where its cells come from."""

    __slots__ = SLOTS

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return pd.DataFrame(*args, **kwargs)

    def __iter__(self) -> Any:
        return iter(self._plain)

    def keys(self) -> Any:
        return self._plain.keys()

    def items(self) -> Any:
        return ((label, self.iloc[:, position]) for position, label in enumerate(self._plain.columns))

    def assign(self, **columns: Any) -> Any:
        result = self.copy(deep=False)
        for label, value in columns.items():
            result[label] = evaluated(value, result) if type(value) is not tuple else value
        return result

    def apply(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        call = call_on(self, "apply", (func, *args), kwargs)
        if not inspect.isfunction(func) or args or call.is_across() or kwargs.keys() - {"axis"}:
            return run(call, self._plain.apply)

        def on_column(column: Any) -> Any:
            if not (len(call.data) and call.data.columns.is_unique and column.name in call.data.columns):
                return func(column)
            call.notes[column.name] = func(wrap(column, call.state.having([call.column(column.name)])))
            return plain(call.notes[column.name])

        return run(call, lambda *_, **__: self._plain.apply(on_column))


def _with_variables(call: PandasCall) -> None:
    """Pass an expression's @names explicitly. pandas looks a fixed number of frames up, and would find the tracker."""
    frame = caller()
    for _ in range(call.kwargs.pop("level", 0)):
        frame = frame.f_back or frame
    scope = {**(call.kwargs.get("global_dict") or frame.f_globals)}
    scope |= call.kwargs.get("local_dict") or frame.f_locals
    names = re.findall(r"@(\w+)", str(call.get(0, "expr")))
    call.kwargs["local_dict"] = {name: scope[name] for name in names if name in scope}


def _method(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def method(self: Proxy, /, *args: Any, **kwargs: Any) -> Any:
        work = getattr(self._plain, name)
        if name in _TAKE_FUNCTIONS:
            given = 1 if name == "__setitem__" else 2
            args = (*evaluated(args[:given], self), *args[given:])
        call = call_on(self, name, args, kwargs)
        if name in ("query", "eval"):
            _with_variables(call)
        if name in ("groupby", *WINDOWS):
            return ObjectProxy(work(*plain(args), **plain(kwargs)), call, self)
        if name in _IN_PLACE or kwargs.get("inplace") is True:
            return run_in_place(self, call, work)
        return run(call, work)

    return method


def _attribute(name: str) -> property:
    def get(self: Proxy) -> Any:
        if name in ("loc", "iloc", "at", "iat"):
            return Indexer(self, name)
        found = getattr(self._plain, name)
        if name in ("str", "dt", "cat"):
            return ObjectProxy(found, call_on(self, name), self)
        return run(call_on(self, name), lambda: found)

    return property(get)


def _passed_on(name: str, original: object) -> Any:
    def get(self: Proxy) -> Any:
        if name in _COUNT_ROWS:
            current().count(self._state)
        return getattr(self._plain, name)

    return (lambda self, *a, **k: get(self)(*a, **k)) if inspect.isfunction(original) else property(get)


def _fill(proxy_class: Any, base: Any) -> None:
    """Give a proxy class a tracking version of each public method and attribute of its pandas class."""
    special = {*_SPECIAL, *_IN_PLACE, *_COUNT_ROWS, *_SHOW_NO_CELLS, *rules.OPERATORS}
    for name in dir(base):
        original = inspect.getattr_static(base, name)
        is_own = name in vars(proxy_class) or name in vars(_Tracked)
        if is_own or (name.startswith("_") and name not in special) or isinstance(original, classmethod):
            continue
        if name in (*_COUNT_ROWS, *_SHOW_NO_CELLS):
            setattr(proxy_class, name, _passed_on(name, original))
        else:
            setattr(proxy_class, name, _method(name, original) if callable(original) else _attribute(name))


_fill(TrackedSeries, pd.Series)
_fill(TrackedFrame, pd.DataFrame)
PROXY_CLASSES.update({1: TrackedSeries, 2: TrackedFrame})
