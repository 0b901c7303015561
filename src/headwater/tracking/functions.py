"""Wraps the top-level pandas functions that take frames, such as `pd.concat`, since pandas has no hook for them."""

from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import Any

import pandas as pd

from headwater.tracking.dispatch import call_on, run
from headwater.tracking.proxy import Proxy

NAMES = (
    *("concat", "merge", "get_dummies", "to_datetime", "to_numeric", "to_timedelta", "cut", "qcut"),
    *("isna", "isnull", "notna", "notnull", "merge_asof", "merge_ordered", "melt", "pivot", "pivot_table"),
    *("crosstab", "from_dummies", "wide_to_long"),
)


@cache
def install() -> None:
    for name in NAMES:
        setattr(pd, name, _wrapped(name, getattr(pd, name)))


def _wrapped(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        if name == "concat" and args and isinstance(args[0], Iterator | type({}.values())):
            args = (list(args[0]), *args[1:])
        given: Any = [*args, *kwargs.values()]
        if name == "concat":
            frames = args[0] if args else kwargs.get("objs")
            given = (
                [*frames.values()]
                if type(frames) is dict
                else frames
                if type(frames) in (list, tuple)
                else []
            )
        for value in given:
            if isinstance(value, Proxy):
                return run(call_on(value, f"pandas.{name}", args, kwargs), original)
        return original(*args, **kwargs)

    return function
