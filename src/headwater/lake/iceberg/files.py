"""Where a release's metadata files are, and how they are read back."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from headwater.lake.iceberg.manifests import read_manifest_list
from headwater.lake.store import Lake
from headwater.project.errors import DamagedFile

T = TypeVar("T")

MANIFEST_LIST, METADATA = "manifests.avro", "table.metadata.json"


def files_behind(lake: Lake, locations: Iterable[str]) -> set[str]:
    """Return the paths of these metadata files, and of the manifest lists and manifests that they refer to."""
    folders = {in_lake(location).rpartition("/")[0] for location in locations}
    lists = [f"{folder}/{MANIFEST_LIST}" for folder in sorted(folders)]
    found = {*lists, *(f"{folder}/{METADATA}" for folder in folders)}
    with lake.storage.workspace() as workspace:
        for path, local in zip(lists, lake.storage.fetch(lists, workspace), strict=True):
            found.update(in_lake(entry.manifest_path) for entry in parsed(path, local, read_manifest_list))
    return found


def parsed(path: str, local: Path, parse: Callable[[Path], T]) -> T:
    """Parse the local copy of the lake's file `path`. Raises DamagedFile if its bytes make no sense."""
    try:
        return parse(local)
    except (PermissionError, MemoryError):
        raise
    except Exception:  # the readers of Avro and JSON fail in many ways on bad bytes
        raise DamagedFile.changed(path) from None


def in_lake(address: str) -> str:
    """Return an address's path within the lake, which may have moved since the address was written."""
    return "/".join(address.split("/")[-6:])
