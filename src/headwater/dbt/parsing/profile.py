"""The dbt profile of a run: the project's own settings, on a private database in memory."""

import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from dbt.adapters.duckdb.credentials import Attachment
from dbt.config.profile import Profile, read_profile
from dbt.config.project import load_raw_project
from dbt.config.renderer import ProfileRenderer
from dbt.contracts.graph.manifest import Manifest
from dbt.flags import get_flags

from headwater.dbt.plain.session import IN_MEMORY, search_path
from headwater.lake.duck import quote
from headwater.project.errors import ProjectError

TARGET = "prod"
_DEV_PLUGIN = "headwater.dbt.dev"
_OF_A_CATALOG = ("is_ducklake", "capabilities", "flights")
_PLAIN_SETTINGS = (
    *("database", "schema", "path", "attach", "settings"),
    *("external_root", "module_paths", "keep_open", "disable_transactions"),
)
_CATALOG_PATH = re.compile("(md|motherduck|ducklake):", re.IGNORECASE)
# DuckDB's settings that decide what a query costs or may reach, and not what it returns.
_RESOURCES = (
    *("threads", "worker_threads", "external_threads", "memory_limit", "max_memory", "allocator_"),
    *("temp_", "max_temp_", "checkpoint_", "wal_", "preserve_insertion_order", "enable_progress_bar"),
    *("enable_object_cache", "enable_http_", "autoinstall_", "autoload_", "allow_", "extension_"),
    *("s3_", "http_", "azure_", "motherduck_", "custom_", "home_directory"),
)


def run_profile(project: Path) -> Profile:
    """Return the profile that a run uses: the target `prod`, with no tie to a remote catalog."""
    name, output = _written_target(project)
    written = _profile(name, output)
    local = _profile(name, _on_this_machine(output, written.credentials))
    local.profile_env_vars = written.profile_env_vars
    return local


def written_credentials(project: Path) -> Any:
    """Return the credentials with which plain dbt would connect to the same target."""
    return _profile(*_written_target(project)).credentials


def _written_target(project: Path) -> tuple[str, dict[str, Any]]:
    """Return the profile's name, and its target `prod` as written, or else its default target."""
    renderer, chosen = ProfileRenderer({}), get_flags().PROFILE
    name = chosen or renderer.render_value(load_raw_project(str(project)).get("profile")) or "headwater"
    declared = read_profile(str(project)).get(name) or {}
    if chosen and not declared:
        raise ProjectError(
            f"dbt_project/profiles.yml: it has no profile '{chosen}', which DBT_PROFILE names."
        )
    outputs = declared.get("outputs") or {}
    # `headwater` is the name that a run's entry has in projects made by version 1.
    choices = (TARGET, "headwater", renderer.render_value(declared.get("target", "default")))
    output: dict[str, Any] = next(
        (outputs[c] for c in choices if (outputs.get(c) or {}).get("type") == "duckdb"), {}
    )
    plugins = [plugin for plugin in output.get("plugins") or () if plugin.get("module") != _DEV_PLUGIN]
    if len(plugins) < len(output.get("plugins") or ()):  # its file is one developer's mirror of the lake
        output = {key: value for key, value in output.items() if key not in ("path", "database")}
    return name, {**output, "type": "duckdb", "plugins": plugins}


def _profile(name: str, output: dict[str, Any]) -> Profile:
    renderer = ProfileRenderer({})
    profile = Profile.from_raw_profile_info({"outputs": {TARGET: output}}, name, renderer, TARGET, 1)
    profile.profile_env_vars = renderer.ctx_obj.env_vars
    return profile


def _on_this_machine(output: dict[str, Any], credentials: Any) -> dict[str, Any]:
    """Return a target without the settings that put its database in MotherDuck, DuckLake or another catalog.

    dbt-duckdb would otherwise sign in there, and write that catalog's SQL for a database in memory.
    """
    database, derived = credentials.database, credentials.path_derived_database_name
    attached = list(zip(output.get("attach") or (), credentials.attach or (), strict=True))
    others = [written for written, found in attached if (found.alias or derived(found.path)) != database]
    local = {key: value for key, value in output.items() if key not in _OF_A_CATALOG}
    if _CATALOG_PATH.match(credentials.path) or len(others) < len(attached):
        local |= {"path": f"{database}.duckdb", "attach": others}
    if all((found.alias or derived(found.path)) == database for found in credentials.motherduck_attach):
        local.pop("motherduck_token", None)
        local["plugins"] = [plugin for plugin in local["plugins"] if plugin.get("module") != "motherduck"]
        for key in filter(local.get, ("settings", "config_options")):
            local[key] = {k: value for k, value in local[key].items() if not k.startswith("motherduck_")}
    return local


def keep_in_memory(credentials: Any, manifest: Manifest, project: Path) -> None:
    """Make dbt build in memory, in place of the profile's own database.

    The database keeps its name, which models can put into their rows. The exception is a name that a schema has too,
    since DuckDB could then not tell what `name.table` means.
    """
    nodes = [*manifest.nodes.values(), *manifest.sources.values()]
    declared = credentials.database
    for node in manifest.nodes.values():
        if node.is_relational and not node.is_ephemeral and (node.database or "").lower() != declared.lower():
            raise ProjectError(
                f"dbt_project/{node.original_file_path}: 'database' is '{node.database}', but the lake is one "
                f"database, '{declared}'. Remove the setting, and use 'schema' to keep tables apart."
            )
    schemas = {"raw", "clean", *(node.schema.lower() for node in nodes)}
    name = IN_MEMORY if declared.lower() in schemas else declared
    others = credentials.attach or []
    credentials.path, credentials.database, credentials.attach = ":memory:", name, others
    if name != IN_MEMORY:
        if credentials.settings.get("search_path", "main") not in ("main", f"{name}.main"):
            raise ProjectError(
                "dbt_project/profiles.yml: a run sets 'search_path' itself. Remove the setting, and name tables "
                "with ref() or source(), and macros with their schema."
            )
        credentials.attach = [Attachment(":memory:", alias=quote(name)), *others]
        credentials.settings = {**credentials.settings, "search_path": search_path(name)}
    credentials.module_paths = [str(project / path) for path in credentials.module_paths or ()]
    for each in nodes:
        each.database = name


def plain_database(credentials: Any) -> str:
    """Return the name of a run's database, or nothing if the profile sets up more in it than `keep_in_memory` does."""
    name = str(credentials.database)
    if name == IN_MEMORY:
        usual = not credentials.attach and not credentials.settings
    else:
        usual = len(credentials.attach) == 1 and credentials.settings == {"search_path": search_path(name)}
    others = (field.name for field in fields(credentials) if field.name not in _PLAIN_SETTINGS)
    return name if usual and not any(getattr(credentials, setting) for setting in others) else ""


def settings_for_rows(credentials: Any, timezone: str) -> Mapping[str, str]:
    """Return the DuckDB settings of a profile that may change a query's rows."""
    given = {**(credentials.config_options or {}), **credentials.settings}
    found = {
        key.lower(): str(value) for key, value in given.items() if not key.lower().startswith(_RESOURCES)
    }
    usual = {("timezone", timezone), ("search_path", search_path(credentials.database))}
    return dict(sorted(found.items() - usual))
