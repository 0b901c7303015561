"""Diagnosis, impact and repair. What needs the project's definitions is worked out apart from the server."""

from dataclasses import dataclass
from datetime import date

from headwater.api.project import Project
from headwater.api.repairs import Repair
from headwater.api.views.apart import apart
from headwater.api.views.columns import Origins
from headwater.api.views.neighbourhood import Neighbourhood, Surroundings
from headwater.api.views.profiles import Series, series
from headwater.api.views.reader import Reader
from headwater.api.views.tables import table_view
from headwater.cascades.causes import Cause
from headwater.cascades.diagnosis import Diagnosis
from headwater.cascades.impact import Impact, impact
from headwater.dbt.outline import Outline
from headwater.project.days import day_range
from headwater.project.graph import Graph
from headwater.project.tables import Grain
from headwater.run.definitions import Definitions


@dataclass(frozen=True)
class Case:
    cause: Cause | None
    graph: Neighbourhood
    chart: Series | None  # of the cause's column or rows, over the days compared
    pipeline: str  # the one whose day it is


def case(reader: Reader, diagnosis: Diagnosis, rank: int) -> Case:
    """One of a diagnosis's causes, laid out."""
    cause = next(iter(diagnosis.causes[rank:]), None)
    path = [step.table for step in cause.path] if cause else []
    graph = Surroundings(reader, diagnosis.day).around(diagnosis.table, path)
    chart = None
    if cause and (table := table_view(reader, cause.table)) and table.head.grain is Grain.DAILY:
        length = (diagnosis.day - diagnosis.compared_from).days + 1
        own = [
            found for found in series(reader, table, length, diagnosis.day) if found.column == cause.column
        ]
        about_nulls = "null" in (cause.measure or "")
        chart = min(own, key=lambda found: found.is_share != about_nulls, default=None)
    return Case(cause, graph, chart, Origins(reader).builds(diagnosis.table)[-1].pipeline)


def reach(reader: Reader, target: str, first: date, last: date) -> Impact:
    """Without owners or exposures."""
    nothing = Definitions(Graph(()), {}, {}, {}, Outline(), set())
    return impact(reader.lake, nothing, target, day_range(first, last))


def audience(reader: Reader, target: str, first: date, last: date) -> Impact:
    """With owners and exposures."""
    return apart(reader.project, Project.impact, target, first, last)


def repair_plan(reader: Reader, table: str, first: date, last: date, force: bool) -> Repair:
    return apart(reader.project, Project.repair, table, first, last, dry_run=True, force=force)
