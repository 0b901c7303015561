"""A lake in a folder."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from headwater.lake.checksums import is_as_written
from headwater.lake.duck import Connection
from headwater.lake.storage.base import Storage, StoredFile
from headwater.lake.storage.syncing import sync, sync_files
from headwater.project.errors import DamagedFile
from headwater.state.partitions import DataFile

_SHARED_LEVELS = {"tables": 5, "scratch": 2}  # counting the lake itself


class FolderStorage(Storage):
    """Storage in a folder of a local or shared file system."""

    def __init__(self, root: Path) -> None:
        # Inside the lake, so that to put is to rename, and so that a Spark cluster can reach them.
        super().__init__(f"file://{root}", workspaces=root / "scratch")
        self._root = root

    def put(self, local: Path, path: str) -> None:
        target = self._root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if local.is_file():
            # Flushed before it takes its name, because a file under that name is trusted from then on.
            sync(local)
        local.replace(target)

    def fetch(self, paths: Sequence[str], workspace: Path) -> list[Path]:
        for path in (path for path in paths if not self.exists(path)):
            raise DamagedFile.lost(path)
        return [self._root / path for path in paths]

    def _content(self, path: str) -> bytes:
        try:
            with open(f"{self._root}/{path}", "rb") as stream:  # noqa: PTH123
                return stream.read()
        except FileNotFoundError:
            raise DamagedFile.lost(path) from None

    def check_cheaply(self, files: Iterable[DataFile]) -> None:
        for file in files:
            with suppress(FileNotFoundError):
                if not is_as_written(self.for_duckdb(file), file):
                    raise DamagedFile.changed(file.path)

    def exists(self, path: str) -> bool:
        return (self._root / path).exists()

    def names(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self._root / folder).glob("*"))

    def files(self, folder: str = "") -> list[StoredFile]:
        found = []
        for inner, _, names in os.walk(self._root / folder):
            for path in (f"{inner}/{name}" for name in names):
                with suppress(FileNotFoundError):
                    status = os.lstat(path)
                    found.append(
                        StoredFile(path.removeprefix(f"{self._root}/"), status.st_size, status.st_mtime)
                    )
        return found

    def remove(self, paths: Sequence[str]) -> None:
        for path in map(Path, paths):
            (self._root / path).unlink(missing_ok=True)
            # Folders that are shared stay, since another process may be about to put something in them.
            own = path.parents[: -_SHARED_LEVELS.get(path.parts[0], len(path.parts))]
            with suppress(OSError):
                for folder in own:
                    (self._root / folder).rmdir()

    def make_durable(self, paths: Iterable[str]) -> None:
        sync_files(self._root, set(paths))

    def attach(self, connection: Connection) -> None:
        """DuckDB reads folders by itself."""

    def for_duckdb(self, file: DataFile) -> str:
        return f"{self._root}/{file.path}"
