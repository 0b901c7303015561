"""Checks, and the findings that they report when they fail."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from headwater.project.code import digest
from headwater.project.errors import StepError

SAMPLE_SIZE = 5
MAX_MARKS = 10_000
OBSERVED = ": it is "  # what leads to the statistic in a message
LEARNED = "learned"  # the rule of every learned check
UNIT_TEST = "unit test"  # the rule of every dbt unit test
REJECTED = "rejected"  # the name of the check behind a rejection or a rollback


class Severity(StrEnum):
    """Whether a failed check holds its day (an error) or is only reported (a warning)."""

    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True)
class Check:
    """The identity of one check on a table, whether it comes from a contract, a suite, dbt or a learned baseline."""

    table: str
    column: str | None  # None for a check on the whole table. Several are joined by ", ".
    name: str
    severity: Severity
    rule: str = ""  # tells apart two checks of one name on one column

    @property
    def columns(self) -> list[str]:
        return self.column.split(", ") if self.column else []

    @property
    def targets(self) -> list[str]:
        """The names to try to diagnose when it fails: its column, and then its table, which may lack the column."""
        return [*(f"{self.table}.{column}" for column in self.columns[:1]), self.table]


@dataclass(frozen=True)
class Finding:
    """One failure of a check. It holds counts and row ids, never values from the rows."""

    check: Check
    message: str
    day: date | None = None  # None if it is about the whole table
    rows: int | None = None  # how many rows failed, for a check on rows
    observed: float | None = None  # the statistic, for a check on one
    size: float | None = None  # of a change that a learned check found: a factor, a share or seconds
    row_ids: tuple[int, ...] = ()  # a sample of the failing rows
    marks: tuple[int, ...] = ()  # hashes of the failures, which tell an approved one from a new one
    place: str = ""  # where the first failing rows are: "records 71, 305 of orders.csv"
    remark: str = ""  # a sentence that is shown after the message
    sample_query: str | None = None  # SQL that shows the failing rows
    approvable: bool = True  # False if no approval could publish the day, as after a crash
    approved: bool = False
    every_day: bool = False  # no day's data could pass
    code: str = ""  # a digest of the code that it was found under
    inputs: str = ""  # a digest of the versions that were checked
    # An engine's own error text may quote data, so it is shown once and not stored.
    detail: Annotated[str, Field(exclude=True)] = ""

    @property
    def holds(self) -> bool:
        """Whether it keeps its day from being published: it is an error, and is not approved."""
        return self.check.severity is Severity.ERROR and not self.approved

    def __str__(self) -> str:
        subject = f"{self.check.table} {self.day}" if self.day else self.check.table
        sentences = [f"{self.message} ({self.place})" if self.place else self.message, self.remark]
        return f"{subject}: {'. '.join(filter(None, sentences))}"


def crashed(check: Check, error: StepError, day: date | None = None) -> Finding:
    """Return the finding for a step or check that raised. It is always an error, and cannot be approved."""
    return Finding(
        replace(check, severity=Severity.ERROR),
        f"{check.name} failed: {error.summary}",
        day,
        approvable=False,
        every_day=error.structural,
        detail=error.detail,
    )


def without_statistic(finding: Finding, private: Collection[str]) -> Finding:
    """Return the finding without its observed statistic, if that is of a private column.

    A minimum or a median is somebody's value. A hash of it is kept, to tell an approved finding from a new one.
    """
    is_count = "count" in finding.check.name or "proportion" in finding.check.name
    columns = [name.lower() for name in finding.check.columns]
    if finding.observed is None or is_count or not any(name.lower() in columns for name in private):
        return finding
    mark = int(digest(finding.observed)[:15], 16)
    return replace(
        finding,
        message=finding.message.rpartition(OBSERVED)[0] or finding.message,
        observed=None,
        marks=(mark,),
    )
