"""The checksum of the lake's Parquet files, which shows whether one still has the bytes that were written."""

import os
import zlib
from pathlib import Path
from typing import BinaryIO

from headwater.state.partitions import DataFile

_BLOCK = 2**17
# The states of files whose checksums are known, since a run reads a file many times. Moving its folder changes none.
_KNOWN: set[tuple[int, ...]] = set()
_MOST_KNOWN = 2**14


def crc32_of(path: Path) -> int:
    with path.open("rb") as stream:
        return _checksum(stream)[0]


def is_as_written(local: str, file: DataFile) -> bool:
    """Return whether a file has its recorded size and checksum. It is read only if it has changed since it last was."""
    status = os.stat(local)  # noqa: PTH116
    if status.st_size != file.size or file.crc32 is None:
        return status.st_size == file.size
    if _state(status, file.crc32) not in _KNOWN and crc32_of(Path(local)) != file.crc32:
        return False
    _note(status, file.crc32)
    return True


def described(local: str, path: str, rows: int | None) -> DataFile:
    """Return the record of a new file that will be stored at `path`. Unless given, its rows are read from its footer.

    COPY can count each file's rows, but only with every column's statistics, which add half again to its time.
    """
    with open(local, "rb", buffering=0) as stream:  # noqa: PTH123
        status = os.fstat(stream.fileno())
        checksum, size, last_block = _checksum(stream)
    _note(status, checksum)
    if rows is None:
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        rows = ParquetFile(
            pa.BufferReader(last_block) if len(last_block) == size else local
        ).metadata.num_rows
    return DataFile(path, rows, size, checksum)


def _state(status: os.stat_result, checksum: int) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_ctime_ns, checksum


def _note(status: os.stat_result, checksum: int) -> None:
    if len(_KNOWN) >= _MOST_KNOWN:
        _KNOWN.clear()
    _KNOWN.add(_state(status, checksum))


def _checksum(stream: BinaryIO) -> tuple[int, int, bytes]:
    """Return a file's checksum, its size and its last block."""
    total, size, last = 0, 0, b""
    while block := stream.read(_BLOCK):
        total, size, last = zlib.crc32(block, total), size + len(block), block
    return total, size, last
