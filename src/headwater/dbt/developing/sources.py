"""Points a project's declared sources at the lake's tables, when plain dbt runs on the `dev` target."""

import copy
from typing import Any

from dbt.adapters.factory import get_adapter_by_type

from headwater.dbt.nodes import Nodes, table_name
from headwater.dbt.parsing.declared_sources import map_sources


def map_for_development() -> dict[str, str]:
    """Make dbt read each source that stands for a lake table from its own database, as a run does.

    Returns the queries of the views that this needs, by name. A source that is read from its files is left to dbt.
    """
    adapter: Any = get_adapter_by_type("duckdb")
    manifest = adapter.get_macro_resolver()
    if not getattr(manifest, "sources", None):  # `dbt debug` connects without parsing the project
        return {}
    mapped = copy.copy(manifest)
    mapped.nodes, mapped.sources = dict(manifest.nodes), copy.deepcopy(manifest.sources)
    map_sources(mapped, adapter.config, adapter)
    added = {table_name(node): node for name, node in mapped.nodes.items() if name not in manifest.nodes}
    views = {name: node.raw_code for name, node in added.items() if node.config.materialized == "view"}
    nodes = Nodes(mapped)
    for name, source in mapped.sources.items():
        if table_name(source) in views or (table_name(source) not in added and nodes.table_behind(source)):
            source.database = adapter.config.credentials.database
            manifest.sources[name] = source
    return views
