"""The nodes of dbt's manifest, and the tables that they stand for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from dbt.contracts.graph.manifest import Manifest

from headwater.dbt.sources import GENERATED
from headwater.project.tables import DAY, TableKind


class Nodes:
    """The enabled nodes and sources of a project, by id."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._by_id: dict[str, Any] = {**manifest.nodes, **manifest.sources}
        self._tables = {name: node.unique_id for name, node in tables_by_name(manifest).items()}
        self._also_read: dict[str, list[str]] = {}

    def __getitem__(self, node_id: str) -> Any:
        return self._by_id[node_id]

    def built(self) -> list[Any]:
        """Return the models, seeds and snapshots that become tables or views."""
        return [node for node in self._by_id.values() if _is_built(node)]

    def tests(self) -> list[Any]:
        """Return the enabled data tests. dbt leaves a test of a disabled or missing node in the manifest, disabled."""
        return [n for n in self._by_id.values() if n.resource_type == "test" and n.config.enabled]

    def parents(self, node: Any) -> Iterator[Any]:
        """Yield the nodes that a node reads directly. For a source that dbt builds, it is the node that builds it."""
        named = [*getattr(node.depends_on, "nodes", ()), *self._also_read.get(node.unique_id, ())]
        for parent in filter(None, map(self._by_id.get, named)):
            if parent.resource_type != "source":
                yield parent
            elif table := self.table_behind(parent):
                yield table if _is_built(table) else parent

    def table_behind(self, source: Any) -> Any:
        """Return the node or the generated source that has a source's rows, or None if nothing does."""
        is_located = "external_location" in {**meta_of(source), **source.config.extra}
        return None if is_located else self._by_id.get(self._tables.get(table_name(source), ""))

    def tables_read(self, node: Any) -> Iterator[str]:
        """Yield the names of the tables that a node reads, directly or through ephemeral models."""
        for parent in self.parents(node):
            yield from self.tables_read(parent) if parent.is_ephemeral else [table_name(parent)]

    def ancestors(self, node: Any) -> set[str]:
        """Return the ids of all the nodes that a node reads, however indirectly."""
        found, pending = set[str](), [node]
        while pending:
            child = pending.pop()
            new = [p for p in self.parents(child) if p.unique_id not in found]
            found.update(parent.unique_id for parent in new)
            pending += (parent for parent in new if parent.resource_type != "source")
        return found

    def add_parents(self, node: Any, parents: Iterable[Any]) -> None:
        """Record that a node reads these parents, though it does not name them."""
        self._also_read[node.unique_id] = [parent.unique_id for parent in parents]

    def store(self, view: Any) -> None:
        """Publish a view as a table. dbt still builds it as a view, and its rows are copied from there."""
        self._by_id[view.unique_id] = replace(view, config=replace(view.config, materialized="table"))


def tables_by_name(manifest: Manifest) -> dict[str, Any]:
    """Return the nodes that dbt builds, and the sources that Headwater declares, by their tables' names."""
    tables = [*filter(is_generated, manifest.sources.values()), *filter(_is_built, manifest.nodes.values())]
    return {table_name(node): node for node in tables}


def is_generated(source: Any) -> bool:
    """Return whether Headwater declared this source, for a contract or a job."""
    return bool(source.original_file_path.endswith(GENERATED))


def _is_built(node: Any) -> bool:
    return node.resource_type in ("model", "seed", "snapshot") and not node.is_ephemeral


def table_name(node: Any) -> str:
    return f"{node.schema}.{node.identifier}".lower()


def file_of(node: Any) -> str:
    return f"dbt_project/{node.original_file_path}"


def meta_of(node: Any) -> dict[str, Any]:
    return {**node.meta, **node.config.meta}


def kind_of(config: Any) -> TableKind:
    """Return the kind of table that a node with this config becomes."""
    by_day = config.event_time == DAY
    if config.materialized == "view":
        return TableKind.DAILY if by_day else TableKind.WHOLE
    if config.materialized == "incremental":
        is_daily = by_day and config.incremental_strategy == "microbatch" and config.batch_size == "day"
        return TableKind.DAILY if is_daily else TableKind.CUMULATIVE
    return TableKind.CUMULATIVE if config.materialized == "snapshot" else TableKind.WHOLE
