"""Learns transforms' parameters from a training set."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from headwater.extensions.features.transform_spec import Constant, Transforms, TransformStep
from headwater.extensions.features.transforms import numbers, plain, texts, transformed
from headwater.project.errors import UsageError, suggest
from headwater.state.training_sets import Fitted

_NUMERIC = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_boolean,
    pa.types.is_null,
)


def fit(transforms: Transforms, table: pa.Table, personal: Collection[str]) -> tuple[Fitted, ...]:
    """Return the transforms fitted to a table.

    The parameters are stored, so a transform that would keep values of a `personal` column is refused.
    """
    fitted: list[Fitted] = []
    for name, steps in transforms.root.items():
        if name not in table.column_names:
            raise UsageError(f"There is no column '{name}' to transform.{suggest(name, table.column_names)}")
        values, is_personal = plain(table[name]), name.lower() in map(str.lower, personal)
        for place, step in enumerate(steps, 1):
            if is_personal and _keeps_values(step):
                raise UsageError(
                    f"{name} is tagged pii, and this transform would store some of its values. "
                    "Use hash, standard scaling, the mean, a constant, or bins with edges of your own."
                )
            if step.one_hot and place < len(steps):
                raise UsageError(f"{name}: one_hot makes several columns, so it must be the last step.")
            taken = [*table.column_names, *(output for earlier in fitted for output in earlier.outputs)]
            fitted.append(_fit(name, step, values, taken))
            is_personal = is_personal and not (step.hash or step.bin)
            if not step.one_hot:
                values = transformed(fitted[-1], values)[name]
    return tuple(fitted)


def _keeps_values(step: TransformStep) -> bool:
    return bool(
        step.one_hot
        or isinstance(step.bin, int)
        or step.impute in ("median", "mode")
        or step.scale in ("minmax", "robust")
    )


def _fit(name: str, step: TransformStep, values: pa.Array, taken: Sequence[str]) -> Fitted:
    if step.hash:
        return Fitted(name, "hash", buckets=step.hash)
    if step.one_hot:
        categories = _commonest(name, values)[: step.one_hot]
        outputs = list(_column_names(name, ["other", *categories], taken))
        return Fitted(name, "one_hot", categories=tuple(categories), outputs=(*outputs[1:], outputs[0]))
    if isinstance(step.bin, tuple):
        return Fitted(name, "bin", edges=step.bin)
    if step.bin:
        known = _known(name, values)
        edges = np.unique(np.quantile(known, np.arange(1, step.bin) / step.bin))
        return Fitted(name, "bin", edges=tuple(edges[edges > known[0]].tolist()))
    if step.scale:
        known = _known(name, values)
        low, middle, high = np.quantile(known, [0.25, 0.5, 0.75])
        center, spread = {
            "standard": (known.mean(), known.std()),
            "minmax": (known[0], known[-1] - known[0]),
            "robust": (middle, high - low),
        }[step.scale]
        # The mean of a constant column can be off in its last digit, which is no spread.
        return Fitted(
            name,
            "scale",
            center=float(center),
            spread=float(spread if spread and known[0] < known[-1] else 1),
        )
    return Fitted(name, "impute", fill=_fill(name, step, values))


def _fill(name: str, step: TransformStep, values: pa.Array) -> bool | int | float | str:
    """Return the value with which to impute. Its type becomes the column's type."""
    if step.impute in ("mean", "median"):
        return float((np.mean if step.impute == "mean" else np.median)(_known(name, values)))
    given = step.impute.value if isinstance(step.impute, Constant) else _commonest(name, values)[0]
    if not any(is_kind(values.type) for is_kind in _NUMERIC):
        return str(given)
    if pa.types.is_boolean(values.type):
        return given in (True, "true")
    try:
        return int(given) if pa.types.is_integer(values.type) and float(given).is_integer() else float(given)
    except ValueError:
        raise UsageError(f"{name} holds numbers, so it cannot be filled with '{given}'.") from None


def _known(name: str, values: pa.Array) -> NDArray[np.float64]:
    """Return a column's finite numbers, sorted."""
    if not any(is_kind(values.type) for is_kind in _NUMERIC):
        raise UsageError(
            f"{name} is {values.type}, and this transform needs numbers. Try mode, one_hot or hash."
        )
    return np.sort(_some(name, pa.array(numbers(values), from_pandas=True)).to_numpy())


def _commonest(name: str, values: pa.Array) -> list[str]:
    if pa.types.is_nested(values.type):
        raise UsageError(f"{name} is {values.type}, which has no categories.")
    counts = pa.Table.from_struct_array(pc.value_counts(_some(name, texts(values))))
    return list(counts.sort_by([("counts", "descending"), ("values", "ascending")])["values"].to_pylist())


def _some(name: str, values: pa.Array) -> pa.Array:
    if values.null_count == len(values):
        raise UsageError(f"{name} has no value in this training set, so nothing can be fitted to it.")
    return values.drop_null()


def _column_names(column: str, categories: Sequence[str], taken: Sequence[str]) -> Iterator[str]:
    """Yield a column name for each category, distinct from the others even if case is ignored."""
    used = {name.lower() for name in taken}
    for place, category in enumerate(categories):
        name = f"{column}_" + re.sub(r"\W+", "_", category)[:60]
        while name.lower() in used:
            name += f"_{place}"
        used.add(name.lower())
        yield name
