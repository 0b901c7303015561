"""Screens findings, the outcomes of days, and releases."""

import re
from dataclasses import replace
from itertools import pairwise

from headwater.access.rights import Access
from headwater.state.findings import LEARNED, REJECTED, Check, Finding, Severity
from headwater.state.outcomes import Outcome
from headwater.state.releases import Release

WITHHELD = "withheld"
# The learned checks whose messages hold shares of rows, and no values.
_VALUE_FREE = ("volume", "repeat", "swap", "nulls", "garbled", "drift")
_DOTTED = re.compile(r'"?\w+"?(?:\."?\w+"?)+')


def screen_text(access: Access, text: str) -> str:
    """Return one of Headwater's own messages with the names of hidden tables replaced.

    Never use it on text that the reader wrote, since that would tell them which names are hidden.
    """

    def shown(found: re.Match[str]) -> str:
        parts = found[0].replace('"', "").split(".")
        names = (".".join(pair).lower() for pair in pairwise(parts))
        return (
            "another table" if any(not access.sees(n) and access.tags.builds(n) for n in names) else found[0]
        )

    return _DOTTED.sub(shown, text) if access.hides_any else text


def screen_finding(access: Access, finding: Finding) -> Finding:
    """Return a finding without the details or values that may not be seen.

    Its message is screened when shown, since it may be older than the tag or policy that now covers its values.
    """
    check = finding.check
    may_quote = finding.observed is not None or (check.rule == LEARNED and check.name not in _VALUE_FREE)
    if not access.grant(check.table).is_whole and check.name != REJECTED:
        message = "the details need the right to all of its rows"
        return Finding(check, message, finding.day, approvable=finding.approvable, approved=finding.approved)
    if may_quote and access.masked(check.table, check.columns):
        return replace(
            finding,
            message=f"{check.column} failed {check.name}; its values are masked",
            observed=None,
            size=None,
        )
    return replace(
        finding, message=screen_text(access, finding.message), remark=screen_text(access, finding.remark)
    )


def screen_outcome(access: Access, outcome: Outcome) -> Outcome:
    """Return a day's outcome without the findings on hidden tables.

    If only those hold the day or keep it waiting, one finding says that the reason is withheld.
    """
    seen = [screen_finding(access, f) for f in outcome.findings if access.sees(f.check.table)]
    is_unexplained = any(f.holds for f in outcome.findings) and not any(f.holds for f in seen)
    if is_unexplained or (outcome.status == "waiting" and outcome.findings and not seen):
        severity = Severity.ERROR if is_unexplained else Severity.WARNING
        check = Check("", None, WITHHELD, severity)
        seen.insert(0, Finding(check, "Your access does not cover the reason", approvable=False))
    return replace(outcome, findings=tuple(seen))


def screen_release(access: Access, release: Release) -> Release:
    """Return a release without its hidden tables, and without the row counts of restricted ones."""
    tables = (
        change if access.grant(change.table).is_whole else replace(change, rows=None)
        for change in release.tables
        if access.sees(change.table)
    )
    is_whole = all(access.sees(change.table) for change in release.tables)
    return replace(release, tables=tuple(tables), warnings=release.warnings if is_whole else 0)
