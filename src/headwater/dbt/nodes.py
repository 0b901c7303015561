"""The nodes of dbt's manifest, and the tables that they stand for."""

from collections.abc import Iterator
from typing import Any

from dbt.contracts.graph.manifest import Manifest

from headwater.project.errors import ProjectError
from headwater.project.tables import DAY, Grain


class Nodes:
    """The enabled nodes and sources of a project, by id."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._by_id: dict[str, Any] = {**manifest.nodes, **manifest.sources}

    def __getitem__(self, node_id: str) -> Any:
        return self._by_id[node_id]

    def built(self) -> list[Any]:
        """The models, seeds and snapshots that become tables."""
        return [
            node
            for node in self.manifest.nodes.values()
            if node.resource_type in ("model", "seed", "snapshot") and not node.is_ephemeral
        ]

    def parents(self, node: Any) -> Iterator[Any]:
        """The models, seeds, snapshots and sources that a node reads directly."""
        for parent in filter(None, map(self._by_id.get, getattr(node.depends_on, "nodes", ()))):
            if parent.resource_type == "source" and parent.schema not in ("raw", "clean"):
                raise ProjectError(
                    f"{file_of(node)}: reads the source {table_name(parent)}, which no gate has seen. "
                    "Give it a contract under sources/ and read it with source('raw', ...)."
                )
            yield parent

    def tables_read(self, node: Any) -> Iterator[str]:
        """The names of the tables that a node reads, directly or through ephemeral models."""
        for parent in self.parents(node):
            yield from self.tables_read(parent) if parent.is_ephemeral else [table_name(parent)]


def table_name(node: Any) -> str:
    return f"{node.schema}.{node.identifier}".lower()


def file_of(node: Any) -> str:
    return f"dbt_project/{node.original_file_path}"


def meta_of(node: Any) -> dict[str, Any]:
    return {**node.meta, **node.config.meta}


def grain_of(config: Any) -> Grain:
    by_day = config.event_time == DAY
    if config.materialized == "view":
        return Grain.DAILY if by_day else Grain.WHOLE
    if config.materialized == "incremental":
        is_daily = by_day and config.incremental_strategy == "microbatch" and config.batch_size == "day"
        return Grain.DAILY if is_daily else Grain.CUMULATIVE
    return Grain.CUMULATIVE if config.materialized == "snapshot" else Grain.WHOLE
