"""What a search answers."""

from dataclasses import dataclass

from headwater.state.entries import EntryKind


@dataclass(frozen=True)
class Factor:
    """A result's score is the product of its factors."""

    name: str  # relevance, use, trust or votes
    value: float
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class SearchResult:
    name: str
    kind: EntryKind
    score: float
    also: tuple[EntryKind, ...]
    description: str
    owner: str
    tags: tuple[str, ...]
    place: str
    pipeline: str
    table: str  # the published table that it is, or is a column of
    columns: tuple[str, ...]  # those that match
    passing: bool | None
    overdue: bool
    explanation: tuple[Factor, ...]

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class SearchResults:
    results: list[SearchResult]  # best first
    corrections: dict[str, str]  # for a word that nothing has, the one that was searched for too
    more: bool
