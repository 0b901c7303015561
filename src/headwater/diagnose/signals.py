"""Collects the anomalies and code edits in each column of one table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import median_high

from headwater.diagnose import measures
from headwater.diagnose.causes import Segment
from headwater.diagnose.changes import FAINT, MeasureChange, find_changes
from headwater.diagnose.timelines import Moment
from headwater.lineage.derivations import Derivation
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY
from headwater.state.findings import Finding

CLEAR, SURE = 1.0, 2.0
_FAILED_A_GATE, _WAS_WARNED_OF = 3.0, 1.4


@dataclass(frozen=True)
class Spell:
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

    def __init__(self, moments: Sequence[Moment], columns: Collection[str]) -> None:
        self.moments, self.made = moments, moments[-1].made
        self.daily = self.made.has_rows_by_day
        self.is_profiled = sum(moment.profile is not None for moment in moments) > 1
        self._spells: dict[str | None, dict[int, Spell]] = defaultdict(dict)
        if self.is_profiled:
            self._measure(sorted(set(columns) - {DAY, *ID_COLUMNS}))
        self._add_findings()

    def spells(self, column: str | None) -> list[Spell]:
        return list(self._spells[column].values())

    def starting(self, column: str | None, day: date) -> Spell | None:
        """Return the strongest anomaly in a column that starts on `day`, if any."""
        found = (spell for spell in self._spells[column].values() if self.moments[spell.first].day == day)
        return max(found, key=lambda spell: spell.strength, default=None)

    def edits(self, column: str | None) -> Iterator[Spell]:
        """Yield the runs in which a column, or the rows, had new logic. Reverting to older logic starts no run."""
        logic = [_logic(moment.made, column) for moment in self.moments]
        for at in range(1, len(logic)):
            was, now = self.moments[at - 1].made, self.moments[at].made
            if was.code != now.code and logic[at] not in logic[:at]:
                undone = (n for n in range(at, len(logic)) if logic[n] in logic[:at])
                yield Spell(at, next(undone, len(logic)) - 1, 0)

    def add_in_segment(self, change: MeasureChange, segment: Segment) -> None:
        """Add a change in one segment. It replaces a whole-column anomaly that it explains, as it is more precise."""
        spells = self._spells[change.measure.column]
        known = spells.get(change.first, Spell(change.first, change.first, 0))
        if change.strength >= min(known.strength / 2, CLEAR) and _may_explain(change, segment, known):
            last = max(change.last, known.last if known.finding else 0)
            strength = max(change.strength, known.strength)
            spells[change.first] = Spell(change.first, last, strength, change, known.finding, segment)

    def _add(self, changes: Sequence[MeasureChange]) -> None:
        """Add an anomaly for each day on which some of one column's changes start."""
        starts: dict[int, list[MeasureChange]] = defaultdict(list)
        for change in changes:
            starts[change.first].append(change)
        for first, found in sorted(starts.items()):
            best = max(found, key=lambda change: change.strength)
            spells = self._spells[best.measure.column]
            if _goes_on(spells.values(), best) or self._is_calendar(best):
                continue
            told = next(change for change in found if change.strength >= min(best.strength / 2, 2))
            clear = min(best.strength, max(CLEAR, min(best.strength / 3, SURE)))
            last = median_high(change.last for change in found if change.strength >= clear)
            is_broad = any(change.measure.depth == 0.5 and change.strength >= CLEAR for change in found)
            spells[first] = Spell(first, last, best.strength, told, is_broad=is_broad)

    def _measure(self, columns: Sequence[str]) -> None:
        profiles = [moment.profile for moment in self.moments]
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
        return [moment.day for moment in self.moments]

    @property
    def ordinary(self) -> list[bool]:
        """Mark the observations that can be part of a baseline: those that are profiled and not held."""
        return [moment.profile is not None and not moment.held for moment in self.moments]

    def _is_calendar(self, change: MeasureChange) -> bool:
        """Return whether a change is only a new month, in a column with one value a day, such as a month number."""
        name, moments = change.measure.column, self.moments[: change.first + 1]
        if name is None or not self.daily or moments[-1].day.month == moments[-2].day.month:
            return False
        profiles = [m.profile for m in moments if m.profile and name in m.profile.columns]
        return all(profile.rows > 2 and profile.columns[name].distinct == 1 for profile in profiles)

    def _add_small_differences(self, columns: Sequence[str]) -> None:
        """Add a faint anomaly for any difference between two versions of a table that is not daily.

        One changed row of a dimension is too small to measure, but may be joined to half of the facts.
        """
        for at in range(1, len(self.moments)):
            was, now = self.moments[at - 1].profile, self.moments[at].profile
            if not (was and now):
                continue
            for name in columns:
                before, after = was.columns.get(name), now.columns.get(name)
                if before != after and not (after and after.kind == "time"):
                    self._spells[name].setdefault(at, Spell(at, len(self.moments) - 1, FAINT))

    def _add_findings(self) -> None:
        for at, moment in enumerate(self.moments):
            for finding in moment.errors:
                for column in (finding.check.columns if moment.part else []) or (None,):
                    self._add_finding(self._spells[column], at, finding)
            for warning in moment.warnings if self.made.materialization == "source" else ():
                spells = self._spells[next(iter(warning.check.columns), None)]
                if not any(s.first <= at <= s.last and s.strength >= _WAS_WARNED_OF for s in spells.values()):
                    spells[at] = Spell(at, at, _WAS_WARNED_OF, warning=warning)

    def _add_finding(self, spells: dict[int, Spell], at: int, finding: Finding) -> None:
        """Attach a failed check to the anomaly that it continues, or start a new anomaly with it."""
        going = [
            spell
            for spell in spells.values()
            if (spell.finding and spell.finding.check == finding.check and spell.last == at - 1)
            or (spell.first < at <= spell.last and (spell.finding or spell.strength >= SURE))
        ]
        own = spells.get(at, Spell(at, at, 0))
        # A day with a clear step of its own does not continue an earlier anomaly.
        is_new = own.strength >= CLEAR or own.finding or not going
        spell = own if is_new else max(going, key=lambda spell: (bool(spell.finding), spell.strength))
        strength = spell.strength + (0 if spell.finding else _FAILED_A_GATE)
        spells[spell.first] = replace(
            spell, last=max(spell.last, at), strength=strength, finding=spell.finding or finding
        )


