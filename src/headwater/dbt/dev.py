"""The dbt-duckdb plugin behind the `dev` target: the published lake, mirrored into a private file.

dbt builds into that file alone. Whatever has not been built there shows the latest release.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
from dbt.adapters.duckdb.plugins import BasePlugin
from dbt.flags import get_flags
from dbt_common.events.base_types import EventMsg
from dbt_common.events.event_manager_client import add_callback_to_manager

from headwater.lake import duck
from headwater.lake.query import tables_in
from headwater.lake.schemas import Schema
from headwater.lake.state import Draft, Published
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.project.contracts import load_sources
from headwater.project.days import shift, start_of
from headwater.project.row_ids import ROW_ID
from headwater.project.settings import Settings, load_settings
from headwater.project.tables import DAY, Grain
from headwater.records import uses

DEFAULT_DAYS = 7
# dbt writes into these in place, so they must be real tables.
_COPIED = ("incremental", "snapshot", "seed")
_MIRROR_NOTE = re.compile(r"Mirror of the lake \(\w*\)")
_MIRRORS = """
    select lower(schema_name || '.' || table_name), 'table', comment from duckdb_tables()
    where database_name = current_database()
    union all
    select lower(schema_name || '.' || view_name), 'view', comment from duckdb_views()
    where database_name = current_database() and not internal
"""


class Plugin(BasePlugin):
    def configure_connection(self, conn: duck.Connection) -> None:
        settings = load_settings(Path(getattr(get_flags(), "PROJECT_DIR", None) or "."))
        lake = Lake(settings)
        try:
            draft = Draft(Published(lake))
            lake.adopt(conn)
            _mirror(conn, draft)
            _declare_unloaded(conn, draft, settings)
            _default_batches(draft)
            _count_previews(draft)
        finally:
            lake.database.close()


def _mirror(connection: duck.Connection, draft: Draft) -> None:
    present = {name: (kind, note) for name, kind, note in connection.execute(_MIRRORS).fetchall()}
    for name, (kind, note) in present.items():  # a rollback can take a table away
        if name not in draft.heads and _MIRROR_NOTE.fullmatch(note or ""):
            connection.execute(f"drop {kind} {duck.quote_table(name)}")
    for name, query in draft.relations(draft.heads).items():
        kind, note = present.get(name, (None, None))
        mark = f"Mirror of the lake ({digest(query)})"
        built_here = kind and not _MIRROR_NOTE.fullmatch(note or "")
        if built_here or note == mark:
            continue
        table = duck.quote_table(name)
        wanted = "table" if draft.heads[name].kind in _COPIED else "view"
        connection.execute(f"create schema if not exists {duck.quote(name.partition('.')[0])}")
        if kind:
            connection.execute(f"drop {kind} {table}")
        # A published view may not fit a table that was changed here; building the view mends that.
        with suppress(duckdb.BinderException, duckdb.CatalogException):
            connection.execute(f"create {wanted} {table} as {query}; comment on {wanted} {table} is '{mark}'")


def _declare_unloaded(connection: duck.Connection, draft: Draft, settings: Settings) -> None:
    """Sources that have never been loaded exist, empty, so that models on them compile and run."""
    for source in load_sources(settings):
        if source.table.name not in draft.heads:
            types = {name: column.sql_type for name, column in source.contract.columns.items()}
            schema = Schema().evolve(types | {DAY: "DATE", ROW_ID: "BIGINT"})
            duck.bind(connection, {source.table.name: draft.lake.select([], schema)})
            connection.execute(
                f"comment on view {duck.quote_table(source.table.name)} is 'Mirror of the lake ()'"
            )


def _default_batches(draft: Draft) -> None:
    """Left alone, dbt would run a microbatch model for each day from its `begin` to the clock's today."""
    flags = get_flags()
    if getattr(flags, "EVENT_TIME_START", True) or getattr(flags, "SAMPLE", None):
        return
    daily = [name for name, head in draft.heads.items() if head.grain is Grain.DAILY]
    days = sorted({day for name in daily for day in draft.days(name)}) or [date(2000, 1, 1)]
    first = (
        days[0] if getattr(flags, "FULL_REFRESH", False) else max(days[0], shift(days[-1], 1 - DEFAULT_DAYS))
    )
    object.__setattr__(flags, "EVENT_TIME_START", start_of(first, "UTC"))
    object.__setattr__(flags, "EVENT_TIME_END", start_of(shift(days[-1], 1), "UTC"))


def _count_previews(draft: Draft) -> None:
    """`dbt show` is someone looking at data. A build reads whatever is declared, so would make all seem used."""

    def count(event: EventMsg) -> None:
        if event.info.name == "SQLQuery":
            tables = tables_in(draft, getattr(event.data, "sql", ""))
            uses.record(draft.lake.database, tables, datetime.now(UTC).date())

    if getattr(get_flags(), "WHICH", None) == "show":
        add_callback_to_manager(count)
