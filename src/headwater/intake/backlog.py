"""Finds what a pipeline's tables lack: late files, changed files and skipped days."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import cached_property

from headwater.ingest.connectors.connector import ListedFile
from headwater.ingest.fetch_errors import StillArriving
from headwater.intake.coverage import Coverage, published_partitions
from headwater.intake.feeds import Arrival, Feed, content_of
from headwater.intake.split_feeds import SplitFeed
from headwater.lake.drafts import Draft
from headwater.project.days import OPEN_END, OPEN_START, shift
from headwater.state import outcomes, runs
from headwater.state.runs import Run

# How far back a database or an API is asked for skipped days. Earlier ones need a backfill.
_SKIPPED_DAYS_ASKED_FOR = 31


class LeftOutReason(StrEnum):
    """Why something that a source has, or should have, is not in its table."""

    NOT_LOADED = "not_loaded"  # there are files or rows for days that the table lacks
    CHANGED = "changed"  # the files of published or held days have changed
    SKIPPED = "skipped"  # no run has taken these days, and no file has come for them
    NO_DAY = "no_day"  # files that match the path, but whose day cannot be told
    NEW_SNAPSHOT = "new_snapshot"  # an undated snapshot has changed, and waits for the next new day
    NOT_ASKED = "not_asked"  # a run used the kept answers of a database or an API for these days
    UNREACHABLE = "unreachable"  # the source's files could not be listed


@dataclass(frozen=True)
class LeftOut:
    """Days or files that are missing from the tables for one reason, as `status` and a run report them."""

    cause: LeftOutReason
    source: str | None  # None if it is about the whole pipeline
    days: tuple[date, ...] = ()
    details: tuple[str, ...] = ()  # the files, or the error


@dataclass(frozen=True)
class _News:
    """A source's new or changed delivery for one day."""

    arrived: float = 0
    is_change: bool = False


