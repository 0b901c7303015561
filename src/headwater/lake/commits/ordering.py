"""Orders a batch of commit requests so that the fewest have a conflict.

After Ding, Kot and Gehrke, "Improving Optimistic Concurrency Control Through Transaction Batching and Operation
Reordering" (VLDB 2019). A run must come before any that replaces what it read. Where those constraints form a cycle,
one run in it must restart.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from headwater.state.read_write_sets import ReadWriteSet


def serial_order(
    read_write_sets: Sequence[ReadWriteSet], restarts: Sequence[int], spared: int | None = None
) -> list[int]:
    """Return the indexes of the runs that can commit, in an order equivalent to running them one by one.

    A cycle is broken by dropping the run with the most conflicts, discounted by its restarts so far. On a tie, the
    later run is dropped. The run at index `spared` never is.
    """
    runs = range(len(read_write_sets))
    after = {
        n: {m for m in runs if m != n and read_write_sets[m].conflicts_with(read_write_sets[n])} for n in runs
    }
    before = {n: {m for m in runs if n in after[m]} for n in runs}
    kept, in_cycles = set(runs), set(runs)

    def conflicts(run: int) -> int:
        return len(after[run] & in_cycles) * len(before[run] & in_cycles)

    while in_cycles:
        if acyclic := {run for run in in_cycles if not conflicts(run)}:
            in_cycles -= acyclic
        else:
            worst = max(in_cycles - {spared}, key=lambda run: (conflicts(run) / 2 ** restarts[run], run))
            in_cycles.remove(worst)
            kept.remove(worst)
    return list(TopologicalSorter({run: sorted(after[run] & kept) for run in sorted(kept)}).static_order())
