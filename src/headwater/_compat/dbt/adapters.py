"""Replaces dbt-duckdb's adapter, and changes how it looks up relations."""

from pathlib import Path
from typing import Any

from dbt.adapters.base.plugin import AdapterPlugin
from dbt.adapters.duckdb import Plugin, impl
from dbt.adapters.duckdb.credentials import DuckDBCredentials
from dbt.adapters.factory import FACTORY


class CaseInsensitiveAdapter(impl.DuckDBAdapter):
    """Finds relations whatever their case. The lake's names are in lower case, and a model's file may not be."""

    def _make_match(
        self, relations_list: list[Any], database: str, schema: str, identifier: str
    ) -> list[Any]:

        wanted = [name and name.lower() for name in (database, schema, identifier)]
        return [
            relation
            for relation in relations_list
            if all(
                name is None or name == (own or "").lower()
                for name, own in zip(
                    wanted, (relation.database, relation.schema, relation.identifier), strict=True
                )
            )
        ]


def install_adapter(adapter: Any, package: str, path: Path) -> None:
    """Have dbt use this class for DuckDB, and load the macros at `path` as it does an adapter's own."""
    FACTORY.packages[package] = path
    FACTORY.plugins[package] = AdapterPlugin(adapter, DuckDBCredentials, str(path), project_name=package)
    FACTORY.plugins["duckdb"] = AdapterPlugin(
        adapter, DuckDBCredentials, Plugin.include_path, [package], Plugin.project_name
    )
