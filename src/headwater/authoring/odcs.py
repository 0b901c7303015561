"""Converts contracts to and from the Open Data Contract Standard (ODCS), version 3.

Settings that the standard lacks are kept in its `customProperties`, so importing an export loses nothing.
Each direction also lists what the receiving tools will ignore.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from headwater.authoring.files import add_files, column_lines, inline, require_name
from headwater.project.columns import SQL_TYPES
from headwater.project.contracts import Contract, load_sources
from headwater.project.errors import HeadwaterError, UsageError, suggest
from headwater.project.settings import Settings

_CUSTOM_PROPERTY = "headwater"
_LOGICAL = {"text": "string", "json": "string", "integer": "integer", "bigint": "integer", "double": "number"}
_LOGICAL |= {
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "timestamp_ntz": "timestamp",
    "list": "array",
    "struct": "object",
}
_FROM_LOGICAL = {
    "string": "text",
    "integer": "bigint",
    "number": "double",
    "boolean": "boolean",
    "date": "date",
}
_FROM_LOGICAL |= {"timestamp": "timestamp", "array": "list", "object": "struct", "map": "json"}
_STANDARD_IN_COLUMN = ("type", "required", "description", "tags", "items", "columns")
_READ_IN_PROPERTY = {
    "name",
    "id",
    "physicalName",
    "logicalType",
    "physicalType",
    "required",
    "description",
    "tags",
}
_READ_IN_PROPERTY |= {"primaryKey", "primaryKeyPosition", "items", "properties", "customProperties"}
_READ_IN_OBJECT = {
    "name",
    "id",
    "physicalName",
    "logicalType",
    "physicalType",
    "description",
    "properties",
    "customProperties",
}
_READ_AT_TOP = {
    "apiVersion",
    "kind",
    "id",
    "name",
    "version",
    "status",
    "domain",
    "description",
    "schema",
    "servers",
    "team",
}


@dataclass
class Carried:
    """The result of an import or an export: the files or the document, and in `left` what was not converted."""

    files: dict[str, str] = field(default_factory=dict)
    document: dict[str, Any] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)


def export_source(project: Settings, wanted: str) -> Carried:
    """Return a source's contract as an ODCS document."""
    sources = {source.table.name.partition(".")[2]: source for source in load_sources(project)}
    name = wanted.rpartition(".")[2]
    if name not in sources:
        raise UsageError(f"There is no source '{name}'.{suggest(name, sources)}")
    source = sources[name]
    contract, has_suite = source.contract, (project.root / f"expectations/raw/{name}.json").exists()
    settings = contract.model_dump(mode="json", exclude_unset=True)
    columns, key = settings.pop("columns"), list(settings.pop("key", ()))
    description, owner = settings.pop("description", ""), settings.pop("owner", "")
    result = Carried()
    properties = [_property(title, title, column, result) for title, column in columns.items()]
    for entry in properties:
        if entry["name"] in key:
            entry |= {"primaryKey": True, "primaryKeyPosition": key.index(entry["name"]) + 1}
    table = {"name": name, "logicalType": "object", "physicalType": "table", "description": description}
    result.document = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": f"{project.name}.{source.table.pipeline}.{name}",
        "name": name,
        "version": "1.0.0",
        "status": "active",
        "domain": source.table.pipeline,
        **({"team": {"name": owner}} if owner else {}),
        "schema": [{**table, "properties": properties, **_custom(settings)}],
    }
    result.left += (f"{setting}: kept only in customProperties" for setting in settings)
    result.left += [f"expectations/raw/{name}.json: the suite is not exported"] * has_suite
    return result


def _property(title: str | None, path: str, column: Mapping[str, Any], result: Carried) -> dict[str, Any]:
    """Return a column as an ODCS property. A list's items have no `title`."""
    kind = column["type"]
    entry: dict[str, Any] = {"name": title} if title else {}
    entry |= {"logicalType": _LOGICAL.get(kind, "number"), "physicalType": kind}
    entry |= {
        setting: column[setting] for setting in ("required", "description", "tags") if setting in column
    }
    if "items" in column:
        entry["items"] = _property(None, f"{path}[]", column["items"], result)
    if "columns" in column:
        entry["properties"] = [_property(n, f"{path}.{n}", c, result) for n, c in column["columns"].items()]
    others = {setting: value for setting, value in column.items() if setting not in _STANDARD_IN_COLUMN}
    result.left += (f"{path}.{setting}: kept only in customProperties" for setting in others)
    return entry | _custom(others)


def _custom(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"customProperties": [{"property": _CUSTOM_PROPERTY, "value": dict(settings)}]} if settings else {}


def import_file(project: Settings, path: Path, pipeline: str | None) -> Carried:
    """Write a contract for each object in the document's schema."""
    try:
        document = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise HeadwaterError(f"{path} is not YAML: {error}") from None
    is_odcs = isinstance(document, dict) and document.get("kind") == "DataContract"
    if not is_odcs or not str(document.get("apiVersion")).startswith("v3"):
        raise HeadwaterError(
            "That is not an ODCS v3 contract, which has 'kind: DataContract' and 'apiVersion: v3...'."
        )
    result = Carried(left=[f"{key}: not imported" for key in document if key not in _READ_AT_TOP])
    try:
        pipeline = (
            require_name(pipeline)
            if pipeline
            else _valid_name(document.get("domain") or document.get("name") or "imported")
        )
        for table in document.get("schema") or ():
            name = _valid_name(table.get("physicalName") or table["name"])
            if (file := f"sources/{pipeline}/{name}.yml") in result.files:
                raise HeadwaterError(f"Two objects in the schema would both be {file}.")
            result.files[file] = _contract_text(document, table, pipeline, name, result)
    except (AttributeError, KeyError, TypeError) as error:
        raise HeadwaterError(
            f"The contract does not follow ODCS v3: {type(error).__name__}: {error}."
        ) from None
    if not result.files:
        raise HeadwaterError("The contract has no 'schema', so it describes no table.")
    add_files(project.root, result.files)
    return result


