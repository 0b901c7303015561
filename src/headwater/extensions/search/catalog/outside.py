"""The catalog entries of datasets and jobs outside the project. Events and a crawl may both describe one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import datetime

from headwater.extensions.search.catalog import notes
from headwater.extensions.search.catalog.columns import with_tags
from headwater.lineage.tags import Tags
from headwater.project.settings import Settings
from headwater.state import entries, followers
from headwater.state.database import Database
from headwater.state.entries import Entry, EntryColumn, EntryKind

EVENTS = "events"
_LOCK = "outside-entries"


@dataclass(frozen=True)
class Sightings:
    """What events and crawls say about one dataset or job. They are kept apart, so that either can be withdrawn."""

    told: Entry | None = None  # by events
    times: dict[str, datetime] = field(default_factory=dict)  # by field, the time of the event that set it
    dropped: datetime | None = None  # no event from before then brings it back
    crawled: Entry | None = None
    origin: str = EVENTS  # or the database in which it was found
    found: datetime | None = None

    @property
    def entry(self) -> Entry | None:
        if not (self.told and self.crawled):
            return self.told or self.crawled
        # The database knows best which columns there are.
        return overlaid(self.told, self.crawled)


Revision = Callable[[Sightings], Sightings]


def revise(
    settings: Settings,
    database: Database,
    revisions: Iterable[tuple[str, Revision]],
    *,
    keep_tags: bool = False,
) -> None:
    """Apply each revision to the sightings under its key, in order, and write the resulting entries.

    Computing tags reads a dataset's whole history. With `keep_tags`, that is done only if its columns or inputs
    changed.
    """
    listed = list(revisions)
    if not listed:
        return
    with followers.locked(database, _LOCK):
        with database.transaction() as connection:
            before = notes.read(connection, Sightings, {key for key, _ in listed})
        after: dict[str, Sightings] = {}
        for key, revision in listed:
            after[key] = revision(after.get(key) or before.get(key, Sightings()))
        same = (key for key in before if keep_tags and _shape(before[key]) == _shape(after[key]))
        alike, tags = entries.named(database, same), Tags(settings, database)
        by_origin: dict[str, dict[str, Entry | None]] = {}
        for key, seen in after.items():
            by_origin.setdefault(seen.origin, {})[key] = _tagged(seen.entry, tags, alike.get(key))
        with entries.writing(database) as connection:
            notes.write(
                connection, {k: seen for k, seen in after.items() if seen != before.get(k, Sightings())}
            )
            for origin, made in by_origin.items():
                entries.amend(connection, origin, made)


def stated(entry: Entry) -> list[str]:
    """Return the names of an entry's fields that are not blank."""
    return [part.name for part in fields(Entry) if getattr(entry, part.name) != part.default]


def overlaid(under: Entry, over: Entry) -> Entry:
    """Return `over`, with its blank fields taken from `under`."""
    entry = replace(under, **{part: getattr(over, part) for part in stated(over)})
    earlier = {column.name.lower(): column for column in under.columns}
    columns = (_overlaid_column(earlier.get(c.name.lower(), c), c) for c in entry.columns)
    created = min(filter(None, [under.created, over.created]), default=None)
    return replace(entry, columns=tuple(columns), created=created)


def _overlaid_column(under: EntryColumn, over: EntryColumn) -> EntryColumn:
    return EntryColumn(
        over.name, over.type or under.type, over.description or under.description, over.tags or under.tags
    )


def _tagged(entry: Entry | None, tags: Tags, alike: Entry | None) -> Entry | None:
    if entry and alike:
        return replace(entry, tags=alike.tags, columns=alike.columns)
    return with_tags(entry, tags) if entry and entry.reads and entry.kind is EntryKind.TABLE else entry


def _shape(seen: Sightings) -> object:
    entry = seen.entry
    return entry and (entry.columns, entry.reads, entry.tags)


def retag(settings: Settings, database: Database) -> None:
    """Compute the tags of the entries from events again, since tags upstream may have changed."""
    known = entries.named(database, entries.keys_from(database, EVENTS))
    revise(settings, database, ((key, lambda seen: seen) for key, entry in known.items() if entry.reads))
