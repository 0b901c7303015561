"""Works out which tables a selector picks, and which others a run of only those must keep in step."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from headwater.plan.tasks import parents_of
from headwater.project.errors import UsageError
from headwater.project.graph import Graph
from headwater.project.phrases import some
from headwater.project.selectors import Criterion, NodeGraph, parse
from headwater.project.tables import Stage, Table, TableKind


def selected_tables(
    graph: Graph, dbt: NodeGraph | None, pipeline: str, select: str | None, exclude: str | None
) -> tuple[str, ...] | None:
    """Return the tables of a pipeline that `select` picks and `exclude` does not, or None if that is all of them."""
    parents = {name: set(found) for name, found in dbt.parents.items()} if dbt else {}
    for name, table in graph.tables.items():
        # dbt's own edges count an ephemeral model as a generation.
        if table.stage is not Stage.DBT or not parents.get(name):
            parents[name] = set(parents_of(table))

    def matching(criterion: Criterion) -> set[str]:
        own = {name for name, table in graph.tables.items() if _matches(table, criterion)}
        return own | dbt.matching(criterion) if dbt else own

    nodes, members = NodeGraph(parents, matching), graph.members(pipeline)
    picked = set(graph.tables) if select is None else nodes.select(parse(select)) & graph.tables.keys()
    if exclude is not None:
        picked -= nodes.select(parse(exclude))
    if not picked & members:
        others = f" It has only {some(sorted(picked))}." if picked else ""
        raise UsageError(f"The selection has no table of the pipeline '{pipeline}'.{others}")
    return None if members <= picked else tuple(name for name in graph.tables if name in picked & members)


def _matches(table: Table, criterion: Criterion) -> bool:
    """Return whether a criterion names a table in a way that dbt would not know of."""
    value, file = criterion.value, PurePosixPath(table.file)
    if table.stage is Stage.DBT:
        return criterion.method == "fqn" and value == table.name
    schema, _, name = table.name.partition(".")
    known_as = {
        "fqn": [table.name, name] if table.stage is Stage.SPARK else [table.name],
        "source": [table.name, schema],
        "tag": table.tags,
        "path": [str(file), *map(str, file.parents)],
        "file": [file.name, file.stem],
        "resource_type": ["source", table.materialization],
        "config": [table.materialization] if criterion.arguments == ("materialized",) else [],
    }
    pattern = str(PurePosixPath(value)) if criterion.method == "path" else value
    return any(fnmatchcase(text, pattern) for text in known_as.get(criterion.method, ()))


def kept_in_step(graph: Graph, selected: Collection[str], published: Collection[str]) -> set[str]:
    """Return the selected tables, the readers that a new day of theirs rebuilds, and all that either reads.

    None of them may lack a day that its sources have, or a reader would be built from a part of its inputs.
    """
    found = set(graph.with_ancestors(selected))
    readers = {
        name: {source.table for source in graph.stored_inputs(table.inputs)}
        for name, table in graph.tables.items()
        if _follows_new_days(graph, table, is_published=name in published)
    }
    unloaded = {name for name, table in graph.tables.items() if table.pipeline and name not in selected}
    while reached := {name for name, read in readers.items() if read & (found - unloaded)} - found:
        found |= graph.with_ancestors(reached)
    return found


def _follows_new_days(graph: Graph, table: Table, *, is_published: bool) -> bool:
    """Return whether a new day of an input changes what the table shows, though nobody asks for that day of it."""
    if table.kind is not TableKind.DAILY:
        return is_published
    return table.is_view or (is_published and any(days != 0 for days in graph.daily_windows(table.inputs)))
