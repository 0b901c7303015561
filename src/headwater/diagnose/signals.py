"""Collects the anomalies and code edits in each column of one table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import median_high
from typing import Self

from headwater.diagnose import measures
from headwater.diagnose.causes import Segment
from headwater.diagnose.changes import FAINT, MeasureChange, find_changes
from headwater.diagnose.timelines import Observation
from headwater.lineage.derivations import Derivation
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY
from headwater.state.findings import Finding

CLEAR, SURE = 1.0, 2.0
_FAILED_A_GATE, _WAS_WARNED_OF = 3.0, 1.4


@dataclass(frozen=True)
class Anomaly:
    """A run of observations in which a column, or the table's rows, differed from before."""

    first: int
    last: int
    strength: float
    change: MeasureChange | None = None  # the one to report
    finding: Finding | None = None
    segment: Segment | None = None  # set if it was found in a single segment
    is_broad: bool = False  # the median moved too, so no small segment is behind it
    warning: Finding | None = None  # if only a learned check noticed it


class Signals:
    """The anomalies and code edits in a table's timeline, by column. The column None stands for its rows."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        self.observations, self.derivation = observations, observations[-1].derivation
        self.daily = self.derivation.has_rows_by_day
        self.is_profiled = sum(observation.profile is not None for observation in observations) > 1
        self._anomalies: dict[str | None, dict[int, Anomaly]] = defaultdict(dict)

    def detect(self, columns: Collection[str]) -> Self:
        """Find the anomalies in the rows and in these columns, from the profiles and the failed checks."""
        if self.is_profiled:
            self._measure(sorted(set(columns) - {DAY, *ID_COLUMNS}))
        self._add_findings()
        return self

    def anomalies(self, column: str | None) -> list[Anomaly]:
        return list(self._anomalies[column].values())

    def starting(self, column: str | None, day: date) -> Anomaly | None:
        """Return the strongest anomaly in a column that starts on `day`, if any."""
        found = (
            anomaly
            for anomaly in self._anomalies[column].values()
            if self.observations[anomaly.first].day == day
        )
        return max(found, key=lambda anomaly: anomaly.strength, default=None)

    def edits(self, column: str | None) -> Iterator[Anomaly]:
        """Yield the runs in which a column, or the rows, had new logic. Reverting to older logic starts no run."""
        logic = [_logic(observation.derivation, column) for observation in self.observations]
        for at in range(1, len(logic)):
            was, now = self.observations[at - 1].derivation, self.observations[at].derivation
            if was.code != now.code and logic[at] not in logic[:at]:
                undone = (n for n in range(at, len(logic)) if logic[n] in logic[:at])
                yield Anomaly(at, next(undone, len(logic)) - 1, 0)

    def add_in_segment(self, change: MeasureChange, segment: Segment) -> None:
        """Add a change in one segment. It replaces a whole-column anomaly that it explains, as it is more precise."""
        anomalies = self._anomalies[change.measure.column]
        known = anomalies.get(change.first, Anomaly(change.first, change.first, 0))
        if change.strength >= min(known.strength / 2, CLEAR) and _may_explain(change, segment, known):
            last = max(change.last, known.last if known.finding else 0)
            strength = max(change.strength, known.strength)
            anomalies[change.first] = Anomaly(change.first, last, strength, change, known.finding, segment)

    def _add(self, changes: Sequence[MeasureChange]) -> None:
        """Add an anomaly for each day on which some of one column's changes start."""
        starts: dict[int, list[MeasureChange]] = defaultdict(list)
        for change in changes:
            starts[change.first].append(change)
        for first, found in sorted(starts.items()):
            best = max(found, key=lambda change: change.strength)
            anomalies = self._anomalies[best.measure.column]
            if _goes_on(anomalies.values(), best) or self._is_calendar(best):
                continue
            told = next(change for change in found if change.strength >= min(best.strength / 2, 2))
            clear = min(best.strength, max(CLEAR, min(best.strength / 3, SURE)))
            last = median_high(change.last for change in found if change.strength >= clear)
            is_broad = any(change.measure.depth == 0.5 and change.strength >= CLEAR for change in found)
            anomalies[first] = Anomaly(first, last, best.strength, told, is_broad=is_broad)

    def _measure(self, columns: Sequence[str]) -> None:
        profiles = [observation.profile for observation in self.observations]
        taken = list(measures.of_rows(profiles, daily=self.daily))
        for name in columns:
            taken += measures.of_column(profiles, name, daily=self.daily)
        by_column: dict[str | None, list[MeasureChange]] = defaultdict(list)
        for change in find_changes(taken, self.days, self.ordinary, daily=self.daily):
            by_column[change.measure.column].append(change)
        for changes in by_column.values():
            self._add(changes)
        if not self.daily:
            self._add_small_differences(columns)

    @property
    def days(self) -> list[date]:
        return [observation.day for observation in self.observations]

    @property
    def ordinary(self) -> list[bool]:
        """Mark the observations that can be part of a baseline: those that are profiled and not held."""
        return [observation.profile is not None and not observation.held for observation in self.observations]

    def _is_calendar(self, change: MeasureChange) -> bool:
        """Return whether a change is only a new month, in a column with one value a day, such as a month number."""
        name, observations = change.measure.column, self.observations[: change.first + 1]
        if name is None or not self.daily or observations[-1].day.month == observations[-2].day.month:
            return False
        profiles = [m.profile for m in observations if m.profile and name in m.profile.columns]
        return all(profile.rows > 2 and profile.columns[name].distinct == 1 for profile in profiles)

    def _add_small_differences(self, columns: Sequence[str]) -> None:
        """Add a faint anomaly for any difference between two versions of a table that is not daily.

        One changed row of a dimension is too small to measure, but may be joined to half of the facts.
        """
        for at in range(1, len(self.observations)):
            was, now = self.observations[at - 1].profile, self.observations[at].profile
            if not (was and now):
                continue
            for name in columns:
                before, after = was.columns.get(name), now.columns.get(name)
                if before != after and not (after and after.kind == "time"):
                    self._anomalies[name].setdefault(at, Anomaly(at, len(self.observations) - 1, FAINT))

    def _add_findings(self) -> None:
        for at, observation in enumerate(self.observations):
            for finding in observation.errors:
                for column in (finding.check.columns if observation.partition else []) or (None,):
                    self._add_finding(self._anomalies[column], at, finding)
            for warning in observation.warnings if self.derivation.materialization == "source" else ():
                anomalies = self._anomalies[next(iter(warning.check.columns), None)]
                if not any(
                    s.first <= at <= s.last and s.strength >= _WAS_WARNED_OF for s in anomalies.values()
                ):
                    anomalies[at] = Anomaly(at, at, _WAS_WARNED_OF, warning=warning)

    def _add_finding(self, anomalies: dict[int, Anomaly], at: int, finding: Finding) -> None:
        """Attach a failed check to the anomaly that it continues, or start a new anomaly with it."""
        going = [
            anomaly
            for anomaly in anomalies.values()
            if (anomaly.finding and anomaly.finding.check == finding.check and anomaly.last == at - 1)
            or (anomaly.first < at <= anomaly.last and (anomaly.finding or anomaly.strength >= SURE))
        ]
        own = anomalies.get(at, Anomaly(at, at, 0))
        # A day with a clear step of its own does not continue an earlier anomaly.
        is_new = own.strength >= CLEAR or own.finding or not going
        anomaly = own if is_new else max(going, key=lambda anomaly: (bool(anomaly.finding), anomaly.strength))
        strength = anomaly.strength + (0 if anomaly.finding else _FAILED_A_GATE)
        anomalies[anomaly.first] = replace(
            anomaly, last=max(anomaly.last, at), strength=strength, finding=anomaly.finding or finding
        )


