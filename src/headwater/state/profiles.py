"""Profiles: statistics of each partition's columns, stored so that learned checks need not scan it again."""

import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

import sqlalchemy as sa
import zstandard
from pydantic import ConfigDict, with_config

from headwater.project.code import digest
from headwater.state import codec, schema
from headwater.state.database import Database

LEVELS = [5, 10, 25, 50, 75, 90, 95]
TOP_VALUES, ALL_VALUES_UP_TO = 12, 400
SKETCH_SIZE = 256
NAMED_FROM = 5  # a value in fewer rows than this may be one person's
_PACKED = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")
_BY_KEYS = sa.select(schema.profiles).where(
    schema.profiles.c.digest.in_(sa.bindparam("keys", expanding=True))
)
_STORED = _BY_KEYS.with_only_columns(schema.profiles.c.digest)


@with_config(_PACKED)
@dataclass(frozen=True)
class ColumnProfile:
    """A summary of one column on one day.

    `nulls` and `total` cover all rows. The rest describe the `sampled` values, which on most days are all of them.
    """

    kind: Literal["number", "time", "text", "other"]
    nulls: int
    sampled: int = 0
    distinct: int = 0
    # The 0th to 100th percentiles, as doubles. Times are in seconds since the day began.
    quantiles: bytes = b""
    levels: tuple[float, ...] = ()  # the LEVELS percentiles of the numbers that are not zero
    histogram: tuple[int, ...] = ()  # in equal steps from the least value to the greatest
    # Counts by value. Text is counted under a checksum, and only common values are named.
    top: dict[str, int] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    lengths: dict[int, int] = field(default_factory=dict)
    patterns: dict[str, int] = field(default_factory=dict)  # with A, a and 9 for letters and digits
    garbled: int = 0  # how many texts look wrongly decoded
    zero_led: int = 0  # how many texts start with a zero
    total: float | None = None  # the sum of a column of numbers, where the profile has it
    traits: dict[str, int] | None = None  # how many texts are in capitals, are placeholders, and so on

    def without_values(self) -> "ColumnProfile":
        """Return the profile without the statistics that could reveal a person's value."""
        return replace(self, quantiles=b"", levels=(), top={}, names={}, total=None)


@with_config(_PACKED)
@dataclass(frozen=True)
class Segments:
    """A day's sampled rows, summarised for each value of one column, such as each store.

    `checks.learned.segments` packs and unpacks the arrays.
    """

    values: bytes  # sorted 64-bit keys: a text's checksum, or a number's bits
    rows: bytes
    columns: tuple[str, ...]  # the columns that are summarised
    sums: bytes  # by value, statistic and column


@with_config(_PACKED)
@dataclass(frozen=True)
class Profile:
    """The statistics of one partition, and of each of its columns."""

    day: date
    rows: int
    columns: dict[str, ColumnProfile]
    duplicates: float = 0  # the share of rows that repeat another of the same day
    rows_read: int = 0  # that day's rows in its daily inputs
    days_read: int = 0  # for a table built from all days, how many there were
    sketch: bytes = b""  # the least hashes of its rows, which show how far two days overlap
    segments: dict[str, Segments] = field(default_factory=dict)  # of a source, by segment column

    def has_the_rows_of(self, other: "Profile") -> bool:
        """Return whether two profiles describe the same rows, though one may record more about them."""

        def outline(profile: Profile) -> object:
            columns = {name: (c.nulls, c.distinct, c.quantiles, c.top) for name, c in profile.columns.items()}
            return profile.rows, profile.rows_read, profile.sketch, columns

        return outline(self) == outline(other)

    def overlap(self, sooner: "Profile") -> float:
        """Return an estimate of the share of this day's rows that an earlier day has too."""
        ours, theirs = array("Q", self.sketch), array("Q", sooner.sketch)
        if len(theirs) == SKETCH_SIZE:
            ours = ours[: bisect_right(ours, theirs[-1])]
        return len(set(ours).intersection(theirs)) / len(ours) if len(ours) > 1 else 0.0


def unpacked(body: bytes, decompressor: zstandard.ZstdDecompressor | None = None) -> Profile:
    """Return the profile in a stored body. Those from before revision 0008 of the database are in zlib's format."""
    if not body.startswith(zstandard.FRAME_HEADER):
        return codec.load(Profile, zlib.decompress(body))
    return codec.load(Profile, (decompressor or zstandard.ZstdDecompressor()).decompress(body))


class Profiles:
    """A content-addressed store of profiles, with a cache in memory."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: dict[str, Profile] = {}
        self._kept: set[str] = set()  # these may still be in the database's buffer

    def keep(self, profiles: Iterable[Profile]) -> list[str]:
        """Store profiles and return their keys, which are equal for equal profiles."""
        rows, compressor = [], zstandard.ZstdCompressor(level=1, write_checksum=True)
        for profile in profiles:
            body = codec.dump(profile)
            key = digest(body)
            rows.append({"digest": key, "body": compressor.compress(body.encode())})
            self._cache[key] = profile
            self._kept.add(key)
        self._database.add_buffered(schema.profiles, rows)
        return [str(row["digest"]) for row in rows]

    def existing(self, keys: Sequence[str]) -> list[str]:
        """Return those of the keys that are still stored. An erasure removes profiles."""
        found = self._kept.intersection(keys) | {key for (key,) in self._database.rows(_STORED, keys=keys)}
        return [key for key in keys if key in found]

    def get(self, keys: Sequence[str]) -> list[Profile]:
        if missing := [key for key in keys if key not in self._cache]:
            decompressor = zstandard.ZstdDecompressor()
            for key, body in self._database.rows(_BY_KEYS, keys=missing):
                self._cache[key] = unpacked(body, decompressor)
        return [self._cache[key] for key in keys]
