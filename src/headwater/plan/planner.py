"""Decides which table-days a draft must build, and what each of them reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from headwater.intake.feeds import Arrival
from headwater.lake.drafts import Draft
from headwater.plan.schedule import training_days
from headwater.project.calendars import is_due
from headwater.project.clock import advances_with_clock, depends_on_clock, sees_clock, stands_for_its_day
from headwater.project.code import digest
from headwater.project.days import ALL_DAYS, as_of, local_day, shift
from headwater.project.graph import Graph
from headwater.project.tables import Input, Stage, Table, TableKind
from headwater.state.partitions import Clock, Partition, Read, fingerprint
from headwater.state.read_write_sets import EVERY_DAY, Span
from headwater.state.runs import Run


@dataclass(frozen=True)
class Task:
    """One table-day to build. Its identity is known before any row is."""

    day: date
    code: str
    fingerprint: str
    version: str
    origin: str
    reads: tuple[Read, ...]
    inputs: dict[str, list[Partition]]
    arrival: Arrival
    absent: bool
    expected_rows: int = 0  # where the table's history can tell
    timezone: str = "UTC"
    clock: Clock | None = None


class Planner:
    def __init__(self, graph: Graph, run: Run, draft: Draft, days: Sequence[date]) -> None:
        self._graph, self._run, self._draft, self._days = graph, run, draft, days
        self._whole_days = list(filter(run.takes_whole, days))
        self._repaired = (
            {run.repairs, *(t.name for t in graph.descendants(run.repairs))} if run.repairs else set()
        )
        self._ordered = {run.repairs: days} if run.repairs and run.retrains else {}
        self.members = self._repaired.union(graph.members(run.pipeline) if self._whole_days else ())

    def days_of(self, table: Table) -> Sequence[date]:
        """The days for which one of the members is asked."""
        return self._days if table.name in self._repaired else self._whole_days

    def load(self, table: Table, arrival: Arrival) -> Task:
        reads, inputs = self._reading(table, arrival.day)
        return self._task(table, arrival.day, reads, inputs, arrival, absent=not arrival.content)

    def build(self, table: Table, day: date) -> Task:
        reads, inputs = self._reading(table, day)
        daily = [name for name in inputs if self._graph[name].kind is TableKind.DAILY and name != table.name]
        feeding = [part for name in daily or inputs if self._graph.roots(name) for part in inputs[name]]
        absent = bool(feeding) and all(part.absent for part in feeding)
        return self._task(table, day, reads, inputs, Arrival(day), absent=absent)

    def anew(self, task: Task) -> Task:
        """The same work under a new version, so that its readers follow."""
        version = digest(task.fingerprint, self._run.id)
        return replace(task, version=version, origin=version)

    def is_current(self, table: Table, task: Task) -> bool:
        """For a day that was asked for: the same code has already built it from the same versions."""
        part = self._draft.partition(table.name, task.day)
        if (
            part is None
            or (part.fingerprint, part.clock) != (task.fingerprint, task.clock)
            or self._run.force
        ):
            return False
        # After an edit is undone, the table may still have the columns, or the SQL, that the edit gave it.
        return table.kind is not TableKind.DAILY or self._draft.heads[table.name].code == task.code

    def is_stale(self, table: Table, day: date) -> bool:
        """For any other day: it is missing, is of another time zone, or read something that has been replaced."""
        part = self._draft.partition(table.name, day)
        if part is None or part.timezone != table.timezone:
            return True
        return any(read.origins != _origins(self._seen(table, read)) for read in part.reads)

    def candidates(self, table: Table) -> dict[date, bool]:
        """The days that may need building, in order, and whether each was asked for."""
        if table.kind is TableKind.CUMULATIVE and not self._graph.roots(table.name):
            return dict.fromkeys(self._next_versions(table), True) if table.name in self.members else {}
        possible = partial(possible_days, self._graph, self._draft, table, ordered=self._ordered)
        asked = self._asked(table) if table.name in self.members else set()
        head = self._draft.heads.get(table.name)
        others = set(self._reached(table))
        if table.is_view and table.kind is TableKind.DAILY:
            # Readers see every day that its inputs have, so each must be gated, and again when its SQL changes.
            is_new = self.is_needed(table) and (head is None or head.code != self._graph.code(table.name))
            shown = self._days_behind(table, staged_only=not is_new)
            span = (min(shown, default=date.max), max(shown, default=date.min))
            (asked if is_new else others).update(shown.intersection(possible(span)))
        elif table.is_view and head and head.code != self._graph.code(table.name) and self.is_needed(table):
            asked = set(possible())
        if head and table.kind is TableKind.WHOLE and self._follows_a_staged_clock(table):
            asked.add(ALL_DAYS)
        if head and (asked or others) and head.code != self._graph.code(table.name):
            others.update(self._days_of_another_zone(table))
        if self._must_be_complete(table):
            others |= set(possible()).difference(self._draft.days(table.name))
        if table.reads_itself and (asked or others):
            others.update(self._draft.days_between(table.name, min(asked | others), ALL_DAYS))
        return {day: day in asked for day in sorted(asked | others)}

    def is_needed(self, table: Table) -> bool:
        return any(t.name in self.members for t in (table, *self._graph.descendants(table.name)))

    def _days_behind(self, view: Table, *, staged_only: bool) -> set[date]:
        stored = [source.table for source in self._graph.stored_inputs(view.inputs)]
        found = (
            self._draft.staged.get(name, ()) if staged_only else self._draft.days(name) for name in stored
        )
        return set[date]().union(*found)

    def _follows_a_staged_clock(self, table: Table) -> bool:
        """Whether an input is being rebuilt as time has passed, which another pipeline's run may be doing."""
        inputs = (self._graph[source.table] for source in table.inputs)
        return any(t.name in self._draft.staged and depends_on_clock(self._graph, t) for t in inputs)

    def _days_of_another_zone(self, table: Table) -> list[date]:
        """Other edits leave old days as they are, but days that were cut in two zones must not be mixed."""
        latest = self._draft.partitions(table.name, self._draft.days(table.name)[-1:])
        return self._draft.days(table.name) if any(p.timezone != table.timezone for p in latest) else []

    def _next_versions(self, table: Table) -> list[date]:
        """With no source to date it, a cumulative table moves on when its code or seeds do, or with the clock."""
        latest = next(iter(self._draft.read(table.name)), None)
        if advances_with_clock(self._graph, table):
            return sorted({max(day, latest.day if latest else day) for day in self._days})
        if latest is None:
            return [self._days[0]]
        return [latest.day if latest.code == self._graph.code(table.name) else max(latest.day, self._days[0])]

    def _asked(self, table: Table) -> set[date]:
        days = self.days_of(table)
        if table.kind is TableKind.DAILY or (
            table.kind is TableKind.CUMULATIVE and has_daily_root(self._graph, table)
        ):
            span = (min(days, default=date.max), max(days, default=date.min))
            asked = set(possible_days(self._graph, self._draft, table, span)).intersection(days)
            if days and not asked and self._changed_with_a_reader(table):
                return set(self._draft.days(table.name)[-1:])
            return asked
        possible = possible_days(self._graph, self._draft, table, ordered=self._ordered)
        if possible and advances_with_clock(self._graph, table):
            possible = sorted({*possible, *(day for day in days if day > possible[0])})
        if table.is_retrained and days:
            # A day is predicted by the version before its own, and readers are shown the latest.
            days = [*days, *(shift(day, -1) for day in days), ALL_DAYS]
        elif table.dated_by and days:
            trained = set[date]().union(*(self._asked(self._graph[model]) for model in table.dated_by))
            return trained.union([ALL_DAYS]).intersection(possible)
        elif table.kind is TableKind.DATED and days and self._draft.partition(table.name, ALL_DAYS):
            # Left from when only models read it, and still what readers are shown.
            possible, days = [*possible, ALL_DAYS], [*days, ALL_DAYS]
        return {version for day in days if (version := as_of(possible, day))}

    def _changed_with_a_reader(self, table: Table) -> bool:
        """Whether new code that is about to run may need new columns of a table that waits for another pipeline."""

        def is_edited(name: str) -> bool:
            return name not in self._draft.heads or self._draft.heads[name].code != self._graph.code(name)

        readers = (
            r for r in self._graph.descendants(table.name) if r.is_view or r.kind is not TableKind.DAILY
        )
        return is_edited(table.name) and any(is_edited(reader.name) for reader in readers)

    def _reached(self, table: Table) -> Iterable[date]:
        """Published days whose span of reading may hold something staged."""
        for source in self._graph.stored_inputs(table.inputs):
            staged = self._draft.staged.get(source.table)
            if not staged or source.table == table.name:
                continue
            ahead = self._days_ahead(table, source)
            if self._graph[source.table].kind is not TableKind.DAILY:
                is_earliest = min(staged) == self._draft.days(source.table)[0]
                yield from self._draft.days_between(
                    table.name, date.min if is_earliest else shift(min(staged), -ahead), ALL_DAYS
                )
            elif source.lookback_days is None:
                yield from self._draft.days_between(table.name, shift(min(staged), -ahead), ALL_DAYS)
            else:
                for day in staged:
                    yield from self._draft.days_between(
                        table.name, shift(day, -ahead), shift(day, source.lookback_days)
                    )

    def _days_ahead(self, table: Table, source: Input) -> int:
        """How many days after its own a day sees of an input, as it would when dbt's `lookback` last rebuilt it."""
        read = self._graph[source.table]
        is_own_day = read.kind is TableKind.DAILY and source.lookback_days == 0
        return 0 if is_own_day or read.name == table.name or read.is_retrained else table.restated_for_days

    def _must_be_complete(self, table: Table) -> bool:
        """Whether a gap in this table would make some other result wrong, not merely absent."""
        graph, name = self._graph, table.name
        readers = [reader for reader in graph.descendants(name) if not reader.is_view]
        if not self.is_needed(table):
            return False
        if table.kind is not TableKind.DAILY or table.reads_itself or name in self._draft.full_refresh:
            return True
        if table.is_view:
            return False
        published = self._draft.base.heads
        return any(
            reader.kind is not TableKind.DAILY
            or (name not in published and reader.name in published)
            or any(
                s.lookback_days != 0 and graph[s.table].kind is TableKind.DAILY
                for s in graph.stored_inputs(reader.inputs)
            )
            for reader in readers
        )

    def _reading(self, table: Table, day: date) -> tuple[tuple[Read, ...], dict[str, list[Partition]]]:
        """A day reads neither its own rows of the table being built, nor a model that was trained on it."""
        spans = [
            span(
                source,
                day,
                before=source.table == table.name or self._graph[source.table].is_retrained,
                ahead=self._days_ahead(table, source),
            )
            for source in self._graph.stored_inputs(table.inputs)
            if source.table != table.name or day != date.min or not table.is_retrained
        ]
        inputs = {read.table: self._seen(table, read) for read in spans}
        return tuple(replace(read, origins=_origins(inputs[read.table])) for read in spans), inputs

    def _seen(self, table: Table, read: Read) -> list[Partition]:
        return self._draft.seen_by(table.name, read, table.kind)

    def _task(
        self,
        table: Table,
        day: date,
        reads: tuple[Read, ...],
        inputs: dict[str, list[Partition]],
        arrival: Arrival,
        *,
        absent: bool,
    ) -> Task:
        code = self._graph.code(table.name)
        identity = fingerprint(table.name, day, code, arrival.content, inputs)
        clock = self._clock(table, day) if sees_clock(self._graph, table) else None
        version = digest(identity, clock.today, clock.newest_day) if clock else identity
        task = Task(
            day, code, identity, version, version, reads, inputs, arrival, absent, 0, table.timezone, clock
        )
        if table.kind in (TableKind.DAILY, TableKind.CUMULATIVE):
            # A forced build may give other rows from the same inputs.
            return self.anew(task) if self._run.force else task
        if table.is_retrained and day == date.min:
            return replace(task, origin=digest(day))  # it has seen nothing, whatever it was shown
        fed = [read.origins for read in reads if self._graph.roots(read.table)]
        zone = [] if table.timezone == "UTC" else [table.timezone]
        return replace(task, origin=digest(day, arrival.content, *fed, *zone))

    def _clock(self, table: Table, day: date) -> Clock | None:
        """When a table that reads the clock is being built, or None if that makes no difference to its rows."""
        today = local_day(self._run.started_at, table.timezone)
        if stands_for_its_day(self._graph, table) and day != ALL_DAYS:
            return Clock(today, day) if today <= day else None  # from then on, it reads the next day's date
        if table.kind is TableKind.DAILY or table.is_retrained:
            return None
        built = self._draft.partition(table.name, day)
        return Clock(today, max([built.clock.newest_day if built and built.clock else date.min, *self._days]))


