"""Writes commits to the database and the Iceberg catalog as the next releases, in one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.errors import HeadwaterError, TransientError
from headwater.state import codec, partitions, releases, schema
from headwater.state.database import insert_missing
from headwater.state.partitions import Change
from headwater.state.prepared import Prepared
from headwater.state.read_write_sets import ReadWriteSet
from headwater.state.releases import Release

CATALOG = "headwater"
PUBLISHING = "publishing"  # the lock under which the log of releases changes

_POINTERS = schema.iceberg_tables
_REMOVE_POINTER = (
    sa.delete(_POINTERS)
    .where(*(column == sa.bindparam(column.name) for column in _POINTERS.primary_key))
    .returning(_POINTERS.c.metadata_location)
)
_ADD_POINTER = Prepared(sa.insert(_POINTERS))


@dataclass(frozen=True)
class Commit:
    """A validated set of changes, with the numbered release that it becomes."""

    release: Release
    changes: tuple[Change, ...]
    read_write_set: ReadWriteSet


@contextmanager
def publishing(base: Published, batch: Sequence[Commit]) -> Iterator[sa.Connection]:
    """Write the releases that follow `base`, and yield their transaction for whatever must be stored with them.

    The caller holds the PUBLISHING lock.

    Other engines see only where the batch ends, so each table's Iceberg metadata is written once.
    """
    lake, draft, last = base.lake, Draft(base), dict[str, int]()
    for commit in batch:
        for change in commit.changes:
            draft.apply(change)
            last[change.table] = commit.release.number
    locations = _write_metadata(draft, last)

    with lake.database.transaction() as connection:
        for commit in batch:
            number = commit.release.number
            try:
                releases.add(connection, commit.release, commit.read_write_set)
            except IntegrityError:
                raise TransientError("The connection that held the lock on publishing was lost.") from None
            for change in commit.changes:
                location = locations.get(change.table) if last[change.table] == number else None
                head = change.head and replace(change.head, metadata_location=location)
                partitions.apply(connection, number, replace(change, head=head))
        for table in last:
            before = base.heads.get(table)
            swap_pointer(
                connection, table, before.metadata_location if before else None, locations.get(table)
            )
        yield connection


def moved_tables(base: Published) -> list[str]:
    """Return the tables whose Iceberg metadata is at another address than the lake's.

    The metadata holds absolute addresses, which go stale when a lake is moved or restored elsewhere.
    """
    here = f"{base.lake.storage.url}/tables/"
    return sorted(
        name for name, head in base.heads.items() if not (head.metadata_location or here).startswith(here)
    )


def repoint(lake: Lake) -> None:
    """Write new metadata for the moved tables, at the lake's present address. No row changes, so no release is made."""
    with lake.database.locks.hold(PUBLISHING):
        base, heads = Published(lake), schema.table_heads
        locations = _write_metadata(Draft(base), dict.fromkeys(moved_tables(base), base.release))
        with lake.database.transaction() as connection:
            for table, location in locations.items():
                body = codec.dump(replace(base.heads[table], metadata_location=location))
                connection.execute(
                    sa.update(heads).filter_by(name=table, until=schema.STILL_CURRENT), {"body": body}
                )
                swap_pointer(connection, table, base.heads[table].metadata_location, location)


def _write_metadata(draft: Draft, snapshots: dict[str, int]) -> dict[str, str]:
    """Write the Iceberg metadata of the stored tables among `snapshots`, and return each one's location."""
    stored = [name for name in snapshots if name in draft.heads and draft.heads[name].view_sql is None]
    if not stored:
        return {}
    from headwater.lake.iceberg import write_metadata

    storage = draft.lake.storage
    with storage.workspace() as workspace:
        written = {table: write_metadata(draft, table, snapshots[table], workspace) for table in stored}
    storage.make_durable(path for paths in written.values() for path in paths)
    return {table: f"{storage.url}/{paths[-1]}" for table, paths in written.items()}


def swap_pointer(connection: sa.Connection, table: str, old: str | None, new: str | None) -> None:
    """Move the table's pointer in Iceberg's catalog."""
    namespace, _, name = table.partition(".")
    key = {"catalog_name": CATALOG, "table_namespace": namespace, "table_name": name}
    if (found := connection.scalar(_REMOVE_POINTER, key)) not in (old, None):
        raise HeadwaterError(
            f"Another program wrote to {table}: the catalog points at {found}, not at {old}. "
            "Copy out what it wrote, then drop the table from the catalog without purging, and run again."
        )
    if new is None:
        return
    row = {**key, "metadata_location": new, "previous_metadata_location": old, "iceberg_type": "TABLE"}
    _ADD_POINTER.execute_many(connection, [row])
    if old is None:
        marker = {
            "catalog_name": CATALOG,
            "namespace": namespace,
            "property_key": "exists",
            "property_value": "true",
        }
        insert_missing(connection, schema.iceberg_namespace_properties, [marker])
