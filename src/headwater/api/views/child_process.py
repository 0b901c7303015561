"""Calls a method of `Project` in a child process.

Methods that need the project's definitions put its modules on the import path, and may load dbt. Neither belongs in
a server with many threads.
"""

import logging
from collections.abc import Callable
from threading import BoundedSemaphore
from typing import Concatenate, ParamSpec, TypeVar

from headwater.api.forking import Call, CallFailed, call_in_process
from headwater.api.project import Project
from headwater.project.errors import TransientError

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS = 300
_at_once = BoundedSemaphore(2)


def in_child_process(
    project: Project, method: Callable[Concatenate[Project, P], T], /, *arguments: P.args, **options: P.kwargs
) -> T:
    """Call a method of the project in a new process, and return its result or raise its error."""
    if not _at_once.acquire(timeout=30):
        raise TransientError("The server is busy with other plans. Try again in a minute.")
    try:
        result: T = call_in_process(project, Call(method, arguments, options), seconds=_SECONDS)
    except TimeoutError:
        raise TransientError(f"That took over {_SECONDS} s. Do it from the command line.") from None
    except CallFailed as failure:
        logging.getLogger(__name__).error("%s", failure)
        raise TransientError("That failed unexpectedly. The API server's log has the error.") from None
    finally:
        _at_once.release()
    return result
