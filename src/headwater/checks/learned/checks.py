"""Runs all the learned checks on a day, as GX expectations, and turns their signs into findings."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from typing import Any, ClassVar

import numpy as np
from great_expectations.expectations.expectation import BatchExpectation

from headwater._compat.great_expectations.expectations import validate
from headwater.checks.learned import drift
from headwater.checks.learned.baseline import CheckContext, Rulings
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.signs import (
    categories,
    defaults,
    nulls,
    rows,
    scale,
    segments,
    text,
    times,
    volume,
)
from headwater.project.learning import CHECKS
from headwater.state.findings import LEARNED, Check, Finding, Severity
from headwater.state.profiles import Profile

HISTORY = "table.history"
_ON_ROWS = {"volume": volume.volume, "repeat": rows.repeat, "swap": rows.swap, "segment": segments.segment}
_ON_COLUMNS: dict[str, Callable[[ProfileHistory, Series, float], Iterator[Sign]]] = {
    "nulls": nulls.nulls,
    "default": defaults.default,
    "scale": scale.scale,
    "shift": times.shift,
    "garbled": text.garbled,
    "format": text.format_,
    "categories": categories.categories,
    "drift": drift.drift,
}


class ExpectDayToMatchItsHistory(BatchExpectation):
    """Expect a day to show no sign of one kind of fault. Its metric is read from stored profiles, not from rows."""

    check: str

    metric_dependencies: ClassVar[tuple[str, ...]] = (HISTORY,)
    success_keys: ClassVar[tuple[str, ...]] = ("check",)

    def _validate(
        self, metrics: dict[str, Any], runtime_configuration: Any = None, execution_engine: Any = None
    ) -> dict[str, Any]:
        history: ProfileHistory = metrics[HISTORY]
        if self.check in _ON_ROWS:
            signs = list(_ON_ROWS[self.check](history))
        else:
            tuned = (
                (one, history.tolerance(self.check, one.name))
                for one in history.to_check
                if history.today.rows
            )
            signs = [sign for series, t in tuned if t for sign in _ON_COLUMNS[self.check](history, series, t)]
        return {"success": not signs, "result": {"details": signs}}


@cache
def _expectation(check: str) -> ExpectDayToMatchItsHistory:
    return ExpectDayToMatchItsHistory(check=check)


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
    signs = [
        (name, sign)
        for name in CHECKS
        if name in names
        for sign in validate(_expectation(name), {HISTORY: history})[1]["details"]
    ]
    found: list[Finding] = []
    explained: set[str | None] = set()
    for name, sign in sorted(signs, key=lambda pair: not pair[1].holds):
        if sign.column in explained and (sign.column or not sign.holds):
            continue
        columns = [column for column in (sign.column, sign.also) if column]
        explained.update(columns if name == "swap" else [sign.column])
        holds = (sign.holds or (context.has_new_code and name != "drift")) and context.tuning.setting(
            name, sign.column
        ) != "warn"
        check = Check(
            table, ", ".join(columns) or None, name, Severity.ERROR if holds else Severity.WARNING, LEARNED
        )
        found.append(Finding(check, sign.message, today.day, size=sign.size))
    return found
