"""A page of search results, with the thumbs of the person who searched."""

from dataclasses import dataclass, field

from headwater.api.views.reader import Reader
from headwater.extensions.search.query import parse
from headwater.extensions.search.results import SearchResult, SearchResults
from headwater.extensions.search.visible_index import Sees
from headwater.project.errors import UsageError
from headwater.state import votes

__all__ = ["SearchResult", "SearchView", "search_view", "suggestions"]
RESULTS_PAGE, _SUGGESTIONS = 20, 8


@dataclass(frozen=True)
class SearchView:
    """Search results, with the user's own thumbs by result key."""

    found: SearchResults
    thumbs: dict[str, int] = field(default_factory=dict)
    mistake: str = ""  # in the query


def search_view(reader: Reader, query: str, limit: int, sees: Sees, voter: str) -> SearchView:
    try:
        found = reader.project.search(query, limit=limit, sees=sees)
    except UsageError as error:
        return SearchView(SearchResults([], {}, False), mistake=str(error))
    cast = votes.on(reader.database, (result.key for result in found.results), parse(query).terms)
    return SearchView(found, {key: v.thumb for key, own in cast.items() for v in own if v.voter == voter})


def suggestions(reader: Reader, typed: str, sees: Sees) -> list[SearchResult]:
    """Return the best matches for a half-typed query, or none if it is not valid yet."""
    try:
        return reader.project.search(typed, limit=_SUGGESTIONS, sees=sees, typing=True).results
    except UsageError:
        return []
