"""Lets DuckDB read the byte ranges that it needs of remote files, with no extension."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from headwater.lake.duck import Connection
from headwater.state.partitions import DataFile

Reader = Callable[[str, int, int], bytes]

_PROTOCOL = "lake"


def address(file: DataFile) -> str:
    """Return a file's address for DuckDB. It includes the size, which DuckDB asks for several times a query."""
    return f"{_PROTOCOL}://{file.size}/{file.path}"


def attach(connection: Connection, read: Reader) -> None:
    if not connection.filesystem_is_registered(_PROTOCOL):
        connection.register_filesystem(_Files(read))
        # DuckDB counts these files as local, and would fetch them again for every query.
        connection.execute(
            "set global cache_local_files = true;"
            f"set global external_file_cache_local_max_block_size = {2**21}"
        )


class _Files(AbstractFileSystem):  # type: ignore[misc]
    protocol = _PROTOCOL
    cachable = False

    def __init__(self, read: Reader) -> None:
        super().__init__()
        self.read_range = read

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        return {"name": name, "size": int(name.partition("/")[0]), "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, mode: str = "rb", **_: Any) -> "_File":
        return _File(self, path, cache_type="none")


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        read: Reader = self.fs.read_range
        return read(self.path.partition("/")[2], start, end)
