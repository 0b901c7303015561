"""How a job's files get to Spark and back."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from headwater.lake.storage import Storage
from headwater.project.code import digest
from headwater.project.errors import TransientError

_PLAIN = re.compile(r"[A-Za-z0-9_.=-]*")
_GLOB = re.compile(r"[][*?{}\\]")


class Exchange:
    """Passes a job's files to and from an engine that runs on this machine or shares the lake's folder."""

    def __init__(self, storage: Storage, workspace: Path, links: Path | None = None) -> None:
        """`links` is a folder for symbolic links, if the engine runs on this machine."""
        self._storage, self.workspace, self._links = storage, workspace, links

    @property
    def output(self) -> str:
        """The folder that Spark writes the job's output to."""
        return str(self._linked(self.workspace / "output"))

    def stored(self, paths: Sequence[str]) -> tuple[str, ...]:
        """Return the paths at which Spark reads these files of the lake."""
        files = self._storage.fetch(paths, self.workspace)
        # Sail would read a missing file as one with no rows.
        if missing := next((file for file in files if not file.exists()), None):
            raise TransientError(f"The lake has no file {missing}.")
        return tuple(map(self._for_reading, files))

    def offer(self, file: Path) -> tuple[str, ...]:
        """Return the paths at which Spark reads a file of the workspace."""
        return (self._for_reading(file),)

    def collect(self) -> list[Path]:
        """Return the files that Spark wrote, as local paths."""
        return sorted(self.workspace.glob("output/*.parquet"))

    def discard_output(self) -> None:
        shutil.rmtree(self.workspace / "output", ignore_errors=True)

    def _for_reading(self, file: Path) -> str:
        return _GLOB.sub(r"\\\g<0>", str(self._linked(file)))

    def _linked(self, path: Path) -> Path:
        """Return the path through a symbolic link if a folder's name has special characters.

        Spark reads a path as a glob pattern, and Sail also reads it as a URL.
        """
        odd = next((folder for folder in path.parents if not _PLAIN.fullmatch(folder.name)), None)
        if odd is None or self._links is None:
            return path
        link = self._links / digest(odd)
        if not link.is_symlink():
            link.symlink_to(odd)
        return link / path.relative_to(odd)


class _ThroughS3(Exchange):
    """Passes a job's files to and from a cluster, which reads and writes the bucket itself."""

    def __init__(self, storage: Storage, workspace: Path) -> None:
        super().__init__(storage, workspace)
        self._folder, self._offered = f"scratch/{workspace.name}", list[str]()

    @property
    def output(self) -> str:
        return self.stored([f"{self._folder}/output"])[0]

    def stored(self, paths: Sequence[str]) -> tuple[str, ...]:
        # Hadoop knows S3 only as s3a.
        return tuple(f"s3a{self._storage.url.removeprefix('s3')}/{path}" for path in paths)

    def offer(self, file: Path) -> tuple[str, ...]:
        self._offered.append(f"{self._folder}/{file.name}")
        self._storage.put(file, self._offered[-1])
        return self.stored(self._offered[-1:])

    def collect(self) -> list[Path]:
        return self._storage.fetch([p for p in self._written() if p.endswith(".parquet")], self.workspace)

    def tidy(self) -> None:
        with suppress(TransientError):  # a failed clean-up must not fail a job, nor hide why it failed
            self._storage.remove([*self._offered, *self._written()])

    def _written(self) -> list[str]:
        return [f"{self._folder}/output/{name}" for name in self._storage.names(f"{self._folder}/output")]


@contextmanager
def exchanging(storage: Storage, is_remote: bool) -> Iterator[Exchange]:
    """Yield an exchange for one job, and delete its temporary files afterwards."""
    with storage.workspace() as workspace:
        if not (is_remote and storage.url.startswith("s3://")):
            with TemporaryDirectory() as links:
                yield Exchange(storage, workspace, None if is_remote else Path(links))
            return
        exchange = _ThroughS3(storage, workspace)
        try:
            yield exchange
        finally:
            exchange.tidy()