def _contract_text(
    document: Mapping[str, Any], table: Mapping[str, Any], pipeline: str, name: str, result: Carried
) -> str:
    """Return the text of the contract for one object of an ODCS schema."""
    team = document.get("team") or {}
    members = team if isinstance(team, list) else team.get("members") or []
    owners = (member["username"] for member in members if "owner" in str(member.get("role")).lower())
    keyed = sorted(
        (p for p in table.get("properties", ()) if p.get("primaryKey")),
        key=lambda p: p.get("primaryKeyPosition", 0),
    )
    settings = {
        "description": table.get("description") or (document.get("description") or {}).get("purpose"),
        "owner": (isinstance(team, dict) and team.get("name")) or next(owners, None),
        "key": [_title(entry) for entry in keyed],
    }
    settings = {setting: value for setting, value in settings.items() if value} | _headwater_settings(
        table, name, result
    )
    if not {"path", "sql", "http"} & settings.keys():
        settings["path"] = f"landing/{pipeline}/{name}/{{date}}*.csv"
        result.left.append(f"servers: not imported. Check where {name} lands; its path is {settings['path']}")
    result.left += (f"{name}.{key}: not imported" for key in table if key not in _READ_IN_OBJECT)
    columns = dict(_columns(table.get("properties", ()), name, result, top=True))
    try:
        Contract.model_validate({**settings, "columns": columns})
    except ValidationError as error:
        first = error.errors()[0]
        raise HeadwaterError(f"{name}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    lines = [f"{setting}: {inline(value)}" for setting, value in settings.items()]
    return "\n".join([*lines, "columns:", *column_lines(columns, {}), ""])


def _columns(
    entries: Any, path: str, result: Carried, *, top: bool = False
) -> Iterator[tuple[str, dict[str, Any]]]:
    for entry in entries:
        title = _title(entry)
        column = _column(entry, f"{path}.{title}", result, top=top)
        if (physical := entry.get("physicalName") or entry["name"]) != title:
            column.setdefault("aliases", [physical])
        yield title, column


def _column(entry: Mapping[str, Any], path: str, result: Carried, *, top: bool) -> dict[str, Any]:
    """Return an ODCS property as a contract's column. `top` is false for one that is nested."""
    logical, physical = entry.get("logicalType"), re.sub(r"\s", "", str(entry.get("physicalType")).lower())
    kind = _FROM_LOGICAL.get(logical or "")
    if digits := re.fullmatch(r"(?:decimal|numeric|number)\((\d+)(?:,(\d+))?\)", physical):
        kind = f"decimal({digits[1]},{digits[2] or 0})"
    elif re.fullmatch(r"timestamp(\(\d\))?(_ntz|withouttimezone)(\(\d\))?", physical):
        kind = "timestamp_ntz"
    elif physical.startswith(("timestamp", "datetime")):  # version 3.0 calls these dates
        kind = "timestamp"
    elif physical in SQL_TYPES and _LOGICAL[physical] == (logical or _LOGICAL[physical]):
        kind = physical
    column: dict[str, Any] = {"type": kind or "text"}
    if kind is None:
        result.left.append(f"{path}: its type ({logical or physical}) is loaded as text")
    elif kind == "list" and entry.get("items"):
        column["items"] = _column(entry["items"], f"{path}[]", result, top=False)
    elif kind == "struct" and entry.get("properties"):
        column["columns"] = dict(_columns(entry["properties"], path, result))
    elif kind in ("list", "struct"):
        column["type"] = "json"
    column |= {
        setting: entry[setting] for setting in ("required", "description", "tags") if entry.get(setting)
    }
    unread = [
        key for key in entry if key not in _READ_IN_PROPERTY and entry[key] not in (False, None, -1, [])
    ]
    unread += ["required"] if not top and column.pop("required", False) else []
    result.left += (f"{path}.{key}: not imported" for key in unread)
    return column | _headwater_settings(entry, path, result)


def _headwater_settings(entry: Mapping[str, Any], path: str, result: Carried) -> dict[str, Any]:
    """Return the Headwater settings in an entry's `customProperties`, and note any others as not imported."""
    custom = {item["property"]: item["value"] for item in entry.get("customProperties") or ()}
    result.left += (
        f"{path}.customProperties.{name}: not imported" for name in custom if name != _CUSTOM_PROPERTY
    )
    return dict(custom.get(_CUSTOM_PROPERTY, {}))


def _title(entry: Mapping[str, Any]) -> str:
    return str(entry["name"]).lstrip("_")


def _valid_name(name: str) -> str:
    """Return a name as a valid name for a table or a pipeline."""
    plain = re.sub(r"[^a-z0-9]+", "_", str(name).lower()).strip("_")
    return plain if plain[:1].isalpha() else f"t_{plain}"
