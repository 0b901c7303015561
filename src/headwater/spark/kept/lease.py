"""Borrows a kept Apache Spark, and starts one if there is none."""

import fcntl
import os
import re
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyspark

from headwater.warm import channel, daemons
from headwater.warm.addresses import SECRET, address_of, import_variables, umask

_SLOTS = 2  # so many runs or workers can have one at once; others start their own
_SECONDS_TO_ANSWER = 180
# What Spark's scripts and Java read. The JVM is given only these, and what Python reads as it starts.
_OF_THE_JVM = re.compile(
    r"PATH|USER|JAVA_HOME|(JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS|SPARK_(LOCAL_(IP|DIRS|HOSTNAME)|DRIVER_MEMORY)"
)
# Any other setting of Spark's may name files and secrets that a kept JVM would not read again.
_CUSTOM = re.compile(r"(PYSPARK_SUBMIT|PYSPARK_GATEWAY|HADOOP|YARN|SPARK(?!_CONNECT_MODE_ENABLED))_.*")


@contextmanager
def borrowed(master: str) -> Iterator[str | None]:
    """Yield the sc:// address of a kept Apache Spark that no one else is using, or None if there can be none."""
    variables = {name: value for name, value in sorted(os.environ.items()) if _OF_THE_JVM.fullmatch(name)}
    for slot in range(0 if _is_customised(variables) else _SLOTS):
        with ExitStack() as stack:
            try:
                found = _take(stack, master, slot, variables)
            except BlockingIOError:
                continue
            except OSError:
                break
            yield found
            return
    yield None


def _is_customised(variables: dict[str, str]) -> bool:
    return (
        any(_CUSTOM.fullmatch(name) for name in os.environ.keys() - variables.keys())
        or any(map(SECRET.search, (value for name, value in variables.items() if name.endswith("OPTIONS"))))
        or Path(pyspark.__file__).with_name("conf").exists()
    )


def _take(stack: ExitStack, master: str, slot: int, variables: dict[str, str]) -> str | None:
    """Lease one slot's Spark until `stack` is closed. Raise BlockingIOError if another run has it."""
    folder, java = Path.cwd(), Path(shutil.which("java") or ".").resolve()
    address = address_of("spark", master, slot, variables, folder, folder.stat().st_ino, java, umask())
    if address is None:
        return None
    fcntl.flock(stack.enter_context(address.with_suffix(".lease").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    for _ in range(2):  # a keeper ends if it finds itself out of date, or its Spark unclean
        daemons.launch(
            address, "headwater.spark.kept.keeper", [master], import_variables(os.environ) | variables, folder
        )
        with suppress(ConnectionError):
            connection = stack.enter_context(_connection(address))
            python = os.environ.get("PYSPARK_PYTHON", sys.executable)
            channel.send(connection, ("borrow", python, dict(os.environ)), [2])
            found: str = channel.receive(connection)[0]
            stack.enter_context(_returning(connection))
            return found
    return None


def _connection(address: Path) -> socket.socket:
    """Connect to the keeper, once it is ready."""
    deadline = time.monotonic() + _SECONDS_TO_ANSWER
    while daemons.is_running(address) and time.monotonic() < deadline:
        with suppress(FileNotFoundError, ConnectionError):
            return channel.connect(address, _SECONDS_TO_ANSWER)
        time.sleep(0.05)
    raise ConnectionError("The keeper did not start.")


@contextmanager
def _returning(connection: socket.socket) -> Iterator[None]:
    """End the lease with the block. A run that was cut short may have left a query running, so its Spark is not kept."""
    yield
    with suppress(OSError):
        channel.send(connection, "returned")
