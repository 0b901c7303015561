"""`Proxy`, the base of tracked objects, and helpers that treat frames and series alike.

A proxy shares its attributes with a plain pandas object, and passes every public method on to it. Any other access
to its data counts as reading all of it.
"""

from typing import Any, TypeVar

import pandas as pd

from headwater._compat.pandas import ReadHook
from headwater.tracking.formulas import FrameState

T = TypeVar("T", bound="Proxy")

SLOTS = ("_plain", "_state")


class Proxy(ReadHook):
    """The base of tracked frames and series: a plain pandas object, with the state that says where it came from."""

    __slots__ = ()
    _state: FrameState

    @classmethod
    def _of(cls: type[T], data: Any, state: FrameState) -> T:
        proxy = object.__new__(cls)
        for name, value in (("__dict__", data.__dict__), ("_plain", data), ("_state", state)):
            object.__setattr__(proxy, name, value)
        return proxy

    def _become(self, state: FrameState) -> None:
        object.__setattr__(self, "_state", state)


def plain(value: Any) -> Any:
    """Return a value with each proxy replaced by its plain object, also inside lists, tuples and dictionaries."""
    if isinstance(value, Proxy):
        return value._plain
    if type(value) is dict and holds_proxies(value):
        return {key: plain(item) for key, item in value.items()}
    if type(value) in (list, tuple) and holds_proxies(value):
        return type(value)(map(plain, value))
    return value


def holds_proxies(value: Any) -> bool:
    if type(value) not in (list, tuple, dict):
        return isinstance(value, Proxy)
    items = value.values() if type(value) is dict else value
    nests = any(issubclass(kind, Proxy | list | tuple | dict) for kind in set(map(type, items)))
    return nests and any(map(holds_proxies, items))


def is_data(value: object) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series)


def labels_of(data: Any) -> list[Any]:
    return list(data.columns.tolist()) if data.ndim == 2 else [data.name]


def width(data: Any) -> int:
    return len(data.columns) if data.ndim == 2 else 1
