"""Runs a command in a warm child, while this process stands in for it to the shell."""

import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import NoReturn

from headwater.warm import client

# A terminal sends the first kind to a whole process group.
_TO_GROUP = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT)
_TO_PROCESS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


def run(target: str, *, cold: bool, worth_warming: str) -> None:
    """Call `target`, as "module:function", with this process's command line: in a warm child if there is a server.

    If there is none, call it here. Then, if it imported the module `worth_warming`, start a server for next time.
    With `cold`, no server is used or started.
    """
    address = client.server_address() if _is_plain_start() and not cold else None
    if address and (descriptors := _inherited()):
        # A signal that comes before the child is known must reach it all the same.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _TO_GROUP + _TO_PROCESS)
        if child := client.fork(address, target, descriptors, sys.argv):
            _forward_signals(child.pid)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if child:
            _end_with(child.wait())
    environment = dict(os.environ)
    module, _, function = target.partition(":")
    try:
        getattr(import_module(module), function)()
    finally:
        if address and worth_warming in sys.modules:
            client.start_server(address, environment)


def _is_plain_start() -> bool:
    """Return whether Python was started only to run the command, and not with options, or by a profiler or script."""
    given = sys.orig_argv[1:]
    return given[:2] == ["-m", "headwater"] or (given == sys.argv and Path(given[0]).name == "headwater")


def _inherited() -> dict[int, int]:
    """Return the file descriptors that this process was given, as by `3>file`. If a standard one is closed, none."""
    found = {}
    with suppress(OSError):
        for number in (int(path.name) for path in Path("/dev/fd").iterdir()):
            with suppress(OSError):
                if os.get_inheritable(number):
                    found[number] = number
    return found if found.keys() >= {0, 1, 2} else {}


def _forward_signals(pid: int) -> None:
    def forward(number: int, frame: FrameType | None) -> None:
        with suppress(OSError):
            os.kill(-pid if number in _TO_GROUP else pid, number)
        if number == signal.SIGTSTP:  # stop too, so that the shell takes over
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            signal.signal(number, forward)
            forward(signal.SIGCONT, None)  # where there is no job control, that did not stop this process

    for number in _TO_GROUP + _TO_PROCESS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, forward)


def _end_with(status: int) -> NoReturn:
    """End as the child did: with its exit status, or by its signal."""
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status if status >= 0 else 128 - status)
