"""What the project's files declare about its tables, stored so that entries can be made without loading the files."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from headwater.extensions.features.meta import FEATURES
from headwater.extensions.search.catalog import notes
from headwater.extensions.search.catalog.texts import plain
from headwater.project.addresses import public
from headwater.project.tables import Stage, Table
from headwater.state import followers
from headwater.state.database import Database
from headwater.state.entries import Entry, EntryColumn, EntryKind

if TYPE_CHECKING:
    from headwater.execute.context import RunContext
    from headwater.plan.definitions import Definitions
    from headwater.project.exposures import Exposure

FOLLOWER = "catalog"
_ALSO = {Stage.INGEST: EntryKind.SOURCE, Stage.SPARK: EntryKind.JOB, Stage.DBT: EntryKind.MODEL}


@dataclass(frozen=True)
class Deadline:
    """When a source's deliveries are due."""

    calendar: str
    within: timedelta


@dataclass(frozen=True)
class DeclaredCatalog:
    """The catalog entries and deadlines that the project's files declare."""

    entries: dict[str, Entry] = field(default_factory=dict)  # by key, each after all that it reads
    promises: dict[str, Deadline] = field(default_factory=dict)  # by source
    dropped_tags: dict[str, tuple[str, ...]] = field(default_factory=dict)  # kept to tell when they change


@dataclass(frozen=True)
class CatalogBacklog:
    """What the catalog remembers between updates: pending edits, and the tables last recorded as failing."""

    edited: frozenset[str] = frozenset()  # the keys whose declarations have changed since they were entered
    failing: frozenset[str] = frozenset()  # the tables that were entered as failing


def declare(context: RunContext, *, full_refresh: bool = False) -> None:
    """Store the project's declarations, and queue the changed ones for the catalog, or all with `full_refresh`."""
    database, now = context.lake.database, _declared(context.definitions)
    if not full_refresh and recall(database)[0] == now:
        return
    with followers.locked(database, FOLLOWER):
        before, backlog = recall(database)
        edited = {
            key
            for key in (*(before or now).entries, *now.entries)
            if full_refresh or before is None or _said(before, key) != _said(now, key)
        }
        with database.transaction() as connection:
            backlog = replace(backlog, edited=backlog.edited | edited)
            notes.write(connection, {"declared": now, "backlog": backlog})
            followers.mark_behind(connection, FOLLOWER)


def recall(database: Database) -> tuple[DeclaredCatalog | None, CatalogBacklog]:
    """Return the stored declarations, or None if there are none yet, and the backlog."""
    with database.transaction() as connection:
        declared = notes.read(connection, DeclaredCatalog, ["declared"]).get("declared")
        return declared, notes.read(connection, CatalogBacklog, ["backlog"]).get("backlog", CatalogBacklog())


def _said(declared: DeclaredCatalog, key: str) -> object:
    name = key.partition(":")[2]
    return declared.entries.get(key), declared.promises.get(name), declared.dropped_tags.get(name)


def _declared(definitions: Definitions) -> DeclaredCatalog:
    graph = definitions.graph
    found = [
        *(_table(definitions, t) for t in graph.tables.values()),
        *map(_exposure, definitions.outline.exposures),
    ]
    promises = {
        name: Deadline(source.contract.delivered, source.contract.fresh_within)
        for name, source in definitions.sources.items()
        if source.contract.fresh_within is not None
    }
    dropped = {
        name: tuple(f"{column} {tag}" for column, note in table.notes.items() for tag in note.drop_tags)
        for name, table in graph.tables.items()
    }
    return DeclaredCatalog(
        {entry.key: entry for entry in found}, promises, {n: d for n, d in dropped.items() if d}
    )


def _table(definitions: Definitions, table: Table) -> Entry:
    source = definitions.sources.get(table.name)
    types = {name: column.sql_type for name, column in source.contract.columns.items()} if source else {}
    # A table that several pipelines feed goes under the first.
    pipelines = (root.pipeline for root in definitions.graph.roots(table.name) if root.pipeline)
    return Entry(
        table.name,
        EntryKind.TABLE,
        (EntryKind.FEATURE_VIEW, EntryKind.MODEL) if FEATURES.of(table) else (_ALSO[table.stage],),
        plain(table.description),
        table.owner,
        table.tags,
        tuple(
            EntryColumn(name, types.get(name, ""), plain(n.description), n.tags)
            for name, n in table.notes.items()
        ),
        table.file,
        min(pipelines, default=""),
        tuple(sorted({read.table for read in table.inputs} - {table.name})),
    )


def _exposure(exposure: Exposure) -> Entry:
    return Entry(
        exposure.name,
        EntryKind.EXPOSURE,
        description=plain(exposure.description),
        owner=exposure.owner,
        tags=exposure.tags,
        place=public(exposure.url),
        reads=exposure.tables,
    )
