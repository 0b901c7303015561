"""How a check tells quarantine which rows to take."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class RowSplit:
    """The rows of some days, as two queries: those that pass, and those that fail an error-level check.

    The queries are valid only until the next check.
    """

    days: list[date]
    passing: str
    failing: str  # has a REASON column too
