"""Search, and votes on its results."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from headwater.api.crawling import Crawling
from headwater.state import bookmarks

if TYPE_CHECKING:
    from headwater.extensions.search.engine import Engine
    from headwater.extensions.search.results import SearchResults
    from headwater.extensions.search.visible_index import Sees


class Searching(Crawling):
    def search(
        self, query: str, *, limit: int = 10, sees: Sees | None = None, typing: bool = False
    ) -> SearchResults:
        """The best matches in the catalog, each with the reasons for its rank.

        `sees` is asked, with a dataset's name and tags, whether it may be told of.
        With `typing`, the last term may be unfinished.
        """
        if bookmarks.is_blank(self._lake.database):
            self.crawl(databases=False)
        self.catch_up()
        return self._engine.search(query, limit, sees=sees, typing=typing)

    def vote(
        self, query: str, key: str, voter: str, *, thumb: int | None = None, sees: Sees | None = None
    ) -> bool:
        """Record a click on the result with this key, or a thumb: 1, -1, or 0 to take it back.

        Returns whether there is such a result.
        """
        return self._engine.vote(query, key, voter, thumb, sees)

    @cached_property
    def _engine(self) -> Engine:
        from headwater.extensions.search.engine import Engine

        return Engine(self.settings, self._lake.database)
