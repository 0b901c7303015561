"""Finds the dbt-duckdb plugins that are the project's own code, under the profile's `module_paths`."""

from pathlib import Path
from typing import Any

from headwater.project.code import python_code


def plugin_modules(credentials: Any) -> dict[Path, set[str]]:
    """Return, by folder, the files of the plugins and of the modules there that they import.

    An installed plugin is a library, and is left out as other libraries are.
    """
    found: dict[Path, set[str]] = {}
    for folder in (Path(path).resolve() for path in credentials.module_paths or ()):
        for plugin in credentials.plugins or ():
            stem = folder.joinpath(*plugin.module.split("."))
            for module in filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")):
                found.setdefault(folder, set()).update(python_code(folder, module))
    return found
