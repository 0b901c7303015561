"""Lists the sources that a dbt project declares and the lake has no table for, and where plain dbt finds each."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlglot
from sqlglot import exp

from headwater.dbt.invocation import invoked
from headwater.dbt.nodes import Nodes, file_of, is_generated, meta_of, table_name
from headwater.dbt.parsing.declared_sources import contract_names, is_a_path, lake_table, sources_read
from headwater.dbt.parsing.profile import written_credentials
from headwater.project.settings import Settings
from headwater.project.tables import NAME, ColumnNote


@dataclass(frozen=True)
class DatabaseTable:
    """A table in the profile's database, or in one that it attaches."""

    engine: str  # duckdb, sqlite, postgres and so on
    path: str  # as the profile gives it, so it may hold a password
    database: str
    schema: str
    name: str


@dataclass(frozen=True)
class UnmappedSource:
    """A declared source with no table in the lake, and what a contract for it can be written from."""

    label: str  # as SOURCE.TABLE
    file: str
    names: tuple[str, ...]  # the contract names that would match only this source, best first
    location: str | None  # its external_location, as SQL that follows FROM
    table: DatabaseTable | None
    is_read: bool  # by any model, snapshot or test
    description: str
    owner: str
    tags: tuple[str, ...]
    fresh_within: timedelta | None
    types: dict[str, str | None]  # the declared columns, each with its data_type
    notes: dict[str, ColumnNote]


def unmapped_sources(settings: Settings) -> list[UnmappedSource]:
    """Return the declared sources that no contract, job, seed or model stands for.

    A source that is read from its `external_location` is included, unless models use it as a path, not as a table.
    """
    with invoked(settings) as invocation:
        manifest, credentials = invocation.manifest, written_credentials(settings.dbt_project)
        nodes, read = Nodes(manifest), {source.unique_id for source in sources_read(manifest)}
        lake = {table_name(source): source for source in manifest.sources.values() if is_generated(source)}
        declared = [source for _, source in sorted(manifest.sources.items()) if not is_generated(source)]
        namesakes = Counter(source.name.lower() for source in declared)
        names = {s.unique_id: contract_names(s, is_alone=namesakes[s.name.lower()] == 1) for s in declared}
        claims = Counter(f"raw.{name}" for own in names.values() for name in set(own))
        claims.update(map(table_name, [*declared, *nodes.built()]))

        def is_mapped(source: Any) -> bool:
            is_read_from_files = f"model.{source.unique_id}" in manifest.nodes
            has_table = not is_read_from_files and nodes.table_behind(source)
            return bool(has_table or lake_table(source, lake, is_alone=namesakes[source.name.lower()] == 1))

        return [
            _unmapped(
                source,
                [n for n in names[source.unique_id] if claims[f"raw.{n}"] == 1 and NAME.fullmatch(n)],
                credentials,
                is_read=source.unique_id in read,
            )
            for source in declared
            if not is_mapped(source) and not is_a_path(source, manifest)
        ]


def _unmapped(source: Any, names: list[str], credentials: Any, *, is_read: bool) -> UnmappedSource:
    # Mapping changes a source's database and location, but not the name that dbt gave it while parsing.
    relation = _table_in(source.relation_name)
    is_plugin = "plugin" in {**meta_of(source), **source.config.extra}
    return UnmappedSource(
        label=f"{source.source_name}.{source.name}",
        file=file_of(source),
        names=tuple(names),
        location=None if relation else source.relation_name,
        table=_database_table(relation, credentials) if relation and not is_plugin else None,
        is_read=is_read,
        description=source.description or source.source_description,
        owner=str(meta_of(source).get("owner", "")),
        tags=tuple(dict.fromkeys([*source.tags, *getattr(source.config, "tags", ())])),
        fresh_within=_freshness(source),
        types={name: column.data_type for name, column in source.columns.items()},
        notes={
            name: ColumnNote(description=c.description, tags=tuple(dict.fromkeys([*c.tags, *c.config.tags])))
            for name, c in source.columns.items()
        },
    )


def _table_in(relation: str) -> exp.Table | None:
    """Return the table that a relation's name stands for, or None if it is a file or a function call."""
    try:
        table = sqlglot.parse_one(f"select * from {relation}", "duckdb").args["from_"].this
    except sqlglot.errors.SqlglotError:
        return None
    return table if isinstance(table, exp.Table) and table.db else None


def _database_table(table: exp.Table, credentials: Any) -> DatabaseTable | None:
    databases = {credentials.database.lower(): ("duckdb", credentials.path)}
    for other in credentials.attach or ():
        alias = other.alias or credentials.path_derived_database_name(other.path)
        engine = other.type or (other.options or {}).get("type") or "duckdb"
        databases[alias.lower()] = (engine.lower(), other.path)
    name = table.catalog or credentials.database
    engine, path = databases.get(name.lower(), ("duckdb", ":memory:"))
    return None if path == ":memory:" else DatabaseTable(engine, path, name, table.db, table.name)


def _freshness(source: Any) -> timedelta | None:
    """Return the sooner of `warn_after` and `error_after`."""
    limits = (source.freshness.warn_after, source.freshness.error_after) if source.freshness else ()
    return min((timedelta(**{limit.period.plural(): limit.count}) for limit in limits if limit), default=None)
