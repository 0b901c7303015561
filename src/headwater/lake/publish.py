"""Makes a draft the next release, in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from headwater.lake.state import Draft
from headwater.project.errors import HeadwaterError
from headwater.records import releases, schema, table_days
from headwater.records.releases import Release

CATALOG = "headwater"


class Overtaken(Exception):
    """Another run published first, so the draft rests on a release that is no longer the latest."""


@contextmanager
def publishing(draft: Draft, release: Release) -> Iterator[sa.Connection]:
    """Yields the release's transaction, for the records that must land with it."""
    from headwater.lake.iceberg import write_metadata

    lake, heads = draft.lake, []
    if releases.latest_number(lake.database) != draft.base.release:
        raise Overtaken
    parts = [part for staged in draft.staged.values() for part in staged.values()]
    files = [file.path for part in parts for file in part.files]
    for table in draft.staged:
        head = replace(draft.heads[table], metadata_location=None)
        if head.view_sql is None:
            files += write_metadata(draft, table, release.number)
            head = replace(head, metadata_location=f"{lake.storage.url}/{files[-1]}")
        heads.append(head)
    lake.storage.make_durable(files)

    with lake.database.transaction() as connection:
        try:
            releases.add(connection, release)
        except IntegrityError:
            raise Overtaken from None
        for head in heads:
            written = [replace(part, release=release.number) for part in draft.staged[head.name].values()]
            table_days.replace(connection, release.number, head, written, afresh=head.name in draft.afresh)
            before = draft.base.heads.get(head.name)
            _swap(connection, head.name, before.metadata_location if before else None, head.metadata_location)
        yield connection


def _swap(connection: sa.Connection, table: str, old: str | None, new: str | None) -> None:
    """Move the table's pointer in Iceberg's catalog."""
    pointers, namespaces = schema.iceberg_tables, schema.iceberg_namespace_properties
    namespace, _, name = table.partition(".")
    key = {"catalog_name": CATALOG, "table_namespace": namespace, "table_name": name}
    removal = sa.delete(pointers).filter_by(**key).returning(pointers.c.metadata_location)
    if (found := connection.scalar(removal)) not in (old, None):
        raise HeadwaterError(
            f"Another program wrote to {table}: the catalog points at {found}, not at {old}. "
            "Copy out what it wrote, then drop the table from the catalog without purging, and run again."
        )
    if new is None:
        return
    row = {**key, "metadata_location": new, "previous_metadata_location": old, "iceberg_type": "TABLE"}
    connection.execute(sa.insert(pointers), row)
    marker = {"catalog_name": CATALOG, "namespace": namespace, "property_key": "exists"}
    if old is None and connection.scalar(sa.select(namespaces).filter_by(**marker)) is None:
        connection.execute(sa.insert(namespaces), {**marker, "property_value": "true"})
