"""Finds what is published with other code than the project has now."""

from datetime import date

from headwater.lake.drafts import Draft
from headwater.plan.availability import possible_days
from headwater.project.graph import Graph
from headwater.project.tables import Table
from headwater.state import partitions


def on_older_code(graph: Graph, published: Draft, table: Table) -> list[date]:
    """Return the partitions that a table could have, and that today's code has not built."""
    code, head = graph.code(table.name), published.heads.get(table.name)
    if table.is_view and head and head.code == code:
        return []  # a view has no rows of its own, so one build serves every day
    built = partitions.code_by_day(published.lake.database, published.base.release, table.name)
    return [day for day in possible_days(graph, published, table) if built.get(day) != code]
