"""Compares the values that were served with what the offline join now gives for the same moments."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property

import pyarrow as pa

from headwater.extensions.features.joining import join
from headwater.extensions.features.online.entries import python_values
from headwater.extensions.features.online.keys import moment
from headwater.extensions.features.online.log import LogLine, fingerprint
from headwater.extensions.features.online.timelines import FeatureTimelines
from headwater.extensions.features.timelines import View
from headwater.extensions.features.views import published_views
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.state import history, releases
from headwater.state.releases import ReleaseKind

_AT = "_asked_at"


class Reason(StrEnum):
    """Why a served value differs from the offline one."""

    PROVISIONAL = "provisional"  # it was served from pushed rows that no gate had seen, which is no fault
    BEHIND = "behind"  # a newer release had been published, and the store did not have it yet
    LATE = "late"  # a row arrived afterwards, and the join takes it as known by then
    REPAIRED = "repaired"  # the row that was served has since been changed or removed
    ROLLED_BACK = "rolled back"
    REDEFINED = "redefined"  # the view's entity, times or TTL, or the feature's type, has changed
    UNEXPLAINED = "unexplained"  # the release that it was served from gives another value


@dataclass(frozen=True)
class Example:
    """One lookup whose served value differs from the offline one."""

    at: datetime
    release: int
    served: object
    offline: object


@dataclass(frozen=True)
class FeatureSkew:
    """How often one feature's served values differ from the offline ones, and why."""

    view: str
    feature: str
    compared: int
    differing: int
    reasons: dict[Reason, int]  # commonest first
    example: Example | None  # the latest. None for a personal column.


@dataclass(frozen=True)
class Skew:
    """The training-serving skew of each feature, over the logged lookups."""

    release: int
    lookups: int
    features: tuple[FeatureSkew, ...]
    skipped: int  # lookups in views that are gone, or whose entity is now another

    @property
    def worst(self) -> float:
        """The largest share of one feature's values that differ, leaving out those that were served as provisional."""
        faults = ((f.differing - f.reasons.get(Reason.PROVISIONAL, 0)) / f.compared for f in self.features)
        return max(faults, default=0)


def measure(lake: Lake, timezone: str, lines: Iterable[LogLine]) -> Skew:
    latest, by_view, skipped = Draft(Published(lake)), defaultdict(list), 0
    views = published_views(latest, timezone)
    for line in lines:
        if line.view in views and line.entity == list(views[line.view].entity):
            by_view[line.view].append(line)
        else:
            skipped += 1
    found = (_Comparison(latest, views[name], own).features() for name, own in sorted(by_view.items()))
    features = tuple(feature for some in found for feature in some)
    return Skew(latest.base.release, sum(map(len, by_view.values())), features, skipped)


