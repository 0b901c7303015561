"""Collects the findings of an attempt, and works out which day each error belongs to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.execute.checkers.checker import Report
from headwater.execute.waivers import Waivers
from headwater.holds.decisions import rejection, revival
from headwater.plan.availability import has_daily_root
from headwater.plan.scope import Scope
from headwater.plan.tasks import Task
from headwater.project.days import as_of
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import Table, TableKind
from headwater.state.findings import Finding
from headwater.state.partitions import Partition

Readers = Mapping[date, Sequence[date]]  # for a source: by partition, the run's days that read it


@dataclass(frozen=True)
class _Suspect:
    """An error found by comparison with other days. It holds its day only if none of `rests_on` fails too."""

    day: date
    error: Finding
    rests_on: tuple[date, ...]


class Blame:
    """An attempt's findings, and the days that are blamed for its errors.

    A day is blamed for an error if it would have that error whichever other days were run with it.
    """

    def __init__(self, scope: Scope, waivers: Waivers, pending: Sequence[date]) -> None:
        self._graph, self._draft, self._days = scope.graph, scope.draft, scope.days
        self._waivers, self._pending = waivers, pending
        self.findings: list[Finding] = []
        self.blamed: dict[date, list[Finding]] = {}
        self.waivers_used: set[int] = set()
        self._suspects: list[_Suspect] = []
        # The partitions that were built from the new rows of another day.
        self._mixed: set[tuple[str, date]] = set()

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.holds]

    @property
    def failing_days(self) -> set[date]:
        """The days that are blamed or suspected so far."""
        return {*self.blamed, *(suspect.day for suspect in self._suspects)}

    def report(self, findings: Iterable[Finding], owners: Sequence[date]) -> list[Finding]:
        """Add findings, and blame `owners` for those that hold. Returns the errors that no approval waives."""
        errors = []
        for found in findings:
            finding, used = self._waivers.apply(found)
            self.waivers_used.update(used)
            self.findings.append(finding)
            errors += [finding] if finding.holds else []
        for owner in owners if errors else ():
            self.blamed.setdefault(owner, []).extend(errors)
        return errors

    def add_report(self, report: Report, readers: Readers | None) -> None:
        """Add a checker's findings. Errors that rest on a baseline are only suspects until `conclude`."""
        if report.partition is None:
            self.report(report.findings, [])
            return
        table, day, baseline = self._graph[report.partition[0]], report.partition[1], report.baseline
        if baseline is None:
            self.report(report.findings, self.owners(table, day, readers))
            return
        errors = self.report(report.findings, [])
        owners = (
            readers.get(day, ())
            if readers
            else [day]
            if day in self._pending and table.has_rows_by_day
            else []
        )
        # A window that reads a failing day fails with it, and may not without it.
        read = [other for other in self._days if other < day] if (table.name, day) in self._mixed else []
        self._suspects += (_Suspect(owner, error, (*baseline, *read)) for owner in owners for error in errors)

    def note_inputs(self, table: Table, task: Task) -> None:
        """Note whether a task read new rows of another day, which may then be to blame for its errors."""
        if any(self._is_of_another_day(task.day, each) for read in task.inputs.values() for each in read):
            self._mixed.add((table.name, task.day))

    def owners(self, table: Table, day: date, readers: Readers | None = None) -> Sequence[date]:
        """Return the days that a partition would fail for, whichever other days were published with them."""
        if readers is not None:
            return readers.get(day, ())
        if (table.name, day) in self._mixed:
            return []
        if table.kind is TableKind.DAILY or has_daily_root(self._graph, table):
            return [day] if day in self._days else []
        versions = sorted({day, *self._draft.days(table.name)})
        return (
            [asked for asked in self._days if as_of(versions, asked) == day]
            if day != Unpartitioned.KEY
            else []
        )

    def forget(self, table: Table) -> None:
        """Drop the findings on a table that is about to be built again."""

        def is_other(finding: Finding) -> bool:
            return finding.check.table != table.name

        self.findings = list(filter(is_other, self.findings))
        self._suspects = [suspect for suspect in self._suspects if is_other(suspect.error)]
        blamed = {day: list(filter(is_other, errors)) for day, errors in self.blamed.items()}
        self.blamed = {day: errors for day, errors in blamed.items() if errors}

    def conclude(self, pipeline: str) -> None:
        """Add the errors that rejections and rollbacks call for, and settle the suspects. Call it last."""
        rejected = self._waivers.rejections(pipeline, self._pending)
        for day, record in rejected.items():
            self.report([rejection(record)], [day])
        self._report_revivals(pipeline, set(rejected))
        failing = {*self.blamed, *(error.day for error in self.errors)}
        for suspect in self._suspects:
            if not failing.intersection(suspect.rests_on):
                self.blamed.setdefault(suspect.day, []).append(suspect.error)

    def _report_revivals(self, pipeline: str, passed_over: set[date]) -> None:
        """Hold the days that would bring back a snapshot or code that was rolled back.

        Even a new day can do so, since it is built from the latest snapshot and today's code.
        """
        overrulings = self._waivers.overrulings.items()
        overruled = [n for n, each in overrulings if each.pipeline == pipeline and each.day in self._days]
        self.waivers_used.update(overruled)
        if overruled:
            return
        for record, partition in self._waivers.revivals(self._draft):
            table = self._graph[partition.table]
            is_snapshot = partition.content and not table.has_rows_by_day
            readers = self.owners(table, partition.day) if is_snapshot else self._pending
            for day in sorted(set(readers).intersection(self._pending) - passed_over):
                self.report([revival(record, partition, day)], [day])
                passed_over.add(day)

    def _is_of_another_day(self, day: date, partition: Partition) -> bool:
        is_new = not partition.release and has_daily_root(self._graph, self._graph[partition.table])
        return is_new and (partition.day != day or (partition.table, partition.day) in self._mixed)
