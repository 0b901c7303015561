"""Decides when drift calls for retraining."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.extensions.features.monitoring.spec import Monitor
from headwater.state.verdicts import Kind, MonitorVerdict


@dataclass(frozen=True)
class Episode:
    """A run of consecutive periods with drift that calls for retraining."""

    drift: Kind  # the kind of drift in its latest period
    first: date
    last: date
    periods: tuple[date, ...]
    signalled: bool


def current_episode(
    monitor: Monitor, verdicts: Sequence[MonitorVerdict], signalled: Collection[date]
) -> Episode | None:
    """Return the latest run of complete periods that call for retraining, or None if it has ended or is too short.

    A period that waits for labels neither ends a run nor counts in it. A new reference starts a new run.
    """
    run: list[MonitorVerdict] = []
    for verdict in verdicts:
        if verdict.through < verdict.last and verdict is verdicts[-1]:
            break
        if verdict.judgement.drift in monitor.retrain_on:
            run = [*run, verdict] if run and run[-1].reference[0] == verdict.reference[0] else [verdict]
        elif verdict.judgement.decided or not _needs_labels(monitor, verdict):
            run = []
    if len(run) < monitor.retrain_after:
        return None
    periods = tuple(verdict.first for verdict in run)
    is_told = any(day in signalled for day in periods)
    return Episode(run[-1].judgement.drift, run[0].first, run[-1].last, periods, is_told)


def _needs_labels(monitor: Monitor, verdict: MonitorVerdict) -> bool:
    return verdict.judgement.drift == "unknown" or set(monitor.retrain_on) != {"covariate"}
