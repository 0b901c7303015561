"""The checksum of the lake's Parquet files, which shows whether one still has the bytes that were written."""

import zlib
from pathlib import Path

_BLOCK = 2**20


def crc32_of(path: Path) -> int:
    total = 0
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK):
            total = zlib.crc32(block, total)
    return total
