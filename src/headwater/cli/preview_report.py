"""The report of a change, and a preview's plan, as text and as JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from math import ceil
from typing import Any

from headwater.api.previews.estimate import PreviewPlan
from headwater.api.previews.records import ChangeReport, TableReport
from headwater.api.previews.wording import audience, changes, grouped, headline, next_step, summary, unchanged
from headwater.cli.repair_report import plan_table
from headwater.cli.reports import finding_document
from headwater.cli.terminal import printable, style
from headwater.project.phrases import count, some

_NAMED, _FINDINGS_SHOWN = 12, 20


def preview_plan_lines(plan: PreviewPlan) -> Iterator[str]:
    if not plan.tables:
        yield "Nothing to build: production has the project's present code."
        return
    yield from plan_table(plan.tables)
    seconds = plan.estimated_seconds
    time = f"{ceil(seconds)} s" if seconds < 90 else f"{seconds / 60:,.0f} minutes"
    yield f"Rough estimate: {time}, for {count(len(plan.tables), 'table')} with {count(plan.rows, 'row')}."
    yield "A table whose inputs come out the same is not rebuilt. --date, or --from and --to, gives a quick look."


def report_lines(report: ChangeReport) -> Iterator[str]:
    yield style(printable(headline(report)), bold=True)
    yield summary(report)
    for table in report.differing:
        yield ""
        yield f"{style(printable(table.name), bold=True)}  {table.action}: {printable(table.because)}"
        yield from (f"  {printable(line)}" for line in changes(table))
    yield from _paragraph(_lists(unchanged(report)))
    yield from _paragraph(_finding_lines(report))
    yield from _paragraph(_lists(audience(report)))
    yield from _paragraph(filter(None, [next_step(report)]))


def report_document(report: ChangeReport) -> dict[str, Any]:
    return {
        "branch": report.branch,
        "before": report.before,
        "after": report.after,
        "days": report.days or None,
        "errors": report.errors,
        "tables": [_table_document(table) for table in report.tables],
        "exposures": report.exposures,
        "owners": report.owners,
        "feature_views": report.feature_views,
        "models": report.models,
        "no_longer_built": report.no_longer_built,
    }


def _table_document(table: TableReport) -> dict[str, Any]:
    rows = table.rows
    values = [
        {"kind": "changed", "column": name, "rows": number}
        for name, number in (rows.columns.items() if rows else ())
    ]
    return {
        "name": table.name,
        "rebuilt": table.rebuilt,
        "because": table.because,
        "action": table.action,
        "view": table.is_view,
        "partitions": {"built": table.partitions, "reused": table.reused},
        "days": table.days,
        "key": table.key,
        "rows": rows and {"added": rows.added, "removed": rows.removed, "changed": rows.changed},
        "remark": table.remark or None,
        "columns": [*map(asdict, table.schema), *values],
        "sums": [asdict(moved) for moved in table.sums],
        "masked": table.masked,
        "findings": [{**finding_document(finding, []), "day": finding.day} for finding in table.findings],
        "owner": table.owner or None,
    }


def _finding_lines(report: ChangeReport) -> Iterator[str]:
    groups = grouped(report.findings)
    for finding, text in groups[:_FINDINGS_SHOWN]:
        label = "error" if finding.holds else "approved" if finding.approved else "warning"
        yield f"{style(label, fg='red' if finding.holds else 'yellow')} {printable(text)}"
        yield from (f"  {line}" for line in printable(finding.detail).splitlines())
    if rest := groups[_FINDINGS_SHOWN:]:
        yield f"And {count(len(rest), 'more check')}, which --json lists."


def _paragraph(lines: Iterable[str]) -> list[str]:
    found = list(lines)
    return ["", *found] if found else []


def _lists(lists: Iterable[tuple[str, list[str]]]) -> list[str]:
    return [f"{title}: {printable(some(names, _NAMED))}" for title, names in lists]
