"""The data for the page of one day of a pipeline: its findings, every check's result, and what people decided."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

from headwater.access.findings import screen_finding, screen_outcome
from headwater.access.samples import screened_samples
from headwater.api.project import Project
from headwater.api.views.child_process import in_child_process
from headwater.api.views.faults import diagnose
from headwater.api.views.reader import Reader
from headwater.diagnose.diagnosis import Diagnosis
from headwater.holds.decisions import Decision
from headwater.holds.incidents import Incident, open_incidents, touching
from headwater.holds.review import review_id, with_first_days
from headwater.lake.drafts import Draft, Published
from headwater.project.days import day_range
from headwater.project.errors import UsageError
from headwater.state import day_states, gate_results, releases
from headwater.state.day_states import RunOutcome
from headwater.state.findings import LEARNED, REJECTED, Check, Finding
from headwater.state.gate_results import CheckResult, GateResult
from headwater.state.outcomes import Outcome, Status

_ATTEMPTS_LISTED, _RUNS_SEARCHED = 50, 4
_CHANGED = "The day has changed since this page was loaded. Look at it again before you decide."


@dataclass(frozen=True)
class TableChecks:
    """The results of one table's gates on a day."""

    table: str
    gates: list[GateResult]

    @property
    def checks(self) -> list[CheckResult]:
        return [check for gate in self.gates for check in gate.checks]


@dataclass(frozen=True)
class DayView:
    """All that a day's page shows."""

    attempts: list[RunOutcome]  # newest first
    shown: RunOutcome  # the newest that did anything
    tables: list[TableChecks]
    decisions: list[Decision]
    incident: Incident | None  # of a held day
    newest: int  # the id of the pipeline's latest attempt when the page was made
    # The one that readers get the day from. A held rerun leaves the earlier version published.
    release: int | None

    @property
    def status(self) -> Status:
        status = self.attempts[0].outcome.status
        return Status.PUBLISHED if status is Status.UNCHANGED else status

    @property
    def findings(self) -> list[tuple[int, Finding]]:
        """The findings, each with its position. The day's own rejection is left out, and shown as a decision."""
        is_decided = any(decision.rejects for decision in self.decisions)
        return [
            (n, f)
            for n, f in enumerate(self.shown.outcome.findings)
            if f.check.name != REJECTED or not is_decided
        ]

    @property
    def is_rejected(self) -> bool:
        return len(self.findings) < len(self.shown.outcome.findings)

    @property
    def is_rolled_back(self) -> bool:
        return self.is_rejected and bool(self.decisions) and self.decisions[-1].rolls_back


@dataclass(frozen=True)
class SampleRows:
    """A few of the rows behind a finding."""

    rows: list[dict[str, Any]]
    columns: list[str]  # with those of the check first
    checked: set[str]
    masked: set[str]


def day_view(reader: Reader, pipeline: str, day: date) -> DayView | None:
    """Return a day's page, or None if the day has never been run."""
    # Read first, so that an attempt made while the page is built counts as unseen.
    newest = day_states.latest_attempt(reader.database, pipeline)
    attempts = day_states.attempts(reader.database, pipeline, day, _ATTEMPTS_LISTED)
    if not attempts:
        return None
    worked = [attempt for attempt in attempts if attempt.outcome.status is not Status.UNCHANGED]
    shown = attempts[0]
    if shown.outcome.status is Status.UNCHANGED:
        worked = [attempt for attempt in worked if attempt.release]
        shown = next(iter(worked), shown)
    status, decisions = shown.outcome.status, reader.project.decisions(pipeline, day)
    published = [attempt.release for attempt in attempts if attempt.release]
    if any(decision.rolls_back for decision in decisions):
        published = _still_standing(reader, published, day)
    return DayView(
        attempts,
        shown,
        [] if status is Status.WAITING else _checks(reader, day, shown, worked),
        decisions,
        _incident(reader, pipeline, day) if status is Status.HELD else None,
        newest,
        next(iter(published), None),
    )


def _still_standing(reader: Reader, numbers: list[int], day: date) -> list[int]:
    """Return those of a day's releases that built a partition of it that readers still get."""
    tables = {
        change.table
        for made in releases.numbered(reader.database, numbers).values()
        for change in made.tables
    }
    now = Draft(Published(reader.lake, only=tables))
    standing = {partition.release for table in tables if (partition := now.partition(table, day))}
    return [number for number in numbers if number in standing]


def samples(reader: Reader, pipeline: str, day: date, attempt: int, position: int) -> SampleRows:
    """Return sample rows for the finding at `position` in one attempt at a day."""
    attempts = day_states.attempts(reader.database, pipeline, day, _ATTEMPTS_LISTED)
    outcome = next(
        (screen_outcome(reader.access, found.outcome) for found in attempts if found.id == attempt), None
    )
    if outcome is None or not 0 <= position < len(outcome.findings):
        raise UsageError(f"{day} has no such finding.")
    finding = outcome.findings[position]
    found = screened_samples(reader.access, reader.lake, outcome, finding)
    names, checked = list(found.rows[0]) if found.rows else [], set(finding.check.columns)
    in_order = sorted(names, key=lambda name: (name not in checked, name.startswith("_")))
    return SampleRows(found.rows, in_order, checked, found.masked)


