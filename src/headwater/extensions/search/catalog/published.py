"""Keeps the catalog entries of the project's tables and exposures current with releases, held days and edits."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from headwater.extensions.search.catalog import notes
from headwater.extensions.search.catalog.columns import with_copied_descriptions, with_tags
from headwater.extensions.search.catalog.declared import (
    FOLLOWER,
    CatalogBacklog,
    DeclaredCatalog,
    declare,
    recall,
)
from headwater.extensions.search.catalog.health import failing_tables, overdue_at
from headwater.lake.store import Lake
from headwater.lineage.graph import LineageGraph
from headwater.lineage.tags import Tags
from headwater.project.extension_points import Follower
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.settings import Settings
from headwater.project.tables import DAY, QUARANTINE
from headwater.state import entries, listings, partitions, releases
from headwater.state.entries import Entry, EntryColumn, EntryKind
from headwater.state.followers import Lag
from headwater.state.partitions import TableHead

ORIGIN = "project"
_VERSIONS_SEARCHED = 1000
_key = EntryKind.TABLE.key
Times = tuple[datetime, datetime]


def advance(settings: Settings, lake: Lake, lag: Lag) -> None:
    """Make new entries for the tables that were edited, written or held since the catalog last looked."""
    database = lake.database
    declared, backlog = recall(database)
    is_known = declared is not None
    declared = declared or _undeclared(partitions.heads(database, lag.latest))
    written, failing = _written(lake, lag), failing_tables(database)
    touched = {*backlog.edited, *map(_key, {*written, *(failing ^ backlog.failing)})}
    wanted = _with_readers(declared, touched)
    made: dict[str, Entry | None] = dict.fromkeys(touched - declared.entries.keys())
    made |= _EntryBuilder(settings, lake, lag, declared, wanted).make(backlog.edited, written, failing)
    with entries.writing(database) as connection:
        if backlog.edited or not is_known:
            made |= dict.fromkeys(set(entries.keys_of(connection, ORIGIN)) - declared.entries.keys())
        entries.amend(connection, ORIGIN, made)
        if backlog != CatalogBacklog(failing=failing):
            notes.write(connection, {"backlog": CatalogBacklog(failing=failing)})


CATALOG = Follower(FOLLOWER, advance, prepare=declare)


def _undeclared(heads: Iterable[str]) -> DeclaredCatalog:
    """Return entries with only the tables' names, for use until the project's files have been read."""
    return DeclaredCatalog(
        {_key(n): Entry(n, EntryKind.TABLE) for n in heads if not n.startswith(f"{QUARANTINE}.")}
    )


def _written(lake: Lake, lag: Lag) -> dict[str, Times]:
    """Return, by table, when the new releases first and last changed its data."""
    times: dict[str, Times] = {}
    for release in releases.after(lake.database, lag.seen):
        if release.number <= lag.latest and release.kind is not releases.ReleaseKind.COMPACTION:
            for table in (change.table for change in release.tables):
                times[table] = (times.get(table, [release.published_at])[0], release.published_at)
    return times


def _with_readers(declared: DeclaredCatalog, keys: set[str]) -> list[Entry]:
    """Return the entries with these keys, and all those downstream of them, in build order."""
    found: dict[str, Entry] = {}
    for key, entry in declared.entries.items():
        if key in keys or any(_key(table) in found for table in entry.reads):
            found[key] = entry
    return list(found.values())


class _EntryBuilder:
    """Builds the catalog entries of some tables and exposures, in build order.

    Columns cost the most, so they are computed again only downstream of an edit or a new schema.
    """

    def __init__(
        self, settings: Settings, lake: Lake, lag: Lag, declared: DeclaredCatalog, wanted: list[Entry]
    ) -> None:
        self._settings, self._lake, self._lag = settings, lake, lag
        self._declared, self._wanted = declared, wanted
        self._entries: dict[str, Entry] = {}
        self._tags, self._graph = Tags(settings, lake.database), LineageGraph(lake.database)

    def make(
        self, edited: frozenset[str], written: dict[str, Times], failing: frozenset[str]
    ) -> dict[str, Entry]:
        database, names = self._lake.database, [entry.name for entry in self._wanted]
        heads = partitions.heads(database, self._lag.latest, names)
        heads_before = partitions.heads(database, self._lag.seen, names)
        keys = {key for entry in self._wanted for key in (entry.key, *map(_key, entry.reads))}
        self._entries, reshaped = entries.named(database, keys), set(edited)
        for entry in self._wanted:
            if entry.kind is not EntryKind.TABLE:
                self._entries[entry.key] = entry
                continue
            before, head = self._entries.get(entry.key), heads.get(entry.name)
            is_same = _shape(head) == _shape(heads_before.get(entry.name))
            if before and is_same and reshaped.isdisjoint([entry.key, *map(_key, entry.reads)]):
                entry = before
            else:
                reshaped.add(entry.key)
                entry = self._described(entry, head)
            if head:
                entry = self._dated(entry, head, before, written.get(entry.name))
            passing = entry.name not in failing
            self._entries[entry.key] = replace(entry, passing=None if passing and not head else passing)
        return {entry.key: self._entries[entry.key] for entry in self._wanted}

    def _described(self, entry: Entry, head: TableHead | None) -> Entry:
        if head:
            noted = {column.name.lower(): column for column in entry.columns}
            columns = (
                replace(noted.get(name.lower(), EntryColumn(name)), name=name, type=kind)
                for name, kind in self._lake.schema(head.schema).types.items()
                if name not in (DAY, *ID_COLUMNS)
            )
            entry = replace(entry, columns=tuple(columns))
            entry = with_copied_descriptions(entry, self._graph, self._entries)
        return with_tags(entry, self._tags)

    def _dated(self, entry: Entry, head: TableHead, before: Entry | None, written: Times | None) -> Entry:
        if before and before.created and before.updated:
            created, updated = before.created, written[1] if written else before.updated
        else:
            created, updated = written or self._times_of_heads(entry.name)
        if head.view_sql:  # its rows change with those of the tables behind it
            updated = max([updated, *(read.updated for read in self._read_by(entry) if read.updated)])
        return replace(
            entry, in_lake=True, created=created, updated=updated, fresh_until=self._fresh_until(entry)
        )

    def _fresh_until(self, entry: Entry) -> datetime | None:
        if deadline := self._declared.promises.get(entry.name):
            return overdue_at(self._lake.database, entry.name, deadline, self._settings.timezone)
        return min(filter(None, (read.fresh_until for read in self._read_by(entry))), default=None)

    def _read_by(self, entry: Entry) -> list[Entry]:
        return [self._entries[key] for key in map(_key, entry.reads) if key in self._entries]

    def _times_of_heads(self, table: str) -> Times:
        """Return when a table was first and last published, for one that was published before it was declared."""
        database = self._lake.database
        numbers = [
            version.release for version in listings.versions(database, table, None, _VERSIONS_SEARCHED)
        ]
        found = releases.numbered(database, [numbers[-1], numbers[0]])
        return found[numbers[-1]].published_at, found[numbers[0]].published_at


def _shape(head: TableHead | None) -> tuple[str, str] | None:
    return (head.schema, head.code) if head else None
