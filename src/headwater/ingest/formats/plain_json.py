"""A fast path for JSON Lines whose keys and types match the contract exactly. Arrow reads them ten times as fast."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from headwater.ingest.formats.batches import MAX_FIELD_SIZE, Batch
from headwater.project.columns import Column

_AS_WRITTEN = {"integer": pa.int64(), "bigint": pa.int64(), "double": pa.float64(), "boolean": pa.bool_()}
_EXACT = 2.0**53
PLAIN_BYTES = 4 * 2**20  # how much is read at once


def plain_schema(columns: Mapping[str, Column]) -> pa.Schema | None:
    """Return the schema for the fast path, or None if any column nests. All but numbers and booleans is text."""
    if any(column.parts or column.type == "json" for column in columns.values()):
        return None
    return pa.schema({name: _AS_WRITTEN.get(column.type, pa.string()) for name, column in columns.items()})


def tidy_lines(content: bytes) -> int:
    """Return the number of lines if each starts with { and ends with }, and otherwise 0."""
    if not (content.startswith(b"{") and content.endswith(b"}")):
        return 0
    codes = np.frombuffer(content, np.uint8)
    breaks = np.flatnonzero(codes == ord("\n"))
    ends = breaks - 1 - (codes[breaks - 1] == ord("\r"))
    return len(breaks) + 1 if (codes[ends] == ord("}")).all() and (codes[breaks + 1] == ord("{")).all() else 0


def read_plain(content: bytes, schema: pa.Schema | None) -> Batch | None:
    """Return the lines as read by Arrow, or None unless the general JSON reader would give the same result."""
    content = content.strip(b"\r\n")
    if schema is None or len(content) > MAX_FIELD_SIZE or not (lines := tidy_lines(content)):
        return None
    try:
        table = json.read_json(
            pa.BufferReader(content),
            json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    columns = {
        name: values.combine_chunks() for name, values in zip(schema.names, table.columns, strict=True)
    }
    if table.num_rows != lines or not all(map(_is_ordinary, columns.values())):
        return None
    given = {n: c for n, c in columns.items() if c.null_count < lines or _has_key(content, n)}
    return Batch(list(given), list(given.values()), lines, keyed=True)


def _is_ordinary(values: pa.Array) -> bool:
    """Whether Arrow read these values exactly. NaN, infinity and doubles from 2**53 up need the general reader."""
    if values.type != pa.float64():
        return True
    return bool(pc.less(pc.abs(values), _EXACT).true_count + values.null_count == len(values))


def _has_key(content: bytes, name: str) -> bool:
    return not name.isascii() or re.search(rb'"%s"\s*:' % re.escape(name.encode()), content) is not None
