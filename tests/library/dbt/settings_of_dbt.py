"""Lists the settings of the installed dbt and dbt-duckdb, and those that a project sets. A name is `kind.setting`."""

import dataclasses
import re
from pathlib import Path

import yaml
from dbt.adapters.base.impl import DEFAULT_BASE_BEHAVIOR_FLAGS
from dbt.adapters.duckdb import DuckDBAdapter
from dbt.adapters.duckdb.credentials import DuckDBCredentials
from dbt.artifacts import resources
from dbt.cli.main import cli
from dbt.contracts.project import Project, ProjectFlags
from dbt.include import duckdb, global_project

from headwater.dbt.invocation import invoked

RECORDS = {
    "model": resources.ModelConfig,
    "seed": resources.SeedConfig,
    "snapshot": resources.SnapshotConfig,
    "test": resources.TestConfig,
    "unit_test": resources.UnitTestConfig,
    "source": resources.SourceConfig,
    "function": resources.FunctionConfig,
    "project": Project,
    "flags": ProjectFlags,
    "profile": DuckDBCredentials,
}


def named(kind, names):
    return {
        f"{kind}.{name}".replace("-", "_") for name in (names.split() if isinstance(names, str) else names)
    }


def fields_of(kind):
    return named(kind, (field.name for field in dataclasses.fields(RECORDS[kind]) if field.name != "_extra"))


def installed_settings():
    folders = (Path(package.PACKAGE_PATH) for package in (global_project, duckdb))
    macros = "".join(file.read_text() for folder in folders for file in folder.rglob("*.sql"))
    fields = set().union(*map(fields_of, RECORDS))
    of_nodes = {
        name.partition(".")[2] for name in fields if not name.startswith(("project", "flags", "profile"))
    }
    asked_for = set(re.findall(r"""\bconfig\.(?:get|require)\(\s*['"](\w+)""", macros))
    behaviour = [*DEFAULT_BASE_BEHAVIOR_FLAGS, *DuckDBAdapter._behavior_flags.fget(None)]
    variables = [option.envvar for option in cli.commands["build"].params if option.envvar]
    variables = [names if isinstance(names, str) else names[0] for names in variables]
    return (
        fields
        | named("config", asked_for - of_nodes)
        | named("materialized", re.findall(r"{%-?\s*materialization\s+(\w+)", macros))
        | named("flags", (flag["name"] for flag in behaviour))
        | named("resource", (kind.value for kind in resources.types.NodeType))
        | named("env", (name.removeprefix("DBT_ENGINE_") for name in variables))
    )


def settings_in(shop):
    """What the project's files set. dbt's defaults do not count."""
    folder = shop.root / "dbt_project"
    project = yaml.safe_load((folder / "dbt_project.yml").read_text())
    profile = yaml.safe_load((folder / "profiles.yml").read_text()).popitem()[1]
    found = named("project", project) | named("flags", project.get("flags", ()))
    found |= named("profile", profile["outputs"].get("prod", ()))
    with invoked(shop.project.settings) as invocation:
        manifest = invocation.manifest
        parts = "nodes sources unit_tests docs macros exposures metrics groups saved_queries semantic_models fixtures"
        nodes = [node for part in parts.split() for node in getattr(manifest, part).values()]
    for node in nodes:
        kind = node.resource_type.value
        written = {*getattr(node, "unrendered_config", ()), *getattr(node, "config_call_dict", ())}
        if kind == "unit_test":  # dbt keeps no record of what was written for these
            written = {key.lstrip("+") for key in project.get("unit_tests", ())}
        found |= named("resource", kind) | named(kind, written) | named("config", written)
        if kind in ("model", "seed", "snapshot", "test"):
            found |= named("materialized", node.config.materialized)
    return found | named("materialized", "unit" if manifest.unit_tests else "")
