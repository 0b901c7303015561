"""A lake that reads through to another, and writes only to a folder of its own."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from headwater.lake.duck import Connection
from headwater.lake.storage.base import Storage, StoredFile
from headwater.lake.storage.folder import FolderStorage
from headwater.state.partitions import DataFile


class OverlayStorage(Storage):
    """A folder's files over those of another storage, which is only ever read."""

    def __init__(self, folder: Path, under: Storage) -> None:
        self._own, self._under = FolderStorage(folder), under
        super().__init__(self._own.url, workspaces=folder / "scratch")

    def put(self, local: Path, path: str) -> None:
        self._own.put(local, path)

    def fetch(self, paths: Sequence[str], workspace: Path) -> list[Path]:
        own = [path for path in paths if self._own.exists(path)]
        others = list(set(paths).difference(own))
        found = [*self._own.fetch(own, workspace), *self._under.fetch(others, workspace)]
        by_path = dict(zip([*own, *others], found, strict=True))
        return [by_path[path] for path in paths]

    def check_cheaply(self, files: Iterable[DataFile]) -> None:
        for file in files:
            self._holder(file.path).check_cheaply([file])

    def exists(self, path: str) -> bool:
        return self._own.exists(path) or self._under.exists(path)

    def names(self, folder: str) -> list[str]:
        return sorted({*self._own.names(folder), *self._under.names(folder)})

    def files(self, folder: str = "") -> list[StoredFile]:
        return list(
            {file.path: file for each in (self._under, self._own) for file in each.files(folder)}.values()
        )

    def remove(self, paths: Sequence[str]) -> None:
        self._own.remove(paths)

    def make_durable(self, paths: Iterable[str]) -> None:
        self._own.make_durable(filter(self._own.exists, paths))

    def attach(self, connection: Connection) -> None:
        self._under.attach(connection)

    def duckdb_roots(self) -> list[str]:
        return [*self._own.duckdb_roots(), *self._under.duckdb_roots()]

    def for_duckdb(self, file: DataFile) -> str:
        return self._holder(file.path).for_duckdb(file)

    def _holder(self, path: str) -> Storage:
        return self._own if self._own.exists(path) else self._under
