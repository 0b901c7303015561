"""Carries row ids through the steps of a job that would lose them.

A row has `_row_id`, its one delivered record, or `_row_ids`, its several, sorted and distinct.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from headwater.project.row_ids import ID_COLUMNS, ROW_ID, ROW_IDS

# Jobs are found and DAGs parsed without PySpark, so each function imports it.
if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

# Tracing takes an expression of this name to hold every id of every column that it mentions.
GATHERED = "_gathered_ids"
_SEMI = ("semi", "leftsemi")
_ANTI = ("anti", "leftanti")


class MissingIds(ValueError):
    """A row id helper was given a frame whose ids are missing or ambiguous."""


def ids(frame: DataFrame) -> Column:
    """Return the frame's id column, to keep in a select: `orders.select("amount", ids(orders))`."""
    names = _required(frame, "ids")
    return frame[names[0]] if len(names) == 1 else _merged([(name, frame[name]) for name in names])


def collect_ids(frame: DataFrame) -> Column:
    """Aggregate the ids of a group's rows: `orders.groupBy("store").agg(F.sum("amount"), collect_ids(orders))`."""
    from pyspark.sql import functions as F

    is_single = _required(frame, "collect_ids") == [ROW_ID]
    collected = F.collect_list(ids(frame))
    found = collected if is_single else F.flatten(collected)
    return _named(F.coalesce(F.sort_array(F.array_distinct(found)), _none()))


def join(
    left: DataFrame, right: DataFrame, on: str | list[str] | Column | None = None, how: str = "inner"
) -> DataFrame:
    """Return `left.join(right, on, how)`, with the ids of both sides in `_row_ids`.

    An anti join keeps the left's ids. So does a semi join, unless `on` names columns.
    """
    from pyspark.sql import functions as F

    kind = how.lower().replace("_", "")
    keys = [on] if isinstance(on, str) else on if isinstance(on, list) else []
    is_by_name = bool(keys) and all(isinstance(key, str) and key not in ID_COLUMNS for key in keys)
    if kind in _SEMI and is_by_name and _names(right):
        return join(left, right.groupBy(*keys).agg(collect_ids(right)), on)
    if kind in (*_SEMI, *_ANTI) or not (_names(left) and _names(right)):
        return left.join(right, on, how)
    sides = {"_left": left, "_right": right}
    copies = {side + name: name for side, frame in sides.items() for name in _names(frame)}
    one, other = (
        f.withColumns({side + name: F.col(name) for name in _names(f)}) for side, f in sides.items()
    )
    return gathered(one.join(other, on, how).drop(*ID_COLUMNS), copies)


def gathered(frame: DataFrame, copies: Mapping[str, str]) -> DataFrame:
    """Replace several columns of ids by `_row_ids`. `copies` has the name that each had, which tells its kind."""
    from pyspark.sql import functions as F

    merged = _merged([(name, F.col(copy)) for copy, name in copies.items()])
    return frame.withColumn(ROW_IDS, merged).drop(*copies)


def distinct(frame: DataFrame) -> DataFrame:
    """Return one row for each set of rows that differ only in their ids, with the ids of them all."""
    _required(frame, "distinct")
    others = (f"`{name.replace('`', '``')}`" for name in frame.columns if name not in ID_COLUMNS)
    return frame.groupBy(*others).agg(collect_ids(frame))


def union(first: DataFrame, *others: DataFrame) -> DataFrame:
    """Return the frames' `unionByName`. They may carry different kinds of id, or none."""
    frames = [first, *others]
    if len({tuple(_names(frame)) for frame in frames}) > 1:
        frames = [
            f.withColumn(ROW_IDS, _merged([(name, f[name]) for name in _names(f)])).drop(ROW_ID)
            for f in frames
        ]
    return reduce(lambda top, bottom: top.unionByName(bottom), frames)


def _names(frame: DataFrame) -> list[str]:
    names = sorted(name for name in frame.columns if name in ID_COLUMNS)
    if len(names) > len(set(names)):
        raise MissingIds(
            "the frame has the ids of both sides of a join under one name. "
            "Join them with headwater.spark.join(left, right, on)."
        )
    return names


def _required(frame: DataFrame, function: str) -> list[str]:
    if names := _names(frame):
        return names
    raise MissingIds(
        f"{function}() was given a frame with no {ROW_ID} or {ROW_IDS}. "
        "Keep ids(frame) in each select before it, and collect_ids(frame) in each aggregate."
    )


def _merged(columns: Sequence[tuple[str, Column]]) -> Column:
    """Merge id columns into one sorted list. Each is given with its original name, and may be null."""
    from pyspark.sql import functions as F

    lists = [F.coalesce(column, _none()) for name, column in columns if name == ROW_IDS]
    single = [column for name, column in columns if name == ROW_ID]
    if len(single) == 2 and not lists:
        # The usual join, whose two ids are put in order for less than a sort costs.
        low, high = F.least(*single), F.greatest(*single)
        return _named(F.array_compact(F.array(low, F.nullif(high, low))))
    lists += [F.array_compact(F.array(*single))] if single else []
    return _named(F.sort_array(F.array_distinct(F.concat(*lists))) if lists else _none())


def _named(found: Column) -> Column:
    return found.alias(GATHERED).alias(ROW_IDS)


def _none() -> Column:
    from pyspark.sql import functions as F

    return F.array().cast("array<bigint>")
