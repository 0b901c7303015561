"""Offers a dbt project's nodes to a selector, which dbt's own methods then match."""

from typing import Any

from dbt.graph.selector_methods import MethodManager, MethodName
from dbt_common.events.contextvars import task_contextvars
from dbt_common.exceptions import DbtRuntimeError

from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes, is_generated, table_name, tables_by_name
from headwater.project.errors import UsageError
from headwater.project.selectors import Criterion, NodeGraph


def node_graph(invocation: Invocation) -> NodeGraph:
    """Return a project's nodes, with its tests and exposures. One that stands for a table has that table's name."""
    manifest: Any = invocation.manifest
    nodes = Nodes(manifest)
    every = {**manifest.nodes, **manifest.sources, **manifest.exposures, **manifest.unit_tests}
    every = {key: node for key, node in every.items() if node.config.enabled}
    names = {key: key for key in every} | {n.unique_id: name for name, n in tables_by_name(manifest).items()}
    names |= {key: table_name(t) for key, s in manifest.sources.items() if (t := nodes.table_behind(s))}
    parents: dict[str, set[str]] = {name: set() for name in names.values()}
    for key, node in every.items():
        parents[names[key]].update(names[parent] for parent in node.depends_on_nodes if parent in names)

    def matching(criterion: Criterion) -> set[str]:
        among: Any = set(every)
        if criterion.method in (
            "path",
            "file",
        ):  # a source or a job is in its own file, not in the generated one
            among -= {key for key, source in manifest.sources.items() if is_generated(source)}
        if criterion.method == "resource_type" and criterion.value == "job":
            return set()
        method = MethodManager(manifest, None).get_method(
            MethodName(criterion.method), [*criterion.arguments]
        )
        value = (
            criterion.value.removeprefix("dbt_project/") if criterion.method == "path" else criterion.value
        )
        try:
            with task_contextvars(project_root=invocation.config.project_root):
                return {names[key] for key in method.search(among, value or "*")}
        except DbtRuntimeError as error:
            raise UsageError(f"'{criterion.text}': {error.msg}") from None

    return NodeGraph(parents, matching)
