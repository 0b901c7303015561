"""Decides which days a run takes, which of them still wait, and what each reads from each source."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from headwater.ingest.places.place import StillArriving
from headwater.lake.state import Draft
from headwater.project.days import shift
from headwater.records import deliveries, outcomes, runs
from headwater.records.deliveries import Delivery
from headwater.records.findings import Check, Finding, Severity
from headwater.records.outcomes import Outcome, Status
from headwater.records.runs import Run
from headwater.run.feeds import Arrival, Feed


class Intake:
    def __init__(self, base: Draft, run: Run, feeds: Sequence[Feed], undone: Collection[date] = ()) -> None:
        """`undone` days were rolled back."""
        self._undone = undone
        self._base, self._run, self._database = base, run, base.lake.database
        self.feeds = {feed.name: feed for feed in feeds}
        self._unsettled = {
            outcome.day: outcome for outcome in outcomes.unsettled(self._database, run.pipeline)
        }
        self._arrivals: dict[date, dict[str, Arrival]] = {}
        self._dated: dict[tuple[str, date], Arrival] = {}
        self.waiting: dict[date, list[Finding]] = {}
        late = {day for feed in feeds if not (run.approving or run.repairs) for day in self._late_days(feed)}
        for day in sorted({*late, *run.days}):
            if (waits := self._take(day)) and day not in late:
                self.waiting[day] = waits
        self.ready = list(self._arrivals)
        self._register()
        for feed in feeds:
            feed.save()

    def arrivals(self, source: str, days: Sequence[date]) -> dict[date, Arrival]:
        """What each of `days` reads, if they are the ones published."""
        found = {day: self._arrivals[day][source] for day in days}
        return {day: self._date(source, a, days[0]) if a.undated else a for day, a in found.items()}

    def files(self, day: date) -> dict[str, tuple[Delivery, ...]]:
        return {source: arrival.files for source, arrival in self._arrivals.get(day, {}).items()}

    def contents(self, day: date) -> dict[str, str]:
        """A digest of what each source delivered for the day."""
        return {source: arrival.content for source, arrival in self._arrivals.get(day, {}).items()}

    def outcome_of_waiting(self, day: date) -> Outcome:
        """A day that was held keeps its files, which may be nowhere else."""
        waiting = Outcome(self._run.pipeline, day, Status.WAITING, tuple(self.waiting[day]))
        earlier = self._unsettled.get(day)
        return (
            replace(waiting, deliveries=earlier.deliveries, contents=earlier.contents) if earlier else waiting
        )

    def _take(self, day: date) -> list[Finding]:
        """Take in a day, or say what it waits for."""
        found, waits = {}, []
        for name, feed in self.feeds.items():
            if self._run.from_kept or (name != self._run.repairs and not self._run.takes_whole(day)):
                if parts := self._base.read(name, day, day):
                    found[name] = feed.loaded(parts[0])
                continue
            try:
                arrival = feed.arrival(day)
                # What is approved, or was rolled back, is what was held, even if its files have since been tidied away.
                if arrival is None or ((self._run.approving or day in self._undone) and not arrival.is_there):
                    arrival = self._kept_while_held(name, day) or arrival
                why = f"no file matches {feed.place.describe(day)}"
                if feed.source.contract.push:
                    why = "no row has been pushed for this day"
                if feed.source.contract.split_by:
                    why = f"{feed.place.describe(None)} has no rows for this day yet"
            except StillArriving as error:
                arrival, why = None, f"{error} changed while it was being read"
            if arrival:
                found[name] = arrival
            else:
                waits.append(Finding(Check(name, None, "delivery", Severity.WARNING), why, day))
        if not waits:
            self._arrivals[day] = found
        return waits

    def _kept_while_held(self, source: str, day: date) -> Arrival | None:
        held = self._unsettled.get(day)
        if held is None or not (files := held.deliveries.get(source)):
            return None
        self.feeds[source].rely_on(files)
        if self.feeds[source].source.table.has_rows_by_day:
            return Arrival(day, files, held.contents[source])
        return Arrival(files[0].day, files, held.contents[source], undated=files[0].day == date.min)

    def _late_days(self, feed: Feed) -> list[date]:
        """Days before the run's own whose files are new or have changed."""
        contract, first = feed.source.contract, self._run.days[0]
        if contract.push and contract.late_days:
            # Every acknowledged row is to be published, however late it came.
            behind = sorted(day for day in feed.place.dates() if day < first)
            return [
                day for day in behind if (new := feed.arrival(day)) and self._is_news(feed, new, begun=True)
            ]
        if not (contract.is_dated or contract.split_by):
            return []
        # Another source's snapshot may be dated on a day that was never run.
        dated = [
            name for name, other in self.feeds.items() if other is feed or other.source.table.has_rows_by_day
        ]
        since = date.min if contract.split_by and contract.late_days else shift(first, -contract.late_days)
        begun = {day for name in dated for day in self._base.days_between(name, since, shift(first, -1))}
        begun |= self._unsettled.keys()
        days = {shift(first, -back) for back in range(1, contract.late_days + 1)}
        late = []
        with suppress(StillArriving):
            if contract.split_by and contract.late_days:
                # The whole history is at hand, so there is no reason to look only so far.
                days |= {day for day in begun if day < first}
            for day in sorted(days):
                arrival = feed.arrival(day) if day in begun or contract.is_listed else None
                if (
                    arrival
                    and arrival.content
                    and arrival.day == day
                    and self._is_news(feed, arrival, begun=day in begun)
                ):
                    late.append(day)
        return late

    def _is_news(self, feed: Feed, arrival: Arrival, *, begun: bool) -> bool:
        earlier, part = self._unsettled.get(arrival.day), self._base.part(feed.name, arrival.day)
        if arrival.day in self._undone and not arrival.is_there:
            return False
        if earlier and earlier.status is Status.HELD:
            return arrival.content != earlier.contents.get(feed.name)
        if begun:
            return part is None or part.content != arrival.content
        # What was there before the pipeline first ran is history, for a backfill to ask for.
        return arrival.arrived > runs.first_start(self._database, self._run.pipeline)

    def _register(self) -> None:
        arrivals = [arrival for found in self._arrivals.values() for arrival in found.values()]
        new = list(
            {file for arrival in arrivals if not arrival.undated for file in arrival.files if not file.id}
        )
        ids = dict(zip(new, deliveries.register(self._database, new), strict=True))
        for found in self._arrivals.values():
            for source, arrival in found.items():
                found[source] = replace(arrival, files=tuple(ids.get(file, file) for file in arrival.files))

    def _date(self, source: str, arrival: Arrival, first: date) -> Arrival:
        day = max(arrival.day, first)
        if (source, day) not in self._dated:
            files = deliveries.register(self._database, [replace(f, day=day, id=0) for f in arrival.files])
            findings = tuple(replace(finding, day=day) for finding in arrival.findings)
            self._dated[source, day] = Arrival(day, tuple(files), arrival.content, findings)
        return self._dated[source, day]
