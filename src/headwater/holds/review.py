"""Chooses the days that a decision covers, and keeps an approval to the findings that were shown.

A learned check reports a change, so any day of its incident stands for the whole. A rule fails on each day's own
rows, so a day that it holds is decided only if it is named, or is among the days of a review id. That id is a digest of
the findings, and is given out only together with them.
"""

from collections.abc import Iterable, Sequence
from datetime import date

from headwater.holds.incidents import Incident, has_same_cause
from headwater.project.code import digest
from headwater.project.days import describe_days
from headwater.project.errors import UsageError
from headwater.project.tables import TableKind
from headwater.state.outcomes import Outcome

_ID_LENGTH = 10


def review_id(held: Sequence[Outcome]) -> str:
    """Return a digest of the findings that hold these days, and of the bytes and code behind them."""
    findings = (
        (day.day, sorted(day.contents.items()), f.check, f.day, f.message, f.marks, f.code)
        for day in held
        for f in day.errors
    )
    return digest(*sorted(map(repr, findings)))[:_ID_LENGTH]


def days_to_review(incident: Incident) -> Sequence[Outcome]:
    """Return the days whose findings must be waived to release the whole incident."""
    return incident.days[:1] if incident.is_learned else incident.days


def days_to_approve(
    incidents: Sequence[Incident], named: Sequence[Outcome], reviewed: str | None
) -> list[Outcome]:
    """Return the days whose findings an approval waives. Refuse one that could waive findings that were not shown."""
    if reviewed is not None:
        return _reviewed(incidents, named, reviewed)
    approvable = [day for day in named if day.is_approvable]
    if others := [day.day for day in approvable if not has_same_cause(day, approvable[0])]:
        raise _refusal(f"Other faults hold {describe_days(others)} than hold {approvable[0].day}", named)
    return with_first_days(incidents, named)


def days_to_reject(
    incidents: Sequence[Incident], named: Sequence[Outcome], reviewed: str | None
) -> list[Outcome]:
    """Return the days that a rejection covers. One day stands for its learned incident, and a range for itself."""
    if reviewed is not None:
        return _reviewed(incidents, named, reviewed, "reject")
    if len(named) > 1:
        return list(named)
    return _in_order(
        named, *(incident.same_change(day) for incident in incidents for day in _among(incident, named))
    )


def with_first_days(incidents: Sequence[Incident], named: Sequence[Outcome]) -> list[Outcome]:
    """Return the named days, plus the day on which their fault began if they only inherit it.

    Later days inherit a fault when learned checks compare them with the first day of a change, or when they read
    the snapshot that came with that day.
    """
    firsts = []
    for incident in incidents:
        for day in _among(incident, named)[:1]:
            sharing = incident.same_change(day) or [o for o in incident.days if _has_same_snapshots(o, day)]
            firsts += [first for first in sharing[:1] if first.day < day.day]
    return _in_order(named, firsts)


def _has_same_snapshots(other: Outcome, named: Outcome) -> bool:
    """Whether the other day is held only by findings that the named day has too, on the same snapshot versions."""
    dated = {head.name for head in other.heads if head.kind is TableKind.DATED}
    shown = {(finding.check, finding.code) for finding in named.errors if finding.check.table in dated}
    return all((finding.check, finding.code) in shown for finding in other.errors) and all(
        other.contents.get(name) == named.contents.get(name) for name in dated
    )


def _reviewed(
    incidents: Sequence[Incident], named: Sequence[Outcome], reviewed: str, verb: str = "approve"
) -> list[Outcome]:
    """Return the days that a review id stands for, or raise if their findings have changed.

    Several sets of days are tried, since an incident may have grown, or have other held days among its own.
    """
    choices = [list(named), with_first_days(incidents, named)]
    choices += (days for incident in incidents for days in (_among(incident, named), list(incident.days)))
    for days in choices:
        if review_id(days) == reviewed:
            return days
    raise _refusal("The findings are not the ones that were reviewed", named, verb)


def _among(incident: Incident, named: Sequence[Outcome]) -> list[Outcome]:
    wanted = {day.day for day in named}
    return [day for day in incident.days if day.day in wanted]


def _in_order(*groups: Iterable[Outcome]) -> list[Outcome]:
    found: dict[date, Outcome] = {outcome.day: outcome for group in groups for outcome in group}
    return [found[day] for day in sorted(found)]


def _refusal(problem: str, held: Sequence[Outcome], verb: str = "approve") -> UsageError:
    lines = [f"{problem}, so nothing was {verb.removesuffix('e')}ed."]
    for day in held:
        lines += [f"{day.day} is held by:", *(f"  {finding}" for finding in day.errors)]
    lines.append(f"To {verb} all of these findings, add --reviewed {review_id(held)}")
    return UsageError("\n".join(lines))