def _may_explain(change: MeasureChange, segment: Segment, spell: Spell) -> bool:
    """Whether a change in one segment could be what a whole column shows, or merely falls on the same day."""
    if not (whole := spell.change) or spell.strength < (SURE if whole.measure.column else CLEAR):
        return True
    step, needed = change.after - change.before, abs(whole.after - whole.before) / 3
    if whole.measure.column is None:
        return whole.measure.form == "count" and abs(step) >= needed
    if whole.measure.form == "share":
        return change.measure.label.startswith(whole.measure.label)
    if spell.is_broad and segment.share_of_rows < 0.125:
        return False
    if whole.measure.depth is not None:
        is_large_enough = segment.share_of_rows >= whole.measure.depth / 4 or not whole.is_beyond(1.25)
        return change.measure.sql is not None and is_large_enough
    # A share of zeros or of negative values moves the mean by about that share of itself.
    moved = segment.share_of_rows * abs(step * (whole.before if change.measure.form == "share" else 1))
    return whole.measure.sql is not None and moved >= needed


def _goes_on(spells: Iterable[Spell], change: MeasureChange) -> bool:
    """Return whether a change only continues a recent anomaly, which the baseline has not yet absorbed."""
    recent = (spell for spell in spells if 0 < change.first - spell.first <= 3 and spell.last >= change.first)
    return any(spell.strength >= max(CLEAR, change.strength / 2) for spell in recent)


def _logic(made: Derivation, column: str | None) -> object:
    lineage = made.lineage
    rows = lineage.row_logic or made.code
    return rows if column is None else (rows, lineage.logic.get(column) or made.code)
