"""dbt loads every module named dbt_* before it parses. This one adds Headwater's sources and macros."""

from pathlib import Path

from dbt.flags import get_flags
from dbt.plugins.manager import dbtPlugin


class HeadwaterSources(dbtPlugin):
    def initialize(self) -> None:
        project = Path(getattr(get_flags(), "PROJECT_DIR", None) or ".").resolve()
        if project.name == "dbt_project" and (project.parent / "headwater.yml").is_file():
            from headwater import extensions
            from headwater.dbt.adapter import install
            from headwater.dbt.dev import Plugin
            from headwater.dbt.developing import compiling
            from headwater.execute.expected_columns import expected_columns
            from headwater.plan.definitions import declare_sources
            from headwater.project.settings import load_settings

            extensions.register()
            install()
            Plugin.expected_columns = expected_columns
            compiling.install()
            declare_sources(load_settings(project))


plugins = [HeadwaterSources]
