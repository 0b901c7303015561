"""Decides which of one source's files each day of a run loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Literal

from headwater.ingest.answers import adds_rows, are_answers
from headwater.ingest.connectors.connector import Kept
from headwater.intake.absences import Absences
from headwater.intake.contract_changes import ContractChange, change_of
from headwater.intake.coverage import Coverage, published_partitions
from headwater.intake.fetching import Fetcher
from headwater.lake.drafts import Draft
from headwater.project.calendars import is_due
from headwater.project.code import digest
from headwater.project.contracts import Source
from headwater.project.days import OPEN_START, UNDATED, as_of, shift
from headwater.project.settings import Settings
from headwater.state import deliveries
from headwater.state.deliveries import Delivery
from headwater.state.findings import Check, Finding, Severity
from headwater.state.outcomes import Outcome
from headwater.state.partitions import Partition


@dataclass(frozen=True)
class Arrival:
    """The files that one day loads from one source. An empty `content` means that none came and none had to."""

    day: date
    files: tuple[Delivery, ...] = ()
    content: str = ""
    findings: tuple[Finding, ...] = ()
    arrived: float = 0
    is_there: bool = False  # its files are still where they were delivered
    undated: bool = False  # a new version of a snapshot whose path has no date; the run gives it one
    may_lack: tuple[str, ...] = ()  # columns that the contract gained after these files were loaded


@dataclass(frozen=True)
class FeedRequest:
    """The days that a run wants from a source, and how it wants them fetched."""

    days: tuple[date, ...]  # those that it was asked for, as opposed to late ones
    refetch: bool = False
    repair: bool = False  # this source is the table to repair

    def refetches(self, day: date) -> bool:
        return self.refetch and day in self.days


def content_of(hashes: Sequence[str]) -> str:
    """Return a digest of a day's files. The same bytes under two names count once."""
    return digest(*sorted(set(hashes))) if hashes else ""


