"""Works out which partitions a table can have, given what its sources have delivered."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from headwater.lake.drafts import Draft
from headwater.plan.custom_kinds import custom_kind
from headwater.project.calendars import is_due
from headwater.project.clock import advances_with_clock
from headwater.project.graph import Graph
from headwater.project.intervals import ALWAYS, Interval
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import Stage, Table, TableKind


def has_daily_root(graph: Graph, table: Table) -> bool:
    """Return whether a daily or merged source feeds a table, as opposed to snapshots alone."""
    return any(root.has_rows_by_day for root in graph.roots(table.name))


def possible_days(
    graph: Graph,
    draft: Draft,
    table: Table,
    within: Interval = ALWAYS,
    requested: Mapping[str, Sequence[date]] = {},
) -> list[date]:
    """Return the days for which a table's sources have all delivered.

    `requested` has, by table, the versions that a run asks for outside the table's own schedule.
    """
    roots = graph.roots(table.name)
    if table.stage is Stage.INGEST:
        return draft.days_in(table.name, within)
    if not all(draft.has(root.name) for root in roots):
        return []
    if table.kind is TableKind.WHOLE:
        return [Unpartitioned.KEY]
    if not roots:
        return draft.days(table.name)[-1:]
    if kind := custom_kind(table):
        versions = kind.possible_days(graph, draft, table, requested)
        return within.among(sorted(versions))
    daily = [
        (set(draft.days_in(root.name, within)), root.delivered) for root in roots if root.has_rows_by_day
    ]
    if daily and table.kind is not TableKind.DATED:
        days = set[date]().union(*(loaded for loaded, _ in daily))
        for loaded, calendar in daily:
            days -= {day for day in days - loaded if is_due(calendar, day)}
        return sorted(days)
    dating = [*roots, table] if advances_with_clock(graph, table) else roots
    return sorted({day for each in dating for day in draft.days_in(each.name, within)})


def delivered_days(graph: Graph, draft: Draft, table: Table) -> list[date]:
    """Return the days that a table would have if it were daily."""
    return possible_days(graph, draft, replace(table, kind=TableKind.DAILY, dated_by=()))
