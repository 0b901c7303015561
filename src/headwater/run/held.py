"""Finding held days, and looking into them."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from headwater.lake.query import open_query
from headwater.lake.state import Draft, Published
from headwater.lake.store import Lake
from headwater.project.days import describe_days
from headwater.project.errors import HeadwaterError, UsageError
from headwater.project.tables import Grain
from headwater.records import approvals, outcomes
from headwater.records.findings import LEARNED, SAMPLE_SIZE, Finding
from headwater.records.outcomes import Outcome, Status
from headwater.records.table_days import TableDay
from headwater.run.review import has_same_cause


def held_days(lake: Lake, pipeline: str | None, days: Sequence[date]) -> list[Outcome]:
    wanted = set(days)
    held = [
        o for o in outcomes.unsettled(lake.database, pipeline) if o.status is Status.HELD and o.day in wanted
    ]
    if not held:
        raise UsageError(f"No day of {pipeline or 'any pipeline'} is held on {describe_days(days)}.")
    return held


def days_to_release(lake: Lake, pipeline: str, days: Sequence[date]) -> tuple[date, ...]:
    """The held ones among approved days. After a new normal, also later days that the same learned checks hold."""
    held = [o for o in outcomes.unsettled(lake.database, pipeline) if o.status is Status.HELD]
    approved = [outcome.day for outcome in held if days[0] <= outcome.day <= days[-1]]
    if not approved:
        return tuple(days)  # another try has published them
    standing = approvals.standing(lake.database).values()
    if any(a.new_normal and a.pipeline == pipeline and a.day in approved for a in standing):
        shown = [outcome for outcome in held if outcome.day in approved]
        later = (o for o in held if o.day > days[-1] and any(has_same_cause(o, first) for first in shown))
        approved += (o.day for o in later if all(f.check.rule == LEARNED for f in o.findings if f.holds))
    return tuple(approved)


def as_held(base: Published, held: Iterable[Outcome]) -> tuple[Draft, dict[str, list[TableDay]]]:
    """The lake as it would be had these days been published, and the versions that its tables show."""
    draft = Draft(base)
    shown = {}
    for outcome in held:
        for head in outcome.heads:
            parts = [part for part in outcome.staged if part.table == head.name]
            if head.name in draft.heads and draft.heads[head.name].grain is not head.grain:
                draft.start_afresh(head.name)
            draft.stage(head, parts)
            if head.grain is not Grain.DAILY:
                shown[head.name] = parts
    return draft, shown


def samples(lake: Lake, outcome: Outcome, finding: Finding) -> list[dict[str, Any]]:
    """A few of the rows behind a finding, read now, since findings store none."""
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
        return []  # the table has changed shape since
