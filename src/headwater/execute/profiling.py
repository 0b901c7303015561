"""Profiles the partitions that a run builds, for the learned checks."""

from bisect import bisect_right
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from headwater.checks.learned.baseline import BASELINE_DAYS
from headwater.execute.checkers.checker import WrittenBatch
from headwater.execute.checkers.learned import published_whole
from headwater.lake import duck
from headwater.plan.availability import has_daily_root
from headwater.plan.tasks import Task
from headwater.project.graph import Graph
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import Stage, Table, TableKind
from headwater.state.partitions import Partition
from headwater.state.profiles import Profiles

if TYPE_CHECKING:
    from headwater.checks.learned.columns import ProfileCache


class Profiler:
    """Takes and stores the profiles of a run's partitions."""

    def __init__(self, graph: Graph, profiles: Profiles, timezone: str) -> None:
        self._graph, self._profiles, self._timezone = graph, profiles, timezone
        self._cache: ProfileCache = {}

    def profile(
        self, connection: duck.Connection, batch: WrittenBatch, personal: tuple[str, ...]
    ) -> dict[date, Partition]:
        """Return a batch's partitions, each with the key of its profile, which names no value of a `personal` column.

        A view over all days gets no profile, since taking one would read the whole history.
        """
        from headwater.checks.learned.profiling import profile_days
        from headwater.checks.learned.samples import StoredRows

        draft, table, graph = batch.draft, batch.table, self._graph
        earlier = tuple(
            key for p in published_whole(draft, table) for key in (*p.earlier_profiles, p.profile) if key
        )
        partitions = {
            day: replace(partition, private=personal, earlier_profiles=earlier[-BASELINE_DAYS:])
            for day, partition in batch.partitions.items()
        }
        reads_all_days = table.is_view and table.kind is not TableKind.DAILY and has_daily_root(graph, table)
        # A day that reuses its files comes with their profile.
        keys = {
            day: partition.profile
            for day, partition in batch.partitions.items()
            if table.kind is TableKind.DAILY and partition.profile and partition.private == personal
        }
        days = [day for day in batch.days if day not in keys]
        if not days or reads_all_days:
            return partitions
        read = {day: rows_read(graph, table, batch.tasks[day]) for day in days}
        sizes = read if table.is_view else {day: partitions[day].rows for day in read}
        roots = [] if table.kind is TableKind.DAILY else graph.roots(table.name)
        history = sorted({day for root in roots for day in draft.list_untracked(root.name)})
        rows_of, by_segment = partial(batch.query, connection), table.stage is Stage.INGEST
        stored = None
        if not table.is_view:
            types = draft.lake.schema(partitions[batch.days[0]].schema).types
            stored = StoredRows(
                types, lambda days, names: draft.lake.read([partitions[day] for day in days], names)
            )
        profiles = [
            replace(profile, rows_read=read[profile.day], days_read=bisect_right(history, profile.day))
            for profile in profile_days(
                connection,
                rows_of,
                sizes,
                self._timezone,
                personal,
                self._cache,
                by_segment=by_segment,
                stored=stored,
            )
        ]
        dated = (
            replace(p, day=history[-1]) if p.day == Unpartitioned.KEY and history else p for p in profiles
        )
        keys.update(zip((profile.day for profile in profiles), self._profiles.keep(dated), strict=True))
        return {day: replace(partition, profile=keys.get(day, "")) for day, partition in partitions.items()}


def rows_read(graph: Graph, table: Table, task: Task) -> int:
    """Return how many rows of other tables a task reads. For a daily table, only those of its own day count."""
    inputs = (each for name, partitions in task.inputs.items() if name != table.name for each in partitions)
    if table.kind is TableKind.DAILY:
        return sum(p.rows for p in inputs if p.day == task.day and graph[p.table].kind is TableKind.DAILY)
    return sum(partition.rows for partition in inputs)
