"""The data for the home page: each pipeline's held and waiting days, and one pipeline's year."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from headwater.api.views.reader import Reader
from headwater.holds.incidents import Incident, incidents_of
from headwater.state import day_states, listings, outcomes
from headwater.state.outcomes import Outcome, Status
from headwater.state.releases import Release

_DAYS_LISTED, _RELEASES_LISTED = 6, 5


@dataclass(frozen=True)
class PipelineSummary:
    """How many of a pipeline's days are held, and how many are waiting."""

    name: str
    held: int
    waiting: int


@dataclass(frozen=True)
class Overview:
    """One pipeline's year: the status of each day, with its latest incidents and releases."""

    year: int
    span: tuple[date, date] | None
    statuses: dict[date, Status]  # a day that a rerun left unchanged counts as published
    incidents: list[Incident]  # the latest few, of any year
    waiting: list[Outcome]  # likewise
    releases: list[Release]

    @property
    def published(self) -> int:
        return sum(status is Status.PUBLISHED for status in self.statuses.values())


def pipeline_summaries(reader: Reader, scheduled: Iterable[str]) -> list[PipelineSummary]:
    """Return every pipeline that has run or is `scheduled`. Those with held or waiting days come first."""
    counts = day_states.unsettled_counts(reader.database)
    found = [
        PipelineSummary(
            name, *(counts.get(name, Counter())[status] for status in (Status.HELD, Status.WAITING))
        )
        for name in {*day_states.pipelines(reader.database), *scheduled}
    ]
    return sorted(found, key=lambda summary: (not summary.held, not summary.waiting, summary.name))


def overview(reader: Reader, pipeline: str, year: int | None, today: date) -> Overview:
    database = reader.database
    span = day_states.span(database, pipeline)
    year = year or (span[1] if span else today).year
    statuses = day_states.statuses(database, pipeline, date(year, 1, 1), date(year, 12, 31))
    unsettled = outcomes.unsettled(database, pipeline)
    incidents = sorted(incidents_of(database, unsettled), key=lambda found: found.days[-1].day)
    return Overview(
        year,
        span,
        {day: Status.PUBLISHED if status is Status.UNCHANGED else status for day, status in statuses.items()},
        incidents[::-1][:_DAYS_LISTED],
        [outcome for outcome in reversed(unsettled) if outcome.status is Status.WAITING][:_DAYS_LISTED],
        listings.latest_releases(database, pipeline, _RELEASES_LISTED),
    )
