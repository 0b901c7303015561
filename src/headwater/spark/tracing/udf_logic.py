"""Digests what a Python UDF does. A digest of its pickle would change with paths and line numbers."""

import dis
import pickle
import sys
from bisect import bisect_left
from collections.abc import Collection
from functools import reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any

from headwater.project.code import digest

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
_NOT_BEHAVIOUR = ("__doc__", "__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__")


def udf_logic(command: bytes, packages: Collection[str]) -> str | None:
    """Return a digest of a UDF's behaviour, or None if it cannot be described.

    `command` must have been pickled by this process. Code in `packages` is read, and any other is only named.
    """
    try:
        return digest(_Describer(packages).describe(pickle.loads(command)))
    except Exception:  # it holds the user's objects, which may do anything
        return None


class _Describer:
    """Describes an object by its behaviour and contents, ignoring where it is defined."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages = packages
        self._open: list[int] = []

    def describe(self, thing: Any, names: Collection[str] = ()) -> object:
        """Return a stable description of an object. Of a module, only the attributes in `names` count."""
        if type(thing) in _PLAIN:
            return repr(thing)
        if id(thing) in self._open:
            return "cycle", self._open.index(id(thing))
        self._open.append(id(thing))
        try:
            return digest(self._parts(thing, names))
        finally:
            self._open.pop()

    def _parts(self, thing: Any, names: Collection[str]) -> object:
        if type(thing) in (list, tuple):
            return type(thing).__name__, [self.describe(item, names) for item in thing]
        if isinstance(thing, set | frozenset):
            return sorted(str(self.describe(item)) for item in thing)
        if type(thing) is dict:
            return [self.describe(item, names) for item in thing.items()]
        if isinstance(thing, CodeType):
            return self._code(thing)
        if isinstance(thing, ModuleType):
            if not self._is_own(thing.__name__):
                return thing.__name__
            return self.describe(
                {key: vars(thing)[key] for key in sorted(names) if key in vars(thing)}, names
            )
        if self._is_library(thing):
            return thing.__module__, thing.__qualname__
        if isinstance(thing, FunctionType):
            used = _names(thing.__code__)
            known = {name: thing.__globals__[name] for name in sorted(used) if name in thing.__globals__}
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            return self.describe(
                [thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, known], used
            )
        if isinstance(thing, type):
            members = {key: value for key, value in sorted(vars(thing).items()) if key not in _NOT_BEHAVIOUR}
            return self.describe([thing.__bases__, members])
        if isinstance(thing, staticmethod | classmethod | property):
            return self.describe(thing.fget if isinstance(thing, property) else thing.__func__)
        if hasattr(thing, "pattern") and hasattr(thing, "flags"):
            return thing.pattern, thing.flags
        if hasattr(thing, "__wrapped__"):
            return self.describe([type(thing), thing.__wrapped__])
        reduced = thing.__reduce_ex__(2)
        if isinstance(reduced, str):
            return reduced
        return self.describe([*reduced[:3], *(list(items or ()) for items in reduced[3:5])])

    def _code(self, code: CodeType) -> object:
        # Line breaks decide where the compiler leaves instructions that do nothing.
        steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
        offsets = [step.offset for step in steps]

        def argument(step: dis.Instruction) -> object:
            if step.opcode in dis.hasjrel:
                return bisect_left(offsets, step.argval)
            return step.arg if step.opcode in dis.haslocal else self.describe(step.argval)

        guarded = [
            [bisect_left(offsets, offset) for offset in entry[:3]]
            for entry in getattr(dis.Bytecode(code), "exception_entries", ())
        ]
        return code.co_argcount, guarded, [(step.opname, argument(step)) for step in steps]

    def _is_own(self, module: str) -> bool:
        return module.partition(".")[0] in self._packages

    def _is_library(self, thing: Any) -> bool:
        module, name = getattr(thing, "__module__", None), getattr(thing, "__qualname__", None)
        if not isinstance(module, str) or not isinstance(name, str) or self._is_own(module):
            return False
        found: Any = sys.modules.get(module)
        return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), found) is thing


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
