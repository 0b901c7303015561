"""Profiles every column of each day of a table, in one scan."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise

import numpy as np

from headwater.checks.learned.columns import ColumnBlock, Hashes, ProfileCache
from headwater.checks.learned.samples import ProfileSample, StoredRows, samples
from headwater.checks.learned.segments import summarise_segments
from headwater.lake import duck
from headwater.project.days import start_of
from headwater.state.profiles import SKETCH_SIZE, ColumnProfile, Profile

SAMPLE_ROWS = 100_000
_CELLS_IN_A_BLOCK = 2**16  # few enough for its arrays to stay in the processor's cache


def profile_days(
    connection: duck.Connection,
    rows_of: Callable[[Sequence[date]], str],
    sizes: Mapping[date, int],
    timezone: str,
    private: Collection[str] = (),
    cache: ProfileCache | None = None,
    *,
    by_segment: bool = False,
    stored: StoredRows | None = None,
) -> Iterator[Profile]:
    """Yield a profile of each day in `sizes`, which says roughly how many rows each day has.

    No value of a `private` column is kept. If calls share a `cache`, a column that passes unchanged through several
    tables is profiled once. `stored` is a quicker way to the same rows, and needs `sizes` to be exact.
    """
    cache = {} if cache is None else cache
    for sample in samples(connection, rows_of, sizes, SAMPLE_ROWS, stored):
        midnights = [start_of(min(day, date(9999, 1, 1)), timezone) for day in sample.days]
        profiles: dict[str, list[ColumnProfile]] = {}
        keys: dict[str, Hashes] = {}
        whole, undated = hashes = np.zeros((2, sample.bounds[-1]), np.uint64)
        for block in _blocks(sample):
            found = block.profiles(midnights, private, cache)
            profiles.update(zip(block.names, found, strict=True))
            hashes += block.hash_terms(found)
            if by_segment:
                keys.update(zip(block.names, block.keys, strict=True))
        measured = [
            n
            for n, kind in sample.kinds.items()
            if n in keys and kind in ("text", "number") and n not in private
        ]
        for n, (day, (start, end)) in enumerate(zip(sample.days, pairwise(sample.bounds), strict=True)):
            columns = {name: profiles[name][n] for name in sample.kinds}
            least = _distinct(undated[start:end])[: SKETCH_SIZE + 1]
            yield Profile(
                day,
                sample.sizes[n],
                columns,
                round(1 - len(_distinct(whole[start:end])) / (end - start), 4) if end > start else 0,
                sketch=least[least != 0][:SKETCH_SIZE].tobytes(),
                segments=summarise_segments({name: keys[name][start:end] for name in measured}, columns),
            )


def _blocks(sample: ProfileSample) -> Iterator[ColumnBlock]:
    width = max(_CELLS_IN_A_BLOCK // max(sample.bounds[-1], 1), 1)
    for of_text in (False, True):
        positions = [at for at, kind in enumerate(sample.kinds.values()) if (kind == "text") == of_text]
        for first in range(0, len(positions), width):
            yield ColumnBlock(sample, positions[first : first + width])


def _distinct(hashes: Hashes) -> Hashes:
    """Return the distinct hashes in order. This is several times quicker than `numpy.unique`."""
    ordered, is_new = hashes.copy(), np.ones(len(hashes), bool)
    ordered.sort()
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    return ordered[is_new]
