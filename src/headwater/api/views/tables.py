"""Published tables: their list, and one table's columns and versions."""

from dataclasses import dataclass
from datetime import date

from headwater.access.rights import Grant
from headwater.api.views.reader import Reader
from headwater.lake.schemas import Schema
from headwater.project.contracts import Contract
from headwater.project.days import is_day
from headwater.state import listings, partitions, releases
from headwater.state.partitions import TableHead
from headwater.state.releases import Release, TableChange

TABLES_PAGE, VERSIONS_PAGE = 50, 25


@dataclass(frozen=True)
class ListedTable:
    """One line in the list of tables."""

    head: TableHead
    release: Release  # the last that wrote it


@dataclass(frozen=True)
class TableView:
    """A published table's latest version, and what the user may see of it."""

    head: TableHead
    release: Release
    schema: Schema
    days: list[date]  # none for a table that is built whole
    pipelines: set[str]
    contract: Contract | None
    grant: Grant
    tags: dict[str, frozenset[str]]  # by column
    masked: set[str]


@dataclass(frozen=True)
class TableVersion:
    """One release's version of a table."""

    release: Release
    table: str
    notes: list[str]  # how it differs from the version before

    @property
    def change(self) -> TableChange:
        return next(change for change in self.release.tables if change.table == self.table)


def table_page(reader: Reader, containing: str, page: int) -> tuple[list[ListedTable], int]:
    """Return a page of the tables whose names contain some text, and how many match in all."""
    names = list(filter(reader.access.sees, listings.table_names(reader.database, containing)))
    found, total = (
        listings.tables(reader.database, names[(page - 1) * TABLES_PAGE :][:TABLES_PAGE]),
        len(names),
    )
    known = releases.numbered(reader.database, {version.release for version in found})
    return [ListedTable(version.head, known[version.release]) for version in found], total


def table_view(reader: Reader, name: str) -> TableView | None:
    """Return a table's latest version, or None if it is not published or the user may not see it."""
    database, access = reader.database, reader.access
    for version in listings.versions(database, name, None, 1) if access.sees(name) else ():
        schema = reader.lake.schema(version.head.schema)
        release = releases.numbered(database, [version.release])[version.release]
        return TableView(
            version.head,
            release,
            schema,
            [day for day in partitions.days(database, version.release, name) if is_day(day)],
            reader.pipelines_of(name) | ({release.pipeline} - {""}),
            access.tags.contract(name),
            access.grant(name),
            access.tags.of_columns(name, schema.names),
            access.masked(name, schema.names),
        )
    return None


def table_versions(reader: Reader, name: str, before: int | None) -> tuple[list[TableVersion], bool]:
    """Return a page of a table's versions, newest first, and whether there are older ones."""
    found = listings.versions(reader.database, name, before, VERSIONS_PAGE + 1)
    known = releases.numbered(reader.database, [version.release for version in found])
    versions = []
    for version, earlier in zip(found[:VERSIONS_PAGE], [*found[1:], None], strict=False):
        release = known[version.release]
        notes = _differences(reader, earlier.head, version.head) if earlier else ["First published"]
        versions.append(TableVersion(release, name, notes))
    return versions, len(found) > VERSIONS_PAGE


def _differences(reader: Reader, before: TableHead, after: TableHead) -> list[str]:
    was, now = (reader.lake.schema(head.schema).types for head in (before, after))
    return [
        *(["New code"] if before.code != after.code else []),
        *(f"Added {name}" for name in now if name not in was),
        *(f"Dropped {name}" for name in was if name not in now),
        *(f"{name}: {was[name]} to {kind}" for name, kind in now.items() if was.get(name, kind) != kind),
    ]
