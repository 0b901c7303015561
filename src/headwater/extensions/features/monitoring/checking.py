"""Checks monitors against the project, and against their tables where those are published."""

from headwater.execute.context import RunContext
from headwater.extensions.features.monitoring.logs import columns_in
from headwater.extensions.features.monitoring.spec import Monitor, load_monitors, monitor_file
from headwater.lake.drafts import Draft, Published
from headwater.project.errors import ProjectError, each, suggest


def check_monitors(context: RunContext) -> None:
    graph, draft = context.definitions.graph, Draft(Published(context.lake))

    def check(name: str, monitor: Monitor) -> None:
        for table in filter(None, [*monitor.tables, monitor.model]):
            if table not in graph.tables:
                raise ProjectError(
                    f"{monitor_file(name)}: there is no table {table}.{suggest(table, graph.tables)}"
                )
        # A table whose code has changed may be about to get the columns that it lacks.
        if all(t in draft.heads and draft.heads[t].code == graph.code(t) for t in monitor.tables):
            columns_in(draft, name, monitor, context.settings.timezone)

    each(lambda pair: check(*pair), load_monitors(context.settings.root).items())
