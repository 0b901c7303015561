"""Re-ranks suspects for a held day, so that those that explain its failed checks come first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from headwater.diagnose.ranking import CONVINCING, WEAK, Suspect
from headwater.diagnose.upstream import Upstream
from headwater.lineage.walk import ColumnNode


@dataclass(frozen=True)
class _Failure:
    node: ColumnNode
    since: date  # the first day of this run of failures
    is_crash: bool


def has_failure(upstream: Upstream, day: date) -> bool:
    """Return whether a check that holds the day failed on the symptom or upstream of it."""
    return any(_failures(upstream, day))


def for_the_hold(upstream: Upstream, suspects: Sequence[Suspect], day: date) -> list[Suspect]:
    """Rank the suspects again, with those first that account for a check that holds the day."""
    if not (failures := list(_failures(upstream, day))):
        return list(suspects)
    behind = [s for s in suspects if any(_accounts_for(upstream, s, failure) for failure in failures)]
    if any(suspect.since == day and suspect.score >= CONVINCING for suspect in behind):
        # An approved day may linger in a window, but it is the day's own change that holds it.
        failing = {(failure.node, failure.since) for failure in failures}
        behind = [
            s
            for s in behind
            if not _was_approved(upstream, s)
            or (
                (s.node, s.since) in failing
                and upstream.signals[s.node.table].derivation.materialization == "source"
            )
        ]
    ranked = []
    for suspect in suspects:
        if suspect in behind:
            ranked.append(suspect)
        elif suspect.since < day:
            ranked.append(replace(suspect, score=min(suspect.score / 2, WEAK)))
        else:
            ranked.append(replace(suspect, score=0.8 * suspect.score))
    return sorted(ranked, key=lambda suspect: -suspect.score)


def _failures(upstream: Upstream, day: date) -> Iterator[_Failure]:
    for node in upstream.inputs:
        signals = upstream.signals[node.table]
        latest = signals.observations[-1]
        if latest.held and latest.held.day == day and any(error.holds for error in latest.errors):
            anomalies = [
                s
                for s in signals.anomalies(node.column)
                if s.finding and s.last == len(signals.observations) - 1
            ]
            if anomalies:
                since = signals.observations[max(anomaly.first for anomaly in anomalies)].day
                yield _Failure(node, since, latest.partition is None)


def _accounts_for(upstream: Upstream, suspect: Suspect, failure: _Failure) -> bool:
    if suspect.node.table == failure.node.table:
        is_same = suspect.node == failure.node or suspect.kind == "code" or suspect.node.column is None
        return suspect.since == failure.since and (is_same or not failure.is_crash)
    if all(node.table != failure.node.table for node in suspect.path.nodes):
        return False
    if suspect.since == failure.since:
        return True
    # An earlier change cannot explain a crash, since the step has built on it. Nor can an approved change
    # explain a failure, unless the symptom's day still reads the approved one.
    lingers = upstream.reach[suspect.node.table] != 0
    return not failure.is_crash and (lingers or not _was_approved(upstream, suspect))


def _was_approved(upstream: Upstream, suspect: Suspect) -> bool:
    first = upstream.signals[suspect.node.table].observations[suspect.anomaly.first]
    return any(error.approved for error in first.errors)
