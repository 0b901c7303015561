"""What a run of only some tables does with a day: which held days it leaves alone, and which it leaves partial."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date

from headwater.lake.drafts import Draft, Published
from headwater.project.graph import Graph
from headwater.project.intervals import Interval
from headwater.state import outcomes
from headwater.state.findings import Check, Finding, Severity
from headwater.state.outcomes import Outcome, Status
from headwater.state.runs import Run


def left_alone(graph: Graph, run: Run, base: Published, unsettled: Iterable[Outcome]) -> dict[date, Outcome]:
    """Return the outcomes of the held days that a selection may not take, since it skips what holds them."""
    if not run.is_selective:
        return {}
    draft, selected = Draft(base), set(run.selected or ())
    return {day.day: day for day in unsettled if not _behind_hold(graph, draft, day) <= selected}


def _behind_hold(graph: Graph, published: Draft, outcome: Outcome) -> set[str]:
    """Return the tables with errors, those above them that were rebuilt, and the sources whose delivery is held."""
    failing = {error.check.table for error in outcome.errors}
    above = graph.with_ancestors(failing & graph.tables.keys())
    unpublished = {
        name
        for name, content in outcome.contents.items()
        if name in graph.tables and content and content not in _contents(published, name, outcome.day)
    }
    if outcome.status is Status.HELD and not failing:  # rolled back or rejected, as a whole
        return graph.members(outcome.pipeline)
    return (
        failing | unpublished | {partition.table for partition in outcome.staged if partition.table in above}
    )


def _contents(published: Draft, source: str, day: date) -> Collection[str]:
    return [partition.content for partition in published.read(source, Interval.of(day))]


def as_selected(graph: Graph, run: Run, base: Published, results: Sequence[Outcome]) -> list[Outcome]:
    """Return a run's outcomes, where a day that passed is partial unless it was whole before.

    A day that had nothing to build from, since no source has it and none was selected, is waiting.
    """
    if not run.is_selective:
        return list(results)
    database, selected = base.lake.database, run.selected or ()
    begun, whole = (
        outcomes.partial_days(database, run.pipeline),
        set(outcomes.settled_days(database, run.pipeline)),
    )
    roots = sorted({root.name for name in selected for root in graph.roots(name)})

    def outcome_of(result: Outcome) -> Outcome:
        if not result.has_passed or result.day in whole:
            return result
        is_loaded = result.day in begun or any(result.day in base.days(name) for name in roots)
        if result.status is Status.PUBLISHED or is_loaded or not roots or set(roots) & set(selected):
            return replace(result, status=Status.PARTIAL)
        why = "it is not selected, and no run has loaded the day. Put + before the selector"
        waits = (Finding(Check(name, None, "delivery", Severity.WARNING), why, result.day) for name in roots)
        return replace(result, status=Status.WAITING, findings=tuple(waits))

    return list(map(outcome_of, results))
