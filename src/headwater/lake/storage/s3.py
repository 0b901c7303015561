"""A lake behind the S3 API. Every request of this process is made here, and every fault is transient."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from s3fs import S3FileSystem

from headwater.lake.duck import Connection
from headwater.lake.storage import ranges
from headwater.lake.storage.base import Storage, StoredFile
from headwater.project.errors import DamagedFile, TransientError
from headwater.project.settings import environment_value, without_credentials
from headwater.state.partitions import DataFile

T = TypeVar("T")

_REQUESTS_AT_ONCE = 8

# At DEBUG they log each request's headers, which hold the key's id and the session's token.
for _name in ("botocore", "aiobotocore"):
    logging.getLogger(_name).setLevel(max(logging.INFO, logging.getLogger(_name).getEffectiveLevel()))


class S3Storage(Storage):
    """Storage under a prefix of an S3 bucket."""

    def __init__(self, url: str, scratch: Path) -> None:
        super().__init__(url, workspaces=scratch)
        # botocore finds the other standard variables by itself.
        self._s3 = S3FileSystem(
            client_kwargs={"region_name": environment_value("AWS_REGION") or None},
            use_listings_cache=False,
            skip_instance_cache=True,
        )

    def put(self, local: Path, path: str) -> None:
        inside = {f"{path}/{file.relative_to(local)}": file for file in local.rglob("*") if file.is_file()}
        files = inside if local.is_dir() else {path: local}
        self._each(lambda name: self._s3.put_file(str(files[name]), self._key(name)), files)

    def fetch(self, paths: Sequence[str], workspace: Path) -> list[Path]:
        def download(path: str) -> Path:
            (workspace / path).parent.mkdir(parents=True, exist_ok=True)
            with _expecting(path):
                self._s3.get_file(self._key(path), str(workspace / path))
            return workspace / path

        return self._each(download, paths)

    def exists(self, path: str) -> bool:
        with self._errors(path):
            return bool(self._s3.exists(self._key(path)))

    def names(self, folder: str) -> list[str]:
        with self._errors(folder), suppress(FileNotFoundError):
            return sorted(key.rpartition("/")[2] for key in self._s3.ls(self._key(folder)))
        return []

    def files(self, folder: str = "") -> list[StoredFile]:
        start = len(self._key("").removeprefix("s3://"))
        with self._errors(folder):
            found = self._s3.find(self._key(folder), detail=True)
        return [
            StoredFile(key[start:], info["size"], info["LastModified"].timestamp())
            for key, info in found.items()
        ]

    def remove(self, paths: Sequence[str]) -> None:
        self._each(lambda path: self._s3.rm_file(self._key(path)), paths)

    def make_durable(self, paths: Iterable[str]) -> None:
        """An object is durable once it is put."""

    def attach(self, connection: Connection) -> None:
        ranges.attach(connection, self._read)

    def for_duckdb(self, file: DataFile) -> str:
        return ranges.address(file)

    def _read(self, path: str, start: int, end: int) -> bytes:
        with self._errors(path), _expecting(path):
            content = bytes(self._s3.cat_file(self._key(path), start=start, end=end))
        if len(content) < end - start:
            raise DamagedFile.changed(path)
        return content

    def _key(self, path: str) -> str:
        return f"{self.url}/{path}"

    def _each(self, request: Callable[[str], T], paths: Iterable[str]) -> list[T]:
        def attempt(path: str) -> T:
            with self._errors(path):
                return request(path)

        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return list(pool.map(attempt, paths))

    @contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except DamagedFile:
            raise
        except Exception as error:
            reason = " ".join(without_credentials(f"{type(error).__name__}: {error}").split())
            raise TransientError(f"S3 failed at {self._key(path)}: {reason}") from None


@contextmanager
def _expecting(path: str) -> Iterator[None]:
    """Tell a file that is lost or cut short from a fault of the service."""
    try:
        yield
    except OSError as error:
        code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
        if code in ("NoSuchKey", "404"):
            raise DamagedFile.lost(path) from None
        if code == "InvalidRange":
            raise DamagedFile.changed(path) from None
        raise
