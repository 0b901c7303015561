"""Approves or rejects held days, and runs those that are approved."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import NamedTuple
from uuid import uuid4

from headwater.api.session import Session
from headwater.execute.reruns import days_to_release
from headwater.execute.results import RunResult
from headwater.holds.decisions import decide as record_decision
from headwater.holds.decisions import decided_now
from headwater.holds.held import held_days
from headwater.holds.incidents import open_incidents, touching
from headwater.holds.review import days_to_approve, days_to_reject
from headwater.intake.absences import all_waiting, approve_absence
from headwater.project.errors import UsageError
from headwater.state.findings import Finding
from headwater.state.outcomes import Status
from headwater.state.runs import Run


class Decided(NamedTuple):
    """The days and the findings that a decision covers."""

    days: list[date]
    findings: list[Finding]


def approve(
    session: Session,
    pipeline: str,
    days: Sequence[date],
    reason: str,
    user: str | None,
    reviewed: str | None,
    new_normal: bool,
) -> RunResult:
    decided = decide(session, pipeline, days, reason, user, reviewed, new_normal=new_normal)
    return replace(run_approved(session, pipeline, days), waived=tuple(decided.findings))


def decide(
    session: Session,
    pipeline: str,
    days: Sequence[date],
    reason: str,
    user: str | None,
    reviewed: str | None,
    *,
    rejects: bool = False,
    new_normal: bool = False,
    alone: bool = False,
) -> Decided:
    """Record an approval or a rejection. Nothing is run."""
    if not reason.strip():
        raise UsageError(f"{'A rejection' if rejects else 'An approval'} needs a reason.")
    with session.publishing(reads_project=False) as context:
        graph, database = context.definitions.graph, session.lake.database
        graph.sources(pipeline)  # refuses a pipeline that does not exist
        decision = decided_now(user, reason, rejects=rejects, new_normal=new_normal)
        if reviewed is None and (waiting := all_waiting(database, pipeline, days)):
            return Decided(list(days), approve_absence(database, graph, waiting, decision))
        named = held_days(session.lake, pipeline, days)
        incidents = () if alone else touching(open_incidents(database, pipeline), days)
        held = (days_to_reject if rejects else days_to_approve)(incidents, named, reviewed)
        return Decided([outcome.day for outcome in held], record_decision(database, graph, held, decision))


def run_approved(session: Session, pipeline: str, days: Sequence[date]) -> RunResult:
    from headwater.execute.runner import Runner

    database = session.lake.database
    with session.publishing() as context:
        rerun = days_to_release(database, context.definitions, pipeline, days)
        run = Run(str(uuid4()), pipeline, rerun.days, datetime.now(UTC), approving=True)
        result = Runner(context, run, session.progress).run()
    # A day that turns out to be held for a reason of its own was no part of this approval.
    own = tuple(o for o in result.days if o.day not in rerun.hopeful or o.status is not Status.HELD)
    incidents = open_incidents(database, pipeline)
    also_held = {day for incident in incidents for day in incident.dates} - {o.day for o in own}
    return replace(
        result,
        days=own,
        incidents=touching(incidents, [*rerun.decided, *rerun.undecided]),
        also_held=tuple(sorted(also_held)),
    )
