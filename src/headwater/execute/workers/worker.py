"""The program of a worker process. It makes the same attempt as the run does, on just the tables that its jobs need."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from multiprocessing.connection import Connection
from typing import Any, Literal

from headwater.execute.attempt import Attempt
from headwater.execute.batching import cells_in, cells_of
from headwater.execute.checkout import Checkout, check_out
from headwater.execute.context import RunContext
from headwater.execute.lineage_reporter import LineageReporter
from headwater.execute.table_builder import TableBuilder, open_builder
from headwater.execute.workers.messages import (
    Assignment,
    AttemptState,
    Building,
    Ending,
    Idle,
    Output,
    Reply,
    Start,
)
from headwater.lake.drafts import Draft
from headwater.lake.store import Lake
from headwater.plan.planner import Planner
from headwater.plan.tasks import Task
from headwater.project import extension_points
from headwater.project.collector import seldom
from headwater.project.errors import StepError, TransientError
from headwater.project.tables import Table
from headwater.state.runs import BuildCache

# Each crash costs a new process. After this many, the rest of the table's days fail untried.
_MOST_CRASHES = 20
_SHORT_WORK = 1_000_000  # values read

Send = Callable[[Reply], None]


class _Declined(Exception):
    """The worker will not do its job."""

    def __init__(self, reason: Ending) -> None:
        self.reason = reason


class Worker:
    """Does the jobs that it is assigned, and keeps its attempt between them."""

    _state: AttemptState
    _assignment: Assignment

    def __init__(self, start: Start, builder: TableBuilder, base: Checkout, send: Send) -> None:
        self._start, self._builder, self._base, self._send = start, builder, base, send
        self._definitions = builder.context.definitions
        self._attempt: Attempt | None = None
        self._added: set[str] = set()  # the tables that the attempt has

    def do(self, assignment: Assignment) -> Idle:
        """Do a job, and return how it ended."""
        self._assignment = assignment
        self._builder.cache.take(assignment.entries)
        if assignment.attempt:
            self._state, self._attempt = assignment.attempt, None
        attempt, self._attempt = self._attempt or self._new_attempt(), None
        try:
            self._extend(attempt)
            ending, self._attempt = Ending.DONE, attempt  # one that stopped midway is not kept
        except _Declined as declined:
            ending = declined.reason
        except (TransientError, MemoryError):
            ending = Ending.NEEDS_MEMORY
        except Exception:
            ending = Ending.GAVE_UP
        return Idle(ending, self._builder.cache.news())

    def before_batch(self, draft: Draft, table: Table, tasks: Sequence[Task]) -> None:
        """Announce a batch, unless it is not this worker's to build."""
        job, crashes = self._assignment.job, self._assignment.crashes
        # Only a table's own job may build it. Two builds could differ, and some readers would get each.
        if job.is_test or table.name != job.table:
            raise _Declined(Ending.GAVE_UP)
        days, most = tuple(task.day for task in tasks), self._start.most_cells
        cells = cells_in(draft, tasks)
        if most and cells > most:
            raise _Declined(Ending.NEEDS_MEMORY)
        if len(crashes) >= _MOST_CRASHES:
            raise StepError(list(crashes.values())[-1], structural=True)
        if days in crashes:
            raise StepError(crashes[days])
        self._share_cores(cells)
        self._send(Building(days))

    def _share_cores(self, cells: int) -> None:
        """Use a share of the cores for work on so many values. Long work takes all, as it may outlast the other jobs."""
        self._builder.context.engines.share_cores(self._assignment.sharing if cells <= _SHORT_WORK else 1)

    def _new_attempt(self) -> Attempt:
        run, base, state = self._start.run, self._base, self._state
        self._added = set()
        self._builder.schemas.made = dict(state.schemas)
        scope = Planner(self._definitions.graph, run, base.release, base.intake).scope(state.days)
        return Attempt(run, self._builder, base, scope, state.pending)

    def _extend(self, attempt: Attempt) -> None:
        """Add to the attempt all that the job reads, which comes from the build cache, and do the job."""
        job, graph = self._assignment.job, self._definitions.graph
        tests = self._definitions.tests[job.table] if job.is_test else ()
        read = {job.table, *(name for test in tests for name in test.tables)}
        missing = read.union(*(graph.ancestors[name] for name in read)) - self._added
        for name in graph.tables:
            if name in missing:
                attempt.add_table(name)
        self._added |= missing
        if job.is_test or job.table in self._state.tested_as_built:
            staged = (each for name in read for each in attempt.draft.staged.get(name, {}).values())
            self._share_cores(sum(cells_of(attempt.draft, each) for each in staged))
            attempt.check_finished(job.table)


class _Relay:
    """A stream whose text is written by the run's process, to wherever that has redirected its own."""

    def __init__(self, stream: Literal["stdout", "stderr"], send: Send) -> None:
        self._stream, self._send = stream, send

    def write(self, text: str) -> int:
        self._send(Output(self._stream, text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.__stderr__, name)


def main() -> None:
    """Serve the run at the other end of standard input, until it closes that."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run is interrupted too, and ends its workers
    connection, lock = Connection(os.dup(0)), threading.Lock()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def send(reply: Reply) -> None:
        with lock:
            connection.send(reply)

    with seldom(), suppress(EOFError, ConnectionError):
        _serve(connection.recv(), connection.recv, send)


def _serve(start: Start, receive: Callable[[], Assignment], send: Send) -> None:
    extension_points.provide(start.extensions)
    with RunContext(start.settings, Lake(start.settings), start.parent) as context:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):  # the run has shown what this prints
            worker = _open(context, start, send)
        sys.stdout, sys.stderr = _Relay("stdout", send), _Relay("stderr", send)
        send(Idle(Ending.STARTED, {}))
        with suppress(EOFError), context.lake.database.buffer.batching():
            while True:
                send(worker.do(receive()))


def _open(context: RunContext, start: Start, send: Send) -> Worker:
    cache = BuildCache(context.lake.database, start.run)
    base = check_out(context, start.run, cache, start.release)  # the sources' answers are in the cache
    reporter = LineageReporter(context, start.run)
    context.callback(reporter.emitter.close)
    builder = open_builder(context, start.run, cache, reporter, lambda text: send(Output("progress", text)))
    worker = Worker(start, builder, base, send)
    builder.before_batch = worker.before_batch
    return worker
