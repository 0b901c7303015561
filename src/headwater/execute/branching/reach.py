"""Works out which tables and days a change to the project reaches."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date

from headwater.execute.schema_evolution import records_its_past
from headwater.lake import branches
from headwater.lake.branches import Branch
from headwater.lake.drafts import Draft, Published
from headwater.plan.definitions import Definitions
from headwater.plan.older_code import on_older_code
from headwater.plan.published_code import code_finder
from headwater.plan.tasks import Plan
from headwater.project.code import digest
from headwater.project.days import describe_days, is_day
from headwater.project.errors import UsageError
from headwater.project.graph import Graph
from headwater.state import outcomes
from headwater.state.database import Database
from headwater.state.findings import Check, Finding, Severity
from headwater.state.runs import Run


def project_code(definitions: Definitions) -> str:
    """Return a digest of all the code that decides a project's rows and verdicts."""
    graph = definitions.graph
    unit_tests = sorted((test.id, digest(test.code)) for test in definitions.outline.unit_tests)
    return digest([(name, graph.code(name)) for name in sorted(graph.tables)], unit_tests)


def ready_branch(database: Database, definitions: Definitions) -> Branch | None:
    """Return the latest branch that has the project's present code for all history, and no errors.

    One that replays a snapshot does not count. Only a person may decide to rewrite what that has recorded.
    """
    ready = [b for b in branches.listed(database) if b.tables and not (b.days or b.errors or b.replays)]
    code = ready and project_code(definitions)
    return max((b for b in ready if b.code == code), key=lambda b: b.built_at, default=None)


def reaching(
    run: Run, graph: Graph, published: Draft, asked: Sequence[date], among: Collection[str] | None
) -> Run:
    """Return a branch's run with its tables, which are those on older code and all downstream, and its days.

    The days are all that are published, or those of them that are `asked`. `among` limits the tables.
    """
    loaded = [table for name, table in graph.tables.items() if not _unloaded(graph, published, name)]
    behind = {table.name for table in loaded if on_older_code(graph, published, table)}
    reached = (
        table.name for table in loaded if not behind.isdisjoint({table.name, *graph.ancestors[table.name]})
    )
    days = {day for name in graph.pipelines for day in outcomes.settled_days(published.lake.database, name)}
    days.update(
        day
        for table in loaded
        if table.pipeline and table.has_rows_by_day
        for day in published.days(table.name)
        if is_day(day)
    )
    if asked and not (days := days.intersection(asked)):
        raise UsageError(f"Nothing is published for {describe_days(asked)}, and a preview fetches nothing.")
    selected = tuple(name for name in reached if among is None or name in among)
    return replace(run, days=tuple(sorted(days)), selected=selected)


def without_deliveries(graph: Graph, published: Draft) -> list[Finding]:
    """Return a warning for each source that a branch cannot build, since no run has loaded it yet."""
    message = "no run has loaded it yet, so it and the tables that read it are left out"
    return [
        Finding(Check(name, None, "delivery", Severity.WARNING), message)
        for name, table in graph.tables.items()
        if table.pipeline and _unloaded(graph, published, name)
    ]


def replayed(graph: Graph, draft: Draft) -> list[Finding]:
    """Return a warning for each table whose recorded past a branch builds again."""
    message = "its recorded past is built again with the new code, where a run would leave it as it is"
    return [
        Finding(Check(name, None, "history", Severity.WARNING), message)
        for name, staged in draft.staged.items()
        if name in graph.tables and name in draft.base.heads and records_its_past(graph[name])
        if any(not staged[day].built_as for day in draft.base.days(name)[:-1] if day in staged)
    ]


def reasons(graph: Graph, plan: Plan, published: Published) -> dict[str, str]:
    """Return why each table is in a branch's plan. An edit to its own code comes before what it reads."""
    code_of, found = code_finder(published), {line.table: line.why for line in plan.by_table()}
    for name, why in found.items():
        is_edited = name in published.heads and code_of(name) not in ({}, graph[name].code)
        if is_edited and "new code" not in why:
            found[name] = f"new code, and {why}"
    return found


def _unloaded(graph: Graph, published: Draft, name: str) -> bool:
    return any(root.name not in published.heads for root in graph.roots(name))
