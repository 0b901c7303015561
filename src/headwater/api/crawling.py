"""Brings the catalog up to date."""

from dataclasses import dataclass

from headwater.api import following
from headwater.api.base import Base
from headwater.state import declared_tags, entries
from headwater.state.entries import EntryKind


@dataclass(frozen=True)
class Crawled:
    entries: dict[EntryKind, int]  # all that the catalog now holds
    changed: int  # how many this crawl added or changed
    dropped: int
    warnings: tuple[str, ...]  # of files that could not be read, whose entries stay as they were


class Crawling(Base):
    def crawl(self, *, databases: bool = True) -> Crawled:
        """Enter all that the project's files and its `databases` hold now, and drop what they no longer do.

        A database that cannot be read keeps its entries, and is raised as an error once all else is done.
        """
        from headwater.extensions.search.catalog.databases import crawl_databases
        from headwater.extensions.search.catalog.declared import declare
        from headwater.extensions.search.catalog.files import crawl_files
        from headwater.extensions.search.catalog.outside import retag

        database = self._lake.database
        began = entries.last_change(database)
        self.progress("reading the project")
        with self._context() as context:
            following.record_tags(context, declared_tags.tightened)
            declare(context, full_refresh=True)
            tables = set(context.definitions.graph.tables)
        following.advance(following.CATALOG, self.settings, self._lake)
        following.catch_up(self.settings, self._lake, but=following.CATALOG)
        warnings = crawl_files(self.settings, database, tables)
        retag(self.settings, database)
        if databases:
            crawl_databases(self.settings, database, self.progress)
        news = entries.changes(database, began)
        dropped = sum(change.entry is None for change in news)
        return Crawled(entries.counts(database), len(news) - dropped, dropped, tuple(warnings))

    def catch_up(self) -> None:
        """Bring what follows the releases up to date, if a crash or a fault left it behind.

        It takes one query when nothing is, and never loads the project's code. A failure is logged, not raised.
        """
        following.catch_up(self.settings, self._lake)
