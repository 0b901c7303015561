"""What `verify` found, and what it did about it."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum


class FileKind(StrEnum):
    """What a file of the lake holds."""

    DELIVERY = "delivery"
    ROWS = "rows"
    PROVENANCE = "provenance"
    METADATA = "metadata"


class Fault(StrEnum):
    """What is wrong with a file."""

    LOST = "lost"
    DAMAGED = "damaged"


@dataclass(frozen=True)
class Damage:
    """One file that is lost or damaged."""

    path: str  # in the lake
    kind: FileKind
    fault: Fault
    table: str
    days: tuple[date, ...]  # none for metadata, or for a table that is built whole
    releases: tuple[int, ...]  # the kept ones that need it
    delivered_as: str | None = None
    mended: bool = False  # no kept release or held day suffers from it any more
    # The release that has newly built rows in its place, which may be other rows.
    replaced_in: int | None = None
    note: str = ""  # how it was mended, or why it was not
    branch: str | None = None  # the branch that would publish it


@dataclass(frozen=True)
class Verification:
    """The outcome of checking every file that a kept release, a held day or a branch needs."""

    files: int
    without_checksum: int  # Parquet files written before checksums were recorded
    damage: tuple[Damage, ...]

    @property
    def is_whole(self) -> bool:
        return all(found.mended for found in self.damage)
