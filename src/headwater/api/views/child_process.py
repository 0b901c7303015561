"""Calls a method of `Project` in a child process.

Methods that need the project's definitions put its modules on the import path, and may load dbt. Neither belongs in
a server with many threads.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from threading import BoundedSemaphore
from typing import Concatenate, ParamSpec, TypeVar

from headwater.api.project import Project
from headwater.project.errors import HeadwaterError, TransientError

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS = 300
_at_once = BoundedSemaphore(2)


def in_child_process(
    project: Project, method: Callable[Concatenate[Project, P], T], /, *arguments: P.args, **options: P.kwargs
) -> T:
    """Call a method of the project in a new process, and return its result or raise its error."""
    call = pickle.dumps((project.settings, method, arguments, options))
    if not _at_once.acquire(timeout=30):
        raise TransientError("The server is busy with other plans. Try again in a minute.")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__], input=call, stdout=subprocess.PIPE, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise TransientError(f"That took over {_SECONDS} s. Do it from the command line.") from None
    finally:
        _at_once.release()
    if done.returncode:
        raise TransientError("That failed unexpectedly. The API server's log has the error.")
    result: T | HeadwaterError = pickle.loads(done.stdout)
    if isinstance(result, HeadwaterError):
        raise result
    return result


def _answer() -> None:
    """In the child, read the call from standard input and write its result to standard output."""
    with os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(2, 1)  # the project's code and dbt may print
        settings, method, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            project = Project(settings.root)
            project.settings = settings
            result = method(project, *arguments, **options)
        except HeadwaterError as error:
            result = error
        pickle.dump(result, channel)


if __name__ == "__main__":
    _answer()
