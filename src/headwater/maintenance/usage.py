"""Measures the storage that each table and each layer uses."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from headwater.lake.storage import StoredFile
from headwater.project.collector import paused
from headwater.state import schema
from headwater.state.database import Database
from headwater.state.partitions import Partition


@dataclass(frozen=True)
class Usage:
    """The files and bytes of one table or layer."""

    name: str
    files: int
    bytes: int
    # Of those bytes: the rows of the latest release, and Iceberg's metadata. The rest are earlier or held rows.
    latest_bytes: int
    metadata_bytes: int


@paused()
def usage(database: Database, files: Iterable[StoredFile]) -> tuple[tuple[Usage, ...], tuple[Usage, ...]]:
    """Return the usage by table, and by layer. A folder that holds no tables, such as deliveries, counts as a layer."""
    current = sa.select(schema.table_days.c.body).where(schema.table_days.c.until == schema.STILL_CURRENT)
    latest = {file.path for partition in database.records(Partition, current) for file in partition.files}
    tables, layers = defaultdict[str, list[StoredFile]](list), defaultdict[str, list[StoredFile]](list)
    for file in files:
        match file.path.split("/"):
            case ["tables", layer, name, _, *_]:
                tables[f"{layer}.{name}"].append(file)
                layers[layer].append(file)
            case ["deliveries" | "scratch" as folder, _, *_]:
                layers[folder].append(file)

    def total(name: str, own: list[StoredFile]) -> Usage:
        metadata = (file for file in own if file.path.split("/")[3:4] == ["releases"])
        groups = (own, (file for file in own if file.path in latest), metadata)
        return Usage(name, len(own), *(sum(file.size for file in group) for group in groups))

    by_table, by_layer = (tuple(total(*item) for item in sorted(found.items())) for found in (tables, layers))
    return by_table, by_layer
