"""Refuses, by name, the dbt settings that a run cannot honour."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headwater.dbt.nodes import file_of
from headwater.dbt.parsing.python_writes import writes_of_rows
from headwater.project.errors import ProjectError
from headwater.project.settings import environment_value

_DAYS = "A run builds the days that it is given"
# By flag: why a run cannot follow it.
_FLAGS = {
    "EMPTY": "A run would publish empty tables",
    "SAMPLE": "A run would publish only a sample of the rows",
    "FULL_REFRESH": "A run would drop the history of incremental models, which `run --force` builds again",
    "EVENT_TIME_START": _DAYS,
    "EVENT_TIME_END": _DAYS,
    "DEFER": "A run reads its inputs from the lake",
    "RESOURCE_TYPES": "A run builds and tests the whole project, or what its default selector picks",
}
_OLD_NAMES = {"DEFER": "DEFER_TO_STATE"}
_ALWAYS_RUN = {"model", "seed", "snapshot", "test"}
_NOT_IN_DUCKDB = ("materialized_view", "clone")
_READ_OPTIONS = ("csv_read_options", "json_read_options", "parquet_read_options")
_ADDING_A_COLUMN = ("filename", "file_row_number")


def refuse_variables(flags: Any, project: Path) -> None:
    """Raise ProjectError if one of dbt's environment variables would make a run publish other rows."""
    reasons = {flag: reason for flag, reason in _FLAGS.items() if getattr(flags, flag)}
    if _ALWAYS_RUN.intersection(flags.EXCLUDE_RESOURCE_TYPES):
        reasons["EXCLUDE_RESOURCE_TYPES"] = _FLAGS["RESOURCE_TYPES"]
    if _variables_of("PROFILES_DIR") and not (project / "profiles.yml").is_file():
        reasons["PROFILES_DIR"] = "A run reads only dbt_project/profiles.yml, so copy your profile there"
    _refuse(
        f"{' and '.join(_variables_of(flag))} is set in the environment. {reason}. Unset it for Headwater."
        for flag, reason in reasons.items()
    )


def refuse_nodes(manifest: Any) -> None:
    """Raise ProjectError for the nodes that a run cannot build as plain dbt does."""
    _refuse(_unbuildable(manifest))


def _unbuildable(manifest: Any) -> Iterator[str]:
    project = manifest.metadata.project_name
    for function in manifest.functions.values():
        yield (
            f"{file_of(function)}: a release cannot hold the function '{function.name}'. "
            "Create it with CREATE MACRO in on-run-start, and call it by name."
        )
    for node in (node for node in manifest.nodes.values() if node.resource_type == "model"):
        kind = node.config.materialized
        if kind in _NOT_IN_DUCKDB:
            macro = manifest.find_materialization_macro_by_name(project, kind, "duckdb")
            if macro.package_name == "dbt":
                yield f"{file_of(node)}: dbt-duckdb cannot build a model as '{kind}'. Use 'table'."
        for option in _options_adding_a_column(node.config) if kind == "external" else ():
            yield (
                f"{file_of(node)}: the read option '{option}' adds a column that describes a file which is "
                "written only after the release. Remove the option."
            )
        for line, function in writes_of_rows(node.raw_code) if node.language == "python" else ():
            yield (
                f"{file_of(node)}:{line}: {function}() writes the model's rows before they are checked, even on a "
                "held day. Return them from a model with materialized='external', whose file follows the release."
            )
        is_microbatch = kind == "incremental" and node.config.incremental_strategy == "microbatch"
        if is_microbatch and not manifest.use_microbatch_batches(project):
            yield (
                f"{file_of(node)}: dbt would run the project's own microbatch strategy without batches. Set "
                "require_batched_execution_for_custom_microbatch_strategy: true in the flags of dbt_project.yml."
            )


def _options_adding_a_column(config: Any) -> list[str]:
    options = (pair for setting in _READ_OPTIONS for pair in (config.get(setting) or {}).items())
    return [name for name, value in options if value and name.lower() in _ADDING_A_COLUMN]


def _variables_of(flag: str) -> list[str]:
    """Return the environment variables that set a flag. Each flag has several."""
    spellings = (flag, _OLD_NAMES[flag]) if flag in _OLD_NAMES else (flag,)
    names = (f"{prefix}_{name}" for name in spellings for prefix in ("DBT", "DBT_ENGINE"))
    return list(filter(environment_value, names))


def _refuse(problems: Iterator[str]) -> None:
    if message := "\n".join(problems):
        raise ProjectError(message)
