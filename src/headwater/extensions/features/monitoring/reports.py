"""The report of a monitor's stored verdicts."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from headwater.extensions.features.monitoring.episodes import Episode, current_episode
from headwater.extensions.features.monitoring.spec import Monitor
from headwater.state import verdicts
from headwater.state.database import Database
from headwater.state.verdicts import MonitorVerdict, Shift


@dataclass(frozen=True)
class MonitorReport:
    """A monitor's verdict on each period, and the drift episode that now calls for retraining, if any."""

    name: str
    model: str | None
    periods: tuple[MonitorVerdict, ...]
    episode: Episode | None  # the drift that now calls for retraining
    note: str = ""  # why there are no periods
    judged: int = 0  # how many periods were judged in this run


def stored_report(database: Database, name: str, monitor: Monitor) -> MonitorReport:
    # Verdicts on other tables or columns would be screened by the wrong policies.
    periods = [found for found in verdicts.stored(database, name) if found.subject == monitor.subject]
    episode = current_episode(monitor, periods, verdicts.signalled(database, name))
    return MonitorReport(name, monitor.model, tuple(periods), episode)


def without(report: MonitorReport, monitor: Monitor, masked: Collection[str]) -> MonitorReport:
    """Return the report without any figure about the `masked` columns."""
    closed = {name.lower() for name in masked}
    no_label = monitor.label.lower() in closed

    def shift(found: Shift | None) -> Shift | None:
        return replace(found, feature=None) if found and (found.feature or "").lower() in closed else found

    def period(verdict: MonitorVerdict) -> MonitorVerdict:
        found = verdict.judgement
        found = replace(
            found,
            inputs=shift(found.inputs),
            outcome=None if no_label else found.outcome,
            relation=None if no_label else shift(found.relation),
            features=tuple(one for one in found.features if one.feature.lower() not in closed),
        )
        if no_label or monitor.prediction.lower() in closed:
            verdict = replace(verdict, metrics={}, reference_metrics={})
        return replace(verdict, judgement=found, files="", content="")

    return replace(report, periods=tuple(map(period, report.periods)))
