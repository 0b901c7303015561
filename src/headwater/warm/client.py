"""Asks a warm server for a child, and starts a server where there is none."""

import os
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from headwater.warm import channel
from headwater.warm.addresses import address_of, import_variables, umask

_SECONDS_TO_GREET = 5
_PRELOAD = "headwater.api.preload:preload"

forked_from: Path | None = None  # in a child, the address of its server


class Request(NamedTuple):
    """What a child is to call, and the state of its caller."""

    target: str  # as "module:function"
    argv: list[str]
    path: list[str] | None  # `sys.path`, or None for that of a new interpreter
    folder: str
    environment: dict[str, str]
    umask: int
    group: int  # the process group to join, or 0 for a new one
    descriptors: list[int]  # the numbers that the file descriptors sent with the request are to have


class Child:
    """A child of the server. It is killed when its connection closes, so it cannot outlive this process."""

    def __init__(self, pid: int, connection: socket.socket) -> None:
        self.pid, self._connection = pid, connection
        self._status: int | None = None

    def wait(self) -> int:
        if self._status is None:
            try:
                (_, self._status), _ = channel.receive(self._connection)
            except OSError:  # its parent was killed, so nothing else would end it
                with suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGKILL)
                self._status = -signal.SIGKILL
            self._connection.close()
        return self._status

    def kill(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)


def server_address() -> Path | None:
    return forked_from or address_of("python")


def greet(address: Path | None) -> socket.socket | None:
    """Return a connection to the server, or None unless it is up, current and right for this environment."""
    if address is None:
        return None
    try:
        connection = channel.connect(address, _SECONDS_TO_GREET)
    except OSError:
        return None
    with suppress(OSError):
        (package, missed), _ = channel.receive(connection)
        if package == str(Path(__file__).parent) and not any(name in os.environ for name in missed):
            connection.settimeout(None)
            return connection
    connection.close()
    return None


def fork(
    address: Path | None, target: str, descriptors: Mapping[int, int], command: Sequence[str] = ()
) -> Child | None:
    """Have the server call `target` in a child. If this returns None, nothing was called.

    `descriptors` maps each of the child's file descriptors to one of this process. A child with a `command` line
    stands in for this process, and leads a process group. Any other joins this one's group, if it can.
    """
    if len(descriptors) > channel.MOST_DESCRIPTORS or not (connection := greet(address)):
        return None
    with suppress(OSError):
        request = Request(
            target=target,
            argv=[*command] or [target],
            path=sys.path if command else None,
            folder=str(Path.cwd()),
            environment=dict(os.environ),
            umask=umask(),
            group=0 if command else os.getpgrp(),
            descriptors=list(descriptors),
        )
        channel.send(connection, tuple(request), list(descriptors.values()))
        (event, pid), _ = channel.receive(connection)
        if event == "started":
            return Child(pid, connection)
    connection.close()
    return None


def start_server(address: Path, environment: Mapping[str, str], preload: str = _PRELOAD) -> None:
    """Start a server in the background, unless one is up or on its way. Failing to is no error."""
    from headwater.warm.daemons import launch

    # On macOS, asking the system for its proxies is not safe before a fork. The check that the other variable
    # turns off is for threads at a fork, and the server has none by then.
    own = {"no_proxy": "*", "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"} if sys.platform == "darwin" else {}
    launch(address, "headwater.warm.server", [preload], import_variables(environment) | own)
