"""`track`, where tracking starts, and the recording of a dbt model's tracked inputs and result."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from headwater.tracking import functions
from headwater.tracking.frames import TrackedFrame
from headwater.tracking.graph import FrameStep
from headwater.tracking.proxy import plain
from headwater.tracking.sessions import current, session
from headwater.tracking.steps import begin
from headwater.tracking.storing import ROW_KEY, Keyed

_NAME = r'(?:\w+|"[^"]+")'
_TABLE = re.compile(rf"\bFROM (?:{_NAME}\.)?({_NAME}\.{_NAME})", re.IGNORECASE)
_KEY = "_headwater_row_key"


@dataclass
class Recording:
    """The tracked inputs and the result of one run of a dbt Python model."""

    inputs: list[Keyed] = field(default_factory=list)
    frame: Any = None  # what the model returned, if that was tracked
    last: FrameStep | None = None


_recordings: list[Recording] = []


def track(data: Any, name: str | None = None, *, spreads: bool = True) -> Any:
    """Return a DataFrame that records where its cells come from, given a DataFrame or a DuckDB relation.

    `name` is what answers call this input. With `spreads=False`, no distributions are measured.
    """
    functions.install()
    if isinstance(data, pd.DataFrame):
        if isinstance(data, TrackedFrame):
            return data
        frame = pd.DataFrame.copy(data, deep=False)
        state = begin(frame, name or "input", spreads=spreads and not _recordings)
        current().exposed.add(step_of(tracked := TrackedFrame._of(frame, state)))
        return tracked
    if not hasattr(type(data), "sql_query"):
        fix = "Use to_frame()." if isinstance(data, pd.Series) else "Make a pandas DataFrame of it first."
        raise TypeError(f"track() takes a DataFrame or a DuckDB relation, not {type(data).__name__}. {fix}")
    table = found[1].replace('"', "").lower() if (found := _TABLE.search(data.sql_query())) else ""
    if not _recordings:
        frame = data.df()
        return TrackedFrame._of(frame, begin(frame, name or table or "input", spreads=spreads))
    frame = data.project(f"*, {ROW_KEY} as {_KEY}").df()
    keys = frame.pop(_KEY).to_numpy()
    tracked = TrackedFrame._of(frame, begin(frame, name or table or "input", spreads=False))
    types = dict(zip(data.columns, map(str, data.types), strict=True))
    _recordings[-1].inputs.append(Keyed(table, step_of(tracked), keys, types))
    return tracked


def step_of(frame: TrackedFrame) -> FrameStep:
    step = frame._state.rows.node
    assert isinstance(step, FrameStep)
    return step


@contextmanager
def recording() -> Iterator[Recording]:
    _recordings.append(Recording())
    try:
        with session():
            yield _recordings[-1]
    finally:
        _recordings.pop()


def recorded(model: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a dbt model's function, so that the current recording gets its result."""

    def noting(*args: Any) -> Any:
        result = model(*args)
        if isinstance(result, TrackedFrame):
            _recordings[-1].frame, _recordings[-1].last = plain(result), step_of(result)
        return plain(result)

    return noting
