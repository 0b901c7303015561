"""How far a pipeline has come: its published, held and waiting days, and the gaps between them."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

from headwater.lake.drafts import Draft
from headwater.project.calendars import is_due
from headwater.project.contracts import Source
from headwater.project.days import OPEN_END, OPEN_START, UNDATED, shift
from headwater.state import outcomes, runs
from headwater.state.outcomes import Outcome, Status
from headwater.state.partitions import Partition


class Coverage:
    """A pipeline's published, held and waiting days in one release.

    It only suggests which days to look at, so its reads are not added to the run's read set.
    """

    def __init__(self, base: Draft, pipeline: str, sources: Sequence[Source]) -> None:
        self._base, self.pipeline = base, pipeline
        self._sources = sources
        self._daily = [source for source in sources if source.table.has_rows_by_day]

    @cached_property
    def unsettled(self) -> dict[date, Outcome]:
        """The outcomes of the held and waiting days."""
        return {
            outcome.day: outcome for outcome in outcomes.unsettled(self._base.lake.database, self.pipeline)
        }

    @cached_property
    def partial(self) -> set[date]:
        """The days for which only some tables have been run."""
        return set(outcomes.partial_days(self._base.lake.database, self.pipeline))

    def held(self, day: date) -> Outcome | None:
        outcome = self.unsettled.get(day)
        return outcome if outcome and outcome.status is Status.HELD else None

    @cached_property
    def published(self) -> set[date]:
        """The published days of the daily and merge sources.

        Snapshots do not count, since one may be dated on a day that was never run.
        """
        return {day for source in self._daily for day in self._base.list_untracked(source.table.name)} - {
            UNDATED
        }

    def has_published(self, day: date) -> bool:
        """Whether the day is published, counting one that was run while the pipeline had only snapshots."""
        if day in self.published:
            return True
        earlier = outcomes.between(self._base.lake.database, self.pipeline, day, day)
        has_version = any(day in self._base.list_untracked(source.table.name) for source in self._sources)
        return has_version and any(outcome.status is Status.PUBLISHED for _, outcome in earlier)

    @cached_property
    def latest(self) -> date:
        """The last day that is published, or `OPEN_START` if none is."""
        if self.published:
            return max(self.published)
        return outcomes.last_settled_day(self._base.lake.database, self.pipeline) or OPEN_START

    @cached_property
    def first(self) -> date:
        """The first day that is published or held, or `OPEN_END` if none is."""
        return min(self.published.union(filter(self.held, self.unsettled)), default=OPEN_END)

    def skipped(self, first: date, last: date) -> list[date]:
        """Return the days in a range that were due a delivery and never run, although an earlier day was."""
        first = max(first, self.first)
        calendars = {source.contract.delivered for source in self._daily}
        days = (shift(first, n) for n in range((last - first).days + 1))
        never_run = (day for day in days if day not in self.published and day not in self.unsettled)
        due = [day for day in never_run if any(is_due(calendar, day) for calendar in calendars)]
        # One stray row dated 1970 publishes that day, but the days before the first run were not skipped.
        began = runs.first_day(self._base.lake.database, self.pipeline) if due else first
        return [day for day in due if day >= began]


def published_partitions(base: Draft, table: str) -> list[Partition]:
    """Return all of a table's published partitions, without adding them to the run's read set."""
    return base.base.partitions(table, base.list_untracked(table))
