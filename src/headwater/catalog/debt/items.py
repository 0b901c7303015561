"""The kinds of debt, and what each problem weighs."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from headwater.project.days import describe_days
from headwater.project.phrases import count, some


class Kind(StrEnum):
    FRESHNESS = "freshness"
    QUALITY = "quality"
    SCHEMA = "schema"
    DOCUMENTATION = "documentation"


# Each problem's kind and points. 5 keeps data from readers, 3 may have given them wrong data, and the rest are gaps.
PROBLEMS = {
    "late": (Kind.FRESHNESS, 5),
    "failing_source": (Kind.FRESHNESS, 5),
    "waiting_days": (Kind.FRESHNESS, 5),
    "skipped_days": (Kind.FRESHNESS, 5),
    "older_code": (Kind.FRESHNESS, 3),
    "no_deadline": (Kind.FRESHNESS, 1),
    "held_days": (Kind.QUALITY, 5),
    "approved": (Kind.QUALITY, 3),
    "warnings": (Kind.QUALITY, 2),
    "no_checks": (Kind.QUALITY, 2),
    "quarantined_rows": (Kind.QUALITY, 1),
    "abandoned": (Kind.SCHEMA, 3),
    "no_key": (Kind.SCHEMA, 2),
    "unknown_columns": (Kind.SCHEMA, 2),
    "stale_notes": (Kind.SCHEMA, 1),
    "no_owner": (Kind.DOCUMENTATION, 2),
    "no_description": (Kind.DOCUMENTATION, 2),
    "undescribed_columns": (Kind.DOCUMENTATION, 1),
}


@dataclass(frozen=True)
class Item:
    """One problem of one table. It names columns, checks and days, never a value from a row."""

    table: str
    kind: Kind
    problem: str
    points: int
    message: str
    action: str  # what to type stands in backticks


def item(table: str, problem: str, message: str, action: str) -> Item:
    kind, points = PROBLEMS[problem]
    return Item(table, kind, problem, points, message, action)


def some_days(days: Collection[date]) -> str:
    return f"{count(len(days), 'day')} ({some(describe_days(days).split(', '))})"


def run_command(pipeline: str, days: Collection[date]) -> str:
    first, last = min(days), max(days)
    return (
        f"`headwater run {pipeline} {f'--date {first}' if first == last else f'--from {first} --to {last}'}`"
    )
