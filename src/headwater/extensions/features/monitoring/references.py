"""Chooses the reference days with which a period is compared."""

from collections.abc import Sequence
from datetime import date

from headwater.extensions.features.monitoring.spec import Monitor
from headwater.project.days import Span
from headwater.state.verdicts import MonitorVerdict


class References:
    """Chooses each period's reference.

    It is the latest declared span before the period, until the model is retrained during drift. The first period
    after that becomes the reference. Later periods join it, up to the declared length, unless they have label or
    concept drift. For each period in order, call `before`, and then `note` with its verdict.
    """

    def __init__(self, monitor: Monitor, trained: Sequence[date]) -> None:
        self._declared = sorted(((span.first, span.last) for span in monitor.reference), key=lambda s: s[1])
        self._trained = trained
        self.begins = self._declared[0][1]
        self._given = self._current = self._declared[0]
        self._drift_seen: date | None = None

    def before(self, day: date) -> Span:
        given = [span for span in self._declared if span[1] < day][-1]
        if given != self._given:
            self._given, self._current, self._drift_seen = given, given, None
        return self._current

    def note(self, verdict: MonitorVerdict) -> None:
        found, (first, last) = verdict.judgement, self._current
        if found.drift == "unknown":
            return
        if found.drift != "none":
            self._drift_seen = self._drift_seen or verdict.last
        elif found.decided:
            self._drift_seen = None
        has_room = verdict.last - first <= self._given[1] - self._given[0]
        is_next = self._current != self._given and (verdict.first - last).days == 1
        if self._drift_seen and any(self._drift_seen <= day < verdict.first for day in self._trained):
            self._current, self._drift_seen = (verdict.first, verdict.last), None
        elif is_next and has_room and found.drift in ("none", "covariate"):
            self._current = first, verdict.last
