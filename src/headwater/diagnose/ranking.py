"""Ranks the suspects: the columns that changed while their own inputs did not.

A job or model gives the same output from the same input. So a change begins either in a delivery, or in a
step whose code for that column was edited. Any other step is named only if nothing upstream explains it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from typing import Literal

from headwater.diagnose.changes import FAINT
from headwater.diagnose.signals import CLEAR, SURE, Anomaly, Signals
from headwater.diagnose.timelines import Observation
from headwater.diagnose.upstream import Path, Upstream
from headwater.lineage.walk import ColumnNode

WORTH_REPORTING, WEAK, CONVINCING = 0.24, 0.45, 0.5
_SETTLED_DAYS = 7  # after this many days, a change that may be real is taken as the new normal
_WINDOW_DAYS = 7  # for about so long, a rolling window grows without any change in its input
_EDITED = 0.25  # what an edit on the very day adds to a change's score


@dataclass(frozen=True)
class Suspect:
    """A column, or a table's rows, where a change may have begun, with a score for how well it fits the symptom."""

    node: ColumnNode
    since: date
    anomaly: Anomaly
    kind: Literal["data", "code"]
    path: Path
    score: float


def rank(upstream: Upstream, day: date) -> list[Suspect]:
    """Return the suspects for a symptom on `day`, best first, and at most one for each column."""
    paths = cache(upstream.paths)
    found = [suspect for node in upstream.inputs for suspect in _suspects(upstream, paths, node, day)]
    origins = [
        s
        for s in found
        if s.kind == "code" or upstream.signals[s.node.table].derivation.materialization == "source"
    ]
    explained = {(node, s.since) for s in origins if s.anomaly.strength for node in s.path.nodes[1:]}
    found = [s for s in found if s in origins or (s.node, s.since) not in explained]
    # When rows go missing or double, every column shifts a little, and none of them is the cause.
    rows = {
        (s.node.table, s.since): s for s in found if s.node.column is None and s.anomaly.strength >= CLEAR
    }
    for at, suspect in enumerate(found):
        whole = rows.get((suspect.node.table, suspect.since)) if suspect.node.column else None
        if whole and _may_follow_rows(suspect.anomaly, whole.anomaly):
            found[at] = replace(suspect, score=min(suspect.score, 0.9 * whole.score))
    best: dict[ColumnNode, Suspect] = {}
    for suspect in sorted(found, key=lambda s: (-s.score, s.since, str(s.node))):
        if suspect.score >= WORTH_REPORTING or (suspect.kind == "code" and suspect.path.weight > 0.4):
            best.setdefault(suspect.node, suspect)
    return list(best.values())


def _suspects(
    upstream: Upstream, paths: Callable[[date], dict[ColumnNode, Path]], node: ColumnNode, day: date
) -> Iterator[Suspect]:
    """Yield a scored suspect for each anomaly or edit in one column that could have reached `day`."""
    signals = upstream.signals[node.table]
    edits = {edit.first: edit for edit in signals.edits(node.column)}
    row_edits = {edit.first for edit in signals.edits(None)} if node.column else set()
    anomalies = {anomaly.first: anomaly for anomaly in signals.anomalies(node.column)}
    for first in sorted({*anomalies, *(edits.keys() - row_edits)}):
        anomaly = anomalies.get(first) or edits[first]
        if first in edits:
            anomaly = replace(anomaly, last=edits[first].last)
        since = signals.observations[first].day
        relevance = _relevance(signals, anomaly, day, upstream.reach[node.table])
        if not relevance or not (path := paths(since).get(node)):
            continue
        score = relevance * path.weight * _evidence(upstream, anomaly, path, since)
        inputs = (source for source in upstream.inputs[node] if source.table != node.table)
        handed_down = max((upstream.strength(source, since) or 0 for source in inputs), default=0)
        if first in edits:
            shows = anomaly.strength >= FAINT or upstream.strength(node, since) is None
            # An edit that reads other columns than before is less likely to be a harmless refactoring.
            was, now = (_inputs(signals.observations[at], node.column) for at in (first - 1, first))
            score += relevance * path.weight * _EDITED * (0.5 + 0.5 * shows + 0.75 * (was != now))
            is_handed_down = handed_down >= max(2 * FAINT, min(anomaly.strength / 3, 2))
            yield Suspect(node, since, anomaly, "code", path, score * (0.5 if is_handed_down else 1))
        elif signals.derivation.materialization == "source":
            is_settled = (day - since).days >= _SETTLED_DAYS and _may_be_real(anomaly)
            yield Suspect(
                node,
                since,
                anomaly,
                "data",
                path,
                min(score, WEAK) if is_settled or anomaly.warning else score,
            )
        elif handed_down < 2 * FAINT and (anomaly.finding or (signals.daily and first >= _WINDOW_DAYS)):
            yield Suspect(node, since, anomaly, "data", path, score * (0.8 if anomaly.finding else 0.45))


