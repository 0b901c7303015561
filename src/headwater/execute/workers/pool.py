"""The worker processes of a run, and the build cache's entries on their way between them."""

import signal
import socket
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from multiprocessing.connection import Connection, wait

from headwater.execute.workers.messages import (
    Assignment,
    AttemptState,
    Building,
    Ending,
    Idle,
    Job,
    Output,
    Start,
)
from headwater.state.runs import BuildCache
from headwater.warm import processes

# A batch is built alone if it could fill a worker's share of the memory, at this many bytes for each value it reads.
_BYTES_PER_CELL = 50


@dataclass(eq=False)
class WorkerProcess:
    """A worker, as the run sees it."""

    process: processes.Process
    connection: Connection
    is_alone: bool  # it has all the memory, and works only while no other does
    has_started: bool = False
    job: Job | None = None
    batch: tuple[date, ...] | None = None  # the days that it is building
    attempt: AttemptState | None = None
    entries_sent: int = 0
    tables: set[str] = field(default_factory=set)  # those that it has built


@dataclass(frozen=True)
class Crash:
    """The unasked end of a worker."""

    how: str


class Pool:
    """Starts workers, passes messages to and from them, and stops them when it is left."""

    def __init__(
        self, start: Start, cache: BuildCache, progress: Callable[[str], None], exits: ExitStack
    ) -> None:
        """`exits` waits for the workers to end. Each has stored all its work by the time that it is idle."""
        self._start, self._cache, self._progress, self._exits = start, cache, progress, exits
        self.workers: list[WorkerProcess] = []
        self._entries: list[Mapping[str, str]] = []  # all that any process has put, in order

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for worker in self.workers:
            if error or not worker.has_started:
                worker.process.kill()
            worker.connection.close()
            self._exits.callback(worker.process.wait)

    def add(self, memory_bytes: int | None) -> WorkerProcess:
        """Start a worker with a share of the memory or, given None, with all of it."""
        start = self._start
        self._entries.append(self._cache.news())
        if memory_bytes:
            settings = replace(start.settings, memory=f"{memory_bytes}B")
            start = replace(start, settings=settings, most_cells=max(1, memory_bytes // _BYTES_PER_CELL))
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = processes.start("headwater.execute.workers.worker:main", stdin=theirs.fileno())
            worker = WorkerProcess(process, Connection(ours.detach()), is_alone=not memory_bytes)
        worker.entries_sent = len(self._entries)  # it reads those from the database
        self.workers.append(worker)
        self._send(worker, start)
        return worker

    def assign(
        self,
        worker: WorkerProcess,
        job: Job,
        attempt: AttemptState,
        crashes: Mapping[tuple[date, ...], str],
        sharing: int,
    ) -> None:
        """Give an idle worker a job, one of `sharing` that will run at once."""
        self._entries.append(self._cache.news())
        entries = {key: body for part in self._entries[worker.entries_sent :] for key, body in part.items()}
        self._send(
            worker, Assignment(job, None if worker.attempt is attempt else attempt, entries, crashes, sharing)
        )
        worker.job, worker.attempt, worker.entries_sent = job, attempt, len(self._entries)

    def endings(self, *, block: bool) -> Iterator[tuple[WorkerProcess, Ending | Crash]]:
        """Take in the workers' messages, and yield each worker that has become idle or has crashed."""
        by_connection = {worker.connection: worker for worker in self.workers}
        for connection in wait(list(by_connection), None if block else 0):
            assert isinstance(connection, Connection)
            worker = by_connection[connection]
            while worker in self.workers and connection.poll():
                if ending := self._receive(worker):
                    yield worker, ending

    def _receive(self, worker: WorkerProcess) -> Ending | Crash | None:
        try:
            reply = worker.connection.recv()
        except (EOFError, OSError):
            self.workers.remove(worker)
            worker.connection.close()
            crash = Crash(_describe(worker.process.wait()))
            self._share(self._cache.in_database())  # which has the batches that it finished
            return crash
        match reply:
            case Building(days):
                worker.batch = days
            case Output("progress", text):
                self._progress(text)
            case Output(stream, text):
                getattr(sys, stream).write(text)
            case Idle(ending, entries):
                worker.has_started, worker.batch = True, None
                self._share(entries)
                return ending
        return None

    def _share(self, entries: Mapping[str, str]) -> None:
        self._cache.take(entries)
        self._entries.append(entries)

    def _send(self, worker: WorkerProcess, message: Start | Assignment) -> None:
        with suppress(ConnectionError):  # it has crashed, which `endings` will report
            worker.connection.send(message)


def _describe(status: int) -> str:
    """Return how a worker ended, given its exit status."""
    if status == -signal.SIGKILL:
        return "its worker process was killed (SIGKILL), as happens when the machine runs out of memory"
    if status < 0:
        return f"its worker process crashed ({signal.strsignal(-status)})"
    return f"its worker process exited with status {status}"
