"""Reads a SQL window's frame as a number of days."""

import re
from collections.abc import Mapping
from typing import Any

from sqlglot import exp

from headwater.lineage.tracing import days, functions, sql_stars
from headwater.lineage.tracing.scope import NameScope

_DAYS = re.compile(r"(?:interval '?)?(\d+)(?:'? ?days?'?)?")


def days_back(scope: NameScope, window: Mapping[str, Any]) -> int | None:
    """Return N for an aggregate over `order by _day range N days preceding`, and None for any other window."""
    function, order, frame = window["this"], window.get("order"), window.get("spec")
    while isinstance(function, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        function = function.this
    # Ranks, lag and lead pay no heed to a frame.
    if not (order and frame and function.name.lower() in functions.AGGREGATES):
        return None
    key, *others = order.expressions
    path = sql_stars.path_of(key.this)
    value = scope.resolve(path) if path else None
    if others or key.args.get("desc") or not (value and days.is_keyed(scope.relation, [value])):
        return None
    kind, start_side, end_side = (frame.text(part).lower() for part in ("kind", "start_side", "end_side"))
    ends_by_today = (
        end_side == "preceding" or frame.text("end").lower() == "current row" or not frame.args.get("end")
    )
    start = frame.args["start"]
    found = _DAYS.fullmatch(start.sql().lower()) if isinstance(start, exp.Expr) else None
    return int(found[1]) if found and (kind, start_side) == ("range", "preceding") and ends_by_today else None
