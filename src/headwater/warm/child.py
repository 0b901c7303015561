"""The two forks behind a request: a child that takes on its caller's state, and a parent that supervises it."""

import fcntl
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from io import TextIOWrapper
from pkgutil import resolve_name
from typing import Any, NoReturn

from headwater.warm import channel, exits, lifeline
from headwater.warm.client import Request


def supervise(connection: socket.socket, refresh: Callable[[], None]) -> NoReturn:
    """Run the request in a child, and report how it ended. If the caller goes first, kill the child."""
    try:
        os.dup2(1, 2)  # lets go of the lock on the server's log
        fields, descriptors = channel.receive(connection)
        pid = os.fork()
    except OSError:
        os._exit(0)
    if pid == 0:
        _run(Request(*fields), descriptors, connection, refresh)
    with suppress(OSError):
        for descriptor in descriptors:
            os.close(descriptor)
        lifeline.hold(connection.fileno(), pid)
        channel.send(connection, ("ended", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
    os._exit(0)


def _run(
    request: Request, descriptors: list[int], connection: socket.socket, refresh: Callable[[], None]
) -> NoReturn:
    try:
        with socket.socket(fileno=_out_of_the_way(connection.detach(), request)) as moved:
            _take_state(request)
            _take_descriptors(request, descriptors)
            refresh()
            channel.send(moved, ("started", os.getpid()))
    except Exception:
        os._exit(1)  # the caller then runs cold, and meets the same fault in the usual way
    exits.call(lambda: resolve_name(request.target)())


def _take_state(request: Request) -> None:
    try:
        os.setpgid(0, request.group)
    except PermissionError:  # the caller is in another session
        os.setpgid(0, 0)
    os.chdir(request.folder)
    os.umask(request.umask)
    os.environ.clear()
    os.environ.update(request.environment)
    time.tzset()
    sys.argv[:] = request.argv
    if request.path is not None:
        sys.path[:] = request.path


def _take_descriptors(request: Request, descriptors: list[int]) -> None:
    moved = [_out_of_the_way(descriptor, request) for descriptor in descriptors]
    for number, descriptor in zip(request.descriptors, moved, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        assert isinstance(stream, TextIOWrapper)
        _reopen(stream, number)


def _out_of_the_way(descriptor: int, request: Request) -> int:
    """Move a file descriptor above all those that the child is to have."""
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, max(request.descriptors) + 1)
    os.close(descriptor)
    return moved


def _reopen(stream: TextIOWrapper, number: int) -> None:
    """Set a standard stream up as Python would for its new file. It is the same object, since loggers hold it."""
    unbuffered = stream.write_through
    buffer = open(number, "wb" if number else "rb", 0 if unbuffered and number else -1, closefd=False)  # noqa: SIM115
    file: Any = getattr(buffer, "raw", buffer)
    file.name = stream.name
    by_line = not unbuffered and (number == 2 or buffer.isatty())
    TextIOWrapper.__init__(stream, buffer, stream.encoding, stream.errors, "\n", by_line, unbuffered)
