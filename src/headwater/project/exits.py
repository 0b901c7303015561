"""Keeps the project's own Python from ending the process as if the run had succeeded."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from headwater.project.errors import ProjectError

_REAL_EXIT = os._exit
_LOCK = threading.Lock()
_guarded: list[int] = []  # the process's id, once for each run in progress


@contextmanager
def no_silent_exit() -> Iterator[None]:
    """Turn an exit with status 0, by `sys.exit` or `os._exit`, into a ProjectError."""
    with _LOCK:
        _guarded.append(os.getpid())
        os._exit = _exit
    try:
        yield
    except SystemExit as stop:
        if stop.code is not None and not _is_success(stop.code):
            raise
        raise ProjectError(
            "The project's code called exit() before the run was done. Return, or raise an error."
        ) from stop
    finally:
        with _LOCK:
            _guarded.pop()
            if not _guarded:
                os._exit = _REAL_EXIT


def _exit(status: int) -> NoReturn:
    # A process that a job forks, as multiprocessing does, must still be able to end.
    if _is_success(status) and os.getpid() in _guarded:
        raise SystemExit(status)
    _REAL_EXIT(status)


def _is_success(status: object) -> bool:
    return isinstance(status, int) and status % 256 == 0
