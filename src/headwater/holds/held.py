"""Finds held days, and reads their unpublished rows."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from headwater.lake.drafts import Draft, Published
from headwater.lake.query import open_query
from headwater.lake.store import Lake
from headwater.project.days import describe_days
from headwater.project.errors import HeadwaterError, UsageError
from headwater.project.tables import TableKind
from headwater.state import outcomes
from headwater.state.findings import SAMPLE_SIZE, Finding
from headwater.state.outcomes import Outcome, Status
from headwater.state.partitions import Partition


def held_days(lake: Lake, pipeline: str | None, days: Sequence[date]) -> list[Outcome]:
    """Return the outcomes of those days that are held. Raises UsageError if none is."""
    wanted = set(days)
    held = [
        o for o in outcomes.unsettled(lake.database, pipeline) if o.status is Status.HELD and o.day in wanted
    ]
    if not held:
        raise UsageError(f"No day of {pipeline or 'any pipeline'} is held on {describe_days(days)}.")
    return held


def as_held(base: Published, held: Iterable[Outcome]) -> tuple[Draft, dict[str, list[Partition]]]:
    """Return a draft of the lake with these held days published, and the partitions to show of its non-daily tables."""
    draft = Draft(base)
    shown = {}
    for outcome in held:
        for head in outcome.heads:
            partitions = [partition for partition in outcome.staged if partition.table == head.name]
            if head.name in draft.heads and draft.heads[head.name].kind is not head.kind:
                draft.start_full_refresh(head.name)
            draft.stage(head, partitions)
            if head.kind is not TableKind.DAILY:
                shown[head.name] = partitions
    return draft, shown


def samples(lake: Lake, outcome: Outcome, finding: Finding) -> list[dict[str, Any]]:
    """Return a few of the rows behind a finding. They are queried now, since findings store no rows."""
    if finding.sample_query is None:
        return []
    draft, shown = as_held(Published(lake), [outcome])
    try:
        query = f"from ({finding.sample_query}) limit {SAMPLE_SIZE}"
        with open_query(draft, query, shown) as connection:
            result = connection.execute(query)
            names = [column[0] for column in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
    except HeadwaterError:
        return []  # the table's schema has changed since
