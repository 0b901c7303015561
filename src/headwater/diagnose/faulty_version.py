"""Works out which version of some days has a reported fault: a held, published or replaced one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import sqlalchemy as sa

from headwater.diagnose.signals import SURE, Signals
from headwater.diagnose.timelines import MeasureTimelines, Observation
from headwater.lake.store import Lake
from headwater.project.days import as_of, shift
from headwater.project.intervals import Interval
from headwater.project.tables import TableKind
from headwater.state import history, partitions, releases, schema
from headwater.state.runs import Run

_DAYS_BEFORE, _REWRITES_SEARCHED = 56, 20


@dataclass(frozen=True)
class FaultyVersion:
    """The version of some days that has a fault."""

    release: int  # the last that may show the fault
    held: tuple[date, ...] = ()  # the days whose fault is in a version that was never published
    mended_in: int | None = None


@np.errstate(all="ignore")
def faulty_version(lake: Lake, table: str, column: str | None, days: Sequence[date]) -> FaultyVersion:
    """Return the version of these days that has the fault.

    It is the published one, unless that looks normal and another version is held or has been repaired.
    """
    latest = releases.latest_number(lake.database)

    def observations(release: int | None) -> list[Observation]:
        return MeasureTimelines(lake, shift(days[0], -_DAYS_BEFORE), days[-1], release).of(table)

    held, rewrite = _held_days(lake, table, days), _last_rewrite(lake, latest, table, days)
    if not (held or rewrite):
        return FaultyVersion(latest)
    off = _days_off(observations(latest), column, days)
    if off or held or not rewrite:
        return FaultyVersion(latest, tuple(day for day in held if day not in off))
    if _is_repair(lake, rewrite) or _days_off(observations(rewrite - 1), column, days):
        return FaultyVersion(rewrite - 1, mended_in=rewrite)
    return FaultyVersion(latest)


def _held_days(lake: Lake, table: str, days: Sequence[date]) -> list[date]:
    """Return the held days on which the table failed, or on which it differs from the published version."""
    timelines = MeasureTimelines(lake, days[0], days[-1])
    stored = partitions.between(lake.database, timelines.release, table, Interval.spanning(days))
    published = {partition.day: partition.profile or partition.version for partition in stored}
    found = []
    for outcome in timelines.held(
        {derivation.pipeline for derivation in timelines.graph.attempts(table, Interval.spanning(days))}
    ):
        staged = [p.profile or p.version for p in outcome.staged if (p.table, p.day) == (table, outcome.day)]
        failed = any(finding.holds and finding.check.table == table for finding in outcome.findings)
        if staged != [published.get(outcome.day)] and (staged or failed):
            found.append(outcome.day)
    return found


def _last_rewrite(lake: Lake, latest: int, table: str, days: Sequence[date]) -> int | None:
    """Return the last release that changed these days after they were published."""
    database, rows = lake.database, schema.table_days.c
    if not (head := partitions.heads(database, latest, [table]).get(table)):
        return None
    is_daily, own = head.kind is TableKind.DAILY, partitions.days(database, latest, table)
    first, last = ((day if is_daily else as_of(own, day) or day) for day in (days[0], days[-1]))

    def contents(release: int) -> set[tuple[date, str, str]]:
        stored = partitions.between(database, release, table, Interval.between(first, last))
        return {
            (p.day, p.profile, "") if is_daily and p.profile else (p.day, p.content, p.code) for p in stored
        }

    ends = sa.select(rows.until).where(
        rows.name == table, rows.day.between(first, last), rows.until <= latest
    )
    for (end,) in database.rows(ends.distinct().order_by(rows.until.desc()).limit(_REWRITES_SEARCHED)):
        if history.is_kept(database, end - 1) and contents(end - 1) - contents(end):
            return int(end)
    return None


def _is_repair(lake: Lake, number: int) -> bool:
    release = releases.numbered(lake.database, [number])[number]
    runs = lake.database.records(Run, sa.select(schema.runs.c.body).where(schema.runs.c.id == release.run_id))
    return release.kind is releases.ReleaseKind.ROLLBACK or any(run.repairs for run in runs)


def _days_off(observations: Sequence[Observation], column: str | None, days: Collection[date]) -> set[date]:
    """Return those of `days` that failed a check, or clearly differ from the days before."""
    if not observations:
        return set()
    names = [column] if column else list(observations[-1].derivation.lineage.columns)
    signals = Signals(observations).detect(names)
    anomalies = (
        anomaly for name in (None, *names) for anomaly in signals.anomalies(name) if anomaly.strength >= SURE
    )
    return {
        observation.day
        for anomaly in anomalies
        for observation in observations[anomaly.first : anomaly.last + 1]
    } & set(days)
