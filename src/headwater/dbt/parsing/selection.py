"""Narrows a project to what its default selector picks, as `dbt build` does."""

from collections.abc import Iterator
from typing import Any

from dbt.compilation import Linker
from dbt.graph.graph import Graph
from dbt.graph.selector import NodeSelector

from headwater.project.errors import ProjectError

_SELECTABLE = ("model", "seed", "snapshot", "test", "unit_test", "function")


def apply_default_selector(manifest: Any, config: Any) -> None:
    """Disable the nodes that the default selector leaves out. Raises ProjectError if a selected node reads one."""
    if (name := config.get_default_selector_name()) is None:
        return
    linker = Linker()
    linker.link_graph(manifest)
    selected = NodeSelector(Graph(linker.graph), manifest).get_selected(config.get_selector(name))
    collections = (manifest.nodes, manifest.unit_tests, manifest.functions)
    nodes = {key: node for collection in collections for key, node in collection.items()}
    left_out = {
        key
        for key, node in nodes.items()
        if key not in selected and node.resource_type in _SELECTABLE and not _is_inlined(node)
    }
    for key in sorted(nodes.keys() & selected):
        if nodes[key].resource_type not in _SELECTABLE or _is_inlined(nodes[key]):
            continue
        if lacking := sorted(left_out.intersection(_inputs(nodes, key))):
            raise ProjectError(
                f"dbt_project/selectors.yml: the default selector '{name}' picks {nodes[key].name}, but not "
                f"{nodes[lacking[0]].name}, which that reads. Select both, or neither."
            )
    for collection in collections:
        for key in left_out.intersection(collection):
            manifest.disabled[key] = [collection.pop(key)]
    manifest.rebuild_ref_lookup()


def _is_inlined(node: Any) -> bool:
    return bool(node.resource_type == "model" and node.is_ephemeral)


def _inputs(nodes: dict[str, Any], key: str) -> Iterator[str]:
    """Yield the ids of what a node reads, directly or through ephemeral models."""
    for parent in nodes[key].depends_on_nodes:
        yield from _inputs(nodes, parent) if parent in nodes and _is_inlined(nodes[parent]) else [parent]
