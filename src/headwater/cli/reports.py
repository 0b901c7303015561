"""Runs, held days and releases, for people and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any

from headwater.cli.cascades import change_lines
from headwater.cli.common import printable
from headwater.cli.left_out import left_out_lines
from headwater.cli.results import table_lines
from headwater.cli.terminal import style
from headwater.gates.learned.baseline import ENOUGH_DAYS
from headwater.project.days import ALL_DAYS, describe_days
from headwater.project.phrases import count
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY, REASON, UNPARSED
from headwater.records import codec
from headwater.records.findings import LEARNED, Finding
from headwater.records.outcomes import Outcome, Status
from headwater.run.review import review_id

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.run.job_engines import Unproved
    from headwater.run.runner import RunResult
    from headwater.run.status import LakeStatus

_DAYS_IN_FULL = 5
_WARNINGS_IN_FULL = 8
_DAYS_WITH_SAMPLES = 20
_SAMPLE_COLUMNS = 7
_COLOURS = {Status.PUBLISHED: "green", Status.HELD: "red", Status.WAITING: "yellow"}


def run_document(project: Project, result: RunResult) -> dict[str, Any]:
    number = result.release.number if result.release else None
    days = days_document(project, result.days)
    return {
        "release": number,
        "pipeline": result.pipeline,
        "run_id": result.run_id,
        "days": days,
        "learning": result.learning,
        "left_out": [codec.plain(item) for item in result.left_out],
    }


def status_document(project: Project, status: LakeStatus) -> dict[str, Any]:
    pipelines = [
        {
            "name": pipeline.name,
            "published": pipeline.published,
            "held": days_document(project, pipeline.held),
            "waiting": days_document(project, pipeline.waiting),
            "failing_sources": [codec.plain(breaker) for breaker in pipeline.failing_sources],
            "late_sources": [codec.plain(late) for late in pipeline.late_sources],
            "left_out": [codec.plain(item) for item in pipeline.left_out],
            "unproved": [codec.plain(item) for item in pipeline.unproved],
            "older_code": pipeline.older_code,
            "days_on_older_code": len(set().union(*pipeline.older_code.values())),
        }
        for pipeline in status.pipelines
    ]
    return {
        "release": status.release,
        "pipelines": pipelines,
        "abandoned": status.abandoned,
        "stranded": codec.plain(status.stranded),
    }


def days_document(project: Project, days: Sequence[Outcome]) -> list[dict[str, Any]]:
    sampled = [day.day for day in days if day.status is Status.HELD][:_DAYS_WITH_SAMPLES]
    return [
        {
            "date": day.day,
            "status": day.status,
            "cause": codec.plain(cause) if day.day in sampled and (cause := project.cause(day)) else None,
            "findings": [
                _finding_document(f, project.samples(day, f) if day.day in sampled else [])
                for f in day.findings
            ],
        }
        for day in days
    ]


def _finding_document(finding: Finding, samples: list[dict[str, Any]]) -> dict[str, Any]:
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
    yield from _warning_lines(result.days)
    yield from _unsettled_lines(project, result.days)
    if result.changes:
        yield from change_lines(result.changes)
    elif release := result.release:
        stored = [t for t in release.tables if t.rows or not t.table.startswith("quarantine.")]
        rows = [(t.table, "view" if t.rows is None else f"{t.rows:,}") for t in stored]
        width = max(len(name) + len(size) for name, size in rows) + 2
        yield from (f"  {name}{size:>{width - len(name)}}" for name, size in rows)
        yield ""
    if result.learning:
        days_known = f"{min(result.learning.values())} of the {ENOUGH_DAYS} days"
        yield f"Learned checks have {days_known} that they need, for {count(len(result.learning), 'table')}, and do not guess.\n"
    outcome = f"Release {result.release.number}" if result.release else "No new release"
    yield style(f"{outcome} of {result.pipeline}, in {seconds:.1f} s", bold=True)
    for status in Status:
        if days := [day.day for day in result.days if day.status is status]:
            label = style(f"{status:<9}", fg=_COLOURS.get(status))
            yield f"  {label} {count(len(days), 'day')}: {describe_days(days)}"
    yield from left_out_lines(result.pipeline, result.left_out)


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
        for kind, days in (
            (Status.PUBLISHED, pipeline.published),
            (Status.HELD, held),
            (Status.WAITING, waiting),
        ):
            label = style(f"{kind:<9}", fg=_COLOURS[kind] if days else None)
            yield f"  {label} {count(len(days), 'day')}{': ' if days else ''}{describe_days(days)}"
        yield from left_out_lines(pipeline.name, pipeline.left_out)
        for late in pipeline.late_sources:
            last = f"its last day is {late.last_loaded}" if late.last_loaded else "it has never been loaded"
            yield style(
                f"  {late.source} is late: {late.day} was due by {late.due_at:%Y-%m-%d %H:%M %Z}, and {last}",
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
            yield f"  on older code, or not yet built: {count(len(behind), 'day')}. Run them again to rebuild:"
            yield from (
                f"    {t}: {describe_days(ds) or 'the whole table'}" for t, ds in pipeline.older_code.items()
            )
        if held or waiting:
            yield ""
            yield from _unsettled_lines(project, [*pipeline.held, *pipeline.waiting])


def _unproved_lines(job: Unproved, published: Sequence[date]) -> Iterator[str]:
    # A whole table has no day of its own, and is rebuilt with any.
    days = [day for day in job.days if day not in (date.min, ALL_DAYS)] or published[-1:]
    what = f"  {job.table} was built on Sail with {printable(job.operation)}, which may not be Apache Spark's answer"
    yield style(what, fg="yellow")
    if days:
        yield f"    To rebuild it: headwater repair {job.table} --from {days[0]} --to {days[-1]} --force"


def _warning_lines(days: Sequence[Outcome]) -> Iterator[str]:
    """A warning that recurs is shown once, with its number of days."""
    found = [f for day in days if day.status is Status.PUBLISHED for f in day.findings]
    found.sort(key=lambda finding: (finding.check.rule == LEARNED, repr(finding.check)))
    groups = [list(group) for _, group in groupby(found, key=lambda finding: finding.check)]
    for first, *others in groups[:_WARNINGS_IN_FULL]:
        label = style("approved" if first.approved else "warning", fg="yellow")
        yield f"{label} {printable(str(first))}" + (
            f". Also on {count(len(others), 'more day')}" if others else ""
        )
    if rest := sum(map(len, groups[_WARNINGS_IN_FULL:])):
        yield _more_warnings(rest)
    if found:
        yield ""


def _more_warnings(number: int) -> str:
    return f"and {count(number, 'more warning')}, which --json lists."


def _unsettled_lines(project: Project, days: Sequence[Outcome]) -> Iterator[str]:
    for status in (Status.HELD, Status.WAITING):
        matching = [day for day in days if day.status is status]
        for day in matching[:_DAYS_IN_FULL]:
            yield style(f"{day.day} is {status}", fg=_COLOURS[status], bold=True)
            warnings = [f for f in day.findings if status is Status.HELD and not f.holds]
            unshown = warnings[_WARNINGS_IN_FULL:]
            for finding, *echoes in _with_echoes([f for f in day.findings if f not in unshown]):
                label = "" if status is Status.WAITING else "error " if finding.holds else "warning "
                yield f"  {label}{printable(str(finding))}"
                if echoes:
                    yield f"    Also in {', '.join(echo.check.table for echo in echoes)}"
                yield from (f"    {line}" for line in printable(finding.detail).splitlines()[-12:])
                yield from (f"    {line}" for line in _sample_lines(project, day, finding) if finding.holds)
            if unshown:
                yield f"  {_more_warnings(len(unshown))}"
            if status is Status.HELD:
                if cause := project.cause(day):
                    yield f"  {style('Likely cause:', bold=True)} {printable(str(cause))}"
                yield from _next_steps(day)
            yield ""
        if len(matching) > _DAYS_IN_FULL:
            more = count(len(matching) - _DAYS_IN_FULL, "more day")
            yield f"{more} {status}. `headwater status --date D` shows one, and --json all.\n"


def _with_echoes(findings: Sequence[Finding]) -> list[list[Finding]]:
    """A column that is copied from table to table fails the same learned check in each."""
    groups: dict[object, list[Finding]] = {}
    for at, finding in enumerate(findings):
        said = (finding.day, finding.message, finding.remark, finding.holds)
        groups.setdefault(said if finding.check.rule == LEARNED else at, []).append(finding)
    return list(groups.values())


def _sample_lines(project: Project, day: Outcome, finding: Finding) -> list[str]:
    rows = project.samples(day, finding)
    if not rows:
        return []
    checked = [name for name in (finding.check.column or "").split(", ") if name in rows[0]]
    checked += [UNPARSED] if rows[0].get(UNPARSED) else []
    others = [
        name
        for name in rows[0]
        if name not in (*checked, DAY, *ID_COLUMNS, REASON, UNPARSED, "_file", "_record")
    ]
    names = others[: max(_SAMPLE_COLUMNS - len(checked), 0)] + checked
    return table_lines(names, [[row[name] for name in names] for row in rows])


def _next_steps(day: Outcome) -> Iterator[str]:
    which = f"{day.pipeline} --date {day.day}"
    yield f"  Fix the cause, then:  headwater run {which}"
    if all(finding.approvable for finding in day.findings if finding.holds):
        yield f'  Or publish it anyway: headwater approve {which} --reviewed {review_id([day])} --reason "..."'
        if any(finding.holds and finding.check.rule == LEARNED for finding in day.findings):
            yield "  If the change is here to stay, approve it with --new-normal."
    else:
        yield "  It cannot be approved, because a table could not be built or checked."
