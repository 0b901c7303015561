"""The result of a run, and the lake's status, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any

from headwater.checks.learned.baseline import ENOUGH_DAYS
from headwater.cli.held_days import COLOURS, WARNINGS_IN_FULL, more_warnings, unsettled_lines
from headwater.cli.left_out import left_out_lines
from headwater.cli.repair_report import change_lines
from headwater.cli.terminal import printable, style
from headwater.holds.review import days_to_review, review_id
from headwater.project.days import describe_days, is_day
from headwater.project.phrases import count
from headwater.state.findings import LEARNED, Finding
from headwater.state.outcomes import Outcome, Status
from headwater.state.releases import TableChange

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.execute.job_engines import Unproved
    from headwater.execute.results import RunResult
    from headwater.execute.status import LakeStatus
    from headwater.holds.incidents import Incident

_DAYS_WITH_SAMPLES = 20


def run_document(project: Project, result: RunResult) -> dict[str, Any]:
    number = result.release.number if result.release else None
    days = days_document(project, result.days)
    return {
        "release": number,
        "pipeline": result.pipeline,
        "run_id": result.run_id,
        "days": days,
        "incidents": list(map(_incident_document, result.incidents)),
        "waived": [finding_document(finding, []) for finding in result.waived],
        "also_held": result.also_held,
        "without_delivery": result.without_delivery,
        "learning": result.learning,
        "failed_hooks": result.failed_hooks,
        "left_out": result.left_out,
        "promoted": result.promoted and {"branch": result.promoted.branch, "release": result.promoted.number},
    }


def status_document(project: Project, status: LakeStatus) -> dict[str, Any]:
    pipelines = [
        {
            "name": pipeline.name,
            "published": pipeline.published,
            "partial": pipeline.partial,
            "held": days_document(project, pipeline.held),
            "incidents": list(map(_incident_document, pipeline.incidents)),
            "warnings": [finding_document(finding, []) for finding in pipeline.warnings],
            "waiting": days_document(project, pipeline.waiting),
            "also_held": pipeline.also_held,
            "also_waiting": pipeline.also_waiting,
            "without_delivery": pipeline.without_delivery,
            "failing_sources": pipeline.failing_sources,
            "late_sources": pipeline.late_sources,
            "left_out": pipeline.left_out,
            "unproved": pipeline.unproved,
            "older_code": pipeline.older_code,
            "days_on_older_code": len(set().union(*pipeline.older_code.values())),
        }
        for pipeline in status.pipelines
    ]
    return {
        "release": status.release,
        "pipelines": pipelines,
        "ready_branch": status.ready_branch,
        "abandoned": status.abandoned,
        "stranded": status.stranded,
    }


def days_document(project: Project, days: Sequence[Outcome]) -> list[dict[str, Any]]:
    sampled = [day.day for day in days if day.status is Status.HELD][:_DAYS_WITH_SAMPLES]
    return [
        {
            "date": day.day,
            "status": day.status,
            "cause": project.cause(day) if day.day in sampled else None,
            "findings": [
                finding_document(f, project.samples(day, f) if day.day in sampled else [])
                for f in day.findings
            ],
        }
        for day in days
    ]


def _incident_document(incident: Incident) -> dict[str, Any]:
    reviewed = days_to_review(incident)
    return {
        "days": incident.dates,
        "findings": [finding_document(finding, []) for day in reviewed for finding in day.errors],
        "review_id": review_id(reviewed) if incident.first.is_approvable else None,
    }


def finding_document(finding: Finding, samples: list[dict[str, Any]]) -> dict[str, Any]:
    check = finding.check
    return {
        "table": check.table,
        "column": check.column,
        "check": check.name,
        "severity": check.severity,
        "message": f"{finding}: {finding.detail}" if finding.detail else str(finding),
        "rows": finding.rows,
        "approved": finding.approved,
        "approvable": finding.approvable,
        "samples": samples,
    }


def run_lines(project: Project, result: RunResult, seconds: float) -> Iterator[str]:
    yield from (f"{style('waived', fg='yellow')} {printable(str(finding))}" for finding in result.waived)
    settled = (day for day in result.days if day.has_passed)
    waived = {(finding.check, finding.day) for finding in result.waived}
    lines = list(_warning_lines(f for day in settled for f in day.findings if (f.check, f.day) not in waived))
    yield from [*lines, ""] if lines or waived else []
    yield from unsettled_lines(project, result.incidents, result.days)
    if result.changes:
        yield from change_lines(result.changes)
    elif release := result.release:
        stored = [t for t in release.tables if t.rows or not t.table.startswith("quarantine.")]
        rows = [(t.table, "view" if t.rows is None else f"{t.rows:,}", _reuse(t)) for t in stored]
        width = max(len(name) + len(size) for name, size, _ in rows) + 2
        yield from (f"  {name}{size:>{width - len(name)}}{reuse}" for name, size, reuse in rows)
        yield ""
    if result.learning:
        days_known = f"{min(result.learning.values())} of the {ENOUGH_DAYS} days"
        yield f"Learned checks have {days_known} that they need, for {count(len(result.learning), 'table')}, and do not guess.\n"
    if promoted := result.promoted:
        yield f"Release {promoted.number} first promoted the branch {promoted.branch}, which had this code for all history."
    outcome = f"Release {result.release.number}" if result.release else "No new release"
    yield style(f"{outcome} of {result.pipeline}, in {seconds:.1f} s", bold=True)
    for status in Status:
        if days := [day.day for day in result.days if day.status is status]:
            yield _days_line(status, days, result.without_delivery)
    if result.also_held:
        still = f"{count(len(result.also_held), 'other day')}: {describe_days(result.also_held)}"
        yield f"  {style('Still held', fg=COLOURS[Status.HELD])}, {still}. See `headwater status {result.pipeline}`."
    yield from left_out_lines(result.pipeline, result.left_out)


def _reuse(change: TableChange) -> str:
    if not change.reused:
        return ""
    return "  reused" if change.reused == change.days else f"  {change.reused} of {change.days} days reused"


def status_lines(project: Project, status: LakeStatus) -> Iterator[str]:
    yield f"Release {status.release}" if status.release else "Nothing is published yet."
    if status.abandoned:
        yield style(
            f"Still published, but nothing builds them now: {', '.join(status.abandoned)}", fg="yellow"
        )
    for source, stranded in status.stranded.items():
        yield style(
            f"{source} no longer takes pushes, but has acknowledged rows that are in no table, for "
            f"{describe_days(stranded)}. Put its contract back and run those days.",
            fg="yellow",
        )
    if not status.pipelines:
        yield "There is no pipeline. Start one: headwater new source PIPELINE.NAME --from FILE"
    for pipeline in status.pipelines:
        yield ""
        yield style(pipeline.name, bold=True)
        held, waiting = ([outcome.day for outcome in found] for found in (pipeline.held, pipeline.waiting))
        yield _days_line(Status.PUBLISHED, pipeline.published, pipeline.without_delivery)
        if pipeline.partial:
            yield _days_line(Status.PARTIAL, pipeline.partial)
        yield _days_line(Status.HELD, sorted([*held, *pipeline.also_held]))
        yield _days_line(Status.WAITING, sorted([*waiting, *pipeline.also_waiting]))
        yield from left_out_lines(pipeline.name, pipeline.left_out)
        for late in pipeline.late_sources:
            yield style(
                f"  {late.source} is late: {late.day} was due by {late.due_at:%Y-%m-%d %H:%M %Z}, and {late.describe_last_load()}",
                fg="yellow",
            )
        for breaker in pipeline.failing_sources:
            state = f"failed {count(breaker.failures, 'time')} in a row"
            if breaker.open_until and breaker.open_until > datetime.now(UTC):
                state += f", and its circuit breaker is open until {breaker.open_until:%Y-%m-%d %H:%M} UTC"
            yield style(f"  {breaker.source} {state}: {printable(breaker.error)}", fg="red")
        for job in pipeline.unproved:
            yield from _unproved_lines(job, pipeline.published)
        if pipeline.older_code:
            behind = set().union(*pipeline.older_code.values())
            yield f"  not yet built from the project's present files: {count(len(behind), 'day')}"
            yield from (
                f"    {t}: {describe_days(ds) or 'the whole table'}" for t, ds in pipeline.older_code.items()
            )
            yield _how_to_catch_up(status.ready_branch)
        if pipeline.warnings:
            yield from ["", *_warning_lines(pipeline.warnings)]
        if held or waiting:
            yield ""
            yield from unsettled_lines(project, pipeline.incidents, [*pipeline.held, *pipeline.waiting])


def _how_to_catch_up(branch: str | None) -> str:
    if branch:
        return f"    The branch {branch} has them on this code. To publish it: headwater promote {branch}"
    return "    To bring them up to date: headwater preview --branch NAME, then headwater promote NAME"


def _days_line(status: Status, days: Sequence[date], without_delivery: Iterable[date] = ()) -> str:
    label = style(f"{status:<9}", fg=COLOURS.get(status) if days else None)
    line = f"  {label} {count(len(days), 'day')}{': ' if days else ''}{describe_days(days)}"
    if status is Status.PARTIAL:
        return f"{line} (the next run without --select builds the other tables)"
    empty = len(set(days).intersection(without_delivery))
    return f"{line} ({empty:,} with no delivery)" if empty else line


def _unproved_lines(job: Unproved, published: Sequence[date]) -> Iterator[str]:
    # A whole table has no day of its own, and is rebuilt with any.
    days = [day for day in job.days if is_day(day)] or published[-1:]
    what = f"  {job.table} was built on Sail with {printable(job.operation)}, which may not be Apache Spark's answer"
    yield style(what, fg="yellow")
    if days:
        yield f"    To rebuild it: headwater repair {job.table} --from {days[0]} --to {days[-1]} --force"


def _warning_lines(findings: Iterable[Finding]) -> Iterator[str]:
    """Yield the warnings. One that recurs is shown once, with its number of days."""
    found = sorted(findings, key=lambda finding: (finding.check.rule == LEARNED, repr(finding.check)))
    groups = [list(group) for _, group in groupby(found, key=lambda finding: finding.check)]
    for first, *others in groups[:WARNINGS_IN_FULL]:
        label = style("approved" if first.approved else "warning", fg="yellow")
        yield f"{label} {printable(str(first))}" + (
            f". Also on {count(len(others), 'more day')}" if others else ""
        )
    if rest := sum(map(len, groups[WARNINGS_IN_FULL:])):
        yield more_warnings(rest)
