"""The result types of a search."""

from dataclasses import dataclass

from headwater.state.entries import EntryKind


@dataclass(frozen=True)
class Factor:
    """One factor of a result's score, with its reasons. The score is the product of the factors."""

    name: str  # relevance, use, trust or votes
    value: float
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class SearchResult:
    """One catalog entry or column that a search found, with its score and the explanation of that score."""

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
    """The results of a search. `more` says whether the limit cut any off."""

    results: list[SearchResult]  # best first
    corrections: dict[str, str]  # by unknown word, the correction that was also searched for
    more: bool
