"""The verbs that approve or reject held days."""

from __future__ import annotations

import getpass
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING
from uuid import uuid4

from headwater.api.base import Base, Day
from headwater.project.days import day_range, parse_day
from headwater.project.errors import UsageError
from headwater.state.runs import Run

if TYPE_CHECKING:
    from headwater.execute.results import RunResult
    from headwater.holds.decisions import Decision
    from headwater.state.findings import Finding


class Deciding(Base):
    def approve(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        reason: str,
        user: str | None = None,
        new_normal: bool = False,
        reviewed: str | None = None,
    ) -> RunResult:
        """Waive the findings that hold these days, on the record, and run them again with the days that wait on them.

        Any day of an incident that only learned checks hold stands for all of it: its first day is waived too, and
        the later days are judged again against that one. With `new_normal`, learned checks start afresh there.

        Days that different faults hold are refused, with an error that lists their findings and a review id.
        Given as `reviewed`, that id approves exactly those findings, and nothing if they have changed.

        If every day named is waiting, this records that the missing deliveries will not come, and runs the days
        without them. One that comes after all is still loaded.
        """
        days = day_range(first, last)
        _, waived = self._decide(pipeline, days, reason, user, reviewed, new_normal=new_normal)
        return replace(self.run_approved(pipeline, first, last), waived=tuple(waived))

    def waive(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        reason: str,
        user: str | None = None,
        new_normal: bool = False,
        reviewed: str | None = None,
    ) -> list[date]:
        """The first half of `approve`: it goes on the record, and nothing runs. Returns the days that it covers."""
        return self._decide(pipeline, day_range(first, last), reason, user, reviewed, new_normal=new_normal)[
            0
        ]

    def run_approved(self, pipeline: str, first: Day, last: Day | None = None) -> RunResult:
        """The second half of `approve`: runs the approved days, and those that wait on them, from the held files."""
        from headwater.execute.reruns import days_to_release
        from headwater.execute.runner import Runner
        from headwater.holds.incidents import open_incidents, touching
        from headwater.state.outcomes import Status

        with self._publishing() as context:
            rerun = days_to_release(
                self._lake.database, context.definitions, pipeline, day_range(first, last)
            )
            run = Run(str(uuid4()), pipeline, rerun.days, datetime.now(UTC), approving=True)
            result = Runner(context, run, self.progress).run()
        # A day that turns out to be held for a reason of its own was no part of this approval.
        days = tuple(o for o in result.days if o.day not in rerun.hopeful or o.status is not Status.HELD)
        incidents = open_incidents(self._lake.database, pipeline)
        also_held = {day for incident in incidents for day in incident.dates} - {o.day for o in days}
        return replace(
            result,
            days=days,
            incidents=touching(incidents, [*rerun.decided, *rerun.undecided]),
            also_held=tuple(sorted(also_held)),
        )

    def reject(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        reason: str,
        user: str | None = None,
        reviewed: str | None = None,
        alone: bool = False,
    ) -> list[date]:
        """Keep held days held, whatever their baselines do, until their files or code change or they are approved.

        One day of an incident that only learned checks hold stands for all of it, unless it is rejected `alone`.
        Returns the days that were rejected.
        """
        return self._decide(
            pipeline, day_range(first, last), reason, user, reviewed, alone=alone, rejects=True
        )[0]

    def decisions(self, pipeline: str, day: Day) -> list[Decision]:
        """A day's approvals and rejections, oldest first."""
        from headwater.holds.decisions import decisions_of

        return decisions_of(self._lake.database, pipeline, parse_day(day))

    def _decide(
        self,
        pipeline: str,
        days: Sequence[date],
        reason: str,
        user: str | None,
        reviewed: str | None,
        *,
        alone: bool = False,
        **kind: bool,
    ) -> tuple[list[date], list[Finding]]:
        """Return the days and the findings that were decided."""
        from headwater.holds.decisions import Decision, decide
        from headwater.holds.held import held_days
        from headwater.holds.incidents import open_incidents, touching
        from headwater.holds.review import days_to_approve, days_to_reject
        from headwater.intake.absences import all_waiting, approve_absence

        if not reason.strip():
            raise UsageError(f"{'A rejection' if kind.get('rejects') else 'An approval'} needs a reason.")
        with self._publishing(reads_project=False) as context:
            graph, database = context.definitions.graph, self._lake.database
            graph.sources(pipeline)
            decision = Decision(user or getpass.getuser(), reason, datetime.now(UTC), **kind)
            if reviewed is None and (waiting := all_waiting(database, pipeline, days)):
                return list(days), approve_absence(database, graph, waiting, decision)
            named = held_days(self._lake, pipeline, days)
            incidents = () if alone else touching(open_incidents(database, pipeline), days)
            held = (days_to_reject if decision.rejects else days_to_approve)(incidents, named, reviewed)
            return [outcome.day for outcome in held], decide(database, graph, held, decision)
