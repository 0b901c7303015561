"""Records people's approvals and rejections of held days."""

import getpass
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from uuid import uuid4

from headwater.project.graph import Graph
from headwater.state import approvals, outcomes
from headwater.state.approvals import Approval
from headwater.state.database import Database
from headwater.state.findings import REJECTED, Check, Finding, Severity
from headwater.state.outcomes import Outcome
from headwater.state.partitions import Partition


@dataclass(frozen=True)
class Decision:
    """A person's approval, rejection or rollback of a day, with who made it, when and why.

    `new_normal` says that learned checks should treat the approved change as normal from then on.
    """

    user: str
    reason: str
    at: datetime
    rejects: bool = False
    new_normal: bool = False
    rolls_back: bool = False


def decided_now(
    user: str | None, reason: str, *, rejects: bool = False, new_normal: bool = False
) -> Decision:
    """Return a decision of this moment, by `user` or else by whoever runs this process."""
    return Decision(user or getpass.getuser(), reason, datetime.now(UTC), rejects, new_normal)


def decide(database: Database, graph: Graph, held: Sequence[Outcome], decision: Decision) -> list[Finding]:
    """Record a decision on held days, and return the findings that it covers.

    It supersedes an earlier, opposite decision. A day with a finding that cannot be approved gets no approval at
    all.
    """
    records, marked = [], []
    for outcome in held:
        findings = tuple(finding for finding in outcome.findings if finding.check.name != REJECTED)
        errors = outcome.errors
        if decision.rejects:
            errors = [finding for finding in findings if finding.holds] or errors
        known = [finding for finding in errors if finding.check.table in graph.tables]
        if decision.rejects or (known == errors and outcome.is_approvable):
            made = [_record(graph, outcome, finding, decision) for finding in known]
            records += made
            if decision.rejects and made:
                marked.append(replace(outcome, findings=(*findings, rejection(made[0]))))
    days = {(record.pipeline, record.day) for record in records}
    ended = [
        number
        for number, earlier in approvals.standing(database).items()
        if (earlier.pipeline, earlier.day) in days
        and (earlier.rejects or (decision.rejects and any(_is_same(earlier, record) for record in records)))
    ]
    with database.transaction() as connection:
        approvals.lapse(connection, ended)
        approvals.record(connection, records)
        if marked:
            outcomes.record(connection, str(uuid4()), marked)
    return [record.finding for record in records]


def rejection(record: Approval) -> Finding:
    """Return the finding that shows a day to have been rejected or rolled back."""
    check = Check(record.finding.check.table, None, REJECTED, Severity.ERROR)
    what = f"{'rolled back' if record.undone else 'rejected'} by {record.user}"
    return Finding(check, f"{what}: {record.reason}" if record.reason else what, record.day)


def revival(record: Approval, partition: Partition, day: date) -> Finding:
    """Return the finding that holds a day for using a delivery or code that was rejected or rolled back."""
    what = "code" if partition.table in record.reverted else "delivery"
    message = f"this {what} was {rejection(record).message}"
    return Finding(Check(partition.table, None, REJECTED, Severity.ERROR), message, day)


def decisions_of(database: Database, pipeline: str, day: date) -> list[Decision]:
    """Return the distinct decisions that have been made on a day."""
    found = approvals.of_day(database, pipeline, day)
    return list(
        dict.fromkeys(
            Decision(a.user, a.reason, a.at, a.rejects, a.new_normal, bool(a.undone)) for a in found
        )
    )


def _record(graph: Graph, outcome: Outcome, finding: Finding, decision: Decision) -> Approval:
    roots = {root.name for root in graph.roots(finding.check.table)}
    contents = {name: found for name, found in outcome.contents.items() if name in roots}
    who = (decision.reason, decision.user, decision.at)
    return Approval(
        outcome.pipeline, outcome.day, finding, contents, *who, decision.new_normal, decision.rejects
    )


def _is_same(one: Approval, other: Approval) -> bool:
    return (one.day, one.finding.check) == (other.day, other.finding.check)
