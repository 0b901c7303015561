"""Decides which days a run takes, which of them still wait, and what each reads from each source."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import TypeVar

from headwater.ingest.fetch_errors import StillArriving
from headwater.intake.backlog import Backlog, LeftOut, LeftOutReason, with_skipped
from headwater.intake.coverage import Coverage
from headwater.intake.feeds import Arrival, Feed, FeedRequest
from headwater.intake.fetching import Fetcher
from headwater.intake.split_feeds import SplitFeed
from headwater.lake.drafts import Draft
from headwater.project.contracts import Source
from headwater.project.days import UNDATED, shift
from headwater.project.errors import TransientError
from headwater.project.intervals import Interval
from headwater.project.settings import Settings
from headwater.state import deliveries
from headwater.state.deliveries import Delivery
from headwater.state.findings import Check, Finding, Severity
from headwater.state.outcomes import Outcome, Status
from headwater.state.partitions import Partition
from headwater.state.runs import Run

K = TypeVar("K")


def open_feed(
    base: Draft,
    source: Source,
    fetcher: Fetcher,
    coverage: Coverage,
    request: FeedRequest,
    settings: Settings,
) -> Feed:
    """Return the kind of feed that a source needs."""
    kind = SplitFeed if source.contract.split_by else Feed
    return kind(base, source, fetcher, coverage, request, settings)


class Intake:
    """The deliveries of one run. Call `take`, and then read which days are `ready` and which are `waiting`."""

    def __init__(
        self,
        base: Draft,
        run: Run,
        feeds: Sequence[Feed],
        coverage: Coverage,
        undone: Collection[date],
        retired: Collection[str],
    ) -> None:
        """`undone` days were rolled back. `retired` sources are still published, but have no contract."""
        self._retired = retired
        self._undone, self._coverage, self._unsettled = undone, coverage, coverage.unsettled
        self._base, self._run, self._database = base, run, base.lake.database
        # Files come first, so that no database is asked for a late day that must still wait for one.
        self.feeds = {feed.name: feed for feed in sorted(feeds, key=lambda feed: not feed.contract.is_listed)}
        self._arrivals: dict[date, dict[str, Arrival]] = {}
        self._dated: dict[tuple[str, date], Arrival] = {}
        self.waiting: dict[date, list[Finding]] = {}
        # By source, what each published day takes, where a change of contract loads them all again.
        self.replays: dict[str, dict[date, Arrival]] = {}
        self.left_out: tuple[LeftOut, ...] = ()

    def take(self, leaving: Collection[date] = ()) -> None:
        """Fetch the files of the run's days, of the earlier days that have something new, and of partial days."""
        run, feeds, backlog = self._run, self.feeds.values(), Backlog(self._base, self._coverage)
        looks_back = not (run.approving or run.repairs or run.branch)
        try:
            self.replays = {feed.name: feed.replay() for feed in feeds if self._loads(feed.name)}
        except StillArriving as error:
            raise TransientError(f"{error} changed while it was being read.") from None
        late = {day for feed in feeds if looks_back for day in backlog.late_days(feed, run)}
        if looks_back and not run.is_selective:
            late |= self._coverage.partial.difference(run.days)
        for day in sorted({*late, *run.days}.difference(leaving)):
            if (waits := self._take(day, is_late=day in late)) and day not in late:
                self.waiting[day] = waits
        if looks_back:
            self.left_out = self._left_out(backlog)
        self._register()
        for feed in feeds:
            feed.fetcher.save()

    @property
    def ready(self) -> list[date]:
        """The days that wait for no source, in order."""
        return list(self._arrivals)

    @property
    def without_delivery(self) -> tuple[date, ...]:
        """The ready days for which no source delivered, leaving snapshots aside."""
        daily = {name for name, feed in self.feeds.items() if not feed.is_snapshot}
        return tuple(
            day
            for day, found in self._arrivals.items()
            if daily and all(name in found and not found[name].content for name in daily)
        )

    def arrivals(self, source: str, days: Sequence[date]) -> dict[date, Arrival]:
        """Return what each day loads from a source, given that exactly these days are published.

        That matters for an undated snapshot, whose new version takes the first of them as its date.
        """
        found = {day: self._arrivals[day][source] for day in days if source in self._arrivals[day]}
        first = min((day for day, arrival in found.items() if arrival.undated), default=UNDATED)
        return {day: self._date(source, a, first) if a.undated else a for day, a in found.items()}

    def loaded(self, partition: Partition) -> Arrival:
        """Return the kept delivery from which a source's partition was loaded."""
        return self.feeds[partition.table].loaded(partition)

    def files(self, day: date) -> dict[str, tuple[Delivery, ...]]:
        return {source: arrival.files for source, arrival in self._arrivals.get(day, {}).items()}

    def contents(self, day: date) -> dict[str, str]:
        """Return a digest of what each source delivered for the day."""
        return {source: arrival.content for source, arrival in self._arrivals.get(day, {}).items()}

    def outcome_of_waiting(self, day: date) -> Outcome:
        """Return a waiting day's outcome. If it was held before it keeps its deliveries, which may exist nowhere else."""
        waiting = Outcome(self._run.pipeline, day, Status.WAITING, tuple(self.waiting[day]))
        earlier = self._unsettled.get(day)
        return (
            replace(waiting, deliveries=earlier.deliveries, contents=earlier.contents) if earlier else waiting
        )

    def _loads(self, source: str) -> bool:
        return source == self._run.repairs or any(map(self._run.takes_whole, self._run.days))

    def _take(self, day: date, *, is_late: bool) -> list[Finding]:
        """Collect a day's arrivals from all sources, and return findings for those that it must wait for."""
        found, waits = {}, []
        for name, feed in self.feeds.items():
            if self._run.from_kept or (name != self._run.repairs and not self._run.takes_whole(day)):
                if partitions := self._base.read(name, Interval.of(day)):
                    found[name] = self.replays.get(name, {}).get(partitions[0].day) or feed.loaded(
                        partitions[0]
                    )
                continue
            try:
                arrival, why = self._arrival(feed, day), feed.missing(day)
            except StillArriving as error:
                arrival, why = None, f"{error} changed while it was being read"
            if arrival:
                found[name] = arrival
                continue
            waits.append(Finding(Check(name, None, "delivery", Severity.WARNING), why, day))
            if is_late:
                break
        if not waits:
            self._arrivals[day] = found
        return waits

    def _arrival(self, feed: Feed, day: date) -> Arrival | None:
        """Return what a day loads from one source, or None if it must wait.

        An approved or rolled-back day uses the files that were held, even if they have since left the source.
        """
        is_decided = self._run.approving or day in self._undone
        # Asked again, a database or an API might answer with rows that no one has seen, or without some.
        keeps_answer = not feed.contract.is_listed and (self._run.approving or not feed.may_ask(day))
        if keeps_answer and (held := self._kept_while_held(feed, day)):
            return held
        arrival = feed.arrival(day)
        if arrival and (arrival.is_there or not is_decided):
            return arrival
        return self._kept_while_held(feed, day) or arrival or self._going_without(feed, day)

    def _going_without(self, feed: Feed, day: date) -> Arrival | None:
        """Return an arrival with no rows, if the day need not wait for the delivery that it lacks.

        A source that may be a retired one under a new name must wait, or its readers would lose that day.
        """
        if any(day in self._base.list_untracked(name) for name in self._retired):
            return None
        return feed.before_first_delivery(day) or feed.excused(day)

    def _kept_while_held(self, feed: Feed, day: date) -> Arrival | None:
        held = self._unsettled.get(day)
        if held is None or not (files := held.deliveries.get(feed.name)):
            return None
        if feed.change and (feed.change.moves_rows or feed.change.was_snapshot != feed.is_snapshot):
            return None  # they were this day's files under another contract
        if (published := feed.loaded_on(day)) and published.content == held.contents[feed.name]:
            return published
        feed.fetcher.rely_on(files)
        if not feed.is_snapshot:
            return Arrival(day, files, held.contents[feed.name], feed.doubts(held))
        if all(file.id for file in files):
            return Arrival(files[0].day, files, held.contents[feed.name])
        # Bytes that were never published take this day's date, unless later days would then read them too.
        versions = self._base.days(feed.name)
        if versions and day < self._coverage.latest and shift(day, 1) not in versions:
            return None
        return Arrival(day, files, held.contents[feed.name], undated=True)

    def _left_out(self, backlog: Backlog) -> tuple[LeftOut, ...]:
        """Return what the run noticed, up to its last day, but does not load. `status` also looks at later days."""
        taken, last, found = {*self._arrivals, *self.waiting}, self._run.days[-1], []
        for feed in self.feeds.values():
            brought = [arrivals[feed.name] for arrivals in self._arrivals.values()]
            if not feed.contract.is_listed and (
                kept := tuple(d for d in self._run.days if not feed.may_ask(d))
            ):
                found.append(LeftOut(LeftOutReason.NOT_ASKED, feed.name, kept))
            if feed.contract.late_days is not None or any(arrival.undated for arrival in brought):
                continue
            loaded = taken.union((arrival.day for arrival in brought), self.replays.get(feed.name, ()))
            with suppress(StillArriving):
                for item in backlog.left_out(feed, last):
                    if (days := tuple(day for day in item.days if day not in loaded)) or item.details:
                        found.append(replace(item, days=days))
        return with_skipped(found, self._coverage, last, taken)

    def _register(self) -> None:
        """Give each new file its delivery id. An undated snapshot's files get theirs later, with their date."""
        groups: list[dict[str, Arrival] | dict[date, Arrival]] = [
            *self._arrivals.values(),
            *self.replays.values(),
        ]
        arrivals = (arrival for found in groups for arrival in found.values() if not arrival.undated)
        new = list({file for arrival in arrivals for file in arrival.files if not file.id})
        ids = dict(zip(new, deliveries.register(self._database, new), strict=True))

        def with_ids(found: dict[K, Arrival]) -> dict[K, Arrival]:
            return {key: replace(a, files=tuple(ids.get(f, f) for f in a.files)) for key, a in found.items()}

        self._arrivals = {day: with_ids(found) for day, found in self._arrivals.items()}
        self.replays = {source: with_ids(found) for source, found in self.replays.items()}

    def _date(self, source: str, arrival: Arrival, first: date) -> Arrival:
        day = max(arrival.day, first)
        if (source, day) not in self._dated:
            files = deliveries.register(self._database, [replace(f, day=day, id=0) for f in arrival.files])
            findings = tuple(replace(finding, day=day) for finding in arrival.findings)
            self._dated[source, day] = Arrival(day, tuple(files), arrival.content, findings)
        return self._dated[source, day]
