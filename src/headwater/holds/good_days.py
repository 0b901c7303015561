"""Finds passing days between held ones. Such a day shows that a fault ended, and so separates two incidents."""

from bisect import bisect
from collections.abc import Sequence
from datetime import date
from functools import cached_property

from headwater.project.intervals import Interval
from headwater.state import outcomes, partitions, releases
from headwater.state.database import Database
from headwater.state.findings import LEARNED
from headwater.state.outcomes import Outcome


class GoodDays:
    """The days between one pipeline's `held` days that passed their checks without ever being held."""

    def __init__(self, database: Database, held: Sequence[Outcome]) -> None:
        self._database, self._held = database, held
        self._empty: dict[tuple[str, date], bool] = {}
        self._warned: dict[date, set[tuple[str, str | None]]] = {}

    def has_passed_since(self, since: date, held: Outcome) -> bool:
        """Return whether a day between the two passed the checks that hold the later one.

        A day does not count if it had no rows for them to judge, or if learned checks warned of the same change.
        """
        between = self._days[bisect(self._days, since) : bisect(self._days, held.day)]
        sources = _sources_behind(held) if between else ()
        changed = {(f.check.table, f.check.column) for f in held.errors if f.check.rule == LEARNED}
        return any(
            not any(self._is_empty(source, day) for source in sources)
            and not (changed and changed <= self._warnings(day))
            for day in reversed(between)
        )

    @cached_property
    def _days(self) -> list[date]:
        first, last = self._held[0], self._held[-1]
        return outcomes.never_held(self._database, first.pipeline, first.day, last.day)

    @cached_property
    def _release(self) -> int:
        return releases.latest_number(self._database)

    def _is_empty(self, source: str, day: date) -> bool:
        if (source, day) not in self._empty:
            found = partitions.between(self._database, self._release, source, Interval.of(day))
            self._empty[source, day] = any(not (partition.content and partition.rows) for partition in found)
        return self._empty[source, day]

    def _warnings(self, day: date) -> set[tuple[str, str | None]]:
        if day not in self._warned:
            found = outcomes.last_settled(self._database, self._held[0].pipeline, [day])[day].findings
            self._warned[day] = {(f.check.table, f.check.column) for f in found if f.check.rule == LEARNED}
        return self._warned[day]


def _sources_behind(held: Outcome) -> set[str]:
    """Return the sources that delivered to the tables that failed, or all that delivered if that is not known."""
    behind = {finding.check.table for finding in held.errors}
    for partition in reversed(held.staged):  # a table is staged after those that it reads
        if partition.table in behind:
            behind.update(read.table for read in partition.reads)
    delivered = {source for source, content in held.contents.items() if content}
    return delivered & behind or delivered
