"""Reads a suite's JSON file, as GX 1.x or GX 0.18 saved it. This does not load Great Expectations."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headwater.project.errors import ProjectError, suggest

_SETTINGS = ("name", "expectations", "suite_parameters", "meta", "notes", "id", "description", "$schema")
# What GX 0.18 called things. None stands for one that has no bearing on a verdict, and is gone.
_OLD_SETTINGS = {
    "expectation_suite_name": "name",
    "evaluation_parameters": "suite_parameters",
    "expectation_type": "type",
    **dict.fromkeys(("data_asset_type", "data_asset_name", "execution_engine_type", "ge_cloud_id")),
    **dict.fromkeys(("expectation_context", "rendered_content", "success_on_last_run")),
}
_OLD_TYPES = {
    "expect_multicolumn_values_to_be_unique": "expect_select_column_values_to_be_unique_within_record"
}
_OLD_OUTPUT_ARGUMENTS = ("include_config", "output_strftime_format")
_OLD_SWITCHES = ("allow_cross_type_comparisons", "auto", "profiler_config")


@dataclass(frozen=True)
class SuiteFile:
    """A suite in the form of GX 1.x."""

    name: str
    expectations: list[tuple[dict[str, Any], int]]  # each with the line on which its type stands
    parameters: dict[str, Any]


def read_suite(path: Path, file: str) -> SuiteFile:
    """Read a suite, which errors call `file`. Raises ProjectError if it is not one."""
    content = path.read_bytes()
    try:
        document = json.loads(content)
    except ValueError as error:
        raise ProjectError(f"{file}:{getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}.") from None
    listed = document.get("expectations") if isinstance(document, dict) else None
    if not isinstance(listed, list) or not all(map(_is_expectation, listed)):
        raise ProjectError(f'{file}: a suite has a list "expectations", each with a "type" and "kwargs".')
    document = _renamed(document)
    for key in document:
        if key not in _SETTINGS:
            raise ProjectError(f"{file}: '{key}' is not a setting of a suite.{suggest(key, _SETTINGS)}")
    parameters = document.get("suite_parameters") or {}
    if not isinstance(parameters, dict):
        raise ProjectError(f'{file}: "suite_parameters" gives a value for each name, as in {{"limit": 10}}.')
    lines = _lines_of(content, [_renamed(config)["type"] for config in listed])
    configs = [_converted(config) if "expectation_type" in config else config for config in listed]
    return SuiteFile(str(document.get("name")), list(zip(configs, lines, strict=True)), parameters)


def _is_expectation(config: Any) -> bool:
    return (
        isinstance(config, dict)
        and isinstance(_renamed(config).get("type"), str)
        and isinstance(config.get("kwargs", {}), dict)
    )


def _renamed(settings: dict[str, Any]) -> dict[str, Any]:
    return {new: value for key, value in settings.items() if (new := _OLD_SETTINGS.get(key, key))}


def _converted(old: dict[str, Any]) -> dict[str, Any]:
    """Return an expectation of GX 0.18 as one of 1.x. In 0.18, a null argument was one not given."""
    config = _renamed(old)
    arguments = {
        key: value
        for key, value in config.get("kwargs", {}).items()
        if key not in _OLD_OUTPUT_ARGUMENTS
        and (value or key not in _OLD_SWITCHES)
        and (value is not None or key in ("value_set", "type_list", "column_list", "column_set"))
    }
    kind = _OLD_TYPES.get(config["type"], config["type"])
    return {"notes": _old_notes(config), **config, "type": kind, "kwargs": arguments}


def _old_notes(settings: dict[str, Any]) -> Any:
    notes = meta.get("notes") if isinstance(meta := settings.get("meta"), dict) else None
    return notes.get("content") if isinstance(notes, dict) else notes


def _lines_of(content: bytes, kinds: list[str]) -> Iterator[int]:
    """Yield the line on which each expectation's type stands."""
    at = 0
    for kind in kinds:
        at = max(content.find(f'"{kind}"'.encode(), at), at) + 1
        yield content.count(b"\n", 0, at) + 1
