"""A source with `day_from`, whose files each hold rows of many days."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.ingest.connectors.connector import Kept
from headwater.ingest.delivery_store import DeliveryStore
from headwater.intake.coverage import published_partitions
from headwater.intake.feeds import Arrival, Feed
from headwater.project.calendars import is_due
from headwater.project.code import digest
from headwater.project.days import OPEN_END, OPEN_START, UNDATED
from headwater.project.phrases import count
from headwater.state import deliveries
from headwater.state.deliveries import Delivery
from headwater.state.findings import Check, Finding, Severity

if TYPE_CHECKING:
    from headwater.ingest.split import Contents

Share = tuple[int, int]  # a day's rows in one file: their number, and the sum of their hashes


class SplitFeed(Feed):
    """One source during a run, for a source whose rows are split into days by `day_from`."""

    @cached_property
    def _read(self) -> "dict[str, Contents]":
        """What each file that has been read was found to hold."""
        return {}

    def days_with_rows(self) -> set[date]:
        return {day for file in (*self._present, *self._departed) for day in self._contents(file).days}

    def unreadable(self) -> list[str]:
        return [file.name for file in self._present if not self._contents(file).readable]

    def missing(self, day: date) -> str:
        return f"{self.fetcher.connector.describe(None)} has no rows for this day yet"

    def replay(self) -> dict[date, Arrival]:
        if not (self.change and self.change.moves_rows):
            return super().replay()
        newest = {file.name: file for file in (*self._present, *self._departed)}
        for file in self._kept:
            if _starts_later(self._contents(newest.get(file.name, file)), self._contents(file)):
                raise self.change.refusal(
                    f"its rows would move to other days, and {file.name} no longer has the earliest of them"
                )
        published = set(self._base.days(self.name)) - {UNDATED}
        last = max((*published, *self._request.days), default=OPEN_START)
        days = {day for day in self.days_with_rows() if day <= last}
        days |= set() if self.change.was_snapshot else published
        return {day: self._find(day) or Arrival(day) for day in sorted(days)}

    def _find(self, day: date) -> Arrival | None:
        """Return the files that have rows for a day. An unreadable file might have any day's, so it holds every day."""
        shares, before, (first, last) = self._shares(day), self.loaded_on(day), self._span
        is_gap = first < day < last and is_due(self.contract.delivered, day) and not self.contract.optional
        is_gap = is_gap and not (shares or self._absences.excuse(day))
        loaded = before.files if before else ()
        # A day before the first has rolled off the export. Any other that loses its rows was corrected.
        was_emptied = day > first and any(file.file in self._names_there(()) for file in loaded)
        if not shares and not was_emptied and (loaded or not is_gap):
            return self._delivery(day, ())
        found = self._delivery(day, list(shares.values()), digest("rows", *sorted(shares)))
        if found is None or (before and found.content == before.content):
            return found
        rows, findings = sum(number for number, _ in shares), list(found.findings)
        partition = (
            self._base.partition(self.name, day) if before and not self.source.table.is_merge else None
        )
        if partition and day == first and 0 < rows < partition.rows:
            message = f"the file now starts on this day, with {rows:,} of the {partition.rows:,} rows loaded, so it may be cut off"
            findings.append(self._loss(day, "rows_missing", message, partition.rows - rows))
        elif day == first:
            findings += self._cut_off(day, shares.values())
        if len(shares) > 1 and not self.contract.key and not self.contract.is_dated:
            message = f"{', '.join(file.name for file in shares.values())} all have rows of this day, which may be the same ones"
            remark = "Give the contract a 'key', or a path that matches only the newest export"
            check = Check(self.name, None, "overlap", Severity.ERROR)
            findings.append(Finding(check, message, day, len(shares), remark=remark))
        return replace(found, findings=tuple(findings))

    def _cut_off(self, day: date, exports: Collection[Kept]) -> Iterator[Finding]:
        """Yield a finding if an export's first day lacks rows that the previous export had for that day."""
        from headwater.ingest.split import rows_lacking

        there = {file.sha256 for file in (*self._present, *exports)}
        for file in self._files_before(day):
            if (
                file.sha256 in there
                or day not in self._contents(Kept(file.file, file.sha256, file.size)).days
            ):
                continue
            later = list(map(self._unregistered, exports))
            if rows := rows_lacking(
                self._base.lake, self.source, self._timezone, day, file, later, self._locate
            ):
                message = f"the export now starts on this day, and lacks {count(rows, 'row')} of it that an earlier {file.file} had"
                finding = self._loss(day, "rows_missing", message, rows)
                advice = (
                    "If each export has only the rows since the last, put {date} in its name and in 'path'"
                )
                yield replace(finding, remark=f"{finding.remark}. {advice}")

    def _files_before(self, day: date) -> tuple[Delivery, ...]:
        """Return the files of the nearest earlier day that is held or published."""
        held = {
            d: files for d, o in self._coverage.unsettled.items() if (files := o.deliveries.get(self.name))
        }
        last = max((d for d in (*held, *self._base.list_untracked(self.name)) if d < day), default=None)
        if last is None:
            return ()
        if last in held:
            self.fetcher.rely_on(held[last])
            return held[last]
        loaded = self.loaded_on(last)
        return loaded.files if loaded else ()

    def _shares(self, day: date) -> dict[Share, Kept]:
        """Return the files that have rows for a day, by their row count and checksum for it.

        A kept file that has left the source still counts, unless a newer export replaces it.
        """
        found = self._shares_in(self._present, day)
        if self.contract.is_dated or not (found or self.loaded_on(day)):
            found = self._shares_in(self._departed, day) | found
        return found

    def _shares_in(self, files: Sequence[Kept], day: date) -> dict[Share, Kept]:
        shares: dict[Share, Kept] = {}
        for file in files:
            contents = self._contents(file)
            if day in contents.days or not contents.readable:
                # Exports that overlap give a day's rows again, and the same rows load once.
                shares.setdefault(contents.days.get(day) or (0, int(file.sha256, 16)), file)
        return shares

    def _names_there(self, kept: Sequence[Kept]) -> set[str]:
        return {file.name for file in self._present}

    @cached_property
    def _present(self) -> Sequence[Kept]:
        is_asked = self.contract.is_listed or any(map(self.may_ask, self._request.days))
        return self.fetcher.fetch(None) if is_asked else ()

    @cached_property
    def _kept(self) -> list[Kept]:
        """The files from which the published days were loaded, oldest first."""
        partitions = sorted(published_partitions(self._base, self.name), key=lambda each: each.release)
        ids = dict.fromkeys(number for partition in partitions for number in partition.deliveries)
        files = deliveries.in_order(self._base.lake.database, list(ids))
        return [Kept(file.file, file.sha256, file.size) for file in files]

    @cached_property
    def _departed(self) -> list[Kept]:
        """The kept files that have left the source, and that no other file has replaced."""
        pattern, present = self.contract.pattern, self._present

        def slot(file: Kept) -> date | str:
            return (self.contract.is_dated and pattern.day_of(file.name)) or file.name

        taken = {*map(slot, present), *(file.sha256 for file in present)}
        newest = {file.name: file for file in self._kept}.values()
        return [file for file in newest if slot(file) not in taken and file.sha256 not in taken]

    @cached_property
    def _span(self) -> tuple[date, date]:
        files = (*self._present, *(self._departed if self.contract.is_dated else ()))
        days = {day for file in files for day in self._contents(file).days}
        return min(days, default=OPEN_END), max(days, default=OPEN_START)

    def _contents(self, file: Kept) -> "Contents":
        from headwater.ingest.split import contents_of

        if file.sha256 not in self._read:
            self._read[file.sha256] = contents_of(
                self._base.lake, self.source, self._timezone, self._unregistered(file), self._locate
            )
        return self._read[file.sha256]

    def _locate(self, file: Delivery, workspace: Path) -> Path:
        """Return the copy that was fetched without being kept, as for `status`, or else the kept file."""
        lake = self._base.lake
        return self.fetcher.local_copy(file.sha256) or DeliveryStore(lake.settings, lake, self.source).fetch(
            file, workspace
        )

    def _unregistered(self, file: Kept) -> Delivery:
        return Delivery(self.name, UNDATED, file.name, file.sha256, file.size)


def _starts_later(export: "Contents", earlier: "Contents") -> bool:
    """Whether an export has rolled forward since an earlier version of it."""
    first = min(earlier.days, default=None)
    return (
        first is not None and export.readable and export.days.get(first, (0, 0))[0] < earlier.days[first][0]
    )
