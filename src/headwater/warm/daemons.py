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
_SECONDS_AFTER_FAILURE = 5 * 60
_MOST_OF_A_KIND = 4
_LEAST_MEMORY = 3 * 10**9  # bytes. An idle server holds about 0.6 GB.
_SECONDS_BETWEEN_LOOKS, _SECONDS_IN_USE = 1, 10


def launch(
    address: Path,
    module: str,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    folder: Path = Path("/"),
) -> None:
    """Run a server's module, unless the address has one already, one has just failed, or memory is short.

    The server's standard error is its log, on which it holds a lock. Its first argument is the address.
    """
    if _memory() < _LEAST_MEMORY:
        return
    try:
        with address.with_suffix(".log").open("ab") as log:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            failure = os.fstat(log.fileno())
            if failure.st_size and time.time() - failure.st_mtime < _SECONDS_AFTER_FAILURE:
                return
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
        return
    server.returncode = 0  # nothing waits for it, and Python would warn of that


def is_running(address: Path) -> bool:
    """Return whether the address has a server, ready or not."""
    try:
        with address.with_suffix(".log").open("rb") as log:
            fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _memory(root: Path = Path("/")) -> int:
    """Return the bytes of memory that this process may use: the machine's, or the least of its cgroups' limits."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                for file in (f"{folder}/memory.max", f"memory/{folder}/memory.limit_in_bytes"):  # v2 and v1
                    with suppress(OSError, ValueError):
                        limits.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return min(limits)


class Listener:
    """A server's socket."""

    def __init__(self, address: Path, listening: socket.socket) -> None:
        self._address, self.socket = address, listening

    @classmethod
    def open(cls, address: Path) -> "Listener":
        """Listen at an address, and end the longest idle servers if there are now too many."""
        address.unlink(missing_ok=True)
        listening = socket.socket(socket.AF_UNIX)
        listening.bind(str(address))
        listening.listen(64)
        listening.settimeout(_SECONDS_BETWEEN_LOOKS)
        with suppress(FileNotFoundError):
            kind = address.name.partition("-")[0]
            others = sorted(address.parent.glob(f"{kind}-*.sock"), key=os.path.getmtime, reverse=True)
            for other in others[_MOST_OF_A_KIND:]:
                if time.time() - other.stat().st_mtime > _SECONDS_IN_USE:
                    other.unlink()
        return cls(address, listening)

    def accept(self, is_busy: Callable[[], bool] = bool) -> socket.socket | None:
        """Return the next connection from this user, or None when it is time to end."""
        last_used = time.time()  # not the monotonic clock, which stops while a laptop sleeps
        while self._address.exists() and time.time() - last_used < IDLE_SECONDS:
            with suppress(OSError):
                if is_busy():
                    last_used = time.time()
                    os.utime(self._address)
                connection, _ = self.socket.accept()
                if channel.is_own(connection):
                    os.utime(self._address)
                    return connection
                connection.close()
        return None

    def close(self) -> None:
        """Stop listening, and leave the address free for a new server at once."""
        for suffix in (".sock", ".python", ".log"):
            self._address.with_suffix(suffix).unlink(missing_ok=True)
        self.socket.close()
