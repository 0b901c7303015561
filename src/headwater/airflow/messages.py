"""What a task's log and an alert say of held and waiting days."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from headwater.project.days import describe_days

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.holds.incidents import Incident
    from headwater.state.outcomes import Outcome

IN_FULL = 5


def explain_held(project: "Project", pipeline: str, days: Sequence["Outcome"]) -> str:
    """Return why a run's held days are held, or an empty string if none is."""
    held = [outcome.day for outcome in days if outcome.status == "held"]
    return explain_incidents(project, project.incidents(pipeline, held), days) if held else ""


def explain_incidents(project: "Project", incidents: Sequence["Incident"], days: Sequence["Outcome"]) -> str:
    """Describe each incident once, by the first of its days that is among a run's `days`."""
    own, lines = {outcome.day for outcome in days}, []
    for incident in incidents[:IN_FULL]:
        day = next(outcome for outcome in incident.days if outcome.day in own)
        lines += [f"{day.day} is held: {finding}" for finding in day.errors]
        if cause := project.cause(incident.first):
            lines.append(f"Likely cause: {cause}")
        if incident.days[1:]:
            lines.append(
                f"It is one incident of {len(incident.days):,} days: {describe_days(incident.dates)}"
            )
    if rest := [day for incident in incidents[IN_FULL:] for day in incident.dates if day in own]:
        lines.append(f"Also held: {describe_days(rest)}")
    return "\n".join(lines)


def explain_waiting(days: Sequence["Outcome"]) -> str:
    """Return what a run's waiting days are waiting for, or an empty string if none is."""
    waiting = [outcome for outcome in days if outcome.status == "waiting"]
    lines = [f"{day.day} is waiting: {finding}" for day in waiting[:IN_FULL] for finding in day.findings]
    if rest := waiting[IN_FULL:]:
        lines.append(f"Also waiting: {describe_days(day.day for day in rest)}")
    return "\n".join(lines)
