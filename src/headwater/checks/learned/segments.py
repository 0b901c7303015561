"""Finds a day's segment columns, such as its stores or stations, and summarises the other columns by them."""

import re
from collections.abc import Iterator, Mapping
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from headwater.checks.learned.columns import NULL_KEY, Hashes
from headwater.state.profiles import ColumnProfile, Segments

MOST_VALUES = 2000
_MOST_COLUMNS, _MOST_MEASURES, _MOST_CELLS = 8, 40, 24_000
_FEW_VALUES = 100
# Conditions change in the course of a day, so its hours are not treated as segments.
_NAMES_A_TIME = re.compile(r"(?i)hour|minute|time$|^hr$")
NAMES_A_KEY = re.compile(r"(?i:(^|[\W_])(id|key|code|no|nr|nbr|num|number))$|[a-z](Id|ID)$")


class Sum(IntEnum):
    """What is summed over a segment's rows, for each column."""

    FILLED = 0  # values that are not null
    NONZERO = 1
    LOGS = 2  # the logarithms of the sizes of numbers that are not zero
    VALUES = 3  # numbers themselves, and checksums of texts


def summarise_segments(
    keys: Mapping[str, Hashes], columns: Mapping[str, ColumnProfile]
) -> dict[str, Segments]:
    """Summarise one day by each column that could name its segments. Only history tells which of them do."""
    if not keys:
        return {}
    measures = tuple(sorted(keys, key=lambda name: columns[name].kind != "number")[:_MOST_MEASURES])
    chosen = list(_within_budget(_candidates(keys, columns), columns, len(measures)))
    if not chosen:
        return {}
    terms = np.stack([_terms(keys[name], columns[name].kind) for name in measures], axis=1)
    found = {}
    for name in chosen:
        order = np.argsort(keys[name])
        order = order[keys[name][order] != NULL_KEY]
        values = keys[name][order]
        starts = np.flatnonzero(np.concatenate(([True], values[1:] != values[:-1])))
        rows = np.diff(starts, append=len(values)).astype(np.uint32)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = np.add.reduceat(terms.take(order, axis=2), starts, axis=2)
            packed = sums.transpose(2, 0, 1).astype(np.float32).tobytes()
        found[name] = Segments(values[starts].tobytes(), rows.tobytes(), measures, packed)
    return found


def unpack(segments: Segments) -> tuple[Hashes, NDArray[np.uint32], NDArray[np.float32]]:
    """Return the segments' keys, their rows, and their sums by segment, `Sum` and column."""
    sums = np.frombuffer(segments.sums, np.float32).reshape(-1, len(Sum), len(segments.columns))
    return np.frombuffer(segments.values, np.uint64), np.frombuffer(segments.rows, np.uint32), sums


def _candidates(keys: Mapping[str, Hashes], columns: Mapping[str, ColumnProfile]) -> list[str]:
    """Return the columns of texts or whole numbers that have few values, or as many rows for each, likeliest first."""
    ranks = {}
    for position, name in enumerate(keys):
        column = columns[name]
        if not 1 <= column.distinct <= MOST_VALUES or column.nulls > 4 * column.sampled:
            continue
        if _NAMES_A_TIME.search(name) or (
            column.kind == "number" and (np.frombuffer(column.quantiles) % 1).any()
        ):
            continue
        each = column.sampled / column.distinct
        is_even = max(column.top.values()) < 2 * each
        is_key = column.kind == "text" or bool(NAMES_A_KEY.search(name))
        if column.distinct > 1 and (column.distinct <= _FEW_VALUES or is_even or (is_key and each >= 5)):
            # Tables tend to have their keys first.
            ranks[name] = (0, column.distinct) if is_key else (1 if position else -1, position)
    return sorted(ranks, key=ranks.__getitem__)


def _within_budget(names: list[str], columns: Mapping[str, ColumnProfile], measures: int) -> Iterator[str]:
    """Yield those of the columns whose summaries fit in a profile's limits, in order."""
    cells = taken = 0
    for name in names:
        size = columns[name].distinct * measures
        if taken < _MOST_COLUMNS and cells + size <= _MOST_CELLS:
            cells, taken = cells + size, taken + 1
            yield name


def _terms(keys: Hashes, kind: str) -> NDArray[np.float64]:
    """Return what each row adds to each `Sum` of one column."""
    filled = keys != NULL_KEY
    values = np.where(filled, keys.view(np.float64) if kind == "number" else keys % 65_521 + 1, 0)
    nonzero = values != 0
    return np.stack((filled, nonzero, np.log(np.abs(np.where(nonzero, values, 1))), values))
