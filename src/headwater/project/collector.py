"""Keeps Python's garbage collector from sweeping, again and again, objects that last as long as the process."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """An engine's import, or a long listing, makes millions of objects. Collecting among them frees nothing, slowly."""
    modules, was_enabled = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def seldom() -> Iterator[None]:
    """For a command or a task, which is short-lived."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000, 20, 100)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)
