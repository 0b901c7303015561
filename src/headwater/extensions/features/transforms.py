"""Applies fitted transforms. Training sets and online reads both come here, so they cannot disagree.

The arithmetic is NumPy's, whose calls cost far less than Arrow's when there is one row.
"""

import math
import zlib
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from headwater.project.errors import UsageError
from headwater.state.training_sets import Fitted

Columns = dict[str, pa.Array]

_TO_DOUBLE = pc.CastOptions.unsafe(pa.float64())  # it costs more to make than a row does to cast
_SPELLED_HERE = (pa.types.is_string, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)


def apply(fitted: Sequence[Fitted], table: pa.Table) -> pa.Table:
    if not fitted:
        return table
    columns = applied(fitted, dict(zip(table.column_names, table.columns, strict=True)))
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def applied(fitted: Sequence[Fitted], columns: Columns) -> Columns:
    """Return the columns with each transformed one replaced, in place, by its results."""
    results = {name: {name: values} for name, values in columns.items()}
    for step in fitted:
        if step.column not in columns:
            raise UsageError(f"The transforms need the column '{step.column}'.")
        if taken := columns.keys() & step.outputs:
            raise UsageError(f"The transforms make a column '{min(taken)}', and there is one. Rename it.")
        results[step.column] = transformed(step, results[step.column][step.column])
    return {name: values for result in results.values() for name, values in result.items()}


def transformed(step: Fitted, values: pa.Array) -> Columns:
    try:
        return _KINDS[step.kind](step, plain(values))
    except pa.ArrowException:
        raise UsageError(f"{step.column} is {values.type}, which does not fit its {step.kind}.") from None


def plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return values as one array, with any dictionary encoding undone."""
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if not isinstance(values, pa.DictionaryArray):
        return values
    distinct = values.dictionary  # Polars' are string views, which Arrow cannot take from
    return (distinct.cast(pa.large_string()) if distinct.type == pa.string_view() else distinct).take(
        values.indices
    )


def numbers(values: pa.Array) -> NDArray[np.float64]:
    """Return values as doubles, with NaN for null and infinity."""
    if values.type != pa.float64():
        values = pc.call_function("cast", [values], _TO_DOUBLE)
    doubles = values.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(doubles), doubles, np.nan)


def texts(values: pa.Array) -> pa.Array:
    distinct, places = _distinct_texts(values)
    return pa.array(distinct, pa.string()).take(places)


def _distinct_texts(values: pa.Array) -> tuple[list[str | None], NDArray[np.int32]]:
    """Return the distinct values as text, and each value's position among them."""
    if not any(is_kind(values.type) for is_kind in _SPELLED_HERE):
        values = values.cast(pa.string())
    if len(values) == 1:
        return [_text(*values.to_pylist())], np.zeros(1, np.int32)
    encoded = values.dictionary_encode("encode")
    return list(map(_text, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()


def _text(value: str | float | Decimal | None) -> str | None:
    """Return a value as a category. 1, 1.0 and 1.00 are the same, since a number's type depends on what read it."""
    if value is None or isinstance(value, str):
        return value
    if not math.isfinite(value):
        return None
    text = f"{Decimal(str(value or 0)):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _nullable(doubles: NDArray[np.float64]) -> pa.Array:
    return pa.array(doubles, pa.float64(), from_pandas=True)


def _by_text(values: pa.Array, number: Callable[[str | None], int]) -> NDArray[np.int32]:
    """Return `number` of each value, calling it once for each distinct value."""
    distinct, places = _distinct_texts(values)
    return np.array(list(map(number, distinct)), np.int32)[places]


def _impute(step: Fitted, values: pa.Array) -> Columns:
    if isinstance(step.fill, float):
        doubles = numbers(values)
        return {step.column: _nullable(np.where(np.isnan(doubles), step.fill, doubles))}
    if isinstance(step.fill, str):
        known = texts(values)
    else:
        values = _nullable(numbers(values)) if pa.types.is_floating(values.type) else values
        known = values.cast(pa.bool_() if isinstance(step.fill, bool) else pa.int64())
    return {step.column: known.fill_null(step.fill) if known.null_count else known}


def _scale(step: Fitted, values: pa.Array) -> Columns:
    return {step.column: _nullable((numbers(values) - step.center) / step.spread)}


def _one_hot(step: Fitted, values: pa.Array) -> Columns:
    places: dict[str | None, int] = {category: place for place, category in enumerate(step.categories)}
    found, rows = _by_text(values, lambda text: places.get(text, len(places))), len(values)
    ones = np.zeros((len(step.outputs), rows), np.int8)
    ones[found, np.arange(rows)] = 1
    end_to_end = pa.array(ones.ravel(), pa.int8())
    return {name: end_to_end.slice(place * rows, rows) for place, name in enumerate(step.outputs)}


def _bin(step: Fitted, values: pa.Array) -> Columns:
    doubles = numbers(values)
    bins = np.searchsorted(step.edges, doubles, side="right").astype(np.int32)
    return {step.column: pa.array(bins, pa.int32(), mask=np.isnan(doubles))}


def _hash(step: Fitted, values: pa.Array) -> Columns:
    buckets = _by_text(values, lambda text: -1 if text is None else zlib.crc32(text.encode()) % step.buckets)
    return {step.column: pa.array(buckets, pa.int32(), mask=buckets < 0)}


_KINDS: dict[str, Callable[[Fitted, pa.Array], Columns]] = {
    "impute": _impute,
    "scale": _scale,
    "one_hot": _one_hot,
    "bin": _bin,
    "hash": _hash,
}
