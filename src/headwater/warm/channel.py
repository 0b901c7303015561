"""Messages and file descriptors, sent over a Unix socket between two processes of one user."""

import marshal
import os
import socket
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

MOST_DESCRIPTORS = 200  # Linux sends up to 253 at once
_LENGTH = struct.Struct("I")


def connect(address: Path, seconds: float) -> socket.socket:
    """Connect to a server of this user's. The socket times out after `seconds`."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(seconds)
        connection.connect(str(address))
        if not is_own(connection):
            raise PermissionError(f"{address} is served by another user")
    except OSError:
        connection.close()
        raise
    return connection


def is_own(connection: socket.socket) -> bool:
    """Return whether the process at the other end has this one's user."""
    if sys.platform == "linux":  # struct ucred: pid, uid, gid
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:  # struct xucred: version, uid, groups. The level is SOL_LOCAL.
        peer = connection.getsockopt(0, socket.LOCAL_PEERCRED, 76)
    return bool(struct.unpack_from("II", peer)[1] == os.geteuid())


def send(connection: socket.socket, message: Any, descriptors: Sequence[int] = ()) -> None:
    """Send a value of built-in types, with copies of some file descriptors."""
    body = marshal.dumps(message)
    if descriptors:
        socket.send_fds(connection, [_LENGTH.pack(len(body))], descriptors)
        connection.sendall(body)
    else:
        connection.sendall(_LENGTH.pack(len(body)) + body)


def receive(connection: socket.socket) -> tuple[Any, list[int]]:
    """Return the next message and its file descriptors. Raise ConnectionError if the other end has closed."""
    start, descriptors, _, _ = socket.recv_fds(connection, _LENGTH.size, MOST_DESCRIPTORS)
    (length,) = _LENGTH.unpack(start + _exactly(connection, _LENGTH.size - len(start)))
    return marshal.loads(_exactly(connection, length)), descriptors


def _exactly(connection: socket.socket, length: int) -> bytes:
    received = b""
    while len(received) < length:
        if not (more := connection.recv(length - len(received))):
            raise ConnectionError("The other end has closed.")
        received += more
    return received
