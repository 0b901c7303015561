"""Refuses value sets and bounds that no value of their column's type could match. GX lets them pass unnoticed."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from headwater.checks.kinds import ON_ORDER
from headwater.checks.values import Family, Mismatch, typed
from headwater.project.errors import StepError

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def refuse_impossible_values(gx: Any, columns: Sequence[str], families: Sequence[Family]) -> None:
    """Raise StepError for a bound of another type than its column, or a set with no value of that type.

    A set may have strays, such as "n/a" among numbers, but a ban on a number in quotes is refused.
    """
    sets = [getattr(gx, "value_set", None) or ()]
    if pairs := getattr(gx, "value_pairs_set", None):
        sets = list(zip(*pairs, strict=False))
    is_ban = "not_be_in_set" in gx.expectation_type
    for column, family, listed in zip(columns, families, sets, strict=False):
        values = [value for value in listed if value is not None and value == value]
        wrong = [value for value in values if not _is_possible(value, family)]
        if len(wrong) < len(values):
            wrong = [
                value for value in wrong if is_ban and isinstance(value, str) and _NUMBER.fullmatch(value)
            ]
        if ON_ORDER.search(gx.expectation_type) and not _converts_for_bounds(gx, family):
            wrong = [b for b in (gx.min_value, gx.max_value) if b is not None and not _is_possible(b, family)]
        if wrong:
            shown = repr(wrong[0]) if isinstance(wrong[0], str) else wrong[0]
            raise StepError(
                f"{shown} can never match {column}, which is a {family} column. "
                "Give a value of the column's type, or change that type",
                structural=True,
            )


def _converts_for_bounds(gx: Any, family: Family) -> bool:
    """Return whether GX compares a boolean as a number, or the minimum or maximum of text as a date."""
    has_dates = any(isinstance(bound, date) for bound in (gx.min_value, gx.max_value))
    is_statistic = "column_values" not in gx.expectation_type
    return family is Family.BOOLEAN or (family is Family.TEXT and has_dates and is_statistic)


def _is_possible(value: Any, family: Family) -> bool:
    if family is Family.OTHER:
        return True
    try:
        typed(value, family, "UTC")  # no zone changes whether it fits
    except Mismatch:
        return False
    return True
