"""Gives an attempt's jobs to the workers, each as soon as what it reads is built."""

from collections import defaultdict
from datetime import date
from graphlib import TopologicalSorter

from headwater.execute.workers.jobs import Jobs
from headwater.execute.workers.messages import AttemptState, Ending, Job
from headwater.execute.workers.pool import Crash, Pool, WorkerProcess
from headwater.project.errors import TransientError
from headwater.project.graph import Graph

_CANDIDATES = 16  # an idle worker chooses among this many of the oldest ready jobs, and as many of the newest


class Scheduler:
    """Keeps the workers ahead of one attempt. It works only while the attempt is in `wait_for`.

    A job that is too large for a worker's share of the memory, or whose worker crashed, is run again alone. If that
    crashes too, the batch that it was building fails, as if it had raised an error.
    """

    def __init__(self, pool: Pool, graph: Graph, jobs: Jobs, attempt: AttemptState) -> None:
        self._pool, self._graph, self._jobs, self._attempt = pool, graph, jobs, attempt
        self._sorter = TopologicalSorter(jobs.needs)
        self._open = jobs.needs.keys() - jobs.reserved  # the jobs that a worker has yet to end
        self._left = set(jobs.reserved)  # those that are left to the attempt itself
        self._ready: list[Job] = []
        self._alone: list[Job] = []  # ready, and to be run while no other is
        self._crashes: dict[Job, dict[tuple[date, ...], str]] = defaultdict(dict)
        self._awaited: Job | None = None
        self._sorter.prepare()

    def wait_for(self, table: str | None) -> None:
        """Return when no worker has anything left to do for a table or, given None, for any."""
        if not self._open:
            return
        if self._awaited in self._left:  # the attempt has now built it
            self._sorter.done(self._awaited)
        self._awaited = Job(table) if table else None
        self._step(block=False)
        while self._awaited in self._open if self._awaited else self._open:
            self._step(block=True)

    def _step(self, *, block: bool) -> None:
        for worker, ending in self._pool.endings(block=block):
            job, worker.job = worker.job, None
            if job:
                self._on_ending(worker, job, ending)
            elif (
                not worker.has_started
            ):  # no other would start either, so the attempt takes all that is not begun
                self._left |= self._open - {other.job for other in self._pool.workers}
                self._open -= self._left
        self._ready += self._sorter.get_ready()
        self._ready, self._alone = (
            [j for j in jobs if j in self._open] for jobs in (self._ready, self._alone)
        )
        self._assign()

    def _on_ending(self, worker: WorkerProcess, job: Job, ending: Ending | Crash) -> None:
        if ending is Ending.DONE:
            worker.tables.add(job.table)
            self._open.remove(job)
            self._sorter.done(job)
        elif ending is Ending.GAVE_UP or (ending is Ending.NEEDS_MEMORY and worker.is_alone):
            self._open.remove(job)
            self._left.add(job)
        else:
            if isinstance(ending, Crash) and worker.is_alone:
                if worker.batch is None:
                    raise TransientError(f"{job.table} could not be checked: {ending.how}.")
                self._crashes[job][worker.batch] = ending.how
            self._alone.append(job)

    def _assign(self) -> None:
        """Give the jobs that are ready to idle workers, starting those that are missing."""
        pool, ready = self._pool, self._ready
        busy = [worker for worker in pool.workers if worker.job]
        if len(busy) == len(self._open) or any(worker.is_alone for worker in busy):
            return
        if self._alone:
            worker = next((worker for worker in pool.workers if worker.is_alone), None) or pool.add(None)
            if worker.has_started and not busy:
                self._give(worker, self._alone.pop(0))
            return
        while sum(not worker.is_alone for worker in pool.workers) < self._jobs.workers:
            pool.add(self._jobs.memory_bytes)
        for worker in pool.workers:
            if ready and worker.has_started and not (worker.job or worker.is_alone):
                sharing = min(len(ready) + sum(bool(each.job) for each in pool.workers), self._jobs.workers)
                # Tests go first, while the table that the worker has just built is still in its memory.
                job = min(
                    ready[:_CANDIDATES] + ready[-_CANDIDATES:],
                    key=lambda job: (self._new_to(worker, job), not job.is_test),
                )
                ready.remove(job)
                self._give(worker, job, sharing)

    def _new_to(self, worker: WorkerProcess, job: Job) -> int:
        """Return how many of the tables that a job reads directly were built elsewhere. Each must be read in first."""
        read = [job.table] if job.is_test else [each.table for each in self._graph[job.table].inputs]
        return sum(name not in worker.tables for name in read)

    def _give(self, worker: WorkerProcess, job: Job, sharing: int = 1) -> None:
        self._pool.assign(worker, job, self._attempt, self._crashes.get(job, {}), sharing)
