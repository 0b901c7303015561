"""Starts runs: whole, only planned, up to a stage, or to retrain a model. `execute.runner` carries them out."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from operator import attrgetter
from uuid import uuid4

from headwater.api import following
from headwater.api.session import Session
from headwater.execute.branching.promotion import take_up
from headwater.execute.branching.reach import ready_branch
from headwater.execute.context import RunContext
from headwater.execute.results import RunResult, StageResult
from headwater.execute.runner import Runner
from headwater.plan.selection import selected_tables
from headwater.plan.tasks import Plan
from headwater.project.tables import Stage
from headwater.state import runs
from headwater.state.releases import Release
from headwater.state.runs import Run


def run(
    session: Session,
    pipeline: str,
    days: Sequence[date],
    resume: str | None,
    *,
    force: bool,
    refetch: bool,
    select: str | None = None,
    exclude: str | None = None,
) -> RunResult:
    with session.publishing() as context:
        selected = _selected(context, pipeline, select, exclude)
        asked = replace(_new_or_resumed(session, pipeline, days, resume, force, refetch), selected=selected)
        promoted = _take_up_branch(session, context, asked, resume)
        return replace(Runner(context, asked, session.progress).run(), promoted=promoted)


def plan(
    session: Session,
    pipeline: str,
    days: Sequence[date],
    *,
    force: bool,
    refetch: bool,
    select: str | None = None,
    exclude: str | None = None,
) -> Plan:
    with session.context() as context:
        selected = _selected(context, pipeline, select, exclude)
        asked = replace(_new_or_resumed(session, pipeline, days, None, force, refetch), selected=selected)
        branch = None if asked.is_selective else ready_branch(session.lake.database, context.definitions)
        return replace(
            Runner(context, asked, session.progress).plan(), promotes=branch.name if branch else None
        )


def stage(
    session: Session,
    pipeline: str,
    through: str,
    days: Sequence[date],
    resume: str | None,
    *,
    force: bool,
    refetch: bool,
) -> StageResult:
    asked = _new_or_resumed(session, pipeline, days, resume, force, refetch)
    with session.context() as context:
        _take_up_branch(session, context, asked, resume)
        return Runner(context, replace(asked, in_stages=True), session.progress).stage(Stage(through))


def retrain(session: Session, model: str, day: date | None) -> RunResult:
    from headwater.extensions.models.retraining import retraining_run

    with session.publishing() as context:
        asked = retraining_run(context.definitions.graph, session.published(), model, day)
        return Runner(context, asked, session.progress).run()


def _selected(
    context: RunContext, pipeline: str, select: str | None, exclude: str | None
) -> tuple[str, ...] | None:
    """Return the tables that a run is asked for, or None for all of its pipeline's."""
    if select is None and exclude is None:
        return None
    graph, nodes = context.definitions.graph, None
    graph.sources(pipeline)  # refuses a pipeline that does not exist
    if context.definitions.outline.tables:
        invocation = context.engines.dbt.invocation
        from headwater.dbt.selecting import node_graph

        nodes = node_graph(invocation)
    return selected_tables(graph, nodes, pipeline, select, exclude)


def _take_up_branch(session: Session, context: RunContext, run: Run, resume: str | None) -> Release | None:
    """Before a new run, bring history up to date from a branch that has previewed the project's code."""
    context.definitions.graph.sources(run.pipeline)  # refuses a pipeline that does not exist
    if run.id == resume or run.is_selective:
        return None
    return take_up(context, session.progress, partial(following.add_tags, context))


def _new_or_resumed(
    session: Session, pipeline: str, days: Sequence[date], resume: str | None, force: bool, refetch: bool
) -> Run:
    """Return the unfinished run with the id `resume` if it was asked for the same work, or else a new run."""
    new = Run(str(uuid4()), pipeline, tuple(days), datetime.now(UTC), force, refetch=refetch)
    earlier = runs.unfinished(session.lake.database, resume) if resume else None
    work = attrgetter("pipeline", "days", "force", "refetch")
    return earlier if earlier and work(earlier) == work(new) else new
