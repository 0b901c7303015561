"""Takes out of a report what a person may not see."""

from dataclasses import replace

from headwater.access.diagnoses import screen_exposures
from headwater.access.findings import screen_finding, screen_text
from headwater.access.rights import Access
from headwater.api.previews.records import ChangeReport, TableReport
from headwater.project.addresses import public


def screened(access: Access, report: ChangeReport) -> ChangeReport:
    """Return a report without hidden tables, the figures of restricted ones, or the sums of masked columns."""
    tables = tuple(_table(access, table) for table in report.tables if access.sees(table.name))
    differing = {table.name for table in tables if table.differs}
    exposures = screen_exposures(access, (e for e in report.exposures if differing.intersection(e.tables)))
    exposures = tuple(replace(exposure, url=public(exposure.url)) for exposure in exposures)
    unbuilt = tuple(filter(access.sees, report.no_longer_built))
    return replace(report, tables=tables, exposures=exposures, no_longer_built=unbuilt)


def _table(access: Access, table: TableReport) -> TableReport:
    table = replace(
        table,
        because=screen_text(access, table.because),
        findings=tuple(screen_finding(access, finding) for finding in table.findings),
    )
    if not access.grant(table.name).is_whole:
        return replace(table, rows=None, sums=(), remark="the figures need the right to all of its rows")
    if not table.sums:
        return table
    # A column is masked if it is personal under its old name or its new one.
    earlier = {change.column: str(change.before) for change in table.schema if change.kind == "renamed"}
    names = {moved.column: {moved.column, earlier.get(moved.column, moved.column)} for moved in table.sums}
    personal = access.masked(table.name, set[str]().union(*names.values()))
    masked = tuple(column for column, both in names.items() if both & personal)
    return replace(table, sums=tuple(s for s in table.sums if s.column not in masked), masked=masked)
