"""Diagnosis, impact and repair. What needs the project's definitions is worked out apart from the server."""

from dataclasses import dataclass, replace
from datetime import date

from headwater.api.project import Project
from headwater.api.repairs import Repair
from headwater.api.views.apart import apart
from headwater.api.views.columns import Origins
from headwater.api.views.neighbourhood import Neighbourhood, Surroundings
from headwater.api.views.profiles import Series, measured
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

_HIDDEN = "its profile changed, in values that are personal"


@dataclass(frozen=True)
class Case:
    cause: Cause | None
    graph: Neighbourhood
    chart: Series | None  # of what moved, over the days compared
    pipeline: str  # the one whose day it is


def diagnose(reader: Reader, target: str, day: date) -> Diagnosis:
    """Profiles may hold the values of a column that was renamed, or tagged `pii` since. None is told."""
    found, origins = reader.project.diagnose(target, day), Origins(reader)

    def is_private(table: str, column: str | None) -> bool:
        return column is not None and column in origins.private(table, [column])

    def discreet(cause: Cause) -> Cause:
        path = (
            replace(s, change=_HIDDEN) if s.change and is_private(s.table, s.column) else s
            for s in cause.path
        )
        columns = (cause.column if cause.measure else None, cause.segment.column if cause.segment else None)
        if any(is_private(cause.table, column) for column in columns):
            cause = replace(cause, evidence=_HIDDEN, measure=None, before=None, after=None, segment=None)
        return replace(cause, path=tuple(path))

    return replace(found, causes=tuple(map(discreet, found.causes)))


def case(reader: Reader, diagnosis: Diagnosis, rank: int) -> Case:
    """One of a diagnosis's causes, laid out."""
    cause = next(iter(diagnosis.causes[rank:]), None)
    path = [step.table for step in cause.path] if cause else []
    graph = Surroundings(reader, diagnosis.day).around(diagnosis.table, path)
    chart = None
    table = table_view(reader, cause.table) if cause else None
    if cause and cause.measure and table and table.head.grain is Grain.DAILY:
        chart = measured(reader, table, cause.column, cause.measure, diagnosis.compared_from, diagnosis.day)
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
