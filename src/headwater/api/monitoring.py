"""Runs a model's drift monitor."""

from threadpoolctl import threadpool_limits

from headwater.api.session import Session
from headwater.extensions.features.monitoring.reports import MonitorReport
from headwater.extensions.features.monitoring.screening import screen_report
from headwater.extensions.features.monitoring.spec import load_monitor
from headwater.extensions.features.monitoring.watching import watch


def run_monitor(session: Session, name: str) -> MonitorReport:
    monitor = load_monitor(session.settings.root, name)
    # The matrices are small, and on a busy machine BLAS's threads spend their time waiting for each other.
    with session.lake.database.locks.hold(f"monitor-{name}"), threadpool_limits(1, "blas"):
        report = watch(session.published(), name, monitor, session.settings.timezone, session.progress)
    return screen_report(session.access(), monitor, report)
