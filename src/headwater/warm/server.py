"""The warm server. It imports the libraries, and then only forks.

It never reads a request, so no caller's variables or project code pass through it.
"""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from headwater.warm import channel, child, client, exits
from headwater.warm.daemons import Listener
from headwater.warm.stamps import Stamp


def serve(address: Path, preload: Callable[[], Callable[[], None]]) -> None:
    """Call `preload`, and serve until idle or out of date. Each child first calls what `preload` returned."""
    started, given = time.time_ns(), set(os.environ)
    _reset_signals()
    exits.install()
    gc.disable()
    with _noting_variables() as read:
        refresh = preload()
    gc.freeze()  # or a child's collections would scan, and so copy, all of it
    gc.enable()
    stamp = Stamp.take()
    if stamp.changed_since(started):
        return  # the next command starts another
    _refuse_threads()
    greeting = (str(Path(__file__).parent), sorted(read - given))
    listener = Listener.open(address)
    while connection := listener.accept(is_busy=_has_children):
        if not stamp.is_current():
            break
        with suppress(OSError):
            channel.send(connection, greeting)
            if os.fork() == 0:
                listener.socket.close()
                client.forked_from = address
                child.supervise(connection, refresh)
        connection.close()
    listener.close()
    os._exit(0)


@contextmanager
def _noting_variables() -> Iterator[set[str]]:
    """Yield the names of the variables that are looked up within the block.

    A caller that sets one which the server was not given runs cold. So no upgrade can make a library miss one.
    """
    names: set[str] = set()
    usual: Any = type(os.environ)

    def look_up(environment: object, name: str) -> Any:
        names.add(name)
        return usual.__getitem__(environment, name)

    os.environ.__class__ = type("Noting", (usual,), {"__getitem__": look_up})
    try:
        yield names
    finally:
        os.environ.__class__ = usual


def _reset_signals() -> None:
    """Undo what the server inherited from the command that started it, which may have run under `nohup`."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:  # Python ignores these two
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _refuse_threads() -> None:
    """End the server if a library has left a thread running, since a child could inherit a lock that it holds."""
    if os.fork() == 0:  # some stop their threads for a fork, as OpenBLAS does
        os._exit(0)
    os.wait()
    tasks = Path("/proc/self/task")
    if (len(list(tasks.iterdir())) if tasks.exists() else threading.active_count()) > 1:
        sys.exit("A library started a thread as it was imported, so forking is not safe.")


def _has_children() -> bool:
    """Reap the children that have ended, and return whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


if __name__ == "__main__":
    serve(Path(sys.argv[1]), lambda: resolve_name(sys.argv[2])())
