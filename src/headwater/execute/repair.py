"""Repairs: runs that are narrowed to one table and those downstream of it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from uuid import uuid4

import duckdb

from headwater.lake import duck
from headwater.lake.compare import Comparison, compare
from headwater.lake.drafts import Draft
from headwater.project.days import describe_days
from headwater.project.errors import DamagedFile, UsageError, suggest
from headwater.project.graph import Graph
from headwater.project.intervals import Interval
from headwater.project.tables import TableKind, quarantine_name
from headwater.state import outcomes
from headwater.state.runs import Run


def repair_run(graph: Graph, published: Draft, name: str, days: Sequence[date], *, force: bool) -> Run:
    """Return the run that repairs a table on these days.

    Days that were never run are left out. On days that are held or waiting, the whole pipeline is run.
    """
    if name not in graph.tables:
        table = ".".join(name.split(".")[:2])
        hint = (
            f" A repair rebuilds whole rows, so give {table}."
            if table in graph.tables
            else suggest(name, graph.tables)
        )
        raise UsageError(f"Nothing builds a table '{name}'.{hint}")
    pipeline = graph.pipeline_of(name)
    daily = [source for source in graph.sources(pipeline) if source.has_rows_by_day]
    unsettled = {outcome.day for outcome in outcomes.unsettled(published.lake.database, pipeline)}
    begun = unsettled.union(*(published.days(table.name) for table in (*daily, graph[name])))
    chosen = tuple(day for day in days if day in begun or (published.heads and not daily))
    if not chosen:
        raise UsageError(
            f"{pipeline} has not been run for {describe_days(days)}, so there is nothing to repair."
        )
    whole = tuple(day for day in chosen if day in unsettled)
    return Run(str(uuid4()), pipeline, chosen, datetime.now(UTC), force, repairs=name, whole_days=whole)


def damaged_files(published: Draft, name: str, days: Sequence[date]) -> list[str]:
    """Return the paths of the lost or damaged files in those days of a table and of its quarantine."""
    found = []
    partitions = [
        partition
        for table in (name, quarantine_name(name))
        for partition in (
            *published.read(table, Interval.of(min(days))),
            *published.partitions(table, published.days_in(table, Interval.spanning(days))),
        )
    ]
    for file in dict.fromkeys(file for partition in partitions for file in partition.files):
        try:
            published.lake.storage.check([file])
        except DamagedFile:
            found.append(file.path)
    return found


def keep_what_is_the_same(draft: Draft, connection: duck.Connection) -> tuple[Comparison, ...]:
    """Compare each rebuilt table with its published rows. A partition that came out the same keeps its files."""
    published, found = Draft(draft.base), []
    for name, staged in draft.staged.items():
        head = draft.heads[name]
        if head.view_sql is not None:
            continue
        daily = head.kind is TableKind.DAILY
        after = [staged[day] for day in sorted(staged)][0 if daily else -1 :]
        is_anew = name in draft.full_refresh
        if is_anew:
            before = []
        elif daily:
            before = published.partitions(name, [day for day in published.days(name) if day in staged])
        else:
            before = [
                replace(partition, day=after[0].day)
                for partition in published.read(name, Interval.through(after[0].day))
            ]
        try:
            comparison = compare(draft.lake, connection, before, after)
        except (DamagedFile, duckdb.Error) as error:
            if not isinstance(duck.storage_fault(error) or error, DamagedFile):
                raise
            # Its published files are lost or damaged, which may be why it is repaired.
            before, is_anew = [], True
            comparison = compare(draft.lake, connection, before, after)
        found.append(replace(comparison, rows_before=None) if is_anew else comparison)
        for old in before:
            if old.day in found[-1].identical and old.schema == staged[old.day].schema:
                staged[old.day] = replace(staged[old.day], files=old.files)
    return tuple(found)
