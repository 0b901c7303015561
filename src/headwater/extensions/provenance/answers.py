"""The result types of `why`."""

from dataclasses import dataclass
from typing import Any

from headwater.extensions.provenance.export import prov_document


@dataclass(frozen=True)
class Record:
    """One record of a delivered file."""

    table: str
    file: str
    record: int  # 1 is the first data row
    # The columns whose values flow into the result; none if it was only counted, joined or filtered on.
    columns: tuple[str, ...]
    sha256: str


@dataclass(frozen=True)
class FileShare:
    """How many of an answer's records come from one delivered file."""

    table: str
    file: str
    records: int
    columns: tuple[str, ...]


@dataclass(frozen=True)
class ProvenanceStep:
    """The rows of one table or view between the rows that were asked about and their records."""

    table: str
    kind: str
    rows: int
    inputs: tuple[str, ...]  # the steps that it reads
    columns: tuple[str, ...]  # the columns whose values flow into the result
    expressions: tuple[str, ...]
    values: tuple[dict[str, Any], ...]  # of its first few rows
    superset: str = ""  # why it may list more input rows than it depends on; empty if exact
    masked: tuple[str, ...] = ()  # the columns whose values are withheld

    def shown(self, limit: int) -> list[str]:
        """Return at most `limit` columns to display: a few that identify the row, then those that flow on."""
        names = [name for name in (self.values[0] if self.values else ()) if not name.startswith("_row_id")]
        flowing = [name for name in names if name in self.columns][:limit]
        return [name for name in names if name not in self.columns][
            : min(limit - len(flowing), 3 if flowing else limit)
        ] + flowing


@dataclass(frozen=True)
class Drop:
    """A filter, join or gate that dropped some of the rows being followed forward."""

    table: str
    by: str  # the filter, join or gate
    rows: int


@dataclass(frozen=True)
class Why:
    """The answer of `why`: the steps, files and records behind some rows or, if `forward`, those that they fed."""

    table: str
    column: str | None
    release: int
    forward: bool
    rows: int  # how many rows were asked about
    steps: tuple[ProvenanceStep, ...]  # starting with the table that was asked about
    records: int  # the total over all pages
    files: tuple[FileShare, ...]
    sources: tuple[Record, ...]  # one page of the records
    offset: int = 0
    dropped: tuple[Drop, ...] = ()
    branch: str | None = None  # the branch that was read, which lies over `release`

    @property
    def exact(self) -> bool:
        """Whether the answer is exact. If not, it is a superset, and a step's `superset` says why."""
        return not any(step.superset for step in self.steps)

    def to_prov(self) -> dict[str, Any]:
        """Return the answer as W3C PROV-JSON, with this page's records."""
        return prov_document(self)
