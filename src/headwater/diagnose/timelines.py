"""Loads each table's versions over the days before a symptom, with their profiles, findings and lineage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, partial

from headwater.lake.store import Lake
from headwater.lineage.derivations import Derivation
from headwater.lineage.graph import LineageGraph
from headwater.project.days import as_of, is_day, shift
from headwater.project.intervals import Interval
from headwater.state import outcomes, partitions, releases
from headwater.state.findings import LEARNED, REJECTED, Finding, Severity
from headwater.state.outcomes import Outcome, Status
from headwater.state.partitions import Partition
from headwater.state.profiles import Profile, Profiles
from headwater.state.releases import Release


@dataclass(frozen=True)
class Observation:
    """One version of a table in its timeline, with what was recorded about it."""

    day: date  # the first day that it affected
    partition: Partition | None  # None if it could not be built
    derivation: Derivation
    profile: Profile | None
    errors: tuple[Finding, ...]  # both those that hold the day and those that were approved
    release: Release | None
    held: Outcome | None
    warnings: tuple[Finding, ...] = ()  # from the learned checks, except plain drift


@dataclass(frozen=True)
class _Version:
    day: date
    partition: Partition | None
    held: Outcome | None = None


class MeasureTimelines:
    """The observations of each table from `first` to `day`. `of(table)` loads them once, oldest first.

    With no `release` it reads the latest one, and includes held days as they were staged.
    """

    def __init__(self, lake: Lake, first: date, day: date, release: int | None = None) -> None:
        self.lake, self.first, self.day = lake, first, day
        self.graph = LineageGraph(lake.database, release)
        self.release = release or releases.latest_number(lake.database)
        self._sees_held = release is None
        self._earlier_days_at, self._views_are_live = self.release, False
        self._profiles = Profiles(lake.database)
        self._releases: dict[int, Release] = {}
        self._outcomes = cache(lambda pipeline: outcomes.between(lake.database, pipeline, first, day))
        self.of = cache(self._timeline)

    def start_from(self, symptom: str) -> None:
        """Choose how to read the history of views, given the table that has the symptom.

        A view's new SQL applies to all days at once. A stored table shows it only on the days run since.
        """
        self._views_are_live = any(
            derivation.materialization == "view" for derivation in self.graph.writers(symptom, self.day)
        )

    def at(self, release: int, earlier_days_at: int) -> "MeasureTimelines":
        """Return timelines with the day as of `release`, and the earlier days as of `earlier_days_at`."""
        other = MeasureTimelines(self.lake, self.first, self.day, release)
        other._earlier_days_at, other._profiles = earlier_days_at, self._profiles
        other._views_are_live = self._views_are_live
        return other

    def through(self, day: date) -> "MeasureTimelines":
        """Return the same timelines, carried on to a later day."""
        other = MeasureTimelines(self.lake, self.first, day, None if self._sees_held else self.release)
        other._profiles, other._releases = self._profiles, self._releases
        other._views_are_live = self._views_are_live
        return other

    def held(self, pipelines: Iterable[str]) -> list[Outcome]:
        """Return the days that these pipelines hold, in order."""
        latest = {(name, o.day): o for name in pipelines for _, o in self._outcomes(name)}
        held = (o for o in latest.values() if o.status is Status.HELD and self._sees_held)
        return sorted(held, key=lambda outcome: outcome.day)

    def _timeline(self, table: str) -> list[Observation]:
        attempts = self.graph.attempts(table, Interval.between(self.first, self.day))
        known = [
            *attempts,
            *(derivation for derivation in self.graph.writers(table, self.day) if derivation.kind),
        ]
        if not known:
            return []
        pipelines = sorted({derivation.pipeline for derivation in known})
        recorded, held = [found for name in pipelines for found in self._outcomes(name)], self.held(pipelines)
        daily, is_view = known[-1].has_rows_by_day, known[-1].materialization == "view"
        versions = self._days(table, held, is_view=is_view) if daily else self._versions(table, held)
        stored = [version.partition for version in versions if version.partition]
        built = self.graph.built(table, (partition.version for partition in stored))
        keys = [partition.profile for partition in stored if partition.profile]
        profiles = dict(zip(keys, self._profiles.get(keys), strict=True))
        self._load_releases(stored)
        approved: dict[str, list[Finding]] = {}
        for run_id, outcome in recorded:
            approved.setdefault(run_id, []).extend(f for f in _errors(outcome, table) if f.approved)
        warned = {
            outcome.day: _warnings(outcome, table)
            for _, outcome in recorded
            if outcome.status is Status.PUBLISHED
        }
        observations = []
        for version in versions:
            partition = version.partition
            release = self._releases.get(partition.release) if partition else None
            errors = _errors(version.held, table) if version.held else []
            if partition and release:
                errors += (f for f in approved.get(release.run_id, ()) if f.day in (None, partition.day))
            derivation = built.get(partition.version, known[-1]) if partition else (attempts or known)[-1]
            profile = profiles.get(partition.profile) if partition else None
            warnings = warned.get(version.day, ()) if self._sees_held and not version.held else ()
            observations.append(
                Observation(
                    version.day,
                    partition,
                    derivation,
                    profile,
                    tuple(errors),
                    release,
                    version.held,
                    warnings,
                )
            )
        return observations

    def _days(self, table: str, held: Sequence[Outcome], *, is_view: bool) -> list[_Version]:
        """Return one version of a daily table for each day."""
        fetch = (
            self._as_read
            if is_view and not self._views_are_live
            else partial(partitions.between, self.lake.database)
        )
        stored = fetch(self._earlier_days_at, table, Interval(self.first, self.day))
        stored += fetch(self.release, table, Interval.of(self.day))
        found = {partition.day: _Version(partition.day, partition) for partition in stored}
        # Days that were sent again and held are seen as published, unless they lead up to a day that is held too.
        leading = {outcome.day for outcome in self._leading_up(held)}
        for outcome in held:
            partition = next((p for p in outcome.staged if (p.table, p.day) == (table, outcome.day)), None)
            if (partition or _errors(outcome, table)) and (
                outcome.day in leading or outcome.day not in found
            ):
                found[outcome.day] = _Version(outcome.day, partition, outcome)
        return [found[day] for day in sorted(found)]

    def _leading_up(self, held: Sequence[Outcome]) -> list[Outcome]:
        """Return the unbroken run of held days that ends on the day asked about."""
        return [o for back, o in enumerate(reversed(held)) if o.day >= shift(self.day, -back)][::-1]

    def _as_read(self, release: int, view: str, within: Interval) -> list[Partition]:
        """Return each partition of a view as it was when its day was last run."""
        stored = partitions.history(self.lake.database, release, view, within)
        self._load_releases(stored)
        found: dict[date, Partition] = {}
        for partition in stored:
            if partition.day not in found or partition.day in self._releases[partition.release].days:
                found[partition.day] = partition
        return list(found.values())

    def _versions(self, table: str, held: Sequence[Outcome]) -> list[_Version]:
        """Return the versions of a table that is not daily: the published ones, and then the held ones."""
        found = list(self._published_versions(table))
        # Add each distinct version that was staged by the held days leading up to this one.
        staged: dict[str, _Version] = {}
        for outcome in self._leading_up(held):
            partition = next((partition for partition in outcome.staged if partition.table == table), None)
            if partition or _errors(outcome, table):
                staged.setdefault(
                    partition.version if partition else "", _Version(outcome.day, partition, outcome)
                )
            else:
                staged.clear()
        return [*found, *staged.values()]

    def _published_versions(self, table: str) -> Iterator[_Version]:
        database = self.lake.database
        last = as_of(partitions.days(database, self.release, table), self.day)
        limit = (self.day - self.first).days + 1
        stored = (
            partitions.history(database, self.release, table, Interval.through(last), limit) if last else []
        )
        self._load_releases(stored)
        for before, partition, after in zip([None, *stored], stored, [*stored[1:], None], strict=False):
            # Skip a version that was rebuilt with the same code: its successor shows the same.
            if after and partition.day == after.day != last and partition.code == after.code:
                continue
            day, asked = partition.day, min(self._releases[partition.release].days, default=self.day)
            if (
                partition.is_unpartitioned
                and before
                and before.code == partition.code
                and partition.profile
                and not partition.files
            ):
                # A view of snapshots, which each day reads as of itself.
                day = self._first_snapshot(partition) or asked
                if day > self.day:
                    continue
            elif partition.is_unpartitioned:
                day = asked
            elif (
                before
                and before.day == partition.day
                and (before.code != partition.code or partition.day == last)
            ):
                day = max(day, asked)
            yield _Version(day, partition)

    def _first_snapshot(self, view: Partition) -> date | None:
        """Return the day of the earliest snapshot that a view was rebuilt for."""
        read = (partitions.history(self.lake.database, view.release, r.table, limit=10) for r in view.reads)
        days = (partition.day for stored in read for partition in stored if partition.release == view.release)
        return min((day for day in days if is_day(day) and self.first <= day), default=None)

    def _load_releases(self, stored: Sequence[Partition]) -> None:
        missing = {partition.release for partition in stored if partition.release} - self._releases.keys()
        self._releases |= releases.numbered(self.lake.database, missing)


def _errors(outcome: Outcome, table: str) -> list[Finding]:
    """Return the table's failed checks. A rejection is left out: it is a person's response to a fault."""
    return [
        finding
        for finding in outcome.findings
        if finding.check.table == table
        and finding.check.severity is Severity.ERROR
        and finding.check.name != REJECTED
    ]


def _warnings(outcome: Outcome, table: str) -> tuple[Finding, ...]:
    return tuple(
        finding
        for finding in outcome.findings
        if (finding.check.table, finding.check.rule, finding.day) == (table, LEARNED, outcome.day)
        and finding.check.severity is Severity.WARNING
        and finding.check.name != "drift"
    )
