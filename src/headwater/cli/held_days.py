"""Held and waiting days as text. Held days are grouped by incident."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from headwater.cli.output import table_lines
from headwater.cli.terminal import printable, style
from headwater.holds.incidents import Incident
from headwater.holds.review import days_to_review, review_id
from headwater.project.days import describe_days
from headwater.project.phrases import count, date_arguments
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY, REASON, UNPARSED
from headwater.state.findings import LEARNED, Finding
from headwater.state.outcomes import Outcome, Status

if TYPE_CHECKING:
    from headwater.api import Project

COLOURS = {Status.PUBLISHED: "green", Status.PARTIAL: "yellow", Status.HELD: "red", Status.WAITING: "yellow"}
WARNINGS_IN_FULL = 8
_IN_FULL = 5  # incidents, waiting days, and the days of an incident that get sample rows
_SAMPLE_COLUMNS = 7


def unsettled_lines(
    project: Project, incidents: Sequence[Incident], days: Sequence[Outcome]
) -> Iterator[str]:
    """Yield the incidents, and then the waiting days. `days` are those asked about, and an incident may have others."""
    held = {day.day: day for day in days if day.status is Status.HELD}
    for incident in incidents[:_IN_FULL]:
        # A run's own outcome has its engines' messages, which are not stored.
        incident = Incident(tuple(held.get(day.day, day) for day in incident.days))
        yield from _incident_lines(project, incident, [day for day in incident.days if day.day in held])
        yield ""
    if rest := incidents[_IN_FULL:]:
        more = f"{count(sum(len(found.days) for found in rest), 'more day')} held, in {count(len(rest), 'incident')}"
        yield f"{more}. `headwater status --date D` shows one, and --json all.\n"
    waiting = [day for day in days if day.status is Status.WAITING]
    for day in waiting[:_IN_FULL]:
        yield style(f"{day.day} is waiting", fg=COLOURS[Status.WAITING], bold=True)
        yield from (f"  {printable(str(finding))}" for finding in day.findings)
        yield f'  If nothing will come: headwater approve {_arguments([day])} --reason "..."'
        yield ""
    if more_waiting := waiting[_IN_FULL:]:
        yield f"{count(len(more_waiting), 'more day')} waiting. `headwater status --date D` shows one, and --json all.\n"


def more_warnings(number: int) -> str:
    return f"and {count(number, 'more warning')}, which --json lists."


def _incident_lines(project: Project, incident: Incident, asked: Sequence[Outcome]) -> Iterator[str]:
    """Show the first day, and the first that was asked about, in full. Of the rest, show all that would be waived."""
    first, *later = incident.days
    heading = f"{first.day} is held"
    if later:
        heading += f", and so {'are' if later[1:] else 'is'} {describe_days(incident.dates[1:])}"
        heading += f": one incident of {len(incident.days):,} days"
    yield style(heading, fg=COLOURS[Status.HELD], bold=True)
    yield from _day_lines(project, first)
    for position, day in enumerate(later, 1):
        if day in asked[:1]:
            yield from _day_lines(project, day)
        elif not incident.is_learned:
            for finding in day.errors:
                yield f"  error {'' if finding.day == day.day else f'on {day.day}, '}{printable(str(finding))}"
                if position < _IN_FULL:
                    yield from (f"    {line}" for line in _sample_lines(project, day, finding))
    if cause := project.cause(first):
        yield f"  {style('Likely cause:', bold=True)} {printable(str(cause))}"
    yield from _next_steps(incident)


def _day_lines(project: Project, day: Outcome) -> Iterator[str]:
    unshown = [finding for finding in day.findings if not finding.holds][WARNINGS_IN_FULL:]
    for finding, *copies in _grouped([f for f in day.findings if f not in unshown]):
        label = "error" if finding.holds else "approved" if finding.approved else "warning"
        yield f"  {label} {printable(str(finding))}"
        if copies:
            yield f"    Also in {', '.join(copy.check.table for copy in copies)}"
        yield from (f"    {line}" for line in printable(finding.detail).splitlines()[-12:])
        yield from (f"    {line}" for line in _sample_lines(project, day, finding) if finding.holds)
    if unshown:
        yield f"  {more_warnings(len(unshown))}"


def _grouped(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the findings that say the same: a column copied from table to table fails one learned check in each."""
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


def _next_steps(incident: Incident) -> Iterator[str]:
    yield f"  Fix the cause, then:  headwater run {_arguments(incident.days)}"
    if not incident.first.is_approvable:
        yield "  It cannot be approved, because a table could not be built or checked, or a unit test failed."
        return
    reviewed = days_to_review(incident)
    command = f'headwater approve {_arguments(reviewed)} --reviewed {review_id(reviewed)} --reason "..."'
    yield f"  {'Or publish all of it:' if incident.days[1:] else 'Or publish it anyway:'} {command}"


def _arguments(days: Sequence[Outcome]) -> str:
    """Return the pipeline and date options that name these days on the command line."""
    return f"{days[0].pipeline} {date_arguments(days[0].day, days[-1].day)}"
