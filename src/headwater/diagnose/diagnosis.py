"""Diagnoses a symptom: finds the upstream changes that could explain it, and ranks them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from headwater.diagnose.causes import Cause
from headwater.diagnose.changes import FEWEST_DAYS
from headwater.diagnose.evidence import compare_segments, to_cause
from headwater.diagnose.holds import for_the_hold, has_failure
from headwater.diagnose.ranking import CONVINCING, WEAK, Suspect, rank
from headwater.diagnose.segment_search import search_segments
from headwater.diagnose.timelines import MeasureTimelines
from headwater.diagnose.upstream import Upstream
from headwater.lake.store import Lake
from headwater.lineage.derivations import is_own
from headwater.lineage.graph import column_named
from headwater.lineage.walk import ColumnNode
from headwater.project.days import describe_days, shift
from headwater.project.errors import UsageError
from headwater.project.intervals import Interval
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY, TableKind
from headwater.state import history, partitions
from headwater.state.findings import REJECTED
from headwater.state.outcomes import Outcome

DAYS = 56
MOST_DAYS = 1000
_MOST_CAUSES, _REPORTED_IN_FULL = 5, 2


@dataclass(frozen=True)
class Diagnosis:
    """The likely causes of a symptom in a table or column on one day, best first."""

    table: str
    column: str | None
    day: date
    held: bool
    compared_from: date
    days_compared: int  # of the table with the longest history
    tables: tuple[str, ...]  # all that were examined
    causes: tuple[Cause, ...]
    too_little_history: bool = False  # if so, finding no cause does not mean that nothing changed


@np.errstate(all="ignore")  # an empty day, or a column of nulls, gives NaN, which no comparison passes
def diagnose(
    lake: Lake, target: str, day: date, release: int | None = None, days: int | None = None
) -> Diagnosis:
    """Return the likely causes of a symptom in `target`, a TABLE[.COLUMN], looking back `days` from `day`."""
    days = DAYS if days is None else days
    if not 0 < days <= MOST_DAYS:
        raise UsageError(f"A diagnosis looks back from 1 to {MOST_DAYS:,} days.")
    timelines = MeasureTimelines(lake, shift(day, -days), day, release)
    table, column = timelines.graph.find(target)
    timelines.start_from(table)
    symptoms = _symptoms(timelines, table, column)
    upstream = Upstream(timelines, symptoms).trace()
    observations = [
        observation for signals in upstream.signals.values() for observation in signals.observations
    ]
    held = next(
        (
            observation.held
            for observation in observations
            if observation.held and observation.held.day == day
        ),
        None,
    )
    own = timelines.of(table)[-1]
    if own.derivation.kind is TableKind.DAILY and own.day != day and not held:
        raise _no_such_day(timelines, table)
    causes = _to_causes(timelines, upstream, _suspects(timelines, upstream))
    if not held and not (causes and causes[0].score >= CONVINCING):
        causes = sorted(
            [*causes, *_restatements(timelines, upstream, causes)], key=lambda cause: -cause.score
        )
    tables = set(upstream.signals)
    if held and not has_failure(upstream, day) and (behind := _behind_the_hold(timelines, held)):
        # The day is held by an unrelated check. Its cause ranks next after any convincing one of the symptom.
        own_faults = [c for c in causes if c.convincing and not c.approvals and own.day == day]
        others = (
            replace(c, score=min(c.score, WEAK), convincing=False) for c in causes if c not in own_faults
        )
        causes = [*own_faults, *_to_causes(timelines, behind, _suspects(timelines, behind)[:1]), *others]
        tables |= behind.signals.keys()
    compared = [s for s in upstream.signals.values() if s.daily] or list(upstream.signals.values())
    history = max(sum(signals.ordinary[:-1]) for signals in compared)
    return Diagnosis(
        table,
        symptoms[0].column if column else None,
        day,
        held is not None,
        timelines.first,
        history,
        tuple(sorted(tables)),
        tuple(causes[:_MOST_CAUSES]),
        history < (FEWEST_DAYS if compared[0].daily else 1),
    )


@np.errstate(all="ignore")
def top_cause(lake: Lake, held: Outcome) -> Cause | None:
    """Return the likeliest cause of a held day's first error, or None if there is none."""
    timelines = MeasureTimelines(lake, shift(held.day, -DAYS), held.day)
    if not (behind := _behind_the_hold(timelines, held)):
        return None
    for suspect in _suspects(timelines, behind)[:1]:
        # A crash with no change behind it would only be named as its own cause.
        crashed = (f.check.table for f in held.findings if f.holds and f.check.name == "build")
        if suspect.kind == "code" or suspect.node.table not in crashed:
            return to_cause(timelines, behind, suspect, with_examples=True)
    return None


def _behind_the_hold(timelines: MeasureTimelines, held: Outcome) -> Upstream | None:
    """Return the lineage upstream of the first check that holds a day."""
    checks = [finding.check for finding in held.findings if finding.holds and finding.check.name != REJECTED]
    for target in checks[0].targets if checks else ():
        # The check may name a column that the table lacks, or a table that was never built.
        with suppress(UsageError):
            table, column = timelines.graph.find(target)
            timelines.start_from(table)
            return Upstream(timelines, _symptoms(timelines, table, column)).trace()
    return None


