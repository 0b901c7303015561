"""Divides a plan into jobs for workers, and decides how many workers they are worth."""

from dataclasses import dataclass

from headwater.execute.context import RunContext
from headwater.execute.table_builder import cache_key
from headwater.execute.workers.messages import Job
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.plan.tasks import Plan
from headwater.project.tables import Stage
from headwater.state.runs import BuildCache
from headwater.warm.processes import is_warm

_MOST_WORKERS, _LEAST_BYTES = 8, 500 * 10**6
# The work that repays starting workers, in tables. Cold, each worker must first import the libraries.
_WORTH_IT_WARM, _WORTH_IT_COLD = 20, 120
_DAYS_PER_TABLE = 15  # so many more partitions take as long as one more table


@dataclass(frozen=True)
class Jobs:
    """The jobs of one attempt, and how many workers share them."""

    needs: dict[Job, set[Job]]  # in the plan's order, each with the jobs that must end before it
    reserved: frozenset[Job]  # those that the run's own process does
    workers: int = 0
    memory_bytes: int = 0  # for each worker
    tested_as_built: frozenset[str] = frozenset()  # the tables whose tests need no job of their own


def jobs_of(context: RunContext, plan: Plan, draft: Draft, cache: BuildCache, *, with_tests: bool) -> Jobs:
    """Return a job for each table with something to build, and for each table whose tests read one of those."""
    definitions, ancestors = context.definitions, context.definitions.graph.ancestors
    sizes = {
        name: size
        for name in plan.steps
        if (size := sum(cache_key(draft, name, task) not in cache for task in plan.tasks(name)))
    }
    # A dbt hook may leave a macro or a sequence in its session for other nodes, and a JVM is too large to have twice.
    has_hooks = definitions.outline.has_on_run_start or any(
        t.dbt.has_hooks for t in definitions.outline.tables
    )
    in_one_process = {Stage.DBT: has_hooks, Stage.SPARK: context.settings.spark.startswith("local")}
    reserved = {name for name in sizes if in_one_process.get(definitions.graph[name].stage)}
    workers, memory = _workers(context, [size for name, size in sizes.items() if name not in reserved])
    if not workers:
        return Jobs({}, frozenset())
    needs, tested_as_built = dict[Job, set[Job]](), set[str]()
    for name in plan.steps:
        if name in sizes:
            needs[Job(name)] = set(map(Job, sizes.keys() & ancestors[name]))
        tests = definitions.tests.get(name, ()) if with_tests and not has_hooks else ()
        read = {table for test in tests for table in test.tables}
        if read and name in sizes and read <= {name, *ancestors[name]}:
            tested_as_built.add(name)
        elif built := sizes.keys() & read.union(*(ancestors[table] for table in read)):
            needs[Job(name, is_test=True)] = set(map(Job, built))
    return Jobs(needs, frozenset(map(Job, reserved)), workers, memory, frozenset(tested_as_built))


def _workers(context: RunContext, sizes: list[int]) -> tuple[int, int]:
    """Return how many workers to use on tables with so many partitions each, and the bytes of memory for each."""
    asked, work = context.settings.workers, len(sizes) + sum(sizes) / _DAYS_PER_TABLE
    is_worth_it = len(sizes) > 1 and work >= (_WORTH_IT_WARM if is_warm() else _WORTH_IT_COLD)
    if not sizes or asked == 1 or not (asked or is_worth_it):
        return 0, 0
    cores, memory = duck.limits(context.connection)
    most = asked or min(cores, _MOST_WORKERS, memory // _LEAST_BYTES)
    count = min(most, len(sizes))
    return (count, memory // count) if most > 1 else (0, 0)