def _may_follow_rows(anomaly: Anomaly, rows: Anomaly) -> bool:
    """Return whether a change in the rows could explain a column's anomaly.

    A holiday's fewer rows do not explain a column that is a hundred times off.
    """
    if (change := anomaly.change) and change.measure.is_central and change.is_beyond(8):
        return anomaly.strength < SURE
    return rows.strength >= min(SURE, anomaly.strength / 4)


def _may_be_real(anomaly: Anomaly) -> bool:
    """Return whether an anomaly that failed no check may be a real event, such as a store closing or growing."""
    if anomaly.finding or not (change := anomaly.change):
        return False
    is_level = change.measure.form == "number" and not change.is_beyond(50)
    return change.measure.form == "count" or bool(anomaly.segment and is_level)


def _inputs(observation: Observation, column: str | None) -> set[tuple[str, str]]:
    lineage = observation.derivation.lineage
    return {
        (link.table, link.column) for link in (lineage.columns.get(column, ()) if column else lineage.rows)
    }


def _relevance(signals: Signals, anomaly: Anomaly, day: date, reach: int | None) -> float:
    """Return an anomaly's relevance to the day, from 0 to 1: none if it ended too early, and less if it is old."""
    observations = signals.observations[anomaly.first : anomaly.last + 1]
    if not signals.daily:
        ago = (
            0
            if anomaly.last == len(signals.observations) - 1
            else (day - signals.observations[anomaly.last + 1].day).days + 1
        )
    else:
        # A held day fed nothing but its own staged tables.
        fed = [
            observation.day for observation in observations if not observation.held or observation.day == day
        ]
        if not fed:
            return 0
        ago = (day - fed[-1]).days
    if reach is not None and ago > reach:
        return 0
    return 1 / (1 + ago / (8 if reach is None else 20)) / (1 + max((day - observations[0].day).days, 0) / 50)


def _evidence(upstream: Upstream, anomaly: Anomaly, path: Path, since: date) -> float:
    """Return a score from 0 to 1 for how clear the change is here, and along its path to the symptom."""
    seen = [upstream.strength(node, since) for node in path.nodes[1:]]
    if path.nodes[0].column is None:  # lost rows may show as lost groups, with those that are left as usual
        of_rows = (upstream.strength(ColumnNode(node.table), since) or 0 for node in path.nodes[1:])
        seen = [s if s is None else max(s, rows) for s, rows in zip(seen, of_rows, strict=True)]
    below = [_clarity(strength) for strength in seen if strength is not None]
    own = _clarity(anomaly.strength)
    if upstream.strength(path.nodes[0], since) is None:
        own = 0.8 * max([own, *below])
    if anomaly.segment:
        below = [max(own, clarity) for clarity in below]  # a profile of all segments need not show it
    shown = sum(below) / len(below) if below else own
    if anomaly.change and anomaly.change.measure.harmless < 0:
        shown = max(shown, own / 2)  # a surge of nulls or zeros is a fault, even if a mean hides it
    return 0.65 * own + 0.35 * shown


def _clarity(strength: float) -> float:
    return strength / (strength + 2)
