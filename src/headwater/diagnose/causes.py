"""The causes that a diagnosis reports."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from headwater.state.releases import Note


@dataclass(frozen=True)
class Segment:
    """The rows with one value in one column, such as one store, in which a change is concentrated."""

    column: str
    value: str
    share_of_change: float | None  # None if the change was measured within the segment
    share_of_rows: float


@dataclass(frozen=True)
class PathStep:
    """One column on the path from a cause to the symptom, and how it changed."""

    table: str
    column: str | None
    change: str | None  # None where its profile shows none


@dataclass(frozen=True)
class Cause:
    """A change in a table's data or code that could explain a symptom, with the evidence for it."""

    table: str
    column: str | None  # None if the change is in which rows there are
    since: date
    until: date  # the last day affected, which may be after the one asked about
    kind: Literal["data", "code"]
    score: float  # from 0 to 1
    convincing: bool
    evidence: str
    measure: str | None
    before: float | None
    after: float | None
    segment: Segment | None
    deliveries: tuple[str, ...]
    diff: str | None
    release: int | None  # the one that published its first day; None if that is held
    approvals: tuple[Note, ...]
    path: tuple[PathStep, ...]
    examples: str = ""  # delivered records that show it: "records 71, 305 of orders.csv"

    def __str__(self) -> str:
        subject = f"{self.table}.{self.column}" if self.column else f"the rows of {self.table}"
        return f"{subject}, since {self.since} ({self.kind}): {self.evidence}"
