"""Tells the models whose materialization comes to one CREATE statement, so that its macros need not be run."""

import re
from typing import Any

from headwater.dbt.nodes import kind_of
from headwater.project.tables import TableKind

_STOCK = ("dbt", "dbt_duckdb")
# dbt's macros that only models and tests call, and no materialization.
_FOR_MODELS = re.compile(r"macros/(generic_test_sql|get_custom_name|utils(?!/normalize))/|tests/")
_PREFIX = re.compile("^(default|duckdb)__")


class Materializations:
    """The materializations of a parsed project."""

    def __init__(self, config: Any, manifest: Any) -> None:
        self._config, self._manifest = config, manifest
        self._stock: dict[tuple[str, str], bool] = {}

    def only_creates(self, node: Any) -> bool:
        """Return whether dbt would do nothing but create a table or a view from a node's SQL, if there were none."""
        config = node.config
        if node.resource_type != "model" or node.language != "sql":
            return False
        is_daily = config.materialized == "incremental" and kind_of(config) is TableKind.DAILY
        more = config.pre_hook, config.post_hook, config.grants, config.contract.enforced
        # These are sql_header, indexes, and all of dbt-duckdb's own settings.
        others = [name for name in config.extra if not name.startswith("__dbt_internal")]
        if not (is_daily or config.materialized in ("table", "view")):
            return False
        if any((*more, others, *config.persist_docs.values())):
            return False
        if (key := (config.materialized, node.package_name)) not in self._stock:
            self._stock[key] = self._is_stock(*key)
        return self._stock[key]

    def _is_stock(self, materialized: str, package: str) -> bool:
        """Return whether a package's models get dbt's own materialization, with none of its macros overridden."""
        project, macros = self._config.project_name, self._manifest.macros.values()
        searched = {project, package, *(self._config.get_macro_search_order("dbt") or ())}
        own = {_PREFIX.sub("", macro.name) for macro in macros if macro.package_name in searched}
        stock = (
            m for m in macros if m.package_name in _STOCK and not _FOR_MODELS.match(m.original_file_path)
        )
        used = self._manifest.find_materialization_macro_by_name(project, materialized, "duckdb")
        return used.package_name in _STOCK and own.isdisjoint(_PREFIX.sub("", macro.name) for macro in stock)
