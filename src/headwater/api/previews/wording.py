"""The phrases that a report has in every form: as text, as Markdown and as a page."""

from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from math import isfinite

from headwater.api.previews.records import ChangeReport, TableReport
from headwater.project.days import describe_days
from headwater.project.phrases import count, some
from headwater.state.findings import Finding

_COLUMNS_NAMED = 8


def headline(report: ChangeReport) -> str:
    if report.branch is None:
        return f"From release {report.before} to {report.after}"
    days = f", for {_spans(report.days)} only" if report.days else ""
    return f"Branch {report.branch}, over release {report.before}{days}"


def summary(report: ChangeReport) -> str:
    if not (report.tables or report.errors):
        return "No table changes."
    differing, rebuilt = len(report.differing), sum(table.rebuilt for table in report.tables)
    tables = f"{count(len(report.tables), 'table')} reached: {rebuilt:,} rebuilt, {differing:,} changed."
    warnings = sum(not finding.holds for finding in report.findings)
    return (
        f"{tables} {count(report.errors, 'error')}, {count(warnings, 'warning')}."
        if report.branch
        else tables
    )


def changes(table: TableReport) -> Iterator[str]:
    """Yield a line for each thing that changed in a table."""
    if rows := table.rows:
        figures = (("added", rows.added), ("removed", rows.removed), ("changed", rows.changed))
        if found := ", ".join(f"{number:,} {what}" for what, number in figures if number):
            yield f"rows: {found}" + (f" (days compared: {_spans(table.days)})" if table.days else "")
    elif table.remark:
        yield f"rows: not compared, since {table.remark}"
    yield from column_changes(table)
    if table.partitions and table.reused:
        yield f"{table.reused:,} of {count(table.partitions + table.reused, 'partition')} kept their files"


def column_changes(table: TableReport) -> Iterator[str]:
    """Yield a line for each change of a table's schema, one for its changed values, and one for each moved sum."""
    for change in table.schema[:_COLUMNS_NAMED]:
        detail = " → ".join(filter(None, (change.before, change.after)))
        yield f"column {change.kind}: {'' if change.kind == 'renamed' else f'{change.column} '}{detail}"
    if rest := table.schema[_COLUMNS_NAMED:]:
        yield f"and {count(len(rest), 'more change')} of columns"
    if table.rows and table.rows.columns:
        yield f"values changed in: {some(table.rows.columns, _COLUMNS_NAMED)}"
    for moved in table.sums[:_COLUMNS_NAMED]:
        before, after = _figures(moved.before, moved.after)
        yield f"sum of {moved.column}: {before} → {after}{_share(moved.before, moved.after)}"
    if rest_of_sums := table.sums[_COLUMNS_NAMED:]:
        yield f"and {count(len(rest_of_sums), 'more sum')}"
    if table.masked:
        yield f"sum of {some(table.masked, _COLUMNS_NAMED)}: masked"


def grouped(findings: Iterable[Finding]) -> list[tuple[Finding, str]]:
    """Return the first finding of each check, with its text, which says on how many more days it recurs."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        said = finding.check, finding.approved, "" if finding.day else finding.message
        groups.setdefault(said, []).append(finding)
    return [
        (first, f"{first}. Also on {count(len(others), 'more day')}" if others else str(first))
        for first, *others in groups.values()
    ]


def unchanged(report: ChangeReport) -> list[tuple[str, list[str]]]:
    """Return the tables that the change reaches and leaves the same, under titles that say what was done."""
    found: dict[str, list[str]] = {}
    for table in (table for table in report.tables if not table.differs):
        title = "Rebuilt, with the same rows" if table.rebuilt else f"Not rebuilt ({table.because})"
        found.setdefault(title, []).append(table.name)
    return list(found.items())


def audience(report: ChangeReport) -> list[tuple[str, list[str]]]:
    """Return the titles and names of all that the change affects besides tables."""
    found = {
        "Exposures": [exposure.name for exposure in report.exposures],
        "Feature views": report.feature_views,
        "Models": report.models,
        "Owners": [f"{owner} ({some(names, 3)})" for owner, names in report.owners.items()],
        "No longer built, and still published": list(report.no_longer_built),
    }
    return [(title, names) for title, names in found.items() if names]


def next_step(report: ChangeReport) -> str:
    if report.branch is None or not (report.tables or report.errors):
        return ""
    if report.errors:
        return f"It cannot be promoted with {count(report.errors, 'error')}."
    return f"To publish it: headwater promote {report.branch}"


def _spans(days: Iterable[date]) -> str:
    return some(describe_days(days).split(", "), 3)


def _figures(*sums: float | Decimal | None) -> list[str]:
    """Return two sums as text. Floats are rounded to cents, unless that hides how they differ."""
    exact = ["none" if value is None else f"{value:,}" for value in sums]
    rounded = [f"{v:,.2f}" if isinstance(v, float) else text for v, text in zip(sums, exact, strict=True)]
    return rounded if len(set(rounded)) > 1 else exact


def _share(before: float | Decimal | None, after: float | Decimal | None) -> str:
    if not before or after is None:
        return ""
    share = (float(after) - float(before)) / abs(float(before))
    return f" ({share:+,.1%})" if isfinite(share) and abs(share) >= 0.001 else ""
