"""The dbt-duckdb plugin behind the `dev` target, which mirrors the published lake into a private file.

dbt builds into that file alone. A table that has not been built there shows the latest release, or the branch
that HEADWATER_BRANCH names.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import ClassVar

import duckdb
from dbt.adapters.duckdb.plugins import BasePlugin
from dbt.adapters.events.logging import AdapterLogger
from dbt.flags import get_flags
from dbt_common.events.base_types import EventMsg
from dbt_common.events.event_manager_client import add_callback_to_manager

from headwater._compat.dbt.process_state import set_flag
from headwater.dbt.developing.sources import map_for_development
from headwater.lake import branches, duck, private_branches
from headwater.lake.drafts import Draft, Published
from headwater.lake.query import tables_in
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.project.days import shift, start_of
from headwater.project.known_columns import Columns
from headwater.project.settings import Settings, environment_value, load_settings
from headwater.project.tables import TableKind
from headwater.state import uses

DEFAULT_DAYS = 7
_LOG = AdapterLogger("Headwater")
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
    """Brings the developer's database up to date with the lake whenever dbt connects."""

    # Set by `dbt_headwater` as dbt starts, since it needs Spark, which this package may not import.
    expected_columns: ClassVar[Callable[[Settings, Draft], tuple[dict[str, Columns], dict[str, str]]]]

    def configure_connection(self, conn: duck.Connection) -> None:
        settings = load_settings(Path(getattr(get_flags(), "PROJECT_DIR", None) or "."))
        branch = environment_value("HEADWATER_BRANCH")
        lake = private_branches.lake_of(settings, branch) or Lake(settings)
        try:
            draft = branches.load(lake.database, branch)[1].draft(lake) if branch else Draft(Published(lake))
            lake.adopt(conn)
            expected, failures = Plugin.expected_columns(settings, draft)
            for name, reason in failures.items():
                _LOG.warning(f"{name} will exist once a run has published it. On empty inputs: {reason}")
            _mirror(conn, draft, _with_columns(draft, expected) | map_for_development())
            _default_batches(draft, settings.timezone)
            if not branch:
                _count_previews(draft)
        finally:
            lake.database.close()


def _with_columns(draft: Draft, expected: Mapping[str, Columns]) -> dict[str, str]:
    """Return a query for each published or expected table.

    An expected column that is not published yet is null, and an expected table that is not published yet is empty.
    """
    relations = dict(draft.relations(draft.heads))
    for name, columns in expected.items():
        published = draft.schema(name, ()).types if name in draft.heads else {}
        if new := {column: kind for column, kind in columns.items() if column not in published}:
            partitions = draft.read(name) if published else []
            schema = draft.schema(name, partitions) if published else Schema()
            relations[name] = draft.lake.select(partitions, schema.evolve(schema.types | new))
    return relations


def _mirror(connection: duck.Connection, draft: Draft, relations: duck.Relations) -> None:
    """Create or refresh a view or a copy of each relation, leaving alone those that dbt has built here."""
    present = {name: (kind, note) for name, kind, note in connection.execute(_MIRRORS).fetchall()}
    for name, (kind, note) in present.items():  # a rollback can take a table away
        if name not in relations and _MIRROR_NOTE.fullmatch(note or ""):
            connection.execute(f"drop {kind} {duck.quote_table(name)}")
    for name, query in relations.items():
        kind, note = present.get(name, (None, None))
        mark = f"Mirror of the lake ({digest(query)})"
        built_here = kind and not _MIRROR_NOTE.fullmatch(note or "")
        if built_here or note == mark:
            continue
        table = duck.quote_table(name)
        wanted = "table" if name in draft.heads and draft.heads[name].materialization in _COPIED else "view"
        connection.execute(f"create schema if not exists {duck.quote(name.partition('.')[0])}")
        if kind:
            connection.execute(f"drop {kind} {table}")
        # A published view may not fit a table that was changed here; building the view mends that.
        with suppress(duckdb.BinderException, duckdb.CatalogException):
            connection.execute(f"create {wanted} {table} as {query}; comment on {wanted} {table} is '{mark}'")


def _default_batches(draft: Draft, timezone: str) -> None:
    """Limit microbatch models to the lake's last days, unless the command names its own event times.

    dbt would otherwise run a batch for each day from the model's `begin` to today.
    """
    flags = get_flags()
    if getattr(flags, "EVENT_TIME_START", True) or getattr(flags, "SAMPLE", None):
        return
    daily = [name for name, head in draft.heads.items() if head.kind is TableKind.DAILY]
    days = sorted({day for name in daily for day in draft.days(name)}) or [date(2000, 1, 1)]
    first = (
        days[0] if getattr(flags, "FULL_REFRESH", False) else max(days[0], shift(days[-1], 1 - DEFAULT_DAYS))
    )
    # dbt cuts batches in UTC. They must cover these days both as dates and as instants in the project's zone.
    bounds = [
        start_of(day, zone).astimezone(UTC)
        for day in (first, shift(days[-1], 1))
        for zone in ("UTC", timezone)
    ]
    set_flag("EVENT_TIME_START", min(bounds))
    set_flag("EVENT_TIME_END", max(bounds))


def _count_previews(draft: Draft) -> None:
    """Count the tables that `dbt show` reads as used.

    Builds are not counted: they read whatever is declared, so every table would seem to be in use.
    """

    def count(event: EventMsg) -> None:
        if event.info.name == "SQLQuery":
            tables = tables_in(draft, getattr(event.data, "sql", ""))
            uses.record(draft.lake.database, tables, datetime.now(UTC).date())

    if getattr(get_flags(), "WHICH", None) == "show":
        add_callback_to_manager(count)
