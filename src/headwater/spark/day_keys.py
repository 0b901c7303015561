"""Lets a job join by day only for as long as its input is loaded daily."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from headwater.project.tables import DAY

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# Whether each frame that a job is given is daily. The runner fills it in.
IS_DAILY: WeakKeyDictionary[DataFrame, bool] = WeakKeyDictionary()


def day_key(frame: DataFrame) -> list[str]:
    """Return `["_day"]` for a daily input, and `[]` for a snapshot or merged one, whose rows apply to any day.

    Use it in a join's keys: `join(orders, raw_rates, [*day_key(raw_rates), "currency"])`.
    """
    if frame not in IS_DAILY:
        raise TypeError("day_key() takes one of the job's parameters, as it was given.")
    return [DAY] if IS_DAILY[frame] else []
