"""Ends a child as Python would, but without freeing the libraries one object at a time, which takes 0.3 s."""

import atexit
import ctypes
import os
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))
_ending: list[tuple[int, set[str]]] = []  # the exit status, and the modules that the child began with


def install() -> None:
    """Register the last exit handler. They run in reverse, so this must come before any library's."""
    atexit.register(_end)


def call(function: Callable[[], object]) -> NoReturn:
    """Call a child's function, and exit. An exception or a message is left to Python's own, slower exit."""
    preloaded, pid = set(sys.modules), os.getpid()
    try:
        function()
        sys.exit(0)
    except SystemExit as stop:
        if isinstance(status := 0 if stop.code is None else stop.code, int) and os.getpid() == pid:
            _ending.append((status, preloaded))
        raise


def _end() -> None:
    for status, preloaded in _ending:
        # Files that the project's modules left open are flushed as they are freed.
        for name in reversed([name for name in sys.modules if name not in preloaded]):
            with suppress(AttributeError, KeyError, TypeError):
                if not (module := vars(sys.modules[name]))["__file__"].startswith(_LIBRARIES):
                    module.update(dict.fromkeys(key for key in module if not key.startswith("__")))
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (AttributeError, OSError, ValueError):
            return  # Python reports it
        ctypes.CDLL(None).fflush(None)
        os._exit(status & 0xFF)
