"""A tracked object is a second face on a plain one. All use of pandas' internals is here.

The two share their attributes, and the tracked one hands every public method to the plain one. So whoever
asks the tracked one for its block manager is reading the data behind the tracker's back.
"""

from typing import Any, TypeVar

import pandas as pd

from headwater.tracking.formulas import FrameState

T = TypeVar("T", bound="Proxy")

SLOTS = ("_plain", "_state")


class Proxy:
    __slots__ = ()
    _plain: Any
    _state: FrameState

    @classmethod
    def _of(cls: type[T], data: Any, state: FrameState) -> T:
        twin = object.__new__(cls)
        for name, value in (("__dict__", data.__dict__), ("_plain", data), ("_state", state)):
            object.__setattr__(twin, name, value)
        return twin

    def _become(self, state: FrameState) -> None:
        object.__setattr__(self, "_state", state)

    def _was_read(self) -> None:
        raise NotImplementedError

    @property
    def _mgr(self) -> Any:
        self._was_read()
        return self._plain._mgr


def plain(value: Any) -> Any:
    """An argument as pandas should see it."""
    if isinstance(value, Proxy):
        return value._plain
    if type(value) is dict and holds_twins(value):
        return {key: plain(item) for key, item in value.items()}
    if type(value) in (list, tuple) and holds_twins(value):
        return type(value)(map(plain, value))
    return value


def holds_twins(value: Any) -> bool:
    if type(value) not in (list, tuple, dict):
        return isinstance(value, Proxy)
    items = value.values() if type(value) is dict else value
    nests = any(issubclass(kind, Proxy | list | tuple | dict) for kind in set(map(type, items)))
    return nests and any(map(holds_twins, items))


def array_at(data: Any, position: int) -> Any:
    """A column's own array, which `iloc` takes ten times as long to reach."""
    return data._get_column_array(position) if isinstance(data, pd.DataFrame) else data._values


def is_data(value: object) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series)


def labels_of(data: Any) -> list[Any]:
    return list(data.columns.tolist()) if data.ndim == 2 else [data.name]


def width(data: Any) -> int:
    return len(data.columns) if data.ndim == 2 else 1
