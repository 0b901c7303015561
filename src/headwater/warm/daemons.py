"""The life of a background server: one for each address, few in all, and gone when idle or when its socket is."""

import fcntl
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from headwater.warm import channel

IDLE_SECONDS = 15 * 60
_MOST_OF_A_KIND = 4
_SECONDS_BETWEEN_LOOKS = 1


def launch(
    address: Path, module: str, arguments: Sequence[str], environment: Mapping[str, str], folder: str = "/"
) -> bool:
    """Run a server's module, unless the address has a server already. Return whether it was started.

    The server's standard error is its log, on which it holds a lock. Its first argument is the address.
    """
    try:
        with address.with_suffix(".log").open("ab") as log:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            log.truncate(0)
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(address), *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
    except OSError:
        return False
    server.returncode = 0  # nothing waits for it, and Python would warn of that
    return True


class Listener:
    """A server's socket."""

    def __init__(self, address: Path, listening: socket.socket) -> None:
        self._address, self.socket = address, listening

    @classmethod
    def open(cls, address: Path) -> "Listener":
        """Listen at an address, and end the least recently used servers if there are now too many."""
        address.unlink(missing_ok=True)
        listening = socket.socket(socket.AF_UNIX)
        listening.bind(str(address))
        listening.listen(64)
        listening.settimeout(_SECONDS_BETWEEN_LOOKS)
        with suppress(FileNotFoundError):
            kind = address.name.partition("-")[0]
            others = sorted(address.parent.glob(f"{kind}-*.sock"), key=os.path.getmtime, reverse=True)
            for other in others[_MOST_OF_A_KIND:]:
                other.unlink()
        return cls(address, listening)

    def accept(self, is_busy: Callable[[], bool] = bool) -> socket.socket | None:
        """Return the next connection from this user, or None when it is time to end."""
        last_used = time.time()  # not the monotonic clock, which stops while a laptop sleeps
        while self._address.exists() and time.time() - last_used < IDLE_SECONDS:
            if is_busy():
                last_used = time.time()
            with suppress(OSError):
                connection, _ = self.socket.accept()
                if channel.is_own(connection):
                    os.utime(self._address)
                    return connection
                connection.close()
        return None

    def close(self) -> None:
        """Stop listening, and leave the address free for a new server at once."""
        self._address.unlink(missing_ok=True)
        self._address.with_suffix(".log").unlink(missing_ok=True)
        self.socket.close()
