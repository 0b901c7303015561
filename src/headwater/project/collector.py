"""Keeps Python's garbage collector from repeatedly scanning objects that last as long as the process."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Pause the collector while an engine is imported or a long listing is read.

    Those make millions of objects, and scanning them is slow and frees nothing. If modules were imported, all that
    exists by the end is frozen, so that later collections skip it too.
    """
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
    """Collect rarely during a command or a task, which is short-lived."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000, 20, 100)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)
