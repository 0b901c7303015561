"""How lines are kept while they wait."""

from datetime import date

import pyarrow as pa

from headwater.state.pushes import Push

_CODEC = "lz4"


def pack(day: date, lines: bytes) -> Push:
    return Push(day, len(lines), pa.compress(lines, _CODEC, asbytes=True))


def unpack(push: Push) -> bytes:
    return bytes(pa.decompress(push.lines, push.size, _CODEC, asbytes=True))
