"""The checksum of the lake's Parquet files, which shows whether one still has the bytes that were written."""

import zlib
from pathlib import Path
from typing import BinaryIO

from headwater.state.partitions import DataFile

_BLOCK = 2**17


def crc32_of(path: Path) -> int:
    with path.open("rb") as stream:
        return _checksum(stream)[0]


def described(local: str, path: str, rows: int | None) -> DataFile:
    """Return the record of a new file that will be stored at `path`. Unless given, its rows are read from its footer.

    COPY can count each file's rows, but only with every column's statistics, which add half again to its time.
    """
    with open(local, "rb", buffering=0) as stream:  # noqa: PTH123
        checksum, size, last_block = _checksum(stream)
    if rows is None:
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        rows = ParquetFile(
            pa.BufferReader(last_block) if len(last_block) == size else local
        ).metadata.num_rows
    return DataFile(path, rows, size, checksum)


def _checksum(stream: BinaryIO) -> tuple[int, int, bytes]:
    """Return a file's checksum, its size and its last block."""
    total, size, last = 0, 0, b""
    while block := stream.read(_BLOCK):
        total, size, last = zlib.crc32(block, total), size + len(block), block
    return total, size, last
