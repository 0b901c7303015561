"""Inspects the code that calls the tracker, and the functions that it passes in."""

import dis
import linecache
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import takewhile
from types import CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from headwater.tracking.branches import ends_a_statement, is_constant

# These pass a constant on as it is, alone or in a container.
_PASSING = ("BUILD_", "LIST_", "SET_", "DICT_", "MAP_ADD", "KW_NAMES", "PRECALL", "EXTENDED_ARG", "NOP")


def caller() -> FrameType:
    """Return the innermost stack frame outside the tracker and pandas."""
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(("headwater.tracking", "pandas.")):
        frame = frame.f_back
    return frame


def calling_line() -> str:
    frame = caller()
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()


def is_shared(value: object) -> bool:
    """Return whether Python interns this value, so that its identity says nothing about where it came from."""
    if isinstance(value, str | bytes):
        return len(value) < 2
    return isinstance(value, np.bool_) or (isinstance(value, int) and -5 <= value <= 256)


def written_at(value: object, frame: FrameType) -> list[int]:
    """Return the offsets at which the frame's function has this very object as a literal."""
    return _literals(frame.f_code, id(frame.f_code)).get(id(value), [])


def passed_at(value: object, frame: FrameType) -> list[int]:
    """Return the offsets at which this literal is passed directly to the running call, operator or assignment."""
    passed = _passed(frame.f_code, id(frame.f_code), frame.f_lasti)
    return [offset for offset in written_at(value, frame) if offset in passed]


@lru_cache(256)
def _literals(code: CodeType, _identity: int) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for instruction in filter(is_constant, dis.get_instructions(code)):
        waiting = [instruction.argval]
        while waiting:
            found.setdefault(id(value := waiting.pop()), []).append(instruction.offset)
            waiting += value if isinstance(value, tuple | frozenset) else ()
    return found


@lru_cache(1024)
def _passed(code: CodeType, _identity: int, offset: int) -> set[int]:
    """Return the offsets of the constants passed to an instruction.

    In `f(a > 2)`, the 2 is passed to `>`, not `f`.
    """
    *before, call = takewhile(lambda each: each.offset <= offset, dis.get_instructions(code))
    found, operations = set(), list[dis.Instruction]()
    for each in takewhile(lambda each: not ends_a_statement(each), reversed(before)):
        if is_constant(each):
            is_given = call.opname.startswith("STORE_") or _is_within(each, call)
            if is_given and not any(_is_within(each, operation) for operation in operations):
                found.add(each.offset)
        elif not each.opname.startswith(_PASSING) and "JUMP" not in each.opname:
            operations.append(each)
    return found


def _is_within(inner: dis.Instruction, outer: dis.Instruction) -> bool:
    (start, end), (first, last) = _span(inner), _span(outer)
    return first <= start and end <= last


def _span(instruction: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    first, last, start, end = (number or 0 for number in instruction.positions or (0, 0, 0, 0))
    return (first, start), (last, end)


def captured(function: Any) -> Iterator[object]:
    """Yield the objects that a function can read besides its arguments: defaults, globals and closure cells."""
    if isinstance(function, partial):
        yield from (function.func, *function.args, *function.keywords.values())
    elif isinstance(function, FunctionType):
        if not str(function.__module__).startswith(("pandas", "numpy")):
            yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
            yield from (function.__globals__.get(name) for name in _names(function.__code__))
            for cell in function.__closure__ or ():
                with suppress(ValueError):  # not yet assigned
                    yield cell.cell_contents
    else:
        yield from (getattr(function, "__self__", None), getattr(function, "__func__", None))


def _names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def fields_read(function: object, labels: Collection[str], attributes: Collection[str]) -> set[str] | None:
    """Return the labels that a function reads as `row["label"]` or `row.label`, or None if it uses its row otherwise."""
    if not isinstance(function, FunctionType) or not function.__code__.co_argcount:
        return None
    row, found = function.__code__.co_varnames[0], set()
    code = list(dis.get_instructions(function))
    for use, key, then in zip(code, [*code[1:], code[-1]], [*code[2:], *code[-1:] * 2], strict=False):
        names = use.argval if isinstance(use.argval, tuple) else (use.argval,)
        if use.opcode in (*dis.haslocal, *dis.hasfree) and row in names:
            is_item = key.opname == "LOAD_CONST" and (then.opname == "BINARY_SUBSCR" or then.argrepr == "[]")
            is_attribute = key.opname == "LOAD_ATTR" and key.argval not in attributes
            if row in names[:-1] or not (is_item or is_attribute) or key.argval not in labels:
                return None
            found.add(key.argval)
    return found