def _symptoms(timelines: MeasureTimelines, table: str, column: str | None) -> list[ColumnNode]:
    """Return the nodes to trace from: the given column, or else the table's rows and all its columns."""
    if not is_own(table):
        raise UsageError(
            f"{table} is not built by this project, so it has no profiles. Try `headwater lineage`."
        )
    if not (observations := timelines.of(table)):
        raise _no_such_day(timelines, table)
    names = dict.fromkeys(
        name for observation in reversed(observations) for name in observation.derivation.lineage.columns
    )
    if column:
        return [ColumnNode(table, column_named(table, column, names))]
    return [ColumnNode(table), *(ColumnNode(table, name) for name in names if name not in (DAY, *ID_COLUMNS))]


def _no_such_day(timelines: MeasureTimelines, table: str) -> UsageError:
    days = partitions.days(timelines.lake.database, timelines.release, table)
    has = f"It has {describe_days(days)}." if days else "It has never been published."
    return UsageError(f"{table} is neither published nor held for {timelines.day}. {has}")


def _suspects(timelines: MeasureTimelines, upstream: Upstream) -> list[Suspect]:
    """Rank the suspects by their profiles. If the cause or its segment is still open, search the sources' rows."""

    def ranked() -> list[Suspect]:
        return _recent(timelines, for_the_hold(upstream, rank(upstream, timelines.day), timelines.day))

    suspects = _with_segments(timelines, upstream, ranked())
    nodes = upstream.direct_inputs()
    if suspects and (best := suspects[0]).score >= CONVINCING:
        # The segment that moved the mean need not be the one that moved a percentile.
        anomaly = best.anomaly
        is_placed = (
            (anomaly.segment or anomaly.is_broad) and anomaly.change and anomaly.change.measure.depth is None
        )
        if best.kind == "code" or is_placed:
            return suspects
        # A segment that goes missing shows in profiles as a change in the column that names it.
        nodes = [best.node if best.node in nodes else ColumnNode(best.node.table)]
    for table in dict.fromkeys(node.table for node in nodes):
        columns = [node.column for node in nodes if node.table == table]
        search_segments(timelines.lake, upstream.signals[table], columns, upstream.columns_of(table))
    return _with_segments(timelines, upstream, ranked(), suspects)


def _with_segments(
    timelines: MeasureTimelines,
    upstream: Upstream,
    suspects: Sequence[Suspect],
    known: Sequence[Suspect] = (),
) -> list[Suspect]:
    """Return the suspects, with segments found for the first few. Those in `known` are not searched again."""
    segments = {(s.node, s.since): s.anomaly.segment for s in known[:_REPORTED_IN_FULL]}
    found = list(suspects)
    for at, suspect in enumerate(suspects[:_REPORTED_IN_FULL]):
        if suspect.anomaly.change and not suspect.anomaly.segment:
            if (key := (suspect.node, suspect.since)) not in segments:
                segments[key] = compare_segments(
                    timelines.lake, upstream, suspect.node.table, suspect.anomaly.change
                )
            found[at] = replace(suspect, anomaly=replace(suspect.anomaly, segment=segments[key]))
    return found


def _recent(timelines: MeasureTimelines, suspects: Sequence[Suspect]) -> list[Suspect]:
    """Return the best few suspects within the look-back, without those that score under half of the best."""
    recent = [suspect for suspect in suspects if suspect.since >= timelines.first]
    return [suspect for suspect in recent if suspect.score >= recent[0].score / 2][:_MOST_CAUSES]


def _to_causes(timelines: MeasureTimelines, upstream: Upstream, suspects: Sequence[Suspect]) -> list[Cause]:
    return [
        to_cause(timelines, upstream, s, with_examples=at < _REPORTED_IN_FULL)
        for at, s in enumerate(suspects)
    ]


def _restatements(timelines: MeasureTimelines, upstream: Upstream, known: Sequence[Cause]) -> list[Cause]:
    """Return the causes found by comparing the day with the earlier days as they were before a rewrite.

    When a release rewrites all days alike, no day stands out within that release.
    """
    day, database = timelines.day, timelines.lake.database
    rewrites = [
        versions[-1].release
        for table, signals in upstream.signals.items()
        if signals.daily
        and len(versions := partitions.history(database, timelines.release, table, Interval.of(day), 2)) > 1
    ]
    release = max(rewrites, default=0)
    if release < 2 or not history.is_kept(database, release - 1):
        return []
    then, mixed = timelines.at(release - 1, release - 1), timelines.at(timelines.release, release - 1)
    if not all(side.of(node.table) for side in (then, mixed) for node in upstream.symptoms):
        return []
    # Leave out what was already a suspect before the release: the release may have repaired it.
    told = {suspect.node for suspect in rank(Upstream(then, upstream.symptoms).trace(), day)}
    told |= {ColumnNode(cause.table, cause.column) for cause in known}
    against = Upstream(mixed, upstream.symptoms).trace()
    suspects = [s for s in _recent(mixed, rank(against, day)) if s.since == day and s.node not in told]
    found = []
    suspects = _with_segments(mixed, against, [suspect for suspect in suspects if suspect.anomaly.strength])
    for cause in _to_causes(mixed, against, suspects):
        stored = partitions.between(database, timelines.release, cause.table, Interval.through(day))
        since = min((partition.day for partition in stored if partition.release == release), default=day)
        evidence = cause.evidence.replace(" that day", "") + f"; release {release} rewrote the day"
        found.append(replace(cause, since=since, evidence=evidence))
    return found
