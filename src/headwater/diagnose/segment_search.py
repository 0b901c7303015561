"""Searches a source's rows for changes in single segments, such as one store.

A wrong unit in one small segment hardly moves the column's profile, but stands out beside the other segments.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

import duckdb
import numpy as np

from headwater.diagnose.causes import Segment
from headwater.diagnose.changes import UNCONVINCING, MeasureChange
from headwater.diagnose.rows import rows_of
from headwater.diagnose.segment_changes import FEWEST_DAYS, SegmentChange, segment_changes
from headwater.diagnose.segment_measures import Tallies, tally
from headwater.diagnose.segments import segment_columns
from headwater.diagnose.signals import Signals
from headwater.diagnose.timelines import Observation
from headwater.lake.store import Lake
from headwater.project.tables import TableKind

MOST_ROWS = 10_000_000
_MOST_COLUMNS = 6
_MATERIAL = 0.05  # a store may close or hold a sale, so its change must move the table's total by this share
_NOTICEABLE = 0.01  # the least effect to report, if nothing downstream uses the segment column
# The highest strength if another day had a similar change; just short of convincing.
_WITH_ONE_PRECEDENT = 1.9


def search_segments(
    lake: Lake, signals: Signals, columns: Sequence[str | None], used: Collection[str]
) -> None:
    """Add the changes in single segments to a daily source's signals. In `columns`, None stands for its rows.

    Where several columns define the same segments, one that is `used` downstream is preferred.
    """
    observations = _readable(signals)
    kinds = {
        name: c.kind
        for observation in observations
        if observation.profile
        for name, c in observation.profile.columns.items()
    }
    numbers = [name for name in columns if name and kinds.get(name) == "number"]
    numbers = numbers if len(numbers) <= _MOST_COLUMNS else []
    if not (followed := [*numbers, *([None] if None in columns else [])]):
        return
    tallies = _tallies(lake, signals, segment_columns(observations, used), numbers)
    # Keep numeric columns only if their values recur day after day, as ids do and quantities do not.
    tallies = [
        t for t in tallies if kinds[t.name] == "text" or np.nansum(t.rows[:, -1]) < np.nansum(t.rows) / 7
    ]
    for column in followed:
        others = [each for each in tallies if each.name != column]
        for found in _best_of_each_day(list(segment_changes(signals, others, column))):
            if found.segment.column in used or found.effect >= _NOTICEABLE:
                signals.add_in_segment(found.change, found.segment)


def follow_segment(lake: Lake, signals: Signals, change: MeasureChange, segment: Segment) -> int:
    """Return the last position of a change in one segment, in a longer timeline than it was found in."""
    column = change.measure.column
    tallies = _tallies(lake, signals, [segment.column], [column] if column else [])
    changes = (found.change for found in segment_changes(signals, tallies, column, segment.value))
    same = (c.last for c in changes if (c.first, c.measure.label) == (change.first, change.measure.label))
    return max(same, default=change.last)


def _readable(signals: Signals) -> list[Observation]:
    """Return the latest days of a daily source that are quick to read, if there are enough to compare."""
    if signals.derivation.kind is not TableKind.DAILY or signals.derivation.materialization != "source":
        return []
    newest = [observation for observation in reversed(signals.observations) if observation.profile]
    sizes = accumulate(observation.partition.rows for observation in newest if observation.partition)
    observations = [
        observation for observation, rows in zip(newest, sizes, strict=True) if rows <= MOST_ROWS
    ][::-1]
    return observations if len(observations) > FEWEST_DAYS else []


def _tallies(lake: Lake, signals: Signals, names: Sequence[str], numbers: Sequence[str]) -> list[Tallies]:
    if names and (observations := _readable(signals)):
        # A column may have been dropped since, or the files expired.
        with lake.connect() as connection, suppress(duckdb.Error):
            return tally(
                connection, rows_of(lake, connection, observations, ()), names, numbers, signals.days
            )
    return []


def _best_of_each_day(changes: Sequence[SegmentChange]) -> Iterator[SegmentChange]:
    """Yield the segment that best explains each day's changes, weakened if other days had similar ones."""
    by_day: dict[int, list[SegmentChange]] = defaultdict(list)
    for found in changes:
        by_day[found.change.first].append(found)
    for day, rivals in sorted(by_day.items()):
        strongest = max(found.change.strength for found in rivals)
        # A fault in a store also shows, more faintly, in its region, and as clearly in each of its tills.
        clear = [found for found in rivals if found.change.strength >= min(strongest / 3, 2)]
        heaviest = max(found.weight for found in clear)
        best = next(found for found in clear if found.weight >= 0.9 * heaviest)
        weights = {f.segment.value: f.weight for f in clear if f.segment.column == best.segment.column}
        if best.weight < sum(weights.values()) / 3:
            continue  # many segments changed, so no one of them is the cause
        least = min(best.change.strength / 2, 3)
        precedents = {
            found.change.first
            for found in changes
            if found.kind == best.kind and found.weight > best.weight / 2 and found.change.strength >= least
        } - {day}
        most = _WITH_ONE_PRECEDENT / len(precedents) ** 0.6 if precedents else np.inf
        if not best.is_clear_fault:
            most = min(most, max(UNCONVINCING, best.change.strength / 2 if best.effect >= _MATERIAL else 0))
        yield replace(best, change=replace(best.change, strength=min(best.change.strength, most)))