def _may_explain(change: MeasureChange, segment: Segment, anomaly: Anomaly) -> bool:
    """Return whether a change in one segment could be what a whole column shows, or merely falls on the same day."""
    if not (whole := anomaly.change) or anomaly.strength < (SURE if whole.measure.column else CLEAR):
        return True
    step, needed = change.after - change.before, abs(whole.after - whole.before) / 3
    if whole.measure.column is None:
        return whole.measure.form == "count" and abs(step) >= needed
    if whole.measure.form == "share":
        return change.measure.label.startswith(whole.measure.label)
    if anomaly.is_broad and segment.share_of_rows < 0.125:
        return False
    if whole.measure.depth is not None:
        is_large_enough = segment.share_of_rows >= whole.measure.depth / 4 or not whole.is_beyond(1.25)
        return change.measure.sql is not None and is_large_enough
    # A share of zeros or of negative values moves the mean by about that share of itself.
    moved = segment.share_of_rows * abs(step * (whole.before if change.measure.form == "share" else 1))
    return whole.measure.sql is not None and moved >= needed


def _goes_on(anomalies: Iterable[Anomaly], change: MeasureChange) -> bool:
    """Return whether a change only continues a recent anomaly, which the baseline has not yet absorbed."""
    recent = (
        anomaly
        for anomaly in anomalies
        if 0 < change.first - anomaly.first <= 3 and anomaly.last >= change.first
    )
    return any(anomaly.strength >= max(CLEAR, change.strength / 2) for anomaly in recent)


def _logic(derivation: Derivation, column: str | None) -> object:
    lineage = derivation.lineage
    rows = lineage.row_logic or derivation.code
    return rows if column is None else (rows, lineage.logic.get(column) or derivation.code)
