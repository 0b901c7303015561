"""The kinds of debt, and what each problem weighs."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from headwater.project.days import describe_days
from headwater.project.phrases import count, date_arguments, some


class DebtKind(StrEnum):
    """The category of a problem."""

    FRESHNESS = "freshness"
    QUALITY = "quality"
    SCHEMA = "schema"
    DOCUMENTATION = "documentation"


# Each problem's kind and points. 5 keeps data from readers, 3 may have given them wrong data, and the rest are gaps.
PROBLEMS = {
    "late": (DebtKind.FRESHNESS, 5),
    "failing_source": (DebtKind.FRESHNESS, 5),
    "waiting_days": (DebtKind.FRESHNESS, 5),
    "skipped_days": (DebtKind.FRESHNESS, 5),
    "older_code": (DebtKind.FRESHNESS, 3),
    "no_deadline": (DebtKind.FRESHNESS, 1),
    "held_days": (DebtKind.QUALITY, 5),
    "approved": (DebtKind.QUALITY, 3),
    "warnings": (DebtKind.QUALITY, 2),
    "no_checks": (DebtKind.QUALITY, 2),
    "quarantined_rows": (DebtKind.QUALITY, 1),
    "abandoned": (DebtKind.SCHEMA, 3),
    "no_key": (DebtKind.SCHEMA, 2),
    "unknown_columns": (DebtKind.SCHEMA, 2),
    "stale_notes": (DebtKind.SCHEMA, 1),
    "no_owner": (DebtKind.DOCUMENTATION, 2),
    "no_description": (DebtKind.DOCUMENTATION, 2),
    "undescribed_columns": (DebtKind.DOCUMENTATION, 1),
}


@dataclass(frozen=True)
class DebtItem:
    """One problem of one table. It names columns, checks and days, never a value from a row."""

    table: str
    kind: DebtKind
    problem: str
    points: int
    message: str
    action: str  # commands and settings are in backticks


def item(table: str, problem: str, message: str, action: str) -> DebtItem:
    kind, points = PROBLEMS[problem]
    return DebtItem(table, kind, problem, points, message, action)


def some_days(days: Collection[date]) -> str:
    return f"{count(len(days), 'day')} ({some(describe_days(days).split(', '))})"


def run_command(pipeline: str, days: Collection[date]) -> str:
    return f"`headwater run {pipeline} {date_arguments(min(days), max(days))}`"
