"""Adds to the catalog the tables of the SQL databases that headwater.yml names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from headwater.extensions.search.catalog.inspection import inspect_database
from headwater.extensions.search.catalog.outside import EVENTS, Revision, Sightings, revise
from headwater.project.errors import HeadwaterError, ProjectError, TransientError
from headwater.project.settings import Settings
from headwater.state import entries
from headwater.state.database import Database
from headwater.state.entries import Entry

_ORIGIN = "database "


def crawl_databases(settings: Settings, database: Database, progress: Callable[[str], None]) -> None:
    """Crawl each database. One that fails does not stop the others, and its error is raised at the end."""
    named = {_ORIGIN + name for name in settings.databases}
    for origin in (o for o in entries.origins(database) - named if o.startswith(_ORIGIN)):
        revise(settings, database, ((key, _uncrawled) for key in entries.keys_from(database, origin)))
    failures: list[HeadwaterError] = []
    taken: set[str] = set()  # a table that two of them hold goes to the first
    for name, declared in settings.databases.items():
        progress(f"crawling {name}")
        try:
            found = inspect_database(settings, name, declared)
        except HeadwaterError as error:
            failures.append(error)
            continue
        found = [entry for entry in found if entry.key not in taken]
        taken.update(entry.key for entry in found)
        revise(settings, database, _revisions(database, _ORIGIN + name, found))
    if failures:
        kind = TransientError if any(isinstance(e, TransientError) for e in failures) else ProjectError
        raise kind("\n".join(map(str, failures)))


def _revisions(database: Database, origin: str, found: Sequence[Entry]) -> Iterator[tuple[str, Revision]]:
    now, before = datetime.now(UTC), set(entries.keys_from(database, origin))

    def crawled(entry: Entry, seen: Sightings) -> Sightings:
        # What the first crawl finds may be of any age.
        created = seen.crawled.created if seen.crawled else now if before else None
        return replace(seen, crawled=replace(entry, created=created), origin=origin, found=seen.found or now)

    yield from ((entry.key, partial(crawled, entry)) for entry in found)
    yield from ((key, lambda seen: Sightings(dropped=now)) for key in before - {entry.key for entry in found})


def _uncrawled(seen: Sightings) -> Sightings:
    """Forget a crawl of a database that is no longer configured. The table is not marked dropped, as it may exist."""
    return replace(seen, crawled=None, origin=EVENTS, found=None)
