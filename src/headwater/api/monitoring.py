"""The watch over models."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headwater.api.policies import Policing
from headwater.lake.drafts import Draft, Published
from headwater.project.monitors import load_monitor, load_monitors
from headwater.state import verdicts

if TYPE_CHECKING:
    from headwater.extensions.features.monitoring.reports import MonitorReport


class Monitoring(Policing):
    def monitors(self) -> list[str]:
        return list(load_monitors(self.settings.root))

    def monitor(self, name: str) -> MonitorReport:
        """Judge the periods of monitors/NAME.yml whose predictions or labels have changed, and report on all."""
        from threadpoolctl import threadpool_limits

        from headwater.access.monitors import screen_report
        from headwater.extensions.features.monitoring.watching import watch

        monitor = load_monitor(self.settings.root, name)
        # Its matrices are small, and on a busy machine BLAS's threads spend their time waiting for each other.
        with self._lake.database.locks.hold(f"monitor-{name}"), threadpool_limits(1, "blas"):
            report = watch(Draft(Published(self._lake)), name, monitor, self.settings.timezone, self.progress)
        return screen_report(self._own_access(), monitor, report)

    def claim_retraining(self, report: MonitorReport, sender: str) -> bool:
        """True for one sender in each episode of drift, so that it is signalled once. That sender may ask again."""
        episode = report.episode
        return bool(episode and verdicts.claim(self._lake.database, report.name, episode.periods, sender))