class Feed:
    """One source during a run, for a source whose files each belong to one day."""

    def __init__(
        self,
        base: Draft,
        source: Source,
        fetcher: Fetcher,
        coverage: Coverage,
        request: FeedRequest,
        settings: Settings,
    ) -> None:
        self.source, self.name, self.contract = source, source.table.name, source.contract
        self.fetcher, self._base, self._coverage, self._request = fetcher, base, coverage, request
        self._timezone = settings.timezone
        self._absences = Absences(base, source, settings.country, self._days_seen)

    @property
    def is_snapshot(self) -> bool:
        return self.contract.load == "snapshot"

    def arrival(self, day: date) -> Arrival | None:
        """Return what the day loads, or None if it must wait. Files that are new to the lake have no id yet."""
        contract, found = self.contract, self._find(day)
        if found is None and self.is_snapshot:
            return Arrival(UNDATED, findings=self._absence(day)) if contract.optional else None
        if found is None and not is_due(contract.delivered, day):
            return Arrival(day)
        return Arrival(day, findings=self._absence(day)) if found is None and contract.optional else found

    def excused(self, day: date) -> Arrival | None:
        """Return an arrival with no rows, if the day is a holiday of this source's or was approved without it."""
        partition = self._base.partition(self.name, day)
        if (partition and partition.deliveries) or not (why := self._absences.excuse(day)):
            return None
        check = Check(self.name, None, "delivery", Severity.WARNING)
        return Arrival(day, findings=(Finding(check, f"no delivery came, and {why}", day),))

    def _days_seen(self) -> set[date]:
        held = (day for day, outcome in self._coverage.unsettled.items() if outcome.deliveries.get(self.name))
        return self.days_with_rows().union(held)

    def before_first_delivery(self, day: date) -> Arrival | None:
        """Return an arrival with no rows, if the day was published without this source and precedes all its deliveries."""
        if self.is_snapshot or not self._coverage.has_published(day) or day >= self._first_delivery:
            return None
        check = Check(self.name, None, "delivery", Severity.WARNING)
        message = f"it has no rows for this day, since its first delivery is for {self._first_delivery}"
        return Arrival(day, findings=(Finding(check, message, day),))

    @cached_property
    def _first_delivery(self) -> date:
        """The first day that has rows, in the lake or at the source, or `OPEN_START` if none has."""
        partitions = published_partitions(self._base, self.name)
        return min(self.days_with_rows().union(p.day for p in partitions if p.content), default=OPEN_START)

    def days_with_rows(self) -> set[date]:
        """Return the days that the source's listing has files for. It is empty for a database or an API."""
        return {file.day for file in self.fetcher.listing() if file.day} if self.contract.is_listed else set()

    def missing(self, day: date) -> str:
        """Return the message that says what a waiting day lacks."""
        if self.contract.push:
            return "no row has been pushed for this day"
        return f"no file matches {self.fetcher.connector.describe(day)}"

    def loaded(self, partition: Partition) -> Arrival:
        """Return the kept files from which a published partition was loaded."""
        files = deliveries.in_order(self._base.lake.database, partition.deliveries)
        return Arrival(partition.day, files, partition.content, may_lack=self._may_lack(partition))

    @cached_property
    def change(self) -> ContractChange | None:
        """How the contract differs from the one under which the table was published."""
        return change_of(self._base, self.source)

    def replay(self) -> dict[date, Arrival]:
        """Return what each published day loads again after a change of contract; nothing if it is unchanged.

        Raises ProjectError if the days cannot be loaded again.
        """
        if self.change is None:
            return {}
        partitions = self._base.partitions(self.name, self._base.days(self.name))
        if self.change.was_snapshot != self.is_snapshot:
            # An absent day is not an empty snapshot.
            partitions = [partition for partition in partitions if partition.content]
        found = {partition.day: self.loaded(partition) for partition in partitions}
        for day, kept in found.items():
            if self.change.moves_rows and kept.files:
                if not (delivered := self._find(day)):
                    raise self.change.refusal(
                        f"{kept.files[0].file} holds many days, and {self.missing(day)}"
                    )
                found[day] = replace(delivered, findings=())
            elif self.change.was_snapshot and self.contract.load == "daily":
                self.change.check_is_one_day(kept.files, self.fetcher.connector.describe(day))
            elif are_answers(kept.files) and not self.contract.key:
                raise self.change.refusal(
                    f"{day} was answered more than once, and only a key can match the rows"
                )
        return found

    def changed_snapshot(self) -> tuple[str, ...]:
        """Return the names of an undated snapshot's files, if they differ from its latest and its held versions."""
        files = self.fetcher.fetch(None) if self._versions else ()
        held = (outcome.contents.get(self.name) for outcome in self._coverage.unsettled.values())
        known = {
            *held,
            *(partition.content for partition in self._base.partitions(self.name, self._versions[-1:])),
        }
        return () if content_of([file.sha256 for file in files]) in known else tuple(f.name for f in files)

    def may_ask(self, day: date) -> bool:
        """Whether to fetch a day from the source, rather than use its kept delivery.

        A database or an API answers with what it holds now, which for an old day is seldom what it held then.
        """
        contract, latest = self.contract, self._coverage.latest
        if not contract.tells_days:
            return not self._versions or self._takes_the_present(day)
        if contract.is_listed or self._request.refetches(day) or day > latest:
            return True
        if contract.recent_days and day >= shift(latest, -contract.recent_days):
            return True
        if (held := self._coverage.held(day)) and held.deliveries.get(self.name):
            return False
        partition = self._base.partition(self.name, day)
        is_late_file = contract.path is not None and not (partition and partition.content)
        return partition is None or is_late_file or bool(self.change and self.change.moves_rows)

    def _find(self, day: date) -> Arrival | None:
        if not self.is_snapshot:
            return self._delivery(day, self.fetcher.fetch(day) if self.may_ask(day) else ())
        return self._dated_snapshot(day) if self.contract.is_dated else self._undated_snapshot(day)

    def loaded_on(self, day: date) -> Arrival | None:
        """Return the files that a day was loaded from, or None if it has none or a new contract moves their rows."""
        partition = self._base.partition(self.name, day)
        if partition is None or not partition.content or (self.change and self.change.moves_rows):
            return None
        return self.loaded(partition)

    def _delivery(self, day: date, kept: Sequence[Kept], content: str | None = None) -> Arrival | None:
        """Return a day's arrival, by comparing the files that were just fetched with those it was loaded from.

        If none were fetched, or they are the same, the loaded ones stand. Files that have gone give a finding.
        """
        distinct = {file.sha256: file for file in reversed(kept)}
        content, before = content or content_of(list(distinct)), self.loaded_on(day)
        if not content or (before and before.content == content):
            return before and replace(before, is_there=bool(kept))
        known = {file.sha256: file for file in before.files} if before else {}
        filed_on = UNDATED if self.contract.split_by else day
        files = tuple(
            known.get(file.sha256) or Delivery(self.name, filed_on, file.name, file.sha256, file.size)
            for file in reversed(distinct.values())
        )
        found = Arrival(day, files, content, arrived=max((f.arrived for f in kept), default=0), is_there=True)
        if (
            before
            and self.contract.load == "merge"
            and not self.contract.path
            and not self._request.refetches(day)
        ):
            return self._added_to(before, found)
        there = self._names_there(kept)
        gone = [f.file for f in known.values() if f.sha256 not in distinct and f.file not in there]
        if not self.contract.is_listed:
            return found
        if gone:
            return replace(found, findings=(self._files_missing(day, gone, "loaded"),))
        return replace(found, findings=self._left_while_held(found))

    def doubts(self, held: Outcome) -> tuple[Finding, ...]:
        """Return a held day's findings of missing or repeated rows. They cannot be found again from its kept files."""
        names = (
            "files_missing",
            "held_files_missing",
            "rows_missing",
            *([] if self.contract.key else ["overlap"]),
        )
        own = (f for f in held.findings if f.check.table == self.name and f.day == held.day)
        return tuple(replace(f, approved=False) for f in own if f.check.name in names)

    def _left_while_held(self, found: Arrival) -> tuple[Finding, ...]:
        """Return a finding if a held day is corrected with fewer files than it had, as one may have been cleaned up.

        Only removing a file, or replacing one with another, is an ordinary fix and gives no finding.
        """
        held = self._coverage.held(found.day)
        if held is None or self.contract.split_by or self.is_snapshot:
            return ()
        if held.contents.get(self.name) == found.content:
            return tuple(f for f in self.doubts(held) if f.check.name == "held_files_missing")
        had = held.deliveries.get(self.name, ())
        names, hashes = {file.file for file in found.files}, {file.sha256 for file in found.files}
        if len(found.files) >= len(had) or hashes <= {file.sha256 for file in had}:
            return ()
        gone = [file.file for file in had if file.file not in names and file.sha256 not in hashes]
        return (self._files_missing(found.day, gone, "held"),)

    def _files_missing(self, day: date, names: Sequence[str], state: Literal["loaded", "held"]) -> Finding:
        was, has = ("was", "has") if len(names) == 1 else ("were", "have")
        message = f"{', '.join(names)} {was} {state} for this day and {has} left the landing folder, but other files are there"
        return self._loss(
            day, "files_missing" if state == "loaded" else "held_files_missing", message, len(names)
        )

    def _names_there(self, kept: Sequence[Kept]) -> set[str]:
        return {file.name for file in kept}

    def _added_to(self, before: Arrival, answer: Arrival) -> Arrival:
        """Return a merge source's arrival with a new answer added to the day's earlier ones.

        A merge deletes nothing, so a row that the new answer lacks, having been updated since, stays in its day.
        """
        if not any(adds_rows(self._base.lake, new, before.files[-1]) for new in answer.files):
            return replace(before, is_there=True)
        earlier = (file for file in before.files if file not in answer.files)
        return replace(answer, files=(*earlier, *answer.files), may_lack=before.may_lack)

    @cached_property
    def _dates(self) -> list[date]:
        return sorted({*self.days_with_rows(), *self._base.days(self.name)} - {UNDATED})

    def _dated_snapshot(self, day: date) -> Arrival | None:
        if not self.contract.is_listed and is_due(self.contract.delivered, day):
            return self._delivery(day, self.fetcher.fetch(day) if self.may_ask(day) else ())
        dated = as_of(self._dates, day)
        if dated is None:
            return None
        return self._delivery(dated, self.fetcher.fetch(dated) if self.contract.is_listed else ())

    def _undated_snapshot(self, day: date) -> Arrival | None:
        """Return the source's current files if they may stand for the day, or else the version that the day read."""
        if not self._versions:
            found = self._delivery(UNDATED, self.fetcher.fetch(None))
            return found and replace(found, undated=True)
        latest = self._versions[-1]
        kept = self.loaded(self._base.partitions(self.name, [as_of(self._versions, day) or latest])[0])
        found = self._delivery(latest, self.fetcher.fetch(None)) if self.may_ask(day) else None
        if found and found.content != kept.content:
            return replace(found, undated=True)
        return replace(kept, is_there=bool(found and found.is_there))

    @cached_property
    def _versions(self) -> list[date]:
        days = self._base.days(self.name)
        if self.change and not self.change.was_snapshot:
            return [
                partition.day for partition in self._base.partitions(self.name, days) if partition.content
            ]
        return [dated for dated in days if dated != UNDATED]

    def _takes_the_present(self, day: date) -> bool:
        """Whether an undated snapshot's current files may stand for this day.

        They may for a new day. For a published day they may only as a correction, or history would be rewritten.
        """
        request, latest = self._request, self._coverage.latest
        if day not in request.days or day < self._versions[-1]:
            return False
        is_correction = self.contract.path is not None and (request.repair or request.days == (latest,))
        return day > latest or request.refetch or is_correction

    def _may_lack(self, partition: Partition) -> tuple[str, ...]:
        """Return the columns that were added to the contract after this partition's files were loaded.

        One that was added as another was dropped may be a rename, so the files are still required to have it.
        """
        columns, had = self.contract.columns, self._base.lake.schema(partition.schema).names
        gained = columns.keys() - {*had, *self.contract.required}
        if gained and self.change and self.change.dropped:
            gained = set()
        elif gained:
            gained.difference_update(map(self.contract.column_named, had))
        return tuple(name for name in columns if name in gained or name in partition.may_lack)

    def _loss(self, day: date, name: str, message: str, rows: int) -> Finding:
        remark = "Put it back, or approve to load only what is there now"
        return Finding(Check(self.name, None, name, Severity.ERROR), message, day, rows, remark=remark)

    def _absence(self, day: date) -> tuple[Finding, ...]:
        check = Check(self.name, None, "delivery", Severity.WARNING)
        return (Finding(check, "no file came, and the source is optional", day),)
