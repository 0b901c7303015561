"""Profiles several columns on several days at once, since numpy spends longer on a call than on a day's values."""

import zlib
from collections.abc import Collection, Hashable, Sequence
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from headwater.checks.learned.number_profiles import DayOfNumbers, profile_numbers
from headwater.checks.learned.samples import ProfileSample
from headwater.checks.learned.text_profiles import DayOfTexts, profile_texts
from headwater.state.profiles import ColumnProfile

_MIX = np.uint64(0x9E3779B97F4A7C15)
NULL_KEY = np.float64("nan").view(np.uint64)

Hashes = NDArray[np.uint64]
ProfileCache = dict[Hashable, ColumnProfile]  # by all that a profile depends on


class ColumnBlock:
    """Some of a sample's columns, all of text or none. Its arrays have a row for each column."""

    def __init__(self, sample: ProfileSample, positions: Sequence[int]) -> None:
        self._sample, self._positions = sample, positions
        names = list(sample.kinds)
        self.names = [names[at] for at in positions]
        self._is_text = sample.kinds[self.names[0]] == "text"

    @cached_property
    def _texts(self) -> tuple[NDArray[np.int32], pa.Array, Hashes]:
        """The position of each value among the distinct texts, or -1 for a null; those texts; and their checksums."""
        chunks = [chunk for at in self._positions for chunk in self._sample.columns[at].chunks]
        kind = self._sample.columns[self._positions[0]].type
        encoded = pa.chunked_array(chunks, kind).combine_chunks().dictionary_encode()
        indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        checksums = np.fromiter(map(zlib.crc32, map(str.encode, encoded.dictionary.to_pylist())), np.uint64)
        return (
            indices.to_numpy().reshape(len(self.names), self._sample.bounds[-1]),
            encoded.dictionary,
            checksums,
        )

    @cached_property
    def keys(self) -> Hashes:
        """A key for each value: a text's checksum, a number's bits, or NULL_KEY."""
        if self._is_text:
            codes, _, checksums = self._texts
            return np.append(checksums, NULL_KEY)[codes]
        values = np.array([self._sample.columns[at] for at in self._positions])
        return np.where(np.isfinite(values), values.view(np.uint64), NULL_KEY)

    def profiles(
        self, midnights: Sequence[datetime], private: Collection[str], cache: ProfileCache
    ) -> list[list[ColumnProfile]]:
        """Return each column's profile on each day. Those that `cache` has for the same values are not made again."""
        sample, bounds = self._sample, self._sample.bounds
        running = np.zeros((len(self.names), bounds[-1] + 1), np.uint64)
        _mixed(self.keys).cumsum(axis=1, out=running[:, 1:])
        checksums = (running[:, bounds[1:]] - running[:, bounds[:-1]]).tolist()
        days = list(zip(midnights, bounds, bounds[1:], strict=False))
        keys, numbers, texts = [], dict[Hashable, DayOfNumbers](), dict[Hashable, DayOfTexts]()
        for row, (name, at) in enumerate(zip(self.names, self._positions, strict=True)):
            kind, hidden, whole = sample.kinds[name], name in private, sample.whole and sample.whole[at]
            keys.append(
                [
                    (kind, hidden, whole, d[0], d[2] - d[1], c)
                    for d, c in zip(days, checksums[row], strict=True)
                ]
            )
            for key, (midnight, start, end) in zip(keys[-1], days, strict=True):
                if key in cache:
                    continue
                if self._is_text:
                    texts[key] = DayOfTexts(self._texts[0][row, start:end], hidden, whole or None)
                else:
                    values = self.keys[row, start:end].view(np.float64)
                    numbers[key] = DayOfNumbers(values, kind, _origin(kind, midnight), hidden, whole or None)
        if texts:
            cache.update(zip(texts, profile_texts(list(texts.values()), *self._texts[1:]), strict=True))
        cache.update(zip(numbers, profile_numbers(list(numbers.values())), strict=True))
        return [[cache[key] for key in column] for column in keys]

    def hash_terms(self, profiles: Sequence[Sequence[ColumnProfile]]) -> tuple[Hashes, Hashes]:
        """Return these columns' terms of two hashes of each row.

        The first tells whether two rows are the same in every column. The second tells whether a day repeats an earlier
        one. A repeated day usually comes with new dates, so times add nothing to it. Nor does a value that nearly all
        rows have, which covers a column that holds only the day's number.
        """
        sample, keys = self._sample, self.keys
        salts = np.array([[zlib.crc32(name.encode())] for name in self.names], np.uint64)
        terms = _mixed(keys + salts)
        whole = terms.sum(axis=0)
        if self._is_text and (is_null := keys == NULL_KEY).any():
            keys, terms = np.where(is_null, np.uint64(0), keys), np.where(is_null, _mixed(salts), terms)
        for row, column in enumerate(profiles):
            for profile, size, start, end in zip(
                column, sample.sizes, sample.bounds, sample.bounds[1:], strict=False
            ):
                if profile.kind not in ("number", "text"):
                    terms[row, start:end] = 0
                elif (usual := self._nearly_all(profile, size)) is not None:
                    terms[row, start:end][keys[row, start:end] == usual] = 0
        return whole, terms.sum(axis=0)

    def _nearly_all(self, profile: ColumnProfile, rows: int) -> np.uint64 | None:
        """Return the key of the value, or the null, that nine rows in ten have."""
        if profile.nulls > 0.9 * rows:
            return np.uint64(0) if self._is_text else NULL_KEY
        key, count = next(iter(profile.top.items()), ("0", 0))
        if count <= 0.9 * profile.sampled:
            return None
        return np.uint64(int(key, 16)) if self._is_text else np.float64(key).view(np.uint64)


def _origin(kind: str, midnight: datetime) -> float:
    """Return the second from which a column's times are counted."""
    if kind not in ("instant", "clock") or midnight.year == 9999:
        return 0
    return (midnight if kind == "instant" else midnight.replace(tzinfo=UTC)).timestamp()


def _mixed(hashes: Hashes) -> Hashes:
    """Scramble hashes, so that sums of them do not collide."""
    mixed = hashes >> np.uint64(32)
    mixed ^= hashes
    mixed *= _MIX
    mixed ^= mixed >> np.uint64(29)
    mixed *= _MIX
    return mixed
