"""What the lake asks of the place that holds its files. Paths are relative to the lake."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree
from uuid import uuid4

from headwater.lake.checksums import crc32_of
from headwater.lake.duck import Connection
from headwater.project.errors import DamagedFile
from headwater.state.partitions import DataFile


@dataclass(frozen=True)
class StoredFile:
    path: str
    size: int
    modified: float  # in seconds since 1970


class Storage(ABC):
    def __init__(self, url: str, workspaces: Path) -> None:
        self.url, self._workspaces = url, workspaces

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """A passing folder on this machine, to `put` from and to `fetch` into."""
        # Not a TemporaryDirectory, whose mode would shut out Spark workers that share only a group.
        folder = self._workspaces / uuid4().hex
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            rmtree(folder, ignore_errors=True)

    @abstractmethod
    def put(self, local: Path, path: str) -> None:
        """Store a file of a workspace, or a folder with all in it. The original may be used up."""

    @abstractmethod
    def fetch(self, paths: Sequence[str], workspace: Path) -> list[Path]:
        """The files on this machine, to be read for as long as the workspace lasts. Raises DamagedFile for a lost one."""

    def check(self, files: Iterable[DataFile]) -> None:
        """Raise DamagedFile unless every file is there, with the size and checksum that it was written with."""
        for file in files:
            with self.workspace() as workspace:
                (local,) = self.fetch([file.path], workspace)
                if local.stat().st_size != file.size or (
                    file.crc32 is not None and file.crc32 != crc32_of(local)
                ):
                    raise DamagedFile.changed(file.path)

    def check_cheaply(self, files: Iterable[DataFile]) -> None:  # noqa: B027
        """As `check`, where that needs no download. A lost file is passed over, for its reader to meet."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """What is directly in a folder, if there is one."""

    @abstractmethod
    def files(self, folder: str = "") -> list[StoredFile]:
        """All that are in a folder, at any depth."""

    @abstractmethod
    def remove(self, paths: Sequence[str]) -> None:
        """Those that are already gone are passed over."""

    @abstractmethod
    def make_durable(self, paths: Iterable[str]) -> None:
        """Have these files survive a power cut."""

    @abstractmethod
    def attach(self, connection: Connection) -> None:
        """Let a DuckDB database read what `for_duckdb` names."""

    @abstractmethod
    def for_duckdb(self, file: DataFile) -> str: ...
