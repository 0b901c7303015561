"""A project's search, and votes on its results."""

from datetime import UTC, datetime

from headwater.extensions.search import glossary, retrieval
from headwater.extensions.search.expansion import Synonyms, expand, synonyms_in
from headwater.extensions.search.index import LocalIndex
from headwater.extensions.search.query import parse
from headwater.extensions.search.ranking import Ranking
from headwater.extensions.search.relevance import SearchRequest
from headwater.extensions.search.results import SearchResults
from headwater.extensions.search.visible_index import DEEPEST, Sees, VisibleIndex
from headwater.project.errors import UsageError
from headwater.project.settings import Settings
from headwater.state import votes
from headwater.state.database import Database

MOST_RESULTS = 1000
_CANDIDATES, _BUSY_CANDIDATES = 40, 10
_WORTH_LISTING = 0.15  # as a share of the best score


class SearchEngine:
    """Searches one project's catalog, and records votes on the results."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._root, self._database = settings.root, database
        self._index = LocalIndex(settings.state / "search", database)
        self._glossary: tuple[bytes, Synonyms] = b"", {}

    def search(self, text: str, limit: int, *, sees: Sees | None, typing: bool) -> SearchResults:
        """Return the best results among those that `sees` allows. With `typing`, the last term may be unfinished."""
        if not 1 <= limit <= MOST_RESULTS:
            raise UsageError(f"The limit must be from 1 to {MOST_RESULTS:,}.")
        query, now = parse(text, typing=typing), datetime.now(UTC)
        if query.is_empty:
            return SearchResults([], {}, False)
        snapshot = self._index.current(now)
        index = VisibleIndex(snapshot.searcher, sees)
        words = expand(query, self._synonyms(), index)
        lookup = retrieval.lookup(query, words, index)
        ranking, size = (
            Ranking(SearchRequest(query, words), index, self._database, now),
            max(_CANDIDATES, 2 * limit),
        )
        while True:
            items = index.best(lookup, size)
            is_all = len(items) < size
            if not is_all:
                items += index.best(lookup.and_must_match(snapshot.busiest), _BUSY_CANDIDATES)
            results = ranking.best(list(dict.fromkeys(items)), limit + 1)
            if is_all or len(results) > limit or size >= DEEPEST:
                break
            size = min(4 * size, DEEPEST)
        results = [result for result in results if result.score >= _WORTH_LISTING * results[0].score]
        corrections = {word.typed: word.corrected for word in words if word.corrected and results}
        return SearchResults(results[:limit], corrections, len(results) > limit)

    def vote(self, text: str, key: str, voter: str, thumb: int | None, sees: Sees | None = None) -> bool:
        """Record a vote, or a click if `thumb` is None. Return False if there is no such result that may be seen."""
        if thumb not in (None, -1, 0, 1):
            raise UsageError("A thumb is 1, -1, or 0 to take it back.")
        index = VisibleIndex(self._index.current(datetime.now(UTC)).searcher, sees)
        terms = parse(text).terms
        if is_there := index.has(key):
            votes.cast(self._database, key, terms, voter, thumb)
        return is_there

    def _synonyms(self) -> Synonyms:
        path = self._root / glossary.FILE
        content = path.read_bytes() if path.is_file() else b""
        if content != self._glossary[0]:
            self._glossary = content, synonyms_in(glossary.read_glossary(self._root))
        return self._glossary[1]
