"""Finds the project-wide settings that can change any node's rows: `dispatch`, `quoting` and the profile's plugins.

A project that sets none of them gets nothing from here, so they are no part of its fingerprints.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from headwater.dbt.parsing.plugins import plugin_modules
from headwater.project.addresses import SOUNDS_SECRET
from headwater.project.code import digest, file_digest


def project_settings(config: Any, root: Path, plugin_files: Iterable[str]) -> dict[str, str]:
    """Return the text of those of the settings that the project has, as entries of each node's code."""
    plugins = [
        (plugin.module, {k: v for k, v in (plugin.config or {}).items() if not SOUNDS_SECRET.search(k)})
        for plugin in config.credentials.plugins or ()
    ]
    modules = [file_digest(root / file) for file in plugin_files]
    found = {
        "dispatch": config.dispatch,
        "quoting": sorted(part for part, is_quoted in config.quoting.items() if not is_quoted),
        "plugins": modules and digest(json.dumps(plugins, sort_keys=True, default=str), *modules),
    }
    return {f"project {name}": json.dumps(value, sort_keys=True) for name, value in found.items() if value}


def dispatched_overrides(manifest: Any, config: Any) -> list[str]:
    """Return the ids of the packages' macros that `dispatch` puts in the place of dbt's own."""
    packages = set(config.get_macro_search_order("dbt") or ())
    stock = {macro.name for macro in manifest.macros.values() if macro.package_name == "dbt"}
    return [
        macro.unique_id
        for macro in manifest.macros.values()
        if macro.package_name in packages and macro.name.replace("duckdb__", "default__") in stock
    ]


def plugin_files(credentials: Any, root: Path) -> list[str]:
    """Return the files of the project's own plugins, relative to `root`."""
    files = (folder / name for folder, names in plugin_modules(credentials).items() for name in names)
    return sorted(os.path.relpath(file, root.resolve()) for file in files)
