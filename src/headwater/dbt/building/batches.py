"""The bounds of the batches in which microbatch models are run.

dbt writes a bound as text with an offset. DuckDB compares that with a TIMESTAMPTZ as an instant, and with a DATE or a
TIMESTAMP as it is written, offset aside.
"""

from datetime import date, datetime

from headwater.project.days import shift, start_of

Batch = tuple[datetime, datetime]


def daily_batch(first: date, last: date, timezone: str) -> Batch:
    """Return one batch that covers a daily model's days. Local midnights suit an event time of any type."""
    return start_of(first, timezone), start_of(shift(last, 1), timezone)
