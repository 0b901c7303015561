"""The bounds of the batches in which microbatch models are run.

dbt writes a bound as text with an offset. DuckDB compares that with a TIMESTAMPTZ as an instant, and with a DATE or a
TIMESTAMP as it is written, offset aside.
"""

from datetime import UTC, date, datetime
from typing import Any

from dbt.materializations.incremental.microbatch import MicrobatchBuilder

from headwater.project.days import shift, start_of

Batch = tuple[datetime, datetime]


def daily_batch(first: date, last: date, timezone: str) -> Batch:
    """Return one batch that covers a daily model's days. Local midnights suit an event time of any type."""
    return start_of(first, timezone), start_of(shift(last, 1), timezone)


def batches_of_day(node: Any, day: date, timezone: str, *, exists: bool) -> list[Batch]:
    """Return dbt's own batches, which are cut in UTC, for a run of `day`.

    They cover the day whether its event times are instants or wall-clock times, and `lookback` counts back from it.
    """
    starts, ends = zip(*(daily_batch(day, day, zone) for zone in ("UTC", timezone)), strict=True)
    first = min(starts).astimezone(UTC)
    checkpoint, last = (pick(ends).astimezone(UTC) - datetime.resolution for pick in (min, max))
    builder = MicrobatchBuilder(node, exists, None, None, default_end_time=last)
    start = builder.build_start_time(checkpoint)
    if exists:
        start = min(start, MicrobatchBuilder.truncate_timestamp(first, node.config.batch_size))
    return builder.build_batches(start, builder.build_end_time())
