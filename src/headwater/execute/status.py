"""Gathers what `headwater status` shows."""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

from headwater.execute.branching.reach import ready_branch
from headwater.execute.context import RunContext
from headwater.execute.job_engines import Unproved, unproved_days
from headwater.execute.standing import standing_findings
from headwater.holds.incidents import Incident, incidents_of, touching
from headwater.ingest.connectors.pushed import stranded
from headwater.intake.backlog import LeftOut, LeftOutReason
from headwater.intake.freshness import Late, lateness
from headwater.intake.survey import left_out
from headwater.lake.drafts import Draft, Published
from headwater.plan.definitions import Definitions
from headwater.plan.older_code import on_older_code
from headwater.project.days import UNDATED, is_day
from headwater.project.settings import Settings
from headwater.project.tables import Stage, quarantine_name
from headwater.state import breakers, outcomes
from headwater.state.breakers import Breaker
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome, Status


@dataclass(frozen=True)
class PipelineStatus:
    """The state of one pipeline: its published, held and waiting days, and whatever else needs attention."""

    name: str
    published: tuple[date, ...]
    held: tuple[Outcome, ...]
    waiting: tuple[Outcome, ...]
    # By table, the days that today's code has not built. A whole table is listed with none.
    older_code: dict[str, tuple[date, ...]]
    failing_sources: tuple[Breaker, ...]
    late_sources: tuple[Late, ...]
    left_out: tuple[LeftOut, ...] = ()  # files, rows and days that are in no table
    unproved: tuple[Unproved, ...] = ()
    incidents: tuple[Incident, ...] = ()  # the held days, grouped by cause
    warnings: tuple[Finding, ...] = ()  # if one day was asked for, those that it was published with
    # If one day was asked for, the pipeline's other days that are held or waiting.
    also_held: tuple[date, ...] = ()
    also_waiting: tuple[date, ...] = ()
    without_delivery: tuple[date, ...] = ()  # the published days for which no source delivered
    partial: tuple[date, ...] = ()  # the days for which only selected tables have been run


@dataclass(frozen=True)
class LakeStatus:
    """The state of the lake: its latest release, its pipelines, and data that no pipeline answers for."""

    release: int | None
    pipelines: tuple[PipelineStatus, ...]
    abandoned: tuple[str, ...]  # published tables that nothing builds any more
    # By source, the days of pushed rows that are in no table, and that no contract takes any more.
    stranded: dict[str, tuple[date, ...]] = field(default_factory=dict)
    ready_branch: str | None = None  # one that has all history on the present code, where some is on older


def lake_status(
    context: RunContext, pipeline: str | None, only: date | None, *, look_at_sources: bool = False
) -> LakeStatus:
    """Return the status of one pipeline or of all, narrowed to the day `only` if that is given.

    `look_at_sources` also lists the sources' files and plans the jobs, which is slower.
    """
    draft, graph = Draft(Published(context.lake)), context.definitions.graph
    names = graph.pipelines if pipeline is None else [pipeline]
    built = {*graph.tables, *map(quarantine_name, graph.tables)}
    pipelines = tuple(_pipeline(context.settings, context.definitions, draft, name, only) for name in names)
    if look_at_sources:
        pipelines = tuple(_with_backlog(context, draft, status) for status in pipelines)
    pushed = {name for name, source in context.definitions.sources.items() if source.contract.push}
    abandoned = tuple(sorted(draft.heads.keys() - built))
    branch = (
        ready_branch(context.lake.database, context.definitions)
        if any(status.older_code for status in pipelines)
        else None
    )
    return LakeStatus(
        draft.base.release or None,
        pipelines,
        abandoned,
        stranded(draft, pushed),
        branch.name if branch else None,
    )


def _with_backlog(context: RunContext, draft: Draft, status: PipelineStatus) -> PipelineStatus:
    """Add what can be known only by listing the sources or planning the jobs.

    A waiting day whose file has come since then says so.
    """
    graph = context.definitions.graph
    sources = [context.definitions.sources[table.name] for table in graph.sources(status.name)]
    found = left_out(context.settings, draft, status.name, sources)
    come = {
        (item.source, day) for item in found if item.cause is LeftOutReason.NOT_LOADED for day in item.days
    }

    def as_of_now(finding: Finding) -> Finding:
        has_come = (finding.check.table, finding.day) in come
        return (
            replace(finding, message="its delivery has come since the day was run") if has_come else finding
        )

    waiting = tuple(replace(day, findings=tuple(map(as_of_now, day.findings))) for day in status.waiting)
    jobs = (graph[name] for name in sorted(graph.members(status.name)) if graph[name].stage is Stage.SPARK)
    unproved = (unproved_days(context, draft, job) for job in jobs)
    daily = [source.table.name for source in sources if source.table.has_rows_by_day]
    delivered = {
        partition.day
        for name in daily
        for partition in draft.partitions(name, draft.days(name))
        if partition.content
    }
    return replace(
        status,
        waiting=waiting,
        left_out=found,
        unproved=tuple(filter(None, unproved)),
        without_delivery=tuple(day for day in status.published if daily and day not in delivered),
    )


def _pipeline(
    settings: Settings, definitions: Definitions, draft: Draft, name: str, only: date | None
) -> PipelineStatus:
    graph = definitions.graph
    sources = graph.sources(name)
    daily = [source for source in sources if source.has_rows_by_day]
    published = sorted({day for source in daily or sources for day in draft.days(source.name)} - {UNDATED})
    if not sources:
        published = outcomes.settled_days(draft.lake.database, name)
    unsettled = outcomes.unsettled(draft.lake.database, name)
    late = (
        lateness(
            draft,
            definitions.sources[source.name],
            settings,
            datetime.now(UTC),
            [o.day for o in unsettled if o.contents.get(source.name)],
        )
        for source in sources
    )
    overdue = tuple(filter(None, late))
    incidents = incidents_of(draft.lake.database, unsettled)
    others = [outcome for outcome in unsettled if only not in (None, outcome.day)]
    unsettled = [outcome for outcome in unsettled if only in (None, outcome.day)]
    standing = standing_findings(draft.base, definitions, name, [only] if only and not unsettled else [])
    failing = breakers.failing(draft.lake.database)
    members, older, partial = graph.members(name), {}, outcomes.partial_days(draft.lake.database, name)
    for table in (table for table in graph.tables.values() if table.name in members and published):
        lacking = set(partial).difference(draft.days(table.name)) if partial else set()
        if behind := [day for day in on_older_code(graph, draft, table) if day not in lacking]:
            older[table.name] = tuple(day for day in behind if is_day(day))
    return PipelineStatus(
        name,
        tuple(day for day in published if day not in partial),
        tuple(outcome for outcome in unsettled if outcome.status is Status.HELD),
        tuple(outcome for outcome in unsettled if outcome.status is Status.WAITING),
        older,
        tuple(failing[source.name] for source in sources if source.name in failing),
        overdue,
        incidents=touching(incidents, [outcome.day for outcome in unsettled]),
        warnings=tuple(finding for findings in standing.values() for finding in findings),
        partial=tuple(partial),
        also_held=tuple(outcome.day for outcome in others if outcome.status is Status.HELD),
        also_waiting=tuple(outcome.day for outcome in others if outcome.status is Status.WAITING),
    )
