"""The data for the pages of diagnosis, impact and repair."""

from dataclasses import dataclass
from datetime import date

from headwater.access.diagnoses import screen_diagnosis
from headwater.api.project import Project
from headwater.api.repairs import Repair
from headwater.api.views.child_process import in_child_process
from headwater.api.views.neighbourhood import Neighbourhood, NeighbourhoodFinder
from headwater.api.views.profiles import ChartSeries, measured
from headwater.api.views.reader import Reader
from headwater.api.views.tables import table_view
from headwater.dbt.outline import Outline
from headwater.diagnose.causes import Cause
from headwater.diagnose.diagnosis import Diagnosis
from headwater.diagnose.diagnosis import diagnose as find_causes
from headwater.diagnose.impact import Impact, impact
from headwater.plan.definitions import Definitions
from headwater.project.days import day_range
from headwater.project.graph import Graph
from headwater.project.tables import TableKind


@dataclass(frozen=True)
class CauseView:
    """One cause from a diagnosis, with the lineage graph and the chart that its page shows."""

    cause: Cause | None
    graph: Neighbourhood
    chart: ChartSeries | None  # of what moved, over the days compared
    pipeline: str  # the one whose day it is


def diagnose(reader: Reader, target: str, day: date) -> Diagnosis:
    """Diagnose a table or column on a day. Access is checked first, since even an error would reveal its days."""
    reader.access.must_see_whole([reader.graph.find(target)[0]], "A diagnosis")
    return screen_diagnosis(reader.access, find_causes(reader.lake, target, day))


def cause_view(reader: Reader, diagnosis: Diagnosis, rank: int) -> CauseView:
    """Return the cause at position `rank` of a diagnosis, ready to be shown."""
    cause = next(iter(diagnosis.causes[rank:]), None)
    path = [step.table for step in cause.path] if cause else []
    graph = NeighbourhoodFinder(reader, diagnosis.day).around(diagnosis.table, path)
    chart = None
    table = table_view(reader, cause.table) if cause else None
    if cause and cause.measure and table and table.head.kind is TableKind.DAILY:
        chart = measured(
            reader,
            table,
            cause.column,
            cause.measure,
            diagnosis.compared_from,
            max(diagnosis.day, cause.until),
        )
    return CauseView(cause, graph, chart, reader.access.tags.builds(diagnosis.table)[-1].pipeline)


def reach(reader: Reader, target: str, first: date, last: date) -> Impact:
    """Return what a fault reached, without owners or exposures, which need the project's definitions."""
    nothing = Definitions(Graph.of(()), {}, {}, {}, Outline(), set())
    return impact(reader.lake, nothing, target, day_range(first, last))


def audience(reader: Reader, target: str, first: date, last: date) -> Impact:
    """Return what a fault reached, with owners and exposures. It is slower than `reach`."""
    return in_child_process(reader.project, Project.impact, target, first, last)


def repair_plan(reader: Reader, table: str, first: date, last: date, force: bool) -> Repair:
    return in_child_process(reader.project, Project.repair, table, first, last, dry_run=True, force=force)
