"""Maps the sources that a dbt project declares to tables of the lake.

A source that is not already a table gets a model that Headwater adds to the manifest: a view of the lake's
table under the source's own name, or a table that is read from the source's `external_location`.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dbt.artifacts.resources.base import FileHash
from dbt.artifacts.resources.types import NodeType
from dbt.artifacts.resources.v1.components import DependsOn
from dbt.artifacts.resources.v1.model import ModelConfig
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import ModelNode

from headwater.dbt.nodes import file_of, is_generated, meta_of, table_name, tables_by_name
from headwater.dbt.sources import DELIVERED_AS
from headwater.lake.duck import quote, quote_table
from headwater.project.errors import ProjectError, suggest
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY

# Where dbt-duckdb looks for a source's rows, other than in its database.
_ELSEWHERE = ("external_location", "plugin")


def map_sources(manifest: Manifest, config: Any, adapter: Any) -> None:
    """Give each declared source that is read a table, where there is one to give.

    `reading.unnamed_inputs` refuses the sources that are left without.
    """
    lake = {table_name(source): source for source in manifest.sources.values() if is_generated(source)}
    declared = [source for source in manifest.sources.values() if not is_generated(source)]
    namesakes = Counter(source.name.lower() for source in declared)
    taken = set(tables_by_name(manifest))
    for source in sources_read(manifest):
        is_elsewhere = any(key in _settings(source) for key in _ELSEWHERE)
        if is_generated(source):
            continue
        if table_name(source) in lake:
            _read_from_database(source)
            continue
        if table_name(source) in taken and not is_elsewhere:
            continue
        if behind := lake_table(source, lake, is_alone=namesakes[source.name.lower()] == 1):
            model = _view_of(source, behind)
        elif "plugin" in _settings(source) or not is_elsewhere or is_a_path(source, manifest):
            continue
        else:
            location = adapter.Relation.create_from(config, source).render()
            model = _model(source, "table", f"select * from {location}")
        if is_elsewhere:  # plain dbt makes no relation for it, so its schema and identifier may be anything
            is_free = f"{source.source_name}.{source.name}".lower() not in taken
            source.schema = source.source_name if is_free else f"source_{source.source_name}"
            source.identifier = source.name
            _read_from_database(source)
        manifest.nodes[model.unique_id] = replace(model, schema=source.schema, alias=source.identifier)
        taken.add(table_name(source))


def sources_read(manifest: Manifest) -> list[Any]:
    """Return the sources that a model, snapshot or test reads. Plain dbt never looks at the others."""
    read = {name for node in manifest.nodes.values() for name in getattr(node.depends_on, "nodes", ())}
    return [source for name, source in sorted(manifest.sources.items()) if name in read]


def is_a_path(source: Any, manifest: Manifest) -> bool:
    """Return whether models pass the source's location to a function, as in `read_csv({{ source(...) }})`."""
    names = rf"""{re.escape(source.source_name)}['"]\s*,\s*['"]{re.escape(source.name)}['"]"""
    call = re.compile(
        rf"""(read_\w+|_scan|_read|glob)\s*\(\s*\[?\s*\{{\{{-?\s*source\s*\(\s*['"]{names}""", re.I
    )
    return any(call.search(node.raw_code) for node in manifest.nodes.values())


def _settings(source: Any) -> dict[str, Any]:
    return {**meta_of(source), **source.config.extra}


def _read_from_database(source: Any) -> None:
    """Remove the settings that would make dbt-duckdb read a source from anywhere but its database."""
    for key in _ELSEWHERE:
        for settings in (source.meta, source.config.meta, source.config.extra):
            settings.pop(key, None)


def lake_table(source: Any, lake: Mapping[str, Any], *, is_alone: bool) -> Any:
    """Return the generated source of the contract or job that a declared source stands for, if any.

    `is_alone` says that no other declared source has a table of this name.
    """
    if named := meta_of(source).get("table"):
        if named not in lake and re.match(r"(raw|clean)\.", str(named)):
            raise ProjectError(
                f"{file_of(source)}: {source.source_name}.{source.name} has 'table: {named}', "
                f"which nothing builds.{suggest(named, lake)}"
            )
        if isinstance(named, str) and named in lake:
            return lake[named]
    names = contract_names(source, is_alone=is_alone)
    return next(filter(None, (lake.get(f"raw.{name}") for name in names)), None)


def contract_names(source: Any, *, is_alone: bool) -> list[str]:
    """Return the names that a source's contract may have, best first. Spaces and punctuation become `_`."""
    names = [f"{source.source_name}_{source.name}", *([source.name, source.identifier] if is_alone else ())]
    return [re.sub("[^a-z0-9_]+", "_", name.lower()) for name in names]


def _view_of(source: Any, behind: Any) -> ModelNode:
    """Return a view of a lake table with the columns that plain dbt would find.

    It has `_day` and `_row_id` only if the source declares them.
    """
    is_daily = source.config.event_time == DAY
    wanted = {*map(str.lower, source.columns), *([DAY] if is_daily else ())}
    hidden = [name for name in (DAY, ROW_ID) if name not in wanted]
    if not behind.columns:  # a job's columns are known only once it has run
        columns = f"columns(lambda name: name not in {hidden})" if hidden else "*"
    else:
        columns = f"* exclude ({', '.join(map(quote, hidden))})" if hidden else "*"
        delivered = {name: column.config.meta.get(DELIVERED_AS) for name, column in behind.columns.items()}
        if renames := [f"{quote(name)} as {quote(own)}" for name, own in delivered.items() if own]:
            columns += f" rename ({', '.join(renames)})"
    view = _model(source, "view", f"select {columns} from {quote_table(table_name(behind))}")
    view.depends_on = DependsOn(nodes=[behind.unique_id])
    view.config.event_time = DAY if is_daily else None
    view.config.meta = {"learned": "off", **view.config.meta}  # the table behind it has the learned checks
    return view


def _model(source: Any, materialized: str, sql: str) -> ModelNode:
    """Return a new model that builds a source's table from `sql`."""
    name = f"source_{source.source_name}_{source.name}"
    meta = {key: value for key, value in meta_of(source).items() if key not in _ELSEWHERE}
    return ModelNode(
        database=source.database,
        schema=source.schema,
        name=name,
        alias=source.identifier,
        resource_type=NodeType.Model,
        package_name=source.package_name,
        path=f"{name}.sql",
        original_file_path=source.original_file_path,
        unique_id=f"model.{source.unique_id}",
        fqn=source.fqn,
        checksum=FileHash.from_contents(sql),
        raw_code=sql.replace("{", "{{ '{' }}"),
        config=ModelConfig(materialized=materialized, meta=meta),
        description=source.description,
        columns=source.columns,
        tags=source.tags,
    )
