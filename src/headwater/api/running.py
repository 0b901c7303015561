"""The verbs that build days, and say where they stand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from operator import attrgetter
from typing import TYPE_CHECKING
from uuid import uuid4

from headwater.api.base import Base, Day
from headwater.lake.drafts import Draft, Published
from headwater.project.code import digest
from headwater.project.days import day_range, parse_day
from headwater.project.tables import Stage
from headwater.state import documents, runs
from headwater.state.runs import Run

if TYPE_CHECKING:
    from headwater.api.repairs import Repair
    from headwater.execute.results import RunResult, StageResult
    from headwater.execute.status import LakeStatus
    from headwater.holds.incidents import Incident
    from headwater.holds.paging import Tell
    from headwater.intake.freshness import Late
    from headwater.plan.tasks import Plan, PlannedTable


class Running(Base):
    def run(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        force: bool = False,
        refetch: bool = False,
        resume: str | None = None,
    ) -> RunResult:
        """Build a day, or a range with both ends included, and publish what passes as one release.

        `refetch` asks databases and APIs again for days whose deliveries are kept.
        `resume` is the id that `stage` returned, whose work is then taken over.
        """
        from headwater.execute.runner import Runner

        with self._publishing() as context:
            run = self._run(pipeline, day_range(first, last), resume, force=force, refetch=refetch)
            return Runner(context, run, self.progress).run()

    def plan(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        force: bool = False,
        refetch: bool = False,
    ) -> Plan:
        """Return what `run` would build if every check passed, with a reason for each task. Nothing is built."""
        from headwater.execute.runner import Runner

        with self._context() as context:
            run = self._run(pipeline, day_range(first, last), None, force=force, refetch=refetch)
            return Runner(context, run, self.progress).plan()

    def stage(
        self,
        pipeline: str,
        through: str,
        first: Day,
        last: Day | None = None,
        *,
        force: bool = False,
        refetch: bool = False,
        resume: str | None = None,
    ) -> StageResult:
        """Build and gate through 'ingest', 'spark' or 'dbt', publishing nothing."""
        from headwater.execute.runner import Runner

        run = self._run(pipeline, day_range(first, last), resume, force=force, refetch=refetch)
        with self._context() as context:
            return Runner(context, replace(run, in_stages=True), self.progress).stage(Stage(through))

    def repair(
        self,
        table: str,
        first: Day,
        last: Day | None = None,
        *,
        dry_run: bool = False,
        force: bool = False,
        refetch: bool = False,
        pipeline: str | None = None,
        planned: Callable[[tuple[PlannedTable, ...]], None] = lambda plan: None,
    ) -> Repair:
        """Rebuild a table's days from corrected files or code, with all that they reached, as one release.

        `planned` is shown the plan before anything is built. With `pipeline`, the table must be one of its own.
        """
        from headwater.api.repairs import repair

        with self._publishing(dry_run=dry_run) as context:
            return repair(
                context,
                table,
                day_range(first, last),
                self.progress,
                planned,
                pipeline,
                dry_run=dry_run,
                force=force,
                refetch=refetch,
            )

    def retrain(self, model: str, day: Day | None = None) -> RunResult:
        """Publish a version of a model trained through `day`, or the latest day, and all that follows from it.

        If that version stands already, nothing is done and the result has no release.
        """
        from headwater.execute.repair import retraining_run
        from headwater.execute.runner import Runner

        last = parse_day(day) if day else None
        with self._publishing() as context:
            run = retraining_run(context.definitions.graph, Draft(Published(context.lake)), model, last)
            return Runner(context, run, self.progress).run()

    def status(self, pipeline: str | None = None, day: Day | None = None) -> LakeStatus:
        """With `day`, only that day is listed as held or waiting, with its incident, or else with its warnings."""
        from headwater.execute.status import lake_status

        with self._context() as context:
            return lake_status(context, pipeline, parse_day(day) if day else None, look_at_sources=True)

    def incidents(self, pipeline: str, days: Sequence[Day] | None = None) -> tuple[Incident, ...]:
        """The pipeline's held days, grouped by cause, oldest first. With `days`, only the groups that have one."""
        from headwater.holds.incidents import open_incidents, touching

        found = open_incidents(self._lake.database, pipeline)
        return tuple(found) if days is None else touching(found, list(map(parse_day, days)))

    def is_news(self, late: Late) -> bool:
        """True once for each late source and day, so that it is told once."""
        return documents.first_time(self._lake.database, digest("late", late.source, late.day))

    def tell_once(self, pipeline: str, held: Sequence[date], tell: Tell) -> None:
        """Call `tell` with those of the held days' incidents that are news. It returns whether anyone was reached."""
        from headwater.holds.paging import tell_once

        tell_once(self._lake.database, pipeline, held, tell)

    def _run(
        self, pipeline: str, days: Sequence[date], resume: str | None, *, force: bool, refetch: bool
    ) -> Run:
        run = Run(str(uuid4()), pipeline, tuple(days), datetime.now(UTC), force, refetch=refetch)
        earlier = runs.unfinished(self._lake.database, resume) if resume else None
        asked = attrgetter("pipeline", "days", "force", "refetch")
        same = earlier and asked(earlier) == asked(run)
        return earlier if earlier and same else run
