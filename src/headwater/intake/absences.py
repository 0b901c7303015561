"""Days on which a source's calendar expects a delivery, but which need not wait for one."""

from collections.abc import Callable, Collection, Sequence
from datetime import date
from functools import cached_property

from headwater.holds.decisions import Decision
from headwater.intake.coverage import published_partitions
from headwater.lake.drafts import Draft
from headwater.project.calendars import is_due
from headwater.project.contracts import Source
from headwater.project.days import shift
from headwater.project.errors import UsageError
from headwater.project.graph import Graph
from headwater.project.public_holidays import holiday_on
from headwater.project.tables import TableKind
from headwater.state import approvals, outcomes
from headwater.state.approvals import Approval
from headwater.state.database import Database
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome, Status

_LOOK_BACK = 400  # days, which reach the last time of a holiday that moves with Easter
_WORKING_WEEKS = (5, 6)  # days


class Absences:
    """One source's excused days: the public holidays that it keeps, and days that were approved without it.

    `seen` returns the days for which it has delivered, besides those that are published.
    """

    def __init__(
        self, base: Draft, source: Source, country: str | None, seen: Callable[[], Collection[date]]
    ) -> None:
        self._base, self._country, self._seen = base, country, seen
        self._name, self._contract = source.table.name, source.contract

    def excuse(self, day: date) -> str | None:
        """Return why the day needs no delivery, or None if it does."""
        if self._contract.load == "snapshot":
            return None
        if user := self._approved.get(day):
            return f"{user} approved the day without one"
        return (name := self.holiday(day)) and f"it is a public holiday ({name})"

    def holiday(self, day: date) -> str | None:
        """Return the name of the day's public holiday, if this is a business-day feed that is closed for it."""
        calendar = self._contract.delivered
        if not (self._country and self._contract.is_listed and (name := holiday_on(self._country, day))):
            return None
        if sum(is_due(calendar, shift(day, -back)) for back in range(7)) not in _WORKING_WEEKS:
            return None
        first = max(min(self._delivered, default=day), shift(day, -_LOOK_BACK))
        past = [shift(first, n) for n in range((day - first).days)]
        if not self._delivered or len({d.weekday() for d in past if d in self._delivered}) == 7:
            return None
        holidays = [d for d in past if is_due(calendar, d) and holiday_on(self._country, d)]
        # A market is open on some holidays, so the last occurrence of this one says more than other holidays do.
        telling = [d for d in holidays if holiday_on(self._country, d) == name][-1:] or holidays
        return None if telling and self._delivered.issuperset(telling) else name

    @cached_property
    def _delivered(self) -> set[date]:
        partitions = published_partitions(self._base, self._name)
        return {partition.day for partition in partitions if partition.deliveries}.union(self._seen())

    @cached_property
    def _approved(self) -> dict[date, str]:
        standing = approvals.standing(self._base.lake.database).values()
        own = (record for record in standing if record.finding.check.table == self._name)
        return {r.day: r.user for r in own if r.finding.check.name == "delivery" and not r.rejects}


def all_waiting(database: Database, pipeline: str, days: Sequence[date]) -> list[Outcome]:
    """Return the days' outcomes if every one is waiting, and otherwise none.

    So approving a range of held days never approves a waiting day by accident.
    """
    waiting = {o.day: o for o in outcomes.unsettled(database, pipeline) if o.status is Status.WAITING}
    return [waiting[day] for day in days] if waiting.keys() >= set(days) else []


def approve_absence(
    database: Database, graph: Graph, waiting: Sequence[Outcome], decision: Decision
) -> list[Finding]:
    """Record that the deliveries these days wait for will not come, and return the findings that this waives."""
    if decision.rejects:
        raise UsageError(
            f"{waiting[0].day} is waiting, so there is nothing to reject. If no delivery will come, approve the day."
        )
    who, records = (decision.reason, decision.user, decision.at), []
    for outcome in waiting:
        for finding in outcome.findings:
            source = finding.check.table
            if source in graph.tables and graph[source].kind is TableKind.DATED:
                raise UsageError(
                    f"{outcome.day} waits for {source}, a snapshot, and cannot be built without a version of it. "
                    "Deliver one, or set `optional: true` in its contract."
                )
            # The approval is for empty content, so it lapses if a delivery comes.
            records.append(Approval(outcome.pipeline, outcome.day, finding, {source: ""}, *who))
    with database.transaction() as connection:
        approvals.record(connection, records)
    return [record.finding for record in records]
