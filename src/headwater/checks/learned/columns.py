"""Profiles one column's values on each of several days."""

import zlib
from collections.abc import Callable, Hashable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from headwater.checks.learned.texts import TRAITS, Texts
from headwater.state.profiles import ALL_VALUES_UP_TO, LEVELS, NAMED_FROM, ColumnProfile

_TOP, _BINS = 12, 20
_PERCENT, _STEPS = np.linspace(0, 1, 101), np.linspace(0, 1, _BINS + 1)
_MIX = np.uint64(0x9E3779B97F4A7C15)
NULL_KEY = np.float64("nan").view(np.uint64)

Hashes = NDArray[np.uint64]
ProfileCache = dict[Hashable, ColumnProfile]  # by all that a profile depends on


class ColumnTotals(NamedTuple):
    """A column's nulls and sum over all its rows, for a day whose other figures come from a sample."""

    nulls: int
    total: float


class ColumnSample:
    """One column's sampled values on several days. What depends only on a value is worked out once for each."""

    def __init__(self, kind: str, values: pa.ChunkedArray, bounds: Sequence[int], private: bool) -> None:
        self._kind, self._bounds, self._private = kind, bounds, private
        if kind == "text":
            encoded = values.combine_chunks().dictionary_encode()
            self._values = encoded.indices.fill_null(-1).to_numpy()
            self._texts = Texts(encoded.dictionary)
            self._hashes: Hashes = self._texts.keys[self._values]
        else:
            self._values = values.to_numpy()  # with NaN for null
            self._hashes = np.where(np.isnan(self._values), NULL_KEY, self._values.view(np.uint64))

    @cached_property
    def keys(self) -> Hashes:
        """A key for each row's value, which is NULL_KEY for a null."""
        return np.where(self._values < 0, NULL_KEY, self._hashes) if self._kind == "text" else self._hashes

    def row_hash_terms(self, name: str) -> Hashes:
        """Return this column's term of the hashes that tell whether two rows are the same in every column."""
        return _mixed(self.keys + np.uint64(zlib.crc32(name.encode())))

    def profiles(
        self, midnights: Sequence[datetime], whole: ColumnTotals | None, cache: ProfileCache
    ) -> list[ColumnProfile]:
        """Return a profile for each day. `whole` is given for a lone day whose values are only a sample."""
        sums = np.diff(np.concatenate((np.zeros(1, np.uint64), _mixed(self.keys).cumsum()))[self._bounds])
        found = []
        for midnight, (start, end), total in zip(
            midnights, pairwise(self._bounds), sums.tolist(), strict=True
        ):
            key = self._kind, self._private, midnight, whole, end - start, total
            if key not in cache:
                values = self._values[start:end]
                cache[key] = (
                    self._of_text(values, whole)
                    if self._kind == "text"
                    else self._of_numbers(values, midnight, whole)
                )
            found.append(cache[key])
        return found

    def undated_hash_terms(
        self, name: str, profiles: Sequence[ColumnProfile], sizes: Sequence[int]
    ) -> Hashes:
        """Return this column's term of the row hashes that tell whether a day repeats an earlier one.

        A repeated day usually comes with new dates, so times add nothing. Nor does a value that nearly all rows
        have, which covers a column that holds only the day's number.
        """
        lengths = np.diff(self._bounds)
        counts = np.repeat([profile.kind in ("number", "text") for profile in profiles], lengths)
        commonest = np.repeat(np.array([*map(self._commonest, profiles, sizes)], np.uint64), lengths)
        mixed = _mixed(self._hashes + np.uint64(zlib.crc32(name.encode())))
        return np.where(counts & (self._hashes != commonest), mixed, np.uint64(0))

    def _of_numbers(
        self, values: NDArray[Any], midnight: datetime, whole: ColumnTotals | None
    ) -> ColumnProfile:
        finite = np.sort(values[np.isfinite(values)])
        nulls = whole.nulls if whole else len(values) - len(finite)
        if self._kind == "other":
            return ColumnProfile("other", nulls, len(finite))
        if not len(finite):
            return ColumnProfile("number" if self._kind == "number" else "time", nulls)
        if self._kind != "number":
            start = midnight if self._kind == "instant" else midnight.replace(tzinfo=ZoneInfo("UTC"))
            finite -= start.timestamp() if midnight.year < 9999 else 0
        starts = np.flatnonzero(np.concatenate(([True], finite[1:] != finite[:-1], [True])))
        counts = starts[1:] - starts[:-1]
        common = np.argsort(-counts, kind="stable")[:_TOP]
        edges = finite[0] * (1 - _STEPS) + finite[-1] * _STEPS
        below = np.concatenate(([0], finite.searchsorted(edges[1:-1]), [len(finite)]))
        nonzero = finite[finite != 0] if self._kind == "number" else finite[:0]
        if self._private:
            return ColumnProfile("other", nulls, len(finite), len(counts))
        # Sorted values have one sum, whatever order the rows came in.
        with np.errstate(over="ignore", invalid="ignore"):
            total = whole.total if whole else float(finite.sum())
        return ColumnProfile(
            "number" if self._kind == "number" else "time",
            nulls,
            len(finite),
            len(counts),
            finite[(_PERCENT * (len(finite) - 1) + 0.5).astype(int)].tobytes(),
            tuple(
                nonzero[(_PERCENT[LEVELS] * (len(nonzero) - 1) + 0.5).astype(int)].tolist()
                if len(nonzero)
                else ()
            ),
            tuple((below[1:] - below[:-1]).tolist()),
            dict(zip(map(repr, finite[starts[common]].tolist()), counts[common].tolist(), strict=True)),
            total=total if self._kind == "number" and np.isfinite(total) else None,
        )

    def _commonest(self, profile: ColumnProfile, rows: int) -> np.uint64:
        """Return the hash of the value, or the null, that nine rows in ten have, or else a hash that no value has."""
        key, count = next(iter(profile.top.items()), ("0", 0))
        if profile.nulls > 0.9 * rows:
            return np.uint64(0) if self._kind == "text" else NULL_KEY
        if count <= 0.9 * profile.sampled:
            return _MIX
        return np.uint64(int(key, 16)) if self._kind == "text" else np.float64(key).view(np.uint64)

    def _of_text(self, codes: NDArray[Any], whole: ColumnTotals | None) -> ColumnProfile:
        present, texts = codes[codes >= 0], self._texts
        found, counts = np.unique(present, return_counts=True)
        order = np.lexsort((texts.keys[found], -counts))[: None if len(found) <= ALL_VALUES_UP_TO else _TOP]
        keys = [f"{key:x}" for key in texts.keys[found[order]].tolist()]
        top = dict(zip(keys, counts[order].tolist(), strict=True))
        named = () if self._private else zip(keys[: 3 * _TOP], found[order].tolist(), strict=False)
        traits = {
            name: n for name, n in zip(TRAITS, (counts @ texts.traits[found]).tolist(), strict=True) if n
        }
        return ColumnProfile(
            "text",
            whole.nulls if whole else len(codes) - len(present),
            len(present),
            len(found),
            top=top,
            names={key: texts.values[code][:80] for key, code in named if top[key] >= NAMED_FROM},
            lengths=dict(_totals(np.minimum(texts.lengths[found], 1000), counts, int)),
            patterns=dict(_totals(texts.shape_of[found], counts, texts.shapes.__getitem__)),
            garbled=traits.pop("garbled", 0),
            zero_led=traits.pop("zero_led", 0),
            traits=traits,
        )


def _totals(groups: NDArray[Any], counts: NDArray[Any], label: Callable[[int], Any]) -> list[tuple[Any, int]]:
    """Return the largest groups' labels with their total counts, largest first."""
    totals = np.bincount(groups, counts).astype(int)
    used = np.flatnonzero(totals)
    pairs = zip(map(label, used.tolist()), totals[used].tolist(), strict=True)
    return sorted(pairs, key=lambda pair: (-pair[1], pair[0]))[: 2 * _TOP]


def _mixed(hashes: Hashes) -> Hashes:
    """Scramble hashes, so that sums of them do not collide."""
    hashes = (hashes ^ (hashes >> np.uint64(32))) * _MIX
    return (hashes ^ (hashes >> np.uint64(29))) * _MIX
