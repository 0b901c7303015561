"""Keeps an approval to the findings that were shown.

Days that are held for one cause can be approved together. For any other set of days, the person must quote the
review id, a digest of the findings, which is given out only together with them.
"""

from collections.abc import Sequence
from dataclasses import replace

from headwater.project.code import digest
from headwater.project.days import describe_days
from headwater.project.errors import UsageError
from headwater.records.findings import REJECTED, Check, Finding
from headwater.records.outcomes import Outcome

_ID_LENGTH = 10


def review_id(held: Sequence[Outcome]) -> str:
    """Return a digest of the findings that hold these days, and of the bytes and code behind them."""
    parts = (
        (day.day, sorted(day.contents.items()), f.check, f.day, f.message, f.marks, f.code)
        for day in held
        for f in _errors(day)
    )
    return digest(*sorted(map(repr, parts)))[:_ID_LENGTH]


def has_same_cause(later: Outcome, first: Outcome) -> bool:
    """Return whether every check that holds the later day also holds the first."""
    return set(map(_cause, _errors(later))) <= set(map(_cause, _errors(first)))


def check_reviewed(held: Sequence[Outcome], reviewed: str | None) -> None:
    """Refuse an approval that could waive findings that were not shown. The error shows them."""
    approvable = [day for day in held if all(finding.approvable for finding in _errors(day))]
    others = [day.day for day in approvable if not has_same_cause(day, approvable[0])]
    if reviewed is None and others:
        problem = f"Other checks hold {describe_days(others)} than hold {approvable[0].day}"
    elif reviewed is not None and reviewed != review_id(held):
        problem = "The findings are not the ones that were reviewed"
    else:
        return
    lines = [f"{problem}, so nothing was approved."]
    for day in held:
        lines += [f"{day.day} is held by:", *(f"  {finding}" for finding in _errors(day))]
    lines.append(f"To approve all of these findings, add --reviewed {review_id(held)}")
    raise UsageError("\n".join(lines))


def _errors(outcome: Outcome) -> list[Finding]:
    return [finding for finding in outcome.findings if finding.holds]


def _cause(finding: Finding) -> Check:
    """Return the check that failed. A rejection or a rollback is told from another by who made it and why."""
    check = finding.check
    return replace(check, table="", rule=finding.message) if check.name == REJECTED else check
