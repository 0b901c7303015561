"""The verbs that look into findings, lineage and cascades."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from headwater.api.base import Day
from headwater.api.policies import Policing
from headwater.lake.drafts import Draft, Published
from headwater.project.days import day_range, parse_day
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome
from headwater.state.profiles import Profile, Profiles

if TYPE_CHECKING:
    from headwater.diagnose.causes import Cause
    from headwater.diagnose.diagnosis import Diagnosis
    from headwater.diagnose.impact import Impact
    from headwater.lineage.walk import Lineage


class Debugging(Policing):
    def samples(self, day: Outcome, finding: Finding) -> list[dict[str, Any]]:
        """A few of the rows behind one of a day's findings."""
        from headwater.access.samples import screened_samples

        return screened_samples(self._own_access(), self._lake, day, finding).rows

    def lineage(
        self,
        target: str,
        day: Day | None = None,
        *,
        down: bool = False,
        release: int | None = None,
        depth: int | None = None,
    ) -> Lineage:
        """What TABLE[.COLUMN] is made from or, with `down`, what is made from it, on a day and at a release."""
        from headwater.lineage.graph import LineageGraph
        from headwater.lineage.walk import walk

        graph = LineageGraph(self._lake.database, release)
        return walk(graph, target, parse_day(day) if day else None, down=down, depth=depth)

    def diagnose(
        self, target: str, day: Day, *, release: int | None = None, days: int | None = None
    ) -> Diagnosis:
        """Where a change that shows in TABLE[.COLUMN] on a day began, looking back so many `days`."""
        from headwater.access.cascades import screen_diagnosis
        from headwater.diagnose.diagnosis import diagnose

        found = diagnose(self._lake, target, parse_day(day), release and self._number(release), days)
        return screen_diagnosis(self._own_access(), found)

    def cause(self, held: Outcome) -> Cause | None:
        """The likeliest cause of a held day."""
        from headwater.access.cascades import screen_cause
        from headwater.diagnose.causes import cause_of

        cause = cause_of(self._lake, held)
        return cause and screen_cause(self._own_access(), cause)

    def impact(
        self, target: str, first: Day, last: Day | None = None, *, release: int | None = None
    ) -> Impact:
        """All that a fault in these days of TABLE[.COLUMN] has reached."""
        from headwater.diagnose.impact import impact

        with self._context() as context:
            return impact(
                self._lake,
                context.definitions,
                target,
                day_range(first, last),
                release and self._number(release),
            )

    def profile(self, table: str, day: Day) -> Profile | None:
        """The stored profile of a table's day, or of the version that stood on that day."""
        on = parse_day(day)
        keys = [part.profile for part in Draft(Published(self._lake)).read(table, on, on) if part.profile]
        for found in Profiles(self._lake.database).get(keys):
            masked = self._own_access().masked(table, found.columns)
            columns = {n: c.without_values() if n in masked else c for n, c in found.columns.items()}
            return replace(found, columns=columns, segments={})
        return None
