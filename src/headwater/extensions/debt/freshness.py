"""Days that are overdue, missing, or were built by older code."""

from collections.abc import Iterator
from datetime import date

from headwater.execute.status import PipelineStatus
from headwater.extensions.debt.items import DebtItem, item, run_command, some_days
from headwater.lake.drafts import Draft
from headwater.project.calendars import is_due
from headwater.project.days import shift
from headwater.project.graph import Graph
from headwater.project.phrases import count


def freshness_debt(graph: Graph, draft: Draft, status: PipelineStatus) -> Iterator[DebtItem]:
    pipeline = status.name
    for late in status.late_sources:
        owed = [shift(late.last_loaded, 1) if late.last_loaded else late.day, late.day]
        action = f"Get its files, then {run_command(pipeline, owed)}"
        yield item(
            late.source, "late", f"Is late: {late.day} is overdue, and {late.describe_last_load()}", action
        )
    # The error is left to `status`, since a server's answer may quote data.
    for breaker in status.failing_sources:
        message = f"Could not be fetched {count(breaker.failures, 'time')} in a row"
        yield item(breaker.source, "failing_source", message, f"See the error: `headwater status {pipeline}`")
    for source in graph.sources(pipeline):
        if days := {o.day for o in status.waiting for f in o.findings if f.check.table == source.name}:
            action = f"Get its files, then {run_command(pipeline, days)}"
            yield item(source.name, "waiting_days", f"Has no delivery for {some_days(days)}", action)
        if source.has_rows_by_day and (days := _skipped(draft.days(source.name), source.delivered, status)):
            message = f"Has a gap of {some_days(days)}, not yet run"
            yield item(source.name, "skipped_days", message, run_command(pipeline, days))
    for name, behind in status.older_code.items():
        message = f"Today's code has not built {some_days(behind) if behind else 'it'}"
        yield item(name, "older_code", message, run_command(pipeline, behind or status.published[-1:]))


def _skipped(loaded: list[date], calendar: str, status: PipelineStatus) -> set[date]:
    if not loaded:
        return set()
    span = {shift(loaded[0], n) for n in range((loaded[-1] - loaded[0]).days)}
    unrun = span.difference(loaded, (outcome.day for outcome in (*status.held, *status.waiting)))
    return {day for day in unrun if is_due(calendar, day)}
