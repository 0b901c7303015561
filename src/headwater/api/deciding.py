"""The verbs that approve or reject held days."""

from __future__ import annotations

import getpass
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING
from uuid import uuid4

from headwater.api.base import Base, Day
from headwater.project.days import day_range, parse_day
from headwater.project.errors import UsageError
from headwater.records.runs import Run

if TYPE_CHECKING:
    from headwater.run.decisions import Decision
    from headwater.run.runner import RunResult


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
        """Waive the findings that hold these days, on the record, and run them again.

        Learned checks take the days as one-offs, and leave them out of their baselines. With `new_normal`
        they start afresh from there, and the later days that the same checks held are run again too.

        Days that different checks hold are refused, with an error that lists their findings and a review id.
        Given as `reviewed`, that id approves exactly those findings, and nothing if they have changed.
        """
        self.waive(pipeline, first, last, reason=reason, user=user, new_normal=new_normal, reviewed=reviewed)
        return self.run_approved(pipeline, first, last)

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
        """The first half of `approve`: it goes on the record, and nothing runs. Returns the held days."""
        return self._decide(pipeline, day_range(first, last), reason, user, reviewed, new_normal=new_normal)

    def run_approved(self, pipeline: str, first: Day, last: Day | None = None) -> RunResult:
        """The second half of `approve`: runs those of the days that are held, from the files that were held."""
        from headwater.run.held import days_to_release
        from headwater.run.runner import Runner

        days = days_to_release(self._lake, pipeline, day_range(first, last))
        with self._publishing() as tools:
            run = Run(str(uuid4()), pipeline, days, datetime.now(UTC), approving=True)
            return Runner(tools, run, self.progress).finish()

    def reject(
        self, pipeline: str, first: Day, last: Day | None = None, *, reason: str, user: str | None = None
    ) -> list[date]:
        """Keep held days held, whatever their baselines do, until their files or code change or they are approved."""
        return self._decide(pipeline, day_range(first, last), reason, user, None, rejects=True)

    def decisions(self, pipeline: str, day: Day) -> list[Decision]:
        """A day's approvals and rejections, oldest first."""
        from headwater.run.decisions import decisions_of

        return decisions_of(self._lake.database, pipeline, parse_day(day))

    def _decide(
        self,
        pipeline: str,
        days: Sequence[date],
        reason: str,
        user: str | None,
        reviewed: str | None,
        **kind: bool,
    ) -> list[date]:
        from headwater.run.decisions import Decision, decide
        from headwater.run.held import held_days
        from headwater.run.review import check_reviewed

        if not reason.strip():
            raise UsageError(f"{'A rejection' if kind.get('rejects') else 'An approval'} needs a reason.")
        with self._publishing(reads_project=False) as tools:
            graph = tools.definitions.graph
            graph.sources(pipeline)
            held = held_days(self._lake, pipeline, days)
            decision = Decision(user or getpass.getuser(), reason, datetime.now(UTC), **kind)
            if not decision.rejects:
                check_reviewed(held, reviewed)
            decide(self._lake.database, graph, held, decision)
        return [outcome.day for outcome in held]
