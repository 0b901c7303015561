"""Ties a process to its caller, by a pipe or socket whose other end only the caller holds."""

import os
import signal
import sys
import threading
from contextlib import suppress
from pkgutil import resolve_name


def hold(lifeline: int, pid: int, number: int = signal.SIGKILL) -> None:
    """Send a signal to `pid` when the other end of `lifeline` closes, as it does however the caller ends."""

    def watch() -> None:
        with suppress(OSError):
            while os.read(lifeline, 1):
                pass
        with suppress(ProcessLookupError):
            os.kill(pid, number)

    os.set_inheritable(lifeline, False)
    threading.Thread(target=watch, name="lifeline", daemon=True).start()


if __name__ == "__main__":
    hold(int(sys.argv[1]), os.getpid())
    resolve_name(sys.argv[2])()
