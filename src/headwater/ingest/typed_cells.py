"""Helpers for Arrow arrays that come typed from the file, as Parquet's columns do."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.problems import BadFile
from headwater.ingest.values import is_within_years


def widen_floats(cells: pa.Array) -> pa.Array:
    """Return the cells with each 32-bit float, at any depth, as the double that has the same shortest digits.

    A plain cast would turn 19.99 into 19.989999771118164. Whole numbers are cast plainly, since they are exact.
    """
    kind = cells.type
    if kind == pa.float32():
        exact = cells.cast(pa.float64())
        return pc.if_else(pc.equal(pc.floor(exact), exact), exact, cells.cast(pa.string()).cast(pa.float64()))
    if not _nests_floats(kind):
        return cells
    if pa.types.is_struct(kind):
        fields = list(map(widen_floats, cells.flatten()))
        return pa.StructArray.from_arrays(fields, kind.names, mask=cells.is_null())
    cells = pa.concat_arrays([cells])  # a slice's offsets cannot be given a mask
    if pa.types.is_map(kind):
        return pa.MapArray.from_arrays(
            cells.offsets, cells.keys, widen_floats(cells.items), mask=cells.is_null()
        )
    lists = cells.cast(pa.list_(kind.value_type))
    return pa.ListArray.from_arrays(lists.offsets, widen_floats(lists.values), mask=lists.is_null())


def are_all_within_years(cells: pa.Array) -> bool:
    """Whether every date and timestamp in the cells, at any depth, lies in the years 1 to 9999."""
    return all(is_within_years(leaf) for leaf in _leaves(cells) if pa.types.is_temporal(leaf.type))


def require_valid(cells: pa.Array, path: str) -> None:
    """Refuse a file whose values are not what its own types say, which Parquet's reader does not check."""
    try:
        cells.validate(full=True)
    except pa.ArrowInvalid:
        raise BadFile("format", f"has text that is not UTF-8, or a damaged value, in {path}") from None


def python_values(cells: pa.Array, path: str) -> list[Any]:
    try:
        return list(cells.to_pylist(maps_as_pydicts="strict"))
    except OverflowError:
        raise BadFile("format", f"has a date outside the years 1 to 9999 in {path}") from None
    except (KeyError, ValueError):
        raise BadFile("format", "has a map with a repeated key, or a time finer than a microsecond") from None


def shown_values(cells: pa.Array) -> list[Any]:
    """Return refused cells as quarantine shows them. Dates that Python cannot hold are given as text."""
    try:
        return list(cells.to_pylist())
    except (OverflowError, ValueError):
        return list(cells.cast(pa.string()).to_pylist())


def _nests_floats(kind: pa.DataType) -> bool:
    inner = (kind.field(n).type for n in range(kind.num_fields))
    return any(part == pa.float32() or _nests_floats(part) for part in inner)


def _leaves(cells: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(cells.type):
        for field in cells.flatten():
            yield from _leaves(field)
    elif pa.types.is_list(cells.type):
        yield from _leaves(cells.flatten())
    else:
        yield cells
