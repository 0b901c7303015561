"""Sources that are later than their contracts allow."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime

from headwater.intake.absences import Absences
from headwater.lake.drafts import Draft
from headwater.project.calendars import is_due
from headwater.project.contracts import Source
from headwater.project.days import OPEN_START, last_complete_day, shift, start_of
from headwater.project.settings import Settings


@dataclass(frozen=True)
class Late:
    """A source whose delivery is overdue under its contract's `fresh_within`."""

    source: str
    day: date  # the latest day that is overdue
    due_at: datetime
    last_loaded: date | None

    def describe_last_load(self) -> str:
        return f"its last day is {self.last_loaded}" if self.last_loaded else "it has never been loaded"


def lateness(
    draft: Draft, source: Source, settings: Settings, now: datetime, held: Collection[date]
) -> Late | None:
    """Return how late a source is, or None if it is on time. The `held` days count as delivered."""
    allowed, name = source.contract.fresh_within, source.table.name
    if allowed is None:
        return None
    timezone, absences = settings.timezone, Absences(draft, source, settings.country, lambda: held)
    latest = last_complete_day(now - allowed, timezone)
    days = (shift(latest, -back) for back in range(366 * 4))
    day = next((d for d in days if is_due(source.contract.delivered, d) and not absences.excuse(d)), None)
    loaded = next((d for d in reversed(draft.days(name)) if not draft.partitions(name, [d])[0].absent), None)
    if day is None or day <= max([loaded or OPEN_START, *held]):
        return None
    return Late(name, day, start_of(shift(day, 1), timezone) + allowed, loaded)
