"""Keeps a test away from the project's real lake, database, sources and exports."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pytest
import yaml

from headwater.checks.suites import custom_modules
from headwater.execute import after_release
from headwater.project.code import python_code
from headwater.project.contracts import LAYOUT_SETTINGS, Source, load_sources
from headwater.project.settings import PROJECT_FILE, Settings
from headwater.spark.discovery import load_jobs

# The variables that name a place to read from or write to.
_ADDRESSES = (
    *("HEADWATER_LAKE", "HEADWATER_DATABASE", "HEADWATER_ONLINE", "HEADWATER_PROJECT", "OPENLINEAGE"),
    *("DBT_PROJECT_DIR", "DBT_PROFILES_DIR", "DBT_TARGET_PATH", "DBT_LOG_PATH"),
)
# All of a project's definitions. openlineage.yml is left out, so that no event is sent.
_DEFINITIONS = (
    *("access.yml", "glossary.yml", "sources", "spark_jobs", "dbt_project"),
    *("expectations", "monitors", "queries", "dags"),
)
_BY_PRODUCTS = ("*/__pycache__", "*/.*", "*.duckdb", "*.duckdb.wal", "dbt_project/target", "dbt_project/logs")
_CONNECTOR_SETTINGS = ("path", "options", "sql", "http")


@contextmanager
def isolated_process() -> Iterator[None]:
    """Within it, a project uses the lake in its own folder, sends no events, and writes nothing after a release."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(_ADDRESSES)]:
            patch.delenv(name)
        if os.environ.get("HEADWATER_SPARK", "").startswith("sc://"):
            patch.setenv("HEADWATER_SPARK", "local")  # the same engine, since a cluster cannot read this lake
        patch.setenv("HEADWATER_WARM", "0")  # a test leaves no process behind
        # A hook or an external model may name any path or database, and would put the test's rows there.
        patch.setattr(after_release, "carry_out", lambda *arguments: ())
        yield


def copy_project(settings: Settings, target: Path) -> list[Source]:
    """Copy a project's code into `target`, with its sources reading from there. Return the original sources."""
    root, sources = settings.root, load_sources(settings)
    deliveries = [source.contract.pattern.glob() for source in sources if source.contract.path]
    left_out = [*_BY_PRODUCTS, *deliveries]

    def ignored(folder: str, names: list[str]) -> list[str]:
        paths = {name: Path(folder, name).relative_to(root).as_posix() for name in names}
        return [name for name, path in paths.items() if any(fnmatch(path, glob) for glob in left_out)]

    modules = {file for job in load_jobs(root, [source.table for source in sources]) for file in job.code}
    modules.update(*(python_code(root, path) for path in custom_modules(root)))
    for name in {*_DEFINITIONS, *(Path(module).parts[0] for module in modules)}:
        if (root / name).is_dir():
            shutil.copytree(root / name, target / name, ignore=ignored, ignore_dangling_symlinks=True)
        elif (root / name).is_file():
            shutil.copyfile(root / name, target / name)

    project = yaml.safe_load((root / PROJECT_FILE).read_bytes()) or {}
    project.pop("databases", None)
    _write_yaml(target / PROJECT_FILE, project)
    for source in sources:
        write_local_contract(target, source, keep_layout=True)
    _detach_databases(target / "dbt_project/profiles.yml")
    return sources


def landing_folder(source: Source, day: object) -> str:
    """Return the folder, within the copy, that holds a source's delivery for a day."""
    return f"landing/{source.table.name}" + (f"/{day}" if source.contract.is_dated else "")


def write_local_contract(target: Path, source: Source, *, keep_layout: bool) -> None:
    """Write a source's contract into the copy, with `landing_folder` in place of its path, database or API.

    Without `keep_layout`, the settings that describe the sender's files are dropped, so that Parquet can be read.
    """
    if source.contract.push:
        return
    dropped = {*_CONNECTOR_SETTINGS, *(() if keep_layout else LAYOUT_SETTINGS)}
    contract = source.contract.model_dump(mode="json", exclude_unset=True, exclude=dropped)
    _write_yaml(target / source.table.file, {"path": f"{landing_folder(source, '{date}')}/*", **contract})


def _detach_databases(profiles: Path) -> None:
    """Remove the other databases that dbt would attach. One that stands for the target's own is never opened."""
    if not profiles.is_file():
        return
    document = yaml.safe_load(profiles.read_bytes()) or {}
    for profile in document.values():
        for output in (profile.get("outputs") or {}).values():
            if attached := output.get("attach"):
                own = output.get("database")
                output["attach"] = [database for database in attached if own and database.get("alias") == own]
    _write_yaml(profiles, document)


def _write_yaml(path: Path, document: dict[str, Any]) -> None:
    path.write_text(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), encoding="utf-8")