class _Comparison:
    """Compares one view's logged lookups with the offline join, and finds the reason for each difference."""

    def __init__(self, latest: Draft, view: View, lines: Sequence[LogLine]) -> None:
        self._latest, self._lake, self._view, self._lines = latest, latest.lake, view, lines

    @cached_property
    def _offline(self) -> list[dict[str, object]]:
        return _joined(self._latest, self._view, self._lines)

    @cached_property
    def _differing(self) -> dict[int, list[str]]:
        """The features whose served value differs from the offline one, by the line's position."""
        return {n: d for n, line in enumerate(self._lines) if (d := _unlike(line, self._offline[n]))}

    def features(self) -> Iterable[FeatureSkew]:
        reasons = self._reasons() if self._differing else {}
        for name in self._view.features:
            if compared := sum(name in line.values for line in self._lines):
                own = [n for n, names in self._differing.items() if name in names]
                counts = dict(Counter(reasons[n, name] for n in own).most_common())
                example = self._example(own[-1], name) if own else None
                yield FeatureSkew(self._view.name, name, compared, len(own), counts, example)

    def _example(self, n: int, name: str) -> Example | None:
        line = self._lines[n]
        if name in line.private:
            return None
        return Example(moment(line.at), line.release, line.values[name], self._offline[n][name])

    def _reasons(self) -> dict[tuple[int, str], Reason]:
        log = releases.after(self._lake.database, min(self._lines[n].release for n in self._differing))
        groups = defaultdict(list)
        for n in self._differing:
            line = self._lines[n]
            served_at = moment(line.served_at)
            due = (r.number for r in reversed(log) if r.number > line.release and r.published_at <= served_at)
            groups[line.release, next(due, line.release)].append(n)
        standing, found = self._standing(), {}
        for (release, due_release), numbers in groups.items():
            lines = [self._lines[n] for n in numbers]
            then, served_from = self._in_release(release, lines)
            newer = self._in_release(due_release, lines)[1] if due_release > release else served_from
            rolled_back = any(
                r.kind is ReleaseKind.ROLLBACK and r.number > release and (r.restores or 0) < release
                for r in log
            )
            for n, line, was, could_be in zip(numbers, lines, served_from, newer, strict=True):
                for name in self._differing[n]:
                    if line.provisional:
                        reason = Reason.PROVISIONAL
                    elif name in _unlike(line, was):
                        reason = Reason.UNEXPLAINED
                    elif due_release > release and (not could_be or name in _unlike(line, could_be)):
                        reason = Reason.BEHIND
                    elif then and _shape(then, name) != _shape(self._view, name):
                        reason = Reason.REDEFINED
                    elif n in standing:
                        reason = Reason.LATE
                    else:
                        reason = Reason.ROLLED_BACK if rolled_back else Reason.REPAIRED
                    found[n, name] = reason
        return found

    def _in_release(
        self, number: int, lines: Sequence[LogLine]
    ) -> tuple[View | None, list[dict[str, object]]]:
        """Return the view and the offline values in an earlier release, or None and empty rows if it has expired."""
        draft = Draft(Published(self._lake, number))
        view = published_views(draft, self._view.timezone).get(self._view.name)
        if view is None or not history.is_kept(self._lake.database, number):
            return None, [{} for _ in lines]
        return view, _joined(draft, view, lines)

    def _standing(self) -> set[int]:
        """Return the differing lines whose served row is still in the view, or that were served no row."""
        names, asked = list(self._view.features), defaultdict(list)
        for n in self._differing:
            asked[self._lines[n].key, self._lines[n].event].append(n)
        found = {n for n in self._differing if self._lines[n].event is None}
        with self._lake.connect() as connection:
            timelines = FeatureTimelines(connection, self._view)
            rows, wanted = timelines.all_rows(self._latest), {key for key, _ in asked}
            keys = [key for key in timelines.entities(rows) if fingerprint(key) in wanted]
            for key, event, values in timelines.rows(timelines.only(rows, keys)):
                for n in asked.get((fingerprint(key), fingerprint(event)), ()):
                    if not _unlike(self._lines[n], dict(zip(names, values, strict=True))):
                        found.add(n)
        return found


def _shape(view: View, feature: str) -> object:
    return view.spec.entity, view.spec.times, view.spec.ttl, view.features.get(feature)


def _joined(draft: Draft, view: View, lines: Sequence[LogLine]) -> list[dict[str, object]]:
    """Return the offline values for each line.

    The log has only digests of keys, so the keys are found in the view. A key that is not there matches nothing.
    """
    with draft.lake.connect() as connection:
        timelines = FeatureTimelines(connection, view)
        places = {fingerprint(k): at for k, at in timelines.entities(timelines.all_rows(draft)).items()}
        requests = timelines.entity_table([places.get(line.key) for line in lines])
    moments = pa.array([line.at for line in lines], pa.timestamp("us", "UTC"))
    joined = join(draft, [view], requests.append_column(_AT, moments), _AT)
    rows = zip(*map(python_values, joined.columns[requests.num_columns + 1 :]), strict=True)
    return [dict(zip(view.features, values, strict=True)) for values in rows]


def _unlike(line: LogLine, row: dict[str, object]) -> list[str]:
    """Return the features whose served value differs from that in `row`."""
    return [
        name
        for name, served in line.values.items()
        if name in row and repr(served) != repr(fingerprint(row[name]) if name in line.private else row[name])
    ]
