"""The run behind `headwater retrain`."""

from dataclasses import replace
from datetime import date

from headwater.execute.repair import repair_run
from headwater.extensions.models.spec import MODEL
from headwater.lake.drafts import Draft
from headwater.plan.availability import delivered_days
from headwater.project.errors import UsageError, suggest
from headwater.project.graph import Graph
from headwater.state.runs import Run


def retraining_run(graph: Graph, published: Draft, name: str, day: date | None) -> Run:
    """Return the repair that gives a model a version for `day`, or by default for the latest published day."""
    models = [table.name for table in graph.tables.values() if MODEL.of(table)]
    named = [model for model in models if name.lower() in (model, model.partition(".")[2])]
    if len(named) != 1:
        known = f" The models are: {', '.join(models)}." if models else ""
        raise UsageError(f"'{name}' is not a regression model.{suggest(name, models) or known}")
    table = graph[named[0]]
    if not table.has_own_schedule:
        raise UsageError(f"{table.name} reads no daily source, so any run that changes its rows trains it.")
    days = delivered_days(graph, published, table)
    if not days or (day and day not in days):
        latest = f" The latest day is {days[-1]}." if days else ""
        raise UsageError(f"The sources of {table.name} are not published for {day or 'any day'}.{latest}")
    run = repair_run(graph, published, table.name, [day or days[-1]], force=False)
    return replace(run, retrains=True, whole_days=())
