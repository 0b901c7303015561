"""The verdict of one expectation on one day."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import duckdb

from headwater._compat.great_expectations.metrics import Metrics, failure_count_name
from headwater.lake import duck
from headwater.project.code import digest
from headwater.project.errors import StepError, TransientError


@dataclass(frozen=True)
class Verdict:
    """Whether an expectation held on a day, and what it observed or the error that it raised."""

    success: bool
    failed_rows: int | None = None  # for an expectation on rows
    observed: float | None = None
    marks: tuple[int, ...] = ()  # a hash of what was observed, where that is not a number
    error: StepError | None = None
    found: str = ""  # the type or the columns that the table has, for a check on those


def verdict_of(gx: Any, metrics: Metrics, values: dict[str, Any]) -> Verdict:
    """Return a GX expectation's verdict, given the values of its metrics."""
    success, result = metrics.verdict(gx, values)
    if (failed := values.get(failure_count_name(gx))) is not None:
        return Verdict(success, int(failed))
    observed = result.get("observed_value")
    if isinstance(observed, Real | Decimal) and observed == observed:
        return Verdict(success, observed=float(observed))
    return Verdict(success, marks=(int(digest(result)[:15], 16),))


def root_cause(error: BaseException) -> BaseException:
    """Return the error that GX and SQLAlchemy have wrapped in their own."""
    while cause := getattr(error, "orig", None) or error.__cause__:
        error = cause
    return error


def crashed_with(wrapped: BaseException) -> Verdict:
    """Return the verdict of an expectation that raised. An interrupt or a fault of the machine is raised instead."""
    error = root_cause(wrapped)
    if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
        raise KeyboardInterrupt  # this is how DuckDB reports a signal
    if not isinstance(error, duckdb.Error):
        return Verdict(False, error=StepError(f"it raised {type(error).__name__}", detail=str(error)))
    explained = duck.explain(error)
    if isinstance(explained, TransientError):
        raise explained
    return Verdict(False, error=explained)