def span(source: Input, day: date, *, before: bool = False, ahead: int = 0) -> Read:
    first = date.min if source.lookback_days is None or day == ALL_DAYS else shift(day, -source.lookback_days)
    return Read(source.table, first, shift(day, -1 if before else ahead))


def has_daily_root(graph: Graph, table: Table) -> bool:
    return any(root.has_rows_by_day for root in graph.roots(table.name))


def possible_days(
    graph: Graph,
    draft: Draft,
    table: Table,
    within: Span = EVERY_DAY,
    ordered: Mapping[str, Sequence[date]] = {},
) -> list[date]:
    """The days for which a table's sources have all delivered. `ordered` has models' versions on demand."""
    roots = graph.roots(table.name)
    if table.stage is Stage.INGEST:
        return draft.days_between(table.name, *within)
    if not all(draft.has(root.name) for root in roots):
        return []
    if table.kind is TableKind.WHOLE:
        return [ALL_DAYS]
    if not roots:
        return draft.days(table.name)[-1:]
    if table.dated_by:
        # A model's first version has seen nothing. What it is trained on also has a version of all days.
        versions = {date.min if table.is_retrained else ALL_DAYS}
        for model in (graph[name] for name in table.dated_by):
            kept = {*draft.days(model.name), *ordered.get(model.name, ())} - {date.min, ALL_DAYS}
            versions.update(training_days(model, delivered_days(graph, draft, model), kept))
        return sorted(day for day in versions if within[0] <= day <= within[1])
    daily = [
        (set(draft.days_between(root.name, *within)), root.delivered)
        for root in roots
        if root.has_rows_by_day
    ]
    if daily and table.kind is not TableKind.DATED:
        days = set[date]().union(*(loaded for loaded, _ in daily))
        for loaded, calendar in daily:
            days -= {day for day in days - loaded if is_due(calendar, day)}
        return sorted(days)
    dating = [*roots, table] if advances_with_clock(graph, table) else roots
    return sorted({day for each in dating for day in draft.days_between(each.name, *within)})


def delivered_days(graph: Graph, draft: Draft, table: Table) -> list[date]:
    """The days that a table would have if it were daily."""
    return possible_days(graph, draft, replace(table, kind=TableKind.DAILY, dated_by=()))


def _origins(parts: Iterable[Partition]) -> str:
    return digest(*(part.origin for part in parts))
