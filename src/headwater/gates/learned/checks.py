"""The learned checks as GX expectations, and a day judged by them all."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Any, ClassVar

from great_expectations.expectations.expectation import BatchExpectation

from headwater.gates.learned import drift, signs_in_rows, signs_in_text, signs_in_values
from headwater.gates.learned.baseline import Rulings
from headwater.gates.learned.history import History, Series, Sign
from headwater.project.learning import CHECKS, Tuning
from headwater.records.findings import LEARNED, Check, Finding, Severity
from headwater.records.profiles import Profile

HISTORY = "table.history"
_ON_ROWS = {"volume": signs_in_rows.volume, "repeat": signs_in_rows.repeat, "swap": signs_in_rows.swap}
_ON_COLUMNS: dict[str, Callable[[History, Series, float], Iterator[Sign]]] = {
    "nulls": signs_in_values.nulls,
    "default": signs_in_values.default,
    "scale": signs_in_values.scale,
    "shift": signs_in_values.shift,
    "garbled": signs_in_text.garbled,
    "format": signs_in_text.format_,
    "categories": signs_in_text.categories,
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
        history: History = metrics[HISTORY]
        if self.check in _ON_ROWS:
            signs = list(_ON_ROWS[self.check](history))
        else:
            tuned = (
                (series, history.tolerance(self.check, series.name))
                for series in history.columns
                if history.today.rows
            )
            signs = [sign for series, t in tuned if t for sign in _ON_COLUMNS[self.check](history, series, t)]
        return {"success": not signs, "result": {"details": signs}}


@cache
def _expectation(check: str) -> ExpectDayToMatchItsHistory:
    return ExpectDayToMatchItsHistory(check=check)


def checks_of(table: str, names: Collection[str] = CHECKS) -> list[Check]:
    return [
        Check(table, None, name, Severity.WARNING if name == "drift" else Severity.ERROR, LEARNED)
        for name in names
    ]


def judge_day(
    table: str,
    today: Profile,
    earlier: Sequence[Profile],
    rulings: Rulings,
    tuning: Tuning,
    names: Collection[str] = CHECKS,
) -> list[Finding]:
    """One fault shows in several ways, so each column gets only the first error that explains it."""

    def tolerance(check: str, column: str | None) -> float | None:
        setting = tuning.setting(check, column)
        return None if setting == "off" else 1.0 if setting == "warn" else float(setting)

    history = History(today, earlier, rulings, tolerance)
    found: list[Finding] = []
    explained: set[str] = set()
    for name in (name for name in CHECKS if name in names):
        for sign in _expectation(name)._validate({HISTORY: history})["result"]["details"]:
            columns = [column for column in (sign.column, sign.also) if column]
            if explained.intersection(columns):
                continue
            holds = sign.holds and tuning.setting(name, sign.column) != "warn"
            explained.update(columns if sign.holds else ())
            check = Check(
                table,
                ", ".join(columns) or None,
                name,
                Severity.ERROR if holds else Severity.WARNING,
                LEARNED,
            )
            found.append(Finding(check, sign.message, today.day))
    return found
