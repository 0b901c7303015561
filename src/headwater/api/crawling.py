"""Brings the search catalog up to date."""

from dataclasses import dataclass

from headwater.api import following
from headwater.api.session import Session
from headwater.extensions.search.catalog.published import CATALOG
from headwater.state import bookmarks, declared_tags, entries
from headwater.state.entries import EntryKind


@dataclass(frozen=True)
class Crawled:
    """The result of a crawl: what the catalog now holds, and how much of it changed."""

    entries: dict[EntryKind, int]  # how many of each kind the catalog now holds
    changed: int  # how many this crawl added or changed
    dropped: int
    warnings: tuple[str, ...]  # about files that could not be read, whose entries stay as they were


def crawl(session: Session, *, databases: bool) -> Crawled:
    """Enter what the project's files and databases hold now, and drop the entries of what is gone."""
    from headwater.extensions.search.catalog.databases import crawl_databases
    from headwater.extensions.search.catalog.declared import declare
    from headwater.extensions.search.catalog.files import crawl_files
    from headwater.extensions.search.catalog.outside import retag

    settings, lake, database = session.settings, session.lake, session.lake.database
    began = entries.last_change(database)
    session.progress("reading the project")
    with session.context() as context:
        following.record_tags(context, declared_tags.tightened)
        declare(context, full_refresh=True)
        tables = set(context.definitions.graph.tables)
    following.advance(CATALOG, settings, lake)
    following.catch_up(settings, lake, but=CATALOG)
    warnings = crawl_files(settings, database, tables)
    retag(settings, database)
    if databases:
        crawl_databases(settings, database, session.progress)
    changes = entries.changes(database, began)
    dropped = sum(change.entry is None for change in changes)
    return Crawled(entries.counts(database), len(changes) - dropped, dropped, tuple(warnings))


def prepare_search(session: Session) -> None:
    """Crawl the project's files if the catalog is empty, and take in any releases that it has missed."""
    if bookmarks.is_blank(session.lake.database):
        crawl(session, databases=False)
    following.catch_up(session.settings, session.lake)