class Backlog:
    """Compares what a pipeline's sources have with what is published or held."""

    def __init__(self, base: Draft, coverage: Coverage) -> None:
        self._base, self._coverage = base, coverage
        self._found: dict[str, dict[date, _News]] = {}

    def late_days(self, feed: Feed, run: Run) -> set[date]:
        """Return the earlier days that a run should take besides its own: late, corrected, waiting and skipped ones."""
        contract, last = feed.contract, run.days[-1]
        if contract.late_days == 0 or not contract.tells_days:
            return set()
        # Every acknowledged row is to be published, and a file of many days is read whole anyway.
        is_bounded = contract.late_days is not None and not (contract.push or contract.split_by)
        since = shift(run.days[0], -contract.recent_days) if is_bounded else OPEN_START
        recent = {shift(run.days[0], -back) for back in range(1, contract.recent_days + 1)}
        try:
            if contract.is_listed or contract.split_by:
                news = self._examine(feed, recent) if is_bounded else self._news(feed, recent, last)
                late = {day for day, new in news.items() if contract.push or not self._is_history(day, new)}
            else:
                late = self._worth_asking_for(feed, recent, run.days[0])
        except StillArriving:
            return set()
        return {day for day in late if since <= day < last}.difference(run.days)

    def left_out(self, feed: Feed, through: date = OPEN_END) -> Iterator[LeftOut]:
        """Yield what a source has and the lake lacks, up to a day. A database or an API is not queried."""
        contract = feed.contract
        if not contract.tells_days:
            if contract.is_listed and (files := feed.changed_snapshot()):
                yield LeftOut(LeftOutReason.NEW_SNAPSHOT, feed.name, details=files)
            return
        if not (contract.is_listed or contract.split_by):
            return
        news = sorted(self._news(feed, set(), through).items())
        for cause, is_change in ((LeftOutReason.NOT_LOADED, False), (LeftOutReason.CHANGED, True)):
            if days := tuple(day for day, new in news if new.is_change == is_change):
                yield LeftOut(cause, feed.name, days)
        if isinstance(feed, SplitFeed):
            undated = feed.unreadable()
        else:
            undated = [file.name for file in feed.fetcher.listing() if file.day is None]
        if undated:
            yield LeftOut(LeftOutReason.NO_DAY, feed.name, details=tuple(undated))

    def _is_history(self, day: date, news: _News) -> bool:
        """Whether a delivery predates the pipeline: it is for a day before the first, and came before the first run.

        Such history is loaded only by a backfill.
        """
        if day >= self._coverage.first or day in self._coverage.unsettled:
            return False
        return day < self._first_settled and news.arrived <= self._first_start

    @cached_property
    def _first_settled(self) -> date:
        """The first day that a run published. The tables do not show it for snapshots, or for a renamed contract."""
        return outcomes.first_settled_day(self._base.lake.database, self._coverage.pipeline) or OPEN_END

    @cached_property
    def _first_start(self) -> float:
        return runs.first_start(self._base.lake.database, self._coverage.pipeline)

    def _worth_asking_for(self, feed: Feed, recent: set[date], first: date) -> set[date]:
        """Return the days to ask a database or an API for: recent ones whose answers changed, and unanswered ones."""
        coverage = self._coverage
        begun = {day for day in recent if day in coverage.published or coverage.held(day)}
        waiting = {day for day in coverage.unsettled if not coverage.held(day)}
        skipped = coverage.skipped(shift(first, -_SKIPPED_DAYS_ASKED_FOR), first)
        return waiting.union(self._examine(feed, begun), skipped)

    def _news(self, feed: Feed, also: set[date], through: date) -> dict[date, _News]:
        """Return the days with a new or changed delivery, among those that the source lists and those in `also`."""
        if feed.name not in self._found:
            if isinstance(feed, SplitFeed):
                days = feed.days_with_rows().union(
                    self._base.list_untracked(feed.name), self._coverage.unsettled
                )
                found = self._examine(feed, {day for day in days | also if day <= through})
            else:
                found = self._listed_news(feed, also, through)
            self._found[feed.name] = found
        return self._found[feed.name]

    def _listed_news(self, feed: Feed, also: set[date], through: date) -> dict[date, _News]:
        """Return the days with new or changed files. A file is read again only if its stamp has changed."""
        listed: dict[date, list[ListedFile]] = defaultdict(list)
        for file in feed.fetcher.listing():
            if file.day and file.day <= through:
                listed[file.day].append(file)
        taken = self._taken(feed)
        new = {day: _News(max(f.arrived for f in files)) for day, files in listed.items() if day not in taken}
        if feed.contract.push and feed.fetcher.connector.scratch:
            # Fetching pushed rows would seal them, which `status` must not do.
            return {day: _News() for day in listed if not self._coverage.held(day)}
        known = listed.keys() & taken
        hashes = feed.fetcher.known_hashes([file for day in known for file in listed[day]])
        touched = {
            day for day in known if content_of([hashes.get(file, "") for file in listed[day]]) != taken[day]
        }
        also = set() if feed.contract.push else also & taken.keys()
        return new | self._examine(feed, touched | also)

    def _taken(self, feed: Feed) -> Mapping[date, str]:
        """Return each day's content digest: the held one if there is one, or else the published one."""
        partitions = published_partitions(self._base, feed.name)
        held = filter(None, map(self._coverage.held, self._coverage.unsettled))
        return {partition.day: partition.content for partition in partitions} | {
            o.day: o.contents.get(feed.name, "") for o in held
        }

    def _examine(self, feed: Feed, days: set[date]) -> dict[date, _News]:
        found = {}
        for day in sorted(days):
            arrival = feed.arrival(day)
            if arrival and arrival.content and arrival.day == day and (news := self._news_in(feed, arrival)):
                found[day] = news
        return found

    def _news_in(self, feed: Feed, arrival: Arrival) -> _News | None:
        held, partition = self._coverage.held(arrival.day), self._base.partition(feed.name, arrival.day)
        if held:
            # That its files are gone does not change a held day, even where an earlier version is published.
            is_news = arrival.is_there and arrival.content != held.contents.get(feed.name)
        else:
            is_news = partition.content != arrival.content if partition else bool(arrival.files)
        return _News(arrival.arrived, bool(held or (partition and partition.content))) if is_news else None


def with_skipped(
    found: Sequence[LeftOut], coverage: Coverage, through: date, taken: Collection[date] = ()
) -> tuple[LeftOut, ...]:
    """Return `found` plus the skipped days up to `through`: those that were never run and have no files."""
    named = {day for item in found for day in item.days}.union(taken)
    skipped = tuple(day for day in coverage.skipped(OPEN_START, through) if day not in named)
    return (*found, LeftOut(LeftOutReason.SKIPPED, None, skipped)) if skipped else tuple(found)
