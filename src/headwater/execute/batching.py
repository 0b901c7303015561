"""Groups a table's tasks into batches, each of which is built by one query."""

from collections.abc import Iterator, Sequence

from headwater.execute.context import RunContext
from headwater.execute.independence import runs_in_batches
from headwater.lake.drafts import Draft
from headwater.plan.tasks import Task, inputs_of
from headwater.project.clock import sees_clock, stands_for_its_day
from headwater.project.graph import Graph
from headwater.project.tables import Table, TableKind
from headwater.state.partitions import Partition

# Days that are written together are held in memory together, so a long backfill is cut at either limit.
ROWS_PER_CHUNK, CELLS_PER_CHUNK = 20_000_000, 30_000_000
_BYTES_PER_CELL = 6  # of a delivered file, roughly


def batches(context: RunContext, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """Yield the tasks in batches. Days go together if they are independent, and read the same versions of all else."""
    graph = context.definitions.graph
    windows = {s.table: s.lookback_days for s in graph.stored_inputs(table.inputs)}
    found: dict[object, list[Task]] = {}
    for task in tasks:
        shared = tuple(
            partition.version
            for name, partitions in task.inputs.items()
            if graph[name].kind is not TableKind.DAILY or windows[name] is None
            for partition in partitions
        )
        reused = task.reuses and (task.reuses.derivation, task.reuses.partition.engine)
        found.setdefault((shared, reused), []).append(task)
    has_own_clock = stands_for_its_day(graph, table) and sees_clock(graph, table)
    for alike in found.values():
        if len(alike) > 1 and not has_own_clock and runs_in_batches(context, draft, table, alike[0]):
            yield from _in_chunks(draft, graph, alike)
        else:
            yield from ([task] for task in alike)


def cells_in(draft: Draft, tasks: Sequence[Task]) -> int:
    """Estimate how many values a batch reads in all."""
    read = (partition for partitions in inputs_of(tasks).values() for partition in partitions)
    delivered = {file for task in tasks for file in task.arrival.files}
    return sum(cells_of(draft, each) for each in read) + sum(f.size for f in delivered) // _BYTES_PER_CELL


def cells_of(draft: Draft, partition: Partition) -> int:
    """Return how many values a partition holds."""
    return partition.rows * len(draft.lake.schema(partition.schema).fields)


def _in_chunks(draft: Draft, graph: Graph, tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """Cut a batch wherever it would pass ROWS_PER_CHUNK or CELLS_PER_CHUNK."""
    chunk: list[Task] = []
    rows = cells = 0
    for task in tasks:
        own = _cells_read(draft, graph, task)
        rows, cells = rows + task.expected_rows, cells + own
        if chunk and (rows > ROWS_PER_CHUNK or cells > CELLS_PER_CHUNK):
            yield chunk
            chunk, rows, cells = [], task.expected_rows, own
        chunk.append(task)
    yield chunk


def _cells_read(draft: Draft, graph: Graph, task: Task) -> int:
    """Estimate how many values a task reads from its own day.

    Earlier days, and a file that holds many days, are not counted, because they are read once for the whole batch.
    """
    stored = (
        cells_of(draft, partition)
        for name, partitions in task.inputs.items()
        if graph[name].kind is TableKind.DAILY
        for partition in partitions
        if partition.day == task.day
    )
    delivered = (file.size for file in task.arrival.files if file.day == task.day)
    return sum(stored) + sum(delivered) // _BYTES_PER_CELL
