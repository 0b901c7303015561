"""Profiles the scrubbed partitions again, since a profile names common values and keeps the extremes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

import duckdb

from headwater.checks.learned.profiling import profile_days
from headwater.execute.context import RunContext
from headwater.lake import duck
from headwater.maintenance.erasure.history import Scrubbed, Stored, version_of
from headwater.project.errors import TransientError
from headwater.project.tables import DAY, TableKind
from headwater.state.profiles import Profile, Profiles


def profile_again(context: RunContext, scrubbed: Scrubbed, reached: Iterable[Stored]) -> None:
    groups = defaultdict(list)
    for stored in reached:
        if (part := scrubbed.of(stored.part)).profile:
            alone = None if stored.head.kind is TableKind.DAILY else part.day
            groups[stored.state, part.table, part.schema, part.private, alone].append(
                replace(stored, part=part)
            )
    for group in groups.values():
        try:
            made = profiles_of(context, {stored.part.day: stored for stored in group})
            keys = dict(zip(made, Profiles(context.lake.database).keep(made.values()), strict=True))
        except duckdb.Error as error:
            if isinstance(duck.explain(error), TransientError):
                raise
            keys = {}  # a view that no longer fits its tables
        for part in (stored.part for stored in group):
            scrubbed[version_of(part)] = replace(part, profile=keys.get(part.day, ""))


def profiles_of(context: RunContext, group: dict[date, Stored]) -> dict[date, Profile]:
    """Profile some days of one table, which share a schema and have been profiled before."""
    first, profiles = next(iter(group.values())), Profiles(context.lake.database)
    head, state = first.head, first.state
    before = dict(zip(group, profiles.get([stored.part.profile for stored in group.values()]), strict=True))

    def rows_of(days: Sequence[date]) -> str:
        if head.view_sql is None:
            rows = context.lake.select(
                [group[day].part for day in days], context.lake.schema(first.part.schema)
            )
        else:
            read = [group[day].inputs() for day in days]
            inputs = {n: list(dict.fromkeys(p for r in read for p in r.get(n, ()))) for n in read[0]}
            duck.bind(context.connection, state.relations(head.view_inputs, inputs))
            rows = f"{head.view_sql}\n"
        # A merge source's profile is of the day's delivery.
        by_day = head.kind is TableKind.DAILY or (
            head.materialization == "source" and head.kind is TableKind.CUMULATIVE
        )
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
            first.part.private,
            by_segment=head.materialization == "source",
        )
    }
