"""Proxies for the objects between a frame and a result: indexers, accessors, groups and windows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from typing import Any

from pandas.api.typing import (
    DataFrameGroupBy,
    Expanding,
    ExponentialMovingWindow,
    Resampler,
    Rolling,
    SeriesGroupBy,
    Window,
)

from headwater.tracking.calls import PandasCall
from headwater.tracking.dispatch import call_on, run, run_in_place
from headwater.tracking.proxy import Proxy, plain
from headwater.tracking.sessions import current

WINDOWS = ("rolling", "expanding", "ewm", "resample")
_CHOOSE_COLUMNS = ("groupby", *WINDOWS)
# The types that those return when a column is selected by name.
_BY_COLUMN = (SeriesGroupBy, DataFrameGroupBy, Resampler, Rolling, Window, Expanding, ExponentialMovingWindow)


def evaluated(key: Any, proxy: Proxy) -> Any:
    """Call any function in a key with the tracked object. pandas would pass the plain one, and lose the provenance."""
    if type(key) is tuple:
        return tuple(evaluated(part, proxy) for part in key)
    return key(proxy) if callable(key) else key


class Indexer:
    """The `loc`, `iloc`, `at` or `iat` of a tracked object."""

    def __init__(self, proxy: Proxy, name: str) -> None:
        self._twin, self._name = proxy, name

    def __getitem__(self, key: Any) -> Any:
        call = call_on(self._twin, self._name, (evaluated(key, self._twin),))
        return run(call, getattr(call.data, self._name).__getitem__)

    def __setitem__(self, key: Any, value: Any) -> None:
        call = call_on(self._twin, f"set.{self._name}", (evaluated(key, self._twin), value))
        run_in_place(self._twin, call, getattr(call.data, self._name).__setitem__)

    def __call__(self, axis: Any = None) -> Any:
        return ObjectProxy(
            getattr(self._twin._plain, self._name)(axis), call_on(self._twin, self._name), self._twin
        )

    def __getattr__(self, name: str) -> Any:
        self._twin._was_read()
        return getattr(getattr(self._twin._plain, self._name), name)


class ObjectProxy:
    """Wraps the accessor, group or window that `made_by` returned.

    Its methods have rules named like `groupby.sum`.
    """

    def __init__(self, target: Any, made_by: PandasCall, live: Proxy | None) -> None:
        """`live` is the tracked object, if pandas would see a later change to it."""
        self._target, self._live = target, live
        self._made_by = replace(made_by, data=made_by.data.copy(deep=False), result=target)
        if made_by.name in WINDOWS and "settings" not in made_by.notes:
            # Trace the arguments now, while the calling line is the one that passed them.
            with current().explaining(made_by.arguments):
                made_by.notes["settings"] = made_by.settings(1)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if isinstance(found, _BY_COLUMN) and self._made_by.name.endswith(_CHOOSE_COLUMNS):
            return self[name]
        if not callable(found) or name == "plot":
            return run(self._call(name), lambda: found)
        return self._method(name, found)

    def __getitem__(self, key: Any) -> Any:
        if (made_by := self._made_by).name.endswith(_CHOOSE_COLUMNS):
            # pandas keeps the keys as they were, and takes the column as it is now.
            now = call_on(self._live, "") if self._live is not None and made_by.name == "groupby" else made_by
            notes = {"first": made_by, **made_by.notes, "selected": key}
            selected = replace(made_by, data=now.data, state=now.state, notes=notes)
            is_taken = made_by.name == "groupby" and isinstance(key, str)
            return ObjectProxy(self._target[key], selected, None if is_taken else self._live)
        return run(self._call("__getitem__", (key,)), self._target.__getitem__)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError(f"A tracked frame cannot be set through {self._made_by.name}(axis): give both axes.")

    def __iter__(self) -> Iterator[Any]:
        if self._made_by.name != "groupby":
            yield from run(self._call("__iter__"), self._target.__iter__)
            return
        for number, (key, group) in enumerate(self._target):
            of_key, of_rows = (replace(self._call(n), notes={"number": number}) for n in ("key", "__iter__"))
            yield run(of_key, _giving(key)), run(of_rows, _giving(group))

    def __len__(self) -> int:
        return int(run(self._call("__len__"), self._target.__len__))

    def __bool__(self) -> bool:
        return True

    def __dir__(self) -> list[str]:
        return dir(self._target)

    def __repr__(self) -> str:
        return repr(self._target)

    def _method(self, name: str, work: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(work, updated=())
        def method(*args: Any, **kwargs: Any) -> Any:
            if name == "pipe" and callable(args[0]):
                return args[0](self, *args[1:], **kwargs)
            call = self._call(name, args, kwargs)
            if name in WINDOWS:
                return ObjectProxy(
                    work(*plain(args), **plain(kwargs)), replace(call, name=f"grouped {name}"), self._live
                )
            return run(call, work)

        return method

    def _call(
        self, name: str, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> PandasCall:
        via, live = self._made_by, self._live
        if live is not None and live._state is not via.state:
            return replace(call_on(live, f"{name} after a change to the frame", args, kwargs), via=via)
        return PandasCall(f"{via.name}.{name}", via.data, via.state, args, kwargs or {}, via=via)


def _giving(value: Any) -> Callable[[], Any]:
    return lambda: value
