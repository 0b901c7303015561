"""Values that leave tracked frames, and values that enter them.

A scalar or array that comes back as the very object that left is known exactly. Any other value, unless it
is a literal or was there before anything left, may have been made from whatever has left so far.
"""

import re
import weakref
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from inspect import isroutine
from numbers import Number
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from headwater.tracking.branches import branches
from headwater.tracking.callers import caller, captured, is_shared, passed_at, written_at
from headwater.tracking.formulas import NOTHING, Formula, FrameState, reading, union
from headwater.tracking.graph import FrameStep, Node, Role
from headwater.tracking.proxy import Proxy

_SCALARS = (np.generic, Number, Decimal, str, bytes, date, timedelta)
_ARRAYS = (np.ndarray, np.generic, pd.DataFrame, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
_NO_DATA = (type, ModuleType, np.dtype, pd.api.extensions.ExtensionDtype, np.ufunc, re.Pattern, type(None))
_CONTAINERS = (list, tuple, set, frozenset, dict)
_NULLS = {id(np.nan), id(pd.NA), id(pd.NaT)}
_MOST = 1000  # scalars remembered, and items of a container that are looked at one by one


class _Pool:
    """The sources of all values that have left, as a chain of nodes, so that a doubtful value needs only one edge."""

    def __init__(self) -> None:
        self._node = NOTHING
        self.waiting: dict[Hashable, Formula] = {}

    def __bool__(self) -> bool:
        return bool(self.waiting or self._node.edges)

    def formula(self) -> Formula:
        if self.waiting:
            edges = union([self._node, *self.waiting.values()]).edges
            self._node, self.waiting = reading(Node(1, edges)).cast(Role.VALUE), {}
        return self._node


class TrackingSession:
    """Remembers the values that have left tracked frames, to recognise them when they come back as arguments."""

    def __init__(self) -> None:
        self.values, self.counts = _Pool(), _Pool()
        self._choices = _Pool()  # what has decided which columns a frame has
        # Inputs whose untracked original still exists.
        self.exposed: weakref.WeakSet[FrameStep] = weakref.WeakSet()
        self._scalars: dict[int, tuple[object, Formula]] = {}
        self._arrays: dict[int, tuple[object, int, FrameState]] = {}
        self._indexes: dict[int, tuple[object, Formula]] = {}
        self._older: dict[int, tuple[object, list[object]]] = {}
        self._texts: set[str] = set()  # that have left, each as a scalar
        self._lines: set[tuple[CodeType, int]] = set()  # on which anything has left
        self._arguments: Sequence[object] = ()  # of the call that is being explained

    def leave(self, scalar: Formula, value: object = None) -> None:
        """Record that a scalar has left the tracker.

        `value` is the object that it left as, if that can be recognised.
        """
        self._add(self.values, scalar)
        if isinstance(value, str) and len(self._texts) < _MOST:
            self._texts.add(value)
        if id(value) in _NULLS:
            scalar = scalar.doubted("a null may be the one that left the tracker")
        if id(value) in _NULLS or (isinstance(value, _SCALARS) and not is_shared(value)):
            _, other = self._scalars.get(id(value), (value, scalar))
            if other.edges != scalar.edges:  # a column of objects may hold one in many cells
                scalar = reading(Node(1, union([other, scalar]).edges)).cast(Role.VALUE)
                scalar = scalar.doubted("one object left the tracker from several cells")
            self._scalars[id(value)] = (value, scalar)
            if len(self._scalars) > _MOST:
                del self._scalars[next(iter(self._scalars))]

    def leave_as_array(self, state: FrameState, array: object) -> None:
        self.leave(state.whole())
        if isinstance(array, np.ndarray) and array.ndim == 1:
            key = id(array)
            watch = weakref.ref(array, lambda _: self._arrays.pop(key, None))
            self._arrays[key] = (watch, hash(array.tobytes()), state)

    def leave_as_index(self, labels: Formula, index: Any) -> None:
        """Record that an index has left.

        It is immutable, so it is recognised while it lives. Frames may share one.
        """
        self.leave(labels)
        key = id(index)
        watch = weakref.ref(index, lambda _: self._indexes.pop(key, None))
        self._indexes[key] = (watch, union([labels, self._indexes.get(key, (watch, NOTHING))[1]]))

    def count(self, state: FrameState) -> None:
        self._add(self.counts, state.extent())

    def choose_columns(self, deciding: Formula) -> None:
        """Note a scalar that has decided which columns a frame has."""
        if deciding.edges:
            self._choices.waiting[deciding.edges] = deciding

    def choose_columns_by(self, labels: object) -> None:
        """Note that several labels, which may have been worked out from cells, have kept or dropped columns."""
        if (self.values or self.counts) and isinstance(labels, list | set | np.ndarray | pd.Index):
            is_plain = isinstance(labels, list | set)
            self.choose_columns(self.origin(labels) if is_plain else self._all_that_left())

    def column_choices(self) -> Formula:
        """Return, as a scalar, what may have decided which columns there are for a total across them."""
        return self._choices.formula().doubted("cells may have decided which columns there are")

    def array(self, value: Any) -> FrameState | None:
        """Return the state of an array that left the tracker, or None if it is unknown or has changed since."""
        known = self._arrays.get(id(value))
        return known[2] if known and known[1] == hash(value.tobytes()) else None

    @contextmanager
    def explaining(self, arguments: Sequence[object]) -> Iterator[None]:
        self._arguments = arguments
        try:
            yield
        finally:
            self._arguments = ()

    def label(self, value: object) -> Formula:
        """Return what a column's label was made from, if the same text has left a frame, as by `idxmax`."""
        if not isinstance(value, str) or value not in self._texts or passed_at(value, caller()):
            return NOTHING
        return self.values.formula().doubted("a column's label may have been made from cells")

    def branch(self) -> Formula:
        """Return what may have decided that the calling line runs at all."""
        if not self._lines or not self._is_chosen(frame := caller(), frame.f_lasti):
            return NOTHING
        return self._all_that_left().doubted("the code ran under a condition on values that left the tracker")

    def origin(self, value: Any, seen: frozenset[int] = frozenset()) -> Formula:
        """Return the formula of all that an argument, taken as one scalar, may have been made from."""
        if id(value) in self._scalars:
            return self._scalars[id(value)][1]
        if isinstance(value, _NO_DATA) or id(value) in seen or id(value) in _NULLS:
            return NOTHING
        if isinstance(value, Proxy):
            return value._state.whole().doubted("a whole tracked frame or series was handed over")
        if state := self.array(value):
            return state.whole().doubted("an array was used other than row by row")
        if id(value) in self._indexes:
            return self._indexes[id(value)][1]
        if isinstance(value, _ARRAYS):
            return self.untracked()
        if self._is_older(value):
            return NOTHING
        parts = _parts(value)
        # An empty container may be what a search of the cells came back with.
        if parts or (parts is not None and not isinstance(value, _CONTAINERS)):
            if len(parts) > _MOST:
                return self.untracked()
            return union([NOTHING, *(self.origin(part, seen | {id(value)}) for part in parts)])
        if not (self.values or self.counts) or self._is_literal(value):
            return NOTHING
        return self._all_that_left()

    def _all_that_left(self) -> Formula:
        return union(
            [
                self.values.formula().doubted("a value may have been made from cells that left the tracker"),
                self.counts.formula()
                .cast(Role.CONTROL)
                .doubted("a value may have been made from a count of rows"),
            ]
        )

    def untracked(self) -> Formula:
        """Return the superset for untracked data: all that has left the tracker, and the inputs' originals."""
        inputs = (reading(column).whole(step.size) for step in self.exposed for column in step.columns)
        counts = self.counts.formula().cast(Role.CONTROL)
        return union([self.values.formula(), counts, *inputs]).doubted("data came from outside the tracker")

    def _is_literal(self, value: object) -> bool:
        """Return whether a value is a literal in the calling function that no condition on the data selected."""
        frame = caller()
        if is_shared(value):
            # Any count of 2 is the same object as the literal, so each use of it in the call must be written out.
            offsets = passed_at(value, frame)
            if len(offsets) < _uses(value, self._arguments):
                return False
        else:
            offsets = written_at(value, frame)
        return bool(offsets) and not any(self._is_chosen(frame, offset) for offset in offsets)

    def _is_chosen(self, frame: FrameType, offset: int) -> bool:
        """Return whether an instruction is under a condition that read a frame, or a number that may come from one."""
        for branch in (
            found for found in branches(frame.f_code, id(frame.f_code)) if offset in found.offsets
        ):
            if any((frame.f_code, line) in self._lines for line in branch.lines):
                return True
            for name in branch.names:
                value = frame.f_locals.get(name, frame.f_globals.get(name))
                is_number = isinstance(value, np.generic) or (
                    isinstance(value, Number) and name in branch.computed
                )
                if is_number and not self._is_older(value):
                    return True
        return False

    def _add(self, pool: _Pool, formula: Formula) -> None:
        if formula.edges:
            frame = caller()
            self._lines.add((frame.f_code, frame.f_lineno))
            if not (self.values or self.counts):
                self._note_older([*frame.f_globals.values(), *frame.f_locals.values()], depth=3)
            pool.waiting[formula.edges] = formula

    def _note_older(self, values: list[Any], depth: int) -> None:
        for value in values:
            if type(value) in (float, int, str, date, Decimal) and not is_shared(value):
                self._older[id(value)] = (value, [])
            elif depth and type(value) in _CONTAINERS and len(value) <= _MOST:
                self._older[id(value)] = (value, parts := _parts(value) or [])
                self._note_older(parts, depth - 1)

    def _is_older(self, value: object) -> bool:
        """Return whether a value existed, as it is now, before anything left the tracker."""
        if id(value) not in self._older:
            return False
        then, now = self._older[id(value)][1], _parts(value) or []
        is_intact = list(map(id, then)) == list(map(id, now))
        return is_intact and all(is_shared(part) or part is None or self._is_older(part) for part in now)


def _parts(value: Any) -> list[Any] | None:
    if isinstance(value, _CONTAINERS):
        return [*value, *value.values()] if isinstance(value, dict) else list(value)
    if isinstance(value, slice):
        return [value.start, value.stop, value.step]
    return list(captured(value)) if isroutine(value) or isinstance(value, partial) else None


def captured_state(arguments: Sequence[object]) -> list[tuple[object, int]]:
    """Return the objects that function arguments can read, with their sizes, to tell later whether they changed."""
    functions = (each for each in arguments if isroutine(each) or isinstance(each, partial))
    held = (part for function in functions for part in captured(function))
    found = [(part, len(part) if isinstance(part, _CONTAINERS) else 0) for part in held]
    small = (part for part, size in found if 0 < size <= _MOST)
    return [*found, *((item, 0) for part in small for item in _parts(part) or ())]


def _uses(value: object, among: Sequence[object], depth: int = 3) -> int:
    nested = (each for each in among if depth and isinstance(each, (*_CONTAINERS, slice)))
    inner = (parts for each in nested if len(parts := _parts(each) or []) <= _MOST)
    return sum(each is value for each in among) + sum(_uses(value, parts, depth - 1) for parts in inner)


_sessions = [TrackingSession()]


def current() -> TrackingSession:
    return _sessions[-1]


@contextmanager
def session() -> Iterator[None]:
    """Start a new tracking session, for work that uses no value from earlier tracked frames.

    Supersets inside it then do not include those frames.
    """
    _sessions.append(own := TrackingSession())
    try:
        yield
    finally:
        _sessions.remove(own)
