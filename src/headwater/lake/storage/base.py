"""The interface to the storage that holds the lake's files. Paths are relative to the lake."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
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
    """A file in a listing of the storage."""

    path: str
    size: int
    modified: float  # in seconds since 1970


class Storage(ABC):
    """Stores and fetches the lake's files. Subclass it to support another kind of storage."""

    def __init__(self, url: str, workspaces: Path) -> None:
        self.url, self._workspaces = url, workspaces

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Yield a temporary local folder, to `put` from and to `fetch` into."""
        # Not a TemporaryDirectory, whose mode would shut out Spark workers that share only a group.
        with self.temporary_path() as folder:
            folder.mkdir()
            yield folder

    @contextmanager
    def temporary_path(self) -> Iterator[Path]:
        """Yield a free local path, for one file or to `fetch` into. It costs no folder that may not be needed."""
        if not self._workspaces.is_dir():
            self._workspaces.mkdir(parents=True, exist_ok=True)
        path = self._workspaces / uuid4().hex
        try:
            yield path
        finally:
            if path.is_dir():
                rmtree(path, ignore_errors=True)
            else:
                with suppress(OSError):
                    path.unlink()

    @abstractmethod
    def put(self, local: Path, path: str) -> None:
        """Store a file or a whole folder from a workspace. The original may be moved away."""

    @abstractmethod
    def fetch(self, paths: Sequence[str], workspace: Path) -> list[Path]:
        """Return local paths of the files, valid while the workspace lasts. Raises DamagedFile for a lost one."""

    def read(self, file: DataFile) -> bytes:
        """Return the bytes of a small file. Raises DamagedFile if it is lost, or is not as it was written."""
        content = self._content(file.path)
        if len(content) != file.size or file.crc32 not in (None, zlib.crc32(content)):
            raise DamagedFile.changed(file.path)
        return content

    def _content(self, path: str) -> bytes:
        with self.workspace() as workspace:
            return self.fetch([path], workspace)[0].read_bytes()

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
        """Do as `check` if that needs no download. A lost file is skipped, since reading it will fail anyway."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """Return the names directly in a folder, or none if it does not exist."""

    @abstractmethod
    def files(self, folder: str = "") -> list[StoredFile]:
        """Return all the files in a folder, at any depth."""

    @abstractmethod
    def remove(self, paths: Sequence[str]) -> None:
        """Delete files, ignoring those that are already gone."""

    @abstractmethod
    def make_durable(self, paths: Iterable[str]) -> None:
        """Have these files survive a power cut."""

    @abstractmethod
    def attach(self, connection: Connection) -> None:
        """Let a DuckDB database read what `for_duckdb` names."""

    def duckdb_roots(self) -> list[str]:
        """Return the prefixes of all that `for_duckdb` can name."""
        return [self.for_duckdb(DataFile("", 0, 0)).removesuffix("0/")]

    @abstractmethod
    def for_duckdb(self, file: DataFile) -> str: ...
