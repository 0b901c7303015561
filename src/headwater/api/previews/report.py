"""Makes the report of a branch, or of two releases."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

from headwater.access.rights import Access
from headwater.api.previews.records import Action, ChangeReport, TableReport
from headwater.api.previews.screening import screened
from headwater.api.previews.tables import TableComparer, not_built
from headwater.api.session import Session
from headwater.lake.branches import Branch, BranchContents
from headwater.lake.diff_totals import NO_DIFFERENCE
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.tables import quarantine_name
from headwater.state.findings import Finding
from headwater.state.history import Version


def branch_report(lake: Lake, branch: Branch, contents: BranchContents, access: Access) -> ChangeReport:
    """Return how a branch differs from the release under it, as `access` may see it."""
    a, b = Draft(Published(lake, branch.base)), contents.draft(lake)
    owners, exposures = contents.owners, contents.exposures
    renames = {old: new for old, new in contents.renames.items() if old in a.heads and new in b.heads}
    for old, new in renames.items():  # so that each is compared with what it was
        a.stage(replace(a.heads[old], name=new), a.partitions(old, a.days(old)))
    reports = _compare(a, b, {*contents.reasons, *b.staged} - renames.keys(), contents.reasons)
    for old, new in renames.items():
        same = TableReport(new, Action.KEPT, "", rows=NO_DIFFERENCE)
        reports[new] = replace(reports.get(new, same), action=Action.RENAMED, because=f"it was {old}")
    for name in contents.reasons.keys() - b.staged.keys():
        reports[name] = not_built(name, a.heads.get(name))
    tables = _completed(reports, contents.findings, owners)
    built = {*owners, *map(quarantine_name, owners)}
    unbuilt = tuple(sorted(b.heads.keys() - built))
    report = ChangeReport(
        branch.name, branch.base, None, branch.days, branch.errors, tables, exposures, unbuilt
    )
    return screened(access, report)


def releases_report(session: Session, before: Version, after: Version) -> ChangeReport:
    """Return how all tables differ between two releases. Owners and exposures are the project's present ones."""
    a, b = session.published(before), session.published(after)
    with session.context() as context:
        owners = {name: table.owner for name, table in context.definitions.graph.tables.items()}
        exposures = tuple(context.definitions.outline.exposures)
    reports = _compare(a, b, sorted({*a.heads, *b.heads}), {})
    tables = _completed(reports, (), owners)
    report = ChangeReport(None, a.base.release, b.base.release, (), 0, tables, exposures, ())
    return screened(session.access(), report)


def _compare(a: Draft, b: Draft, names: Iterable[str], reasons: Mapping[str, str]) -> dict[str, TableReport]:
    """Return the reports of those of these tables, and of all views, that the change reaches."""
    inputs = {name: head.view_inputs for name, head in b.heads.items() if head.view_inputs}
    asked = {*names, *inputs}
    order = TopologicalSorter({name: inputs.get(name, ()) for name in sorted(asked)}).static_order()
    with b.lake.connect() as connection:
        comparer = TableComparer(a, b, connection)
        found = (comparer.report(name, reasons.get(name, "")) for name in order if name in asked)
        return {report.name: report for report in found if report}


def _completed(
    reports: Mapping[str, TableReport],
    findings: Iterable[Finding],
    owners: Mapping[str, str],
) -> tuple[TableReport, ...]:
    """Return the reports in the order of `owners`, with their findings and owners. A table that has only findings gets one too."""
    found: dict[str, list[Finding]] = {}
    for finding in findings:
        found.setdefault(finding.check.table, []).append(finding)
    return tuple(
        replace(
            reports.get(name) or TableReport(name, Action.KEPT, "it was only checked", rows=NO_DIFFERENCE),
            findings=tuple(found.get(name, ())),
            owner=owners.get(name, ""),
        )
        for name in dict.fromkeys([*owners, *reports, *found])
        if name in reports or name in found
    )