def held_cause(reader: Reader, pipeline: str, day: date) -> Diagnosis | None:
    """Return the diagnosis of a held day, or None if no cause is found.

    The first error names the cause. If the last error has the same cause, its diagnosis is returned, since its path
    shows how far the fault got.
    """
    held = day_states.unsettled(reader.database, pipeline, 1, day, day)
    checks = [f.check for a in held for f in a.outcome.findings if f.holds and f.check.name != REJECTED]
    checks = [check for check in checks if reader.access.sees(check.table)]
    if not checks or not (first := _diagnosis(reader, checks[0], day)):
        return None
    last = _diagnosis(reader, checks[-1], day) if checks[-1].table != checks[0].table else None
    causes = {(found.causes[0].table, found.causes[0].column) for found in (first, last) if found}
    return last if last and len(causes) == 1 else first


def decide(
    reader: Reader,
    pipeline: str,
    day: date,
    last: date | Literal["all"] | None,
    seen: int,
    decision: Decision,
) -> list[date]:
    """Record a decision, unless one of its days has changed since the attempt numbered `seen` was shown.

    It covers the day alone, or its incident's days from there through `last`, or all of them. Returns the days to
    run.
    """
    incident = _incident(reader, pipeline, day)
    if incident is None:
        raise UsageError(_CHANGED)
    named = list(incident.days) if isinstance(last, str) else _through(reader, incident, day, last or day)
    if not decision.rejects:
        named = with_first_days([incident], named[:1] if last == "all" and incident.is_learned else named)
    days = [outcome.day for outcome in named]
    if not day_states.run_since(reader.database, pipeline, seen).isdisjoint(days):
        raise UsageError(_CHANGED)
    reader.access.must_see_whole((f.check.table for outcome in named for f in outcome.errors), "A decision")
    project, which = reader.project, (pipeline, days[0], days[-1])
    reason, user, reviewed = decision.reason, decision.user, review_id(named)
    if decision.rejects:
        return in_child_process(project, Project.reject, *which, reason=reason, user=user, reviewed=reviewed)
    for outcome in named:
        for finding in (f for f in outcome.errors if not f.approvable):
            raise UsageError(
                f"{outcome.day} cannot be approved: {screen_finding(reader.access, finding).message}."
            )
    in_child_process(
        project,
        Project.waive,
        *which,
        reason=reason,
        user=user,
        new_normal=decision.new_normal,
        reviewed=reviewed,
    )
    return incident.dates if incident.is_learned else days


def _incident(reader: Reader, pipeline: str, day: date) -> Incident | None:
    return next(iter(touching(open_incidents(reader.database, pipeline), [day])), None)


def _through(reader: Reader, incident: Incident, first: date, last: date) -> list[Outcome]:
    """Return an incident's days from `first` to `last`. It is an error if `last` is not one of them."""
    days = day_range(first, last)
    if last not in incident.dates:
        is_held = _incident(reader, incident.first.pipeline, last)
        raise UsageError(f"Another fault holds {last}. Decide it from its own page." if is_held else _CHANGED)
    return [outcome for outcome in incident.days if days[0] <= outcome.day <= days[-1]]


def _diagnosis(reader: Reader, check: Check, day: date) -> Diagnosis | None:
    """Return the diagnosis of what a check failed on, or None if it finds no cause."""
    for target in check.targets:
        # The check may name a column that the table lacks, or a table that was never built.
        with suppress(UsageError):
            found = diagnose(reader, target, day)
            return found if found.causes else None
    return None


def _checks(reader: Reader, day: date, shown: RunOutcome, worked: Sequence[RunOutcome]) -> list[TableChecks]:
    """Return each table's latest check results for a day.

    A rerun checks only the tables that it rebuilds, so the rest keep the results of earlier runs.
    """
    runs = [attempt for attempt in worked if attempt.started_at]
    runs = [*runs[:1], *(attempt for attempt in runs[1:] if attempt.release)][:_RUNS_SEARCHED]
    latest: dict[tuple[str, str], GateResult] = {}
    for attempt in reversed(runs):
        gates = gate_results.of_run(reader.database, attempt.run_id, day)
        latest |= {(gate.table, gate.kind): gate for gate in gates}
        if attempt.outcome.status is Status.HELD:
            # The run went on to judge its whole tables without this day.
            latest |= {(gate.table, gate.kind): gate for gate in reversed(gates)}
    tables: dict[str, list[GateResult]] = {}
    for gate in latest.values():
        own = [f for f in shown.outcome.findings if f.check.table == gate.table]
        if gate.checks:
            tables.setdefault(gate.table, []).append(_as_found(gate, own))
    return [TableChecks(table, gates) for table, gates in tables.items()]


def _as_found(gate: GateResult, findings: Sequence[Finding]) -> GateResult:
    """Return a gate's results with each check that has a finding marked as failed.

    The two can differ, since a finding may be about a later day that this one broke. A learned check that passed is
    listed once, for all columns.
    """
    missed = {
        (f.check.name, f.check.column)
        for f in findings
        if (f.check.rule == LEARNED) == (gate.kind == LEARNED)
    }
    missed -= {(check.name, check.column) for check in gate.checks if not check.passed}
    checks = [replace(c, passed=False) if (c.name, c.column) in missed else c for c in gate.checks]
    if gate.kind == LEARNED:
        failed = {check.name for check in checks if not check.passed}
        checks = [c for c in checks if not c.passed or (c.column is None and c.name not in failed)]
    return replace(gate, checks=tuple(sorted(checks, key=lambda check: check.passed)))
