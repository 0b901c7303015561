"""The data for the pages of releases, and for the page that follows an Airflow run."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime

from headwater.api.views.reader import Reader
from headwater.state import day_states, listings, outcomes, releases
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome
from headwater.state.releases import Release

PAGE = 25


@dataclass(frozen=True)
class ReleaseView:
    """A release, with the outcomes of its run's days."""

    release: Release
    days: list[Outcome]  # including those that the release left out
    is_latest: bool

    @property
    def findings(self) -> list[tuple[Outcome, Finding]]:
        published = set(self.release.days)
        return [(day, finding) for day in self.days if day.day in published for finding in day.findings]


@dataclass(frozen=True)
class ReleaseOutcome:
    """What an Airflow run has done so far: its days' outcomes and its releases."""

    days: list[Outcome]
    releases: list[Release]


def release_page(
    reader: Reader, pipelines: Collection[str], before: int | None
) -> tuple[list[Release], bool]:
    """Return a page of releases, newest first, and whether there are older ones."""
    found = listings.releases(reader.database, pipelines, before, PAGE + 1)
    return found[:PAGE], len(found) > PAGE


def pipelines_of(reader: Reader, release: Release) -> set[str]:
    """Return the pipeline that made a release or, if none did, those that build its tables."""
    if release.pipeline:
        return {release.pipeline}
    return {pipeline for change in release.tables for pipeline in reader.pipelines_of(change.table)}


def release_view(reader: Reader, number: int) -> ReleaseView | None:
    database = reader.database
    if not (release := releases.numbered(database, [number]).get(number)):
        return None
    is_latest = number == releases.latest_number(database)
    return ReleaseView(release, outcomes.of_run(database, release.run_id), is_latest)


def result_of(
    reader: Reader, pipeline: str, name: str, days: tuple[date, date], start: datetime, end: datetime | None
) -> ReleaseOutcome:
    """Return what the Airflow run with the id `name` did between `start` and `end`."""
    attempts = day_states.during(reader.database, pipeline, *days, start, end or datetime.now(UTC))
    made = releases.numbered(reader.database, {attempt.release for attempt in attempts if attempt.release})
    latest = {attempt.outcome.day: attempt.outcome for attempt in attempts}
    return ReleaseOutcome(
        [latest[day] for day in sorted(latest)],
        [release for release in made.values() if release.parent and release.parent.name == name],
    )
