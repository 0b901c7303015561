"""Decides which delivery of each source a day takes, and which days still wait."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from headwater.ingest import landing
from headwater.lake.state import Draft
from headwater.project.contracts import Source
from headwater.project.days import as_of
from headwater.project.settings import Settings
from headwater.project.tables import Grain
from headwater.records import deliveries
from headwater.records.deliveries import Delivery
from headwater.records.findings import Check, Finding, Severity
from headwater.records.outcomes import Outcome


@dataclass(frozen=True)
class Arrival:
    """One source's delivery. With no files, it stands for one that did not come and did not have to."""

    day: date
    files: tuple[Delivery, ...] = ()
    findings: tuple[Finding, ...] = ()
    undated: bool = field(default=False, compare=False)  # new bytes with no date of their own


class _Waiting(Exception):
    pass


class Intake:
    def __init__(
        self,
        settings: Settings,
        base: Draft,
        sources: Sequence[Source],
        days: Sequence[date],
        held: Sequence[Outcome],
    ) -> None:
        self._root, self._base, self._lake = settings.root, base, base.lake
        self._held = {outcome.day: outcome.deliveries for outcome in held}
        self._arrivals: dict[str, dict[date, Arrival]] = {}
        self._undated: dict[tuple[str, date], Arrival] = {}
        self.waiting: dict[date, list[Finding]] = {}
        for source in sources:
            name = source.table.name
            self._arrivals[name] = self._registered(self._find(source, days))
        self.ready = [day for day in days if day not in self.waiting]

    def arrivals(self, source: str, days: Sequence[date]) -> dict[date, Arrival]:
        """What each of `days` reads, if they are the ones published."""
        found = {day: self._arrivals[source][day] for day in days}
        return {day: self._dated(source, a, days[0]) if a.undated else a for day, a in found.items()}

    def files(self, day: date) -> dict[str, tuple[Delivery, ...]]:
        return {source: found[day].files for source, found in self._arrivals.items() if day in found}

    def _find(self, source: Source, days: Sequence[date]) -> dict[date, Arrival]:
        name, pattern = source.table.name, source.contract.pattern
        daily = source.table.grain is Grain.DAILY
        landed = landing.files_by_day(self._root, pattern) if pattern.is_dated and not daily else {}
        loaded = [day for day in self._base.days(name) if day != date.min]
        dates = sorted({*landed, *loaded})
        found: dict[date, Arrival] = {}
        by_date: dict[date, Arrival] = {}
        for day in days:
            dated = as_of(dates, day) or day
            try:
                if daily:
                    found[day] = self._delivery(source, day, landing.find_files(self._root, pattern, day))
                    continue
                key = dated if dates else date.min
                if key not in by_date:
                    by_date[key] = (
                        self._delivery(source, dated, landed.get(dated, []))
                        if pattern.is_dated
                        else self._snapshot_without_date(source, dated, loaded)
                    )
                found[day] = by_date[key]
            except _Waiting:
                self._wait(name, day, f"no file matches {pattern.glob(day)}")
            except landing.StillArriving as error:
                self._wait(name, day, f"{error} changed while it was being read")
        return found

    def _delivery(self, source: Source, day: date, names: list[str]) -> Arrival:
        name = source.table.name
        files = tuple(landing.keep(self._lake, self._root, name, day, names))
        loaded = self._loaded(name, day)
        if files:
            return _compare(name, day, loaded, files)
        if loaded:
            return Arrival(day, loaded)
        if source.contract.optional:
            return Arrival(day if source.table.grain is Grain.DAILY else date.min)
        if kept := self._held.get(day, {}).get(name):
            return Arrival(kept[0].day, kept)
        raise _Waiting

    def _snapshot_without_date(self, source: Source, day: date, loaded: Sequence[date]) -> Arrival:
        """New bytes replace or follow the latest delivery. Otherwise the day reads what it read before."""
        name = source.table.name
        latest = loaded[-1] if loaded else day
        arrival = self._delivery(source, latest, landing.find_files(self._root, source.contract.pattern))
        if loaded and arrival.files == self._loaded(name, latest):
            return Arrival(day, self._loaded(name, day))
        return replace(arrival, day=latest if loaded else date.min, undated=bool(arrival.files))

    def _dated(self, source: str, arrival: Arrival, first: date) -> Arrival:
        day = max(arrival.day, first)
        if (source, day) not in self._undated:
            files = deliveries.register(
                self._lake.database, [replace(f, day=day, id=0) for f in arrival.files]
            )
            findings = tuple(replace(finding, day=day) for finding in arrival.findings)
            self._undated[source, day] = Arrival(day, tuple(files), findings)
        return self._undated[source, day]

    def _loaded(self, source: str, day: date) -> tuple[Delivery, ...]:
        part = self._base.part(source, day)
        known = deliveries.lookup(self._lake.database, part.deliveries) if part else {}
        return tuple(known[number] for number in part.deliveries) if part else ()

    def _registered(self, arrivals: dict[date, Arrival]) -> dict[date, Arrival]:
        new = list({file for a in arrivals.values() if not a.undated for file in a.files if not file.id})
        ids = dict(zip(new, deliveries.register(self._lake.database, new), strict=True))
        return {day: replace(a, files=tuple(ids.get(f, f) for f in a.files)) for day, a in arrivals.items()}

    def _wait(self, source: str, day: date, why: str) -> None:
        check = Check(source, None, "delivery", Severity.WARNING)
        self.waiting.setdefault(day, []).append(Finding(check, why, day))


def _compare(source: str, day: date, loaded: tuple[Delivery, ...], files: tuple[Delivery, ...]) -> Arrival:
    """The files in the landing folder now, against those that the day was loaded from."""
    before, now = {file.sha256: file for file in loaded}, {file.sha256 for file in files}
    if before.keys() == now:
        return Arrival(day, loaded)
    gone = [f.file for f in loaded if f.sha256 not in now and f.file not in {file.file for file in files}]
    files = tuple(before.get(file.sha256, file) for file in files)
    if not gone:
        return Arrival(day, files)
    message = (
        f"{', '.join(gone)} was loaded for this day and has left the landing folder, but other files are there. "
        "Put it back, or approve to load only what is there now"
    )
    check = Check(source, None, "files_missing", Severity.ERROR)
    return Arrival(day, files, (Finding(check, message, day, rows=len(gone)),))
