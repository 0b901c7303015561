"""How the scheduler shares jobs and cores among workers."""

from types import SimpleNamespace

from headwater.execute.context import RunContext
from headwater.execute.workers.jobs import Jobs
from headwater.execute.workers.messages import Ending, Job
from headwater.execute.workers.pool import WorkerProcess
from headwater.execute.workers.scheduler import Scheduler
from headwater.lake import duck
from headwater.lake.store import Lake


class TwoWorkers:
    """A pool whose jobs end in the order in which they were given."""

    def __init__(self):
        self.workers = [WorkerProcess(None, None, is_alone=False, has_started=True) for _ in range(2)]
        self.given, self._busy = [], []

    def assign(self, worker, job, attempt, crashes, sharing):
        worker.job = job
        self._busy.append(worker)
        self.given.append((job, self.workers.index(worker), sharing))

    def endings(self, *, block):
        return [(self._busy.pop(0), Ending.DONE)] if block else []


def test_a_worker_tests_what_it_has_just_built_and_a_lone_job_has_all_the_cores():
    wide = [f"t{n}" for n in range(50)]
    needs = {Job("first"): set()}
    for name in wide:
        needs |= {Job(name): {Job("first")}, Job(name, is_test=True): {Job(name)}}
    needs[Job("last")] = set(needs)
    graph = {job.table: SimpleNamespace(inputs=[]) for job in needs}
    pool = TwoWorkers()
    Scheduler(pool, graph, Jobs(needs, frozenset(), 2), None).wait_for(None)
    for worker in range(2):
        jobs = [job for job, given_to, _ in pool.given if given_to == worker and job.table in wide]
        assert jobs[1::2] == [Job(job.table, is_test=True) for job in jobs[::2]]
    assert [sharing for *_, sharing in pool.given] == [1, *[2] * 100, 1]


def test_a_database_gets_its_threads_back(shop):
    settings = shop.project.settings
    with RunContext(settings, Lake(settings)) as context:
        context.connection.execute("set threads = 4")
        for ways, threads in ((2, 2), (8, 1), (1, 4)):
            context.engines.share_cores(ways)
            assert duck.limits(context.connection)[0] == threads
