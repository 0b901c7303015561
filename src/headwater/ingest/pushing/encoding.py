"""Turns the rows that Python code pushes into JSON Lines."""

import math
import sys
from collections.abc import Mapping
from typing import Any

from headwater.ingest.formats.json_records import escaped, to_json
from headwater.project.errors import UsageError


def json_lines(rows: Any) -> bytes:
    """Encode dictionaries, or a pandas, Polars or Arrow table. Bytes and text are JSON Lines already."""
    if isinstance(rows, bytes):
        return rows
    text = rows if isinstance(rows, str) else "\n".join(to_json(_plain(row)) for row in _each_row(rows))
    return escaped(text).encode()


def _each_row(rows: Any) -> Any:
    if isinstance(rows, Mapping):
        raise UsageError("Push a list of rows, not one dictionary. Nothing was added.")
    if (pandas := sys.modules.get("pandas")) and isinstance(rows, pandas.DataFrame):
        if not rows.columns.is_unique:
            raise UsageError("The frame has two columns of one name. Nothing was added.")
        named = [name for name in rows.index.names if name is not None and name not in rows.columns]
        rows = (rows.reset_index(named) if named else rows).to_dict("records")
    elif hasattr(rows, "__arrow_c_stream__"):
        import pyarrow as pa

        rows = pa.table(rows).to_pylist()
    return rows


def _plain(value: Any) -> Any:
    """Return the value in Python's own types, with None for each of pandas' ways to say that it is missing."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray):
        return list(map(_plain, value))
    # Anything else is written as its text, which for these would be "<NA>", "NaT" or "nan".
    is_missing = (pandas := sys.modules.get("pandas")) and pandas.isna(value) is True
    return None if is_missing else value
