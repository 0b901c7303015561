"""Starts a function in a process of its own, which ends when its caller does."""

import os
import subprocess
import sys
import weakref
from typing import Protocol

from headwater.warm import client


class Process(Protocol):
    """A running function. It is killed if this object is dropped."""

    pid: int

    def wait(self) -> int:
        """Wait for the end, and return the exit status, or minus the number of the signal that ended it."""

    def kill(self) -> None: ...


def is_warm() -> bool:
    """Return whether `start` gives a process that has the libraries already imported."""
    if connection := client.greet(client.server_address()):
        connection.close()
    return connection is not None


def warm_up() -> None:
    """Start a warm server in the background, if warm workers are on and there is none."""
    if address := client.server_address():
        client.start_server(address, os.environ)


def start(target: str, *, stdin: int) -> Process:
    """Call `target`, as "module:function", in a new process that reads the file descriptor `stdin`.

    The process has this one's folder, environment, standard output and standard error.
    """
    return start_warm(target, stdin=stdin) or _start_cold(target, stdin)


def start_warm(target: str, *, stdin: int) -> Process | None:
    """Do as `start` does if a server can, and otherwise return None."""
    return client.fork(client.server_address(), target, {0: stdin, 1: 1, 2: 2})


def _start_cold(target: str, stdin: int) -> Process:
    theirs, ours = os.pipe()
    try:
        command = [sys.executable, "-P", "-m", "headwater.warm.lifeline", str(theirs), target]
        process = subprocess.Popen(command, stdin=stdin, pass_fds=[theirs])
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    weakref.finalize(process, os.close, ours)
    return process
