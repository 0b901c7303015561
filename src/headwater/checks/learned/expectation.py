"""The learned checks as a GX expectation."""

from functools import cache
from typing import Any, ClassVar

from great_expectations.expectations.expectation import BatchExpectation

from headwater._compat.great_expectations.expectations import validate
from headwater.checks.learned.history import ProfileHistory, Sign
from headwater.checks.learned.signs.registry import signs_of

HISTORY = "table.history"


class ExpectDayToMatchItsHistory(BatchExpectation):
    """Expect a day to show no sign of one kind of fault. Its metric is read from stored profiles, not from rows."""

    check: str

    metric_dependencies: ClassVar[tuple[str, ...]] = (HISTORY,)
    success_keys: ClassVar[tuple[str, ...]] = ("check",)

    def _validate(
        self, metrics: dict[str, Any], runtime_configuration: Any = None, execution_engine: Any = None
    ) -> dict[str, Any]:
        signs = list(signs_of(metrics[HISTORY], self.check))
        return {"success": not signs, "result": {"details": signs}}


def failures(history: ProfileHistory, check: str) -> list[Sign]:
    """Validate a check's expectation, and return the signs in its result."""
    return list(validate(_expectation(check), {HISTORY: history})[1]["details"])


@cache
def _expectation(check: str) -> ExpectDayToMatchItsHistory:
    return ExpectDayToMatchItsHistory(check=check)
