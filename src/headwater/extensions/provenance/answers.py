"""What `why` gives."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Record:
    table: str
    file: str
    record: int  # 1 is the first data row
    columns: tuple[str, ...]  # whose values flow in. With none, it was only counted, joined or filtered on.
    sha256: str


@dataclass(frozen=True)
class FileShare:
    table: str
    file: str
    records: int
    columns: tuple[str, ...]


@dataclass(frozen=True)
class ProvenanceStep:
    """The rows of one table or view that lie on the way."""

    table: str
    kind: str
    rows: int
    inputs: tuple[str, ...]  # the steps that it rests on
    columns: tuple[str, ...]  # whose values flow on
    expressions: tuple[str, ...]
    values: tuple[dict[str, Any], ...]  # of its first few rows
    superset: str = ""  # why it may be put down to more rows than it truly rests on
    masked: tuple[str, ...] = ()  # the columns whose values are not given

    def shown(self, limit: int) -> list[str]:
        """The columns to show of its values: those that flow on, after the first few others, which tell rows apart."""
        names = [name for name in (self.values[0] if self.values else ()) if not name.startswith("_row_id")]
        flowing = [name for name in names if name in self.columns][:limit]
        return [name for name in names if name not in self.columns][
            : min(limit - len(flowing), 3 if flowing else limit)
        ] + flowing


@dataclass(frozen=True)
class Drop:
    table: str
    by: str  # the filter, join or gate
    rows: int


@dataclass(frozen=True)
class Why:
    table: str
    column: str | None
    release: int
    forward: bool
    rows: int  # that were asked about
    steps: tuple[ProvenanceStep, ...]  # from the table that was asked about
    records: int  # in all
    files: tuple[FileShare, ...]
    sources: tuple[Record, ...]  # one page of the records
    offset: int = 0
    dropped: tuple[Drop, ...] = ()

    @property
    def exact(self) -> bool:
        """If not, it is a superset, and a step says why."""
        return not any(step.superset for step in self.steps)

    def to_prov(self) -> dict[str, Any]:
        """As W3C PROV-JSON, with this page's records."""
        from headwater.extensions.provenance.export import prov_document

        return prov_document(self)
