"""Finds the debt that gates reported: on held days, and on recent days that were published anyway.

A finding's own message is never repeated, since a learned check's may quote a value.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime

from headwater.execute.status import PipelineStatus
from headwater.extensions.debt.items import DebtItem, item, run_command, some_days
from headwater.lake.drafts import Draft
from headwater.plan.definitions import Definitions
from headwater.project.columns import header_key, spellings
from headwater.project.days import shift
from headwater.project.intervals import Interval
from headwater.project.phrases import count, some
from headwater.project.tables import REASON, quarantine_name
from headwater.state import day_states
from headwater.state.findings import Finding

RECENT_DAYS = 30  # up to a pipeline's last published day
_EVER = (datetime.fromtimestamp(0, UTC), datetime(9999, 1, 1, tzinfo=UTC))


def findings_debt(definitions: Definitions, draft: Draft, status: PipelineStatus) -> Iterator[DebtItem]:
    held = (replace(f, day=outcome.day) for outcome in status.held for f in outcome.findings if f.holds)
    for table, found in _by_table(held):
        action = f"See why, then fix or approve: `headwater status {status.name} --date {max(_days(found))}`"
        yield item(table, "held_days", f"Holds {some_days(_days(found))}, by {_checks(found)}", action)
    if not status.published:
        return
    last = status.published[-1]
    first = shift(last, 1 - RECENT_DAYS)
    for table, found in _by_table(_standing(draft, status.name, first, last)):
        yield from _published(definitions, status.name, table, found)
    for table in definitions.graph.members(status.name):
        if (name := quarantine_name(table)) in draft.heads and (
            rows := sum(partition.rows for partition in draft.read(name, Interval.between(first, last)))
        ):
            action = f'See why: `headwater sql "select {REASON}, count(*) from {name} group by all"`'
            yield item(table, "quarantined_rows", f"Has {count(rows, 'recent row')} in quarantine", action)


def _standing(draft: Draft, pipeline: str, first: date, last: date) -> Iterator[Finding]:
    """Yield the findings of published days. A finding stands until its partition is built again."""
    for attempt in day_states.during(draft.lake.database, pipeline, first, last, *_EVER):
        day = attempt.outcome.day
        for finding in attempt.outcome.findings:
            partitions = draft.read(finding.check.table, Interval.of(day))
            if attempt.release and partitions and partitions[0].release <= attempt.release:
                yield replace(finding, day=day)


def _published(
    definitions: Definitions, pipeline: str, table: str, found: list[Finding]
) -> Iterator[DebtItem]:
    unknown = [finding for finding in found if finding.check.name == "unknown_column"]
    if source := definitions.sources.get(table):
        known = spellings(source.contract.columns)
        titles = [t for f in unknown if header_key(t := f.check.column or "") not in known]
        if titles := list(dict.fromkeys(titles)):
            message = (
                f"Is delivered with {count(len(titles), 'column')} that its contract lacks: {some(titles)}"
            )
            action = f"Add each to {source.table.file}, then {run_command(pipeline, _days(unknown))}"
            yield item(table, "unknown_columns", message, action)
    # Rows that went to quarantine are counted there.
    rest = [f for f in found if f not in unknown and quarantine_name(table) not in f.remark]
    if approved := [finding for finding in rest if finding.approved]:
        days = _days(approved)
        action = f"Once the data or the check is corrected: {run_command(pipeline, days)}"
        message = f"Failed {_checks(approved)} on {some_days(days)}, and was approved"
        yield item(table, "approved", message, action)
    if warnings := [finding for finding in rest if not finding.approved]:
        days = _days(warnings)
        action = f"Find the cause, or tune the check: `headwater diagnose {table} --date {max(days)}`"
        yield item(table, "warnings", f"Has warnings on {some_days(days)}, from {_checks(warnings)}", action)


def _by_table(findings: Iterable[Finding]) -> Iterable[tuple[str, list[Finding]]]:
    grouped = defaultdict(list)
    for finding in findings:
        grouped[finding.check.table].append(finding)
    return grouped.items()


def _days(findings: Iterable[Finding]) -> set[date]:
    return {finding.day for finding in findings if finding.day}


def _checks(findings: Iterable[Finding]) -> str:
    checks = (finding.check for finding in findings)
    return some(sorted({f"{c.name} on {c.column}" if c.column else c.name for c in checks}))
