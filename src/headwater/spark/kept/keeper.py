"""The process that keeps a local Apache Spark up, and lends it to one run at a time.

The JVM has none of a run's variables. The Python that it starts for UDFs fetches them from here, and is stopped when
the run ends.
"""

import os
import shlex
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

from headwater._compat.pyspark.sessions import relay_output, release_rdds, stop_python_workers
from headwater.spark.session import start_local_spark
from headwater.warm import channel
from headwater.warm.daemons import Listener
from headwater.warm.stamps import Stamp

# Together these list all that one session can leave for the next to see, but for cached data.
_LEFTOVERS = (
    "show tables",
    "show tables in global_temp",
    "show user functions",
    "list files",
    "list archives",
)


@dataclass(frozen=True)
class Lease:
    """One run's use of Spark."""

    python: str  # for its UDFs
    environment: dict[str, str]
    stderr: int


class Keeper:
    """Lends out a running Spark."""

    def __init__(self, spark: SparkSession, url: str, stamp: Stamp, listener: Listener) -> None:
        self._spark, self._url, self._stamp, self._listener = spark, url, stamp, listener
        self._lease: Lease | None = None
        self._free = threading.Semaphore()  # taken from the start of a lease until Spark is clean again
        self._changing = threading.Lock()

    def serve(self) -> None:
        while connection := self._listener.accept(is_busy=lambda: self._lease is not None):
            threading.Thread(target=self._attend, args=[connection], daemon=True).start()
        self._free.acquire()
        self._end()

    def show(self, output: bytes) -> None:
        """Pass what the JVM and its UDFs print to the run that has it."""
        with self._changing, suppress(OSError):
            if self._lease:
                os.write(self._lease.stderr, output)

    def _attend(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            match channel.receive(connection):
                case ("borrow", python, environment), [stderr]:
                    self._lend(connection, Lease(python, environment, stderr))
                case "python", _ if lease := self._lease:
                    channel.send(connection, (lease.python, lease.environment))

    def _lend(self, connection: socket.socket, lease: Lease) -> None:
        with self._free:
            is_fit = False
            with suppress(Exception):  # such as the run's or the JVM's death
                if self._stamp.is_current() and self._is_idle():
                    self._lease = lease
                    channel.send(connection, self._url)
                    is_fit = channel.receive(connection)[0] == "returned"
            with self._changing:
                self._lease = None
                os.close(lease.stderr)
            with suppress(Exception):
                if is_fit and self._clean():
                    return
            self._end()

    def _clean(self) -> bool:
        """Drop the last run's Python workers and cached rows, and return whether it left nothing else."""
        self._spark.sparkContext.cancelAllJobs()
        stop_python_workers(self._spark)
        self._spark.catalog.clearCache()
        release_rdds(self._spark)
        databases = self._spark.sql("show databases").collect()
        return len(databases) == 1 and not any(self._spark.sql(query).collect() for query in _LEFTOVERS)

    def _is_idle(self) -> bool:
        """Return whether the JVM is alive and idle. Asking a dead one raises."""
        return not self._spark.sparkContext.statusTracker().getActiveJobsIds()

    def _end(self) -> None:
        self._listener.close()
        os._exit(0)  # the JVM ends as its input closes


def main(address: Path, master: str) -> None:
    launcher = address.with_suffix(".python")
    command = shlex.join([sys.executable, "-P", "-m", "headwater.warm.launcher", str(address)])
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    launcher.chmod(0o700)
    if not os.access(launcher, os.X_OK):
        sys.exit(f"No program can be run from {launcher.parent}.")
    os.environ["PYSPARK_PYTHON"] = str(launcher)
    stamp = Stamp.take()
    context, url = start_local_spark(master, piped=True)
    keeper = Keeper(SparkSession.builder.getOrCreate(), url, stamp, Listener.open(address))
    relay_output(context, keeper.show)
    keeper.serve()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
