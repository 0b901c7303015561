"""Profiles rebuilt partitions again, since a profile names common values and keeps the extremes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

import duckdb

from headwater.checks.learned.profiling import profile_days
from headwater.execute.context import RunContext
from headwater.lake import duck
from headwater.maintenance.rewriting.history import Replacements, StoredPartition, version_of
from headwater.project.errors import TransientError
from headwater.project.tables import DAY, TableKind
from headwater.state.profiles import Profile, Profiles


def profile_again(
    context: RunContext, replacements: Replacements, reached: Iterable[StoredPartition]
) -> None:
    groups = defaultdict(list)
    for stored in reached:
        if (partition := replacements.of(stored.partition)).profile:
            alone = None if stored.head.kind is TableKind.DAILY else partition.day
            groups[stored.state, partition.table, partition.schema, partition.private, alone].append(
                replace(stored, partition=partition)
            )
    for group in groups.values():
        try:
            made = profiles_of(context, {stored.partition.day: stored for stored in group})
            keys = dict(zip(made, Profiles(context.lake.database).keep(made.values()), strict=True))
        except duckdb.Error as error:
            if isinstance(duck.explain(error), TransientError):
                raise
            keys = {}  # a view that no longer fits its tables
        for partition in (stored.partition for stored in group):
            replacements[version_of(partition)] = replace(partition, profile=keys.get(partition.day, ""))


def profiles_of(context: RunContext, group: dict[date, StoredPartition]) -> dict[date, Profile]:
    """Profile some days of one table, which share a schema and have been profiled before."""
    first, profiles = next(iter(group.values())), Profiles(context.lake.database)
    head, state = first.head, first.state
    before = dict(
        zip(group, profiles.get([stored.partition.profile for stored in group.values()]), strict=True)
    )

    def rows_of(days: Sequence[date]) -> str:
        if head.view_sql is None:
            rows = context.lake.select(
                [group[day].partition for day in days], context.lake.schema(first.partition.schema)
            )
        else:
            read = [group[day].inputs() for day in days]
            inputs = {n: list(dict.fromkeys(p for r in read for p in r.get(n, ()))) for n in read[0]}
            duck.bind(context.connection, state.relations(head.view_inputs, inputs))
            rows = f"{head.view_sql}\n"
        # A merge source's profile is of the day's delivery.
        by_day = head.kind is TableKind.DAILY or first.is_merge
        return f"from ({rows}) where {DAY} in {duck.day_list(days)}" if by_day else f"from ({rows})"

    sizes = {day: profile.rows for day, profile in before.items()}
    return {
        new.day: replace(
            new,
            day=before[new.day].day,
            rows_read=before[new.day].rows_read,
            days_read=before[new.day].days_read,
        )
        for new in profile_days(
            context.connection,
            rows_of,
            sizes,
            context.settings.timezone,
            first.partition.private,
            by_segment=head.materialization == "source",
        )
    }
