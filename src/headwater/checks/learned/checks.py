"""Runs all the learned checks on a day, and turns their signs into findings."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from headwater.checks.learned.baseline import CheckContext, Rulings
from headwater.checks.learned.history import ProfileHistory, Sign
from headwater.checks.learned.signs.registry import signs_of
from headwater.project.learning import CHECKS
from headwater.state.findings import LEARNED, Check, Finding, Severity
from headwater.state.profiles import Profile


def checks_of(table: str, names: Collection[str] = CHECKS) -> list[Check]:
    """Return the learned checks of a table, as lineage events list them."""
    return [
        Check(table, None, name, Severity.WARNING if name == "drift" else Severity.ERROR, LEARNED)
        for name in names
    ]


@np.errstate(all="ignore")  # a statistic that overflows exceeds no threshold, and so gives no sign
def judge_day(
    table: str,
    today: Profile,
    earlier: Sequence[Profile],
    context: CheckContext,
    names: Collection[str] = CHECKS,
    passed_through: Collection[str] = (),
) -> list[Finding]:
    """Return a day's findings. One fault can trip several checks, so each column gets only the first.

    The columns in `passed_through` are skipped, because they have an input's values and are checked there.
    """
    unruled = replace(context, rulings=Rulings())
    held: dict[tuple[date, ...], set[str | None]] = {}

    def would_hold(profile: Profile, before: Sequence[Profile], column: str | None) -> bool:
        key = (profile.day, *(p.day for p in before))
        if key not in held:
            errors = (f for f in judge_day(table, profile, before, unruled, names) if f.holds)
            held[key] = {name or None for error in errors for name in error.check.columns or [""]}
        return column in held[key]

    history = ProfileHistory(today, earlier, context, would_hold, passed_through)
    signs = [(name, sign) for name in CHECKS if name in names for sign in _failures(history, name)]
    found: list[Finding] = []
    explained: set[str | None] = set()
    for name, sign in sorted(signs, key=lambda pair: not pair[1].holds):
        if sign.column in explained and (sign.column or not sign.holds):
            continue
        columns = [column for column in (sign.column, sign.also) if column]
        explained.update(columns if name == "swap" else (sign.column,))
        holds = (sign.holds or (context.has_new_code and name != "drift")) and context.tuning.setting(
            name, sign.column
        ) != "warn"
        check = Check(
            table, ", ".join(columns) or None, name, Severity.ERROR if holds else Severity.WARNING, LEARNED
        )
        found.append(Finding(check, sign.message, today.day, size=sign.size))
    return found


def _failures(history: ProfileHistory, check: str) -> list[Sign]:
    """Return a check's signs. One that has none passes without GX, which takes a second to import."""
    if not any(signs_of(history, check)):
        return []
    from headwater.checks.learned.expectation import failures

    return failures(history, check)
