"""Applies access policies to a monitor's report."""

from headwater.access.rights import Access
from headwater.extensions.features.monitoring.reports import MonitorReport, without
from headwater.extensions.features.monitoring.spec import Monitor


def screen_report(access: Access, monitor: Monitor, report: MonitorReport) -> MonitorReport:
    """Return the report without masked columns. Raises Refused unless all rows of its tables may be seen."""
    access.must_see_whole(monitor.tables, "Monitoring")
    masked = {name for table, names in monitor.columns.items() for name in access.masked(table, names)}
    return without(report, monitor, masked)
