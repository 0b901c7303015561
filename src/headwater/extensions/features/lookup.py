"""Finds each request's entry in a timeline by sorting both sides, which is twice as fast as an ASOF join."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
_NEVER = np.iinfo(np.int64).min  # what a null moment becomes


class Lookup:
    """An as-of lookup of requests among a view's entries."""

    def __init__(
        self,
        keys: Sequence[pa.ChunkedArray],
        starts: pa.ChunkedArray,
        asked: Sequence[pa.ChunkedArray],
        at: pa.ChunkedArray,
    ) -> None:
        """Entries have `keys` and `starts`, with no nulls. Requests have `asked` and `at`."""
        own, self._wanted = _numbered(keys, asked)
        places, self._sought = _on_one_line(own, microseconds(starts), self._wanted, microseconds(at))
        with ThreadPoolExecutor(2) as pool:
            rough, self._search_order = pool.map(_rough_order, (places, self._sought))
        self._order = rough[np.argsort(places[rough], kind="stable")]  # linear on what is nearly sorted
        self._places, self._entities = places[self._order], own[self._order]

    def is_orderly(self, events: pa.ChunkedArray) -> bool:
        """Return whether each entity's entries have distinct starts and events in order, so that none hides another."""
        in_order = microseconds(events)[self._order]
        follows = (self._places[1:] > self._places[:-1]) & (in_order[1:] >= in_order[:-1])
        return bool((follows | (self._entities[1:] != self._entities[:-1])).all())

    def entries(self) -> tuple[Numbers, NDArray[np.bool_]]:
        """Return, for each request, the position of the last entry that had started, and whether there is one."""
        # The order of the searches does not change the answers, but a sorted order keeps them in the CPU cache.
        found = np.empty(len(self._sought), np.int64)
        found[self._search_order] = (
            np.searchsorted(self._places, self._sought[self._search_order], side="right") - 1
        )
        return self._order[found], (found >= 0) & (self._entities[found] == self._wanted)


def microseconds(moments: pa.ChunkedArray) -> Numbers:
    return np.asarray(moments.cast(pa.int64()).fill_null(_NEVER))


def _rough_order(values: Numbers) -> Numbers:
    """Return an approximate argsort, by as many high bits as leave room to pack the position beside them.

    NumPy's sort is vectorised on ARM, and its argsort is not.
    """
    width = len(values).bit_length()
    dropped = max(0, int(np.abs(values).max(initial=0)).bit_length() + width - 63)
    packed = values >> dropped
    packed <<= width
    packed |= np.arange(len(values))
    packed.sort()
    packed &= (1 << width) - 1
    return packed


def _numbered(keys: Sequence[pa.ChunkedArray], asked: Sequence[pa.ChunkedArray]) -> tuple[Numbers, Numbers]:
    """Return an entity number for each entry and each request. A request whose entity has no entry gets -1."""
    own, wanted = np.zeros(0, np.int64), np.zeros(0, np.int64)
    for place, (values, sought) in enumerate(zip(keys, asked, strict=True)):
        encoded = values.combine_chunks().dictionary_encode()
        codes = np.asarray(encoded.indices, np.int64)
        found = np.asarray(pc.index_in(sought, value_set=encoded.dictionary).fill_null(-1), np.int64)
        if place:
            size = len(encoded.dictionary)
            pairs = (own * size + codes, np.where((wanted < 0) | (found < 0), -1, wanted * size + found))
            codes, found = _numbered([pa.chunked_array([pairs[0]])], [pa.chunked_array([pairs[1]])])
        own, wanted = codes, found
    return own, wanted


def _on_one_line(own: Numbers, starts: Numbers, wanted: Numbers, at: Numbers) -> tuple[Numbers, Numbers]:
    """Combine entity and time into one sortable integer, for the entries and for the requests."""
    first, last = int(starts.min()), int(starts.max())
    if (last - first + 2) * (int(own.max()) + 2) >= 2**63:
        distinct = np.unique(starts)
        starts, at = np.searchsorted(distinct, starts), np.searchsorted(distinct, at, side="right") - 1
        first, last = 0, len(distinct) - 1
    span = last - first + 2
    return own * span + (starts - first + 1), wanted * span + (np.clip(at, first - 1, last) - first + 1)
