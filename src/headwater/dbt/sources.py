"""Declares raw.* and clean.* to dbt as sources, so that users need not declare their columns a second time."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from headwater.project.contracts import Contract
from headwater.project.errors import ProjectError
from headwater.project.files import written_whole
from headwater.project.row_ids import ROW_ID
from headwater.project.settings import Settings
from headwater.project.tables import DAY, Table, TableKind

GENERATED = "_headwater_sources.yml"
DELIVERED_AS = "delivered_as"
_BANNER = "# Written by Headwater from sources/ and spark_jobs/ whenever dbt starts. Do not edit.\n"


def write_sources(settings: Settings, tables: Iterable[Table], contracts: Mapping[str, Contract]) -> None:
    """Write the generated sources file into the project's first model folder, if its text has changed."""
    folders = _model_folders(settings.dbt_project)
    folder, by_hand = folders[0], _declared_by_hand(folders)
    sources: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for table in tables:
        name = schema = table.name.partition(".")[0]
        if table.name in by_hand:
            _check_event_time(settings, table, *by_hand[table.name])
            name = f"headwater_{schema}"  # dbt refuses two sources of one name
        sources.setdefault((name, schema), []).append(_entry(table, contracts.get(table.name)))
    entries = [{"name": name, "schema": schema, "tables": found} for (name, schema), found in sources.items()]
    document = {"version": 2, "sources": entries}
    text = _BANNER + yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
    path = folder / GENERATED
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        folder.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as partial:
            partial.write_text(text, encoding="utf-8")


def _entry(table: Table, contract: Contract | None) -> dict[str, Any]:
    config: dict[str, Any] = {"event_time": DAY} if table.kind is TableKind.DAILY else {}
    columns = [
        {"name": name, "data_type": column.type, "description": _as_text(column.description)}
        | _delivered_as(column.aliases)
        for name, column in (contract.columns.items() if contract else ())
    ]
    name = table.name.partition(".")[2]
    return {"name": name, "description": _as_text(table.description), "config": config, "columns": columns}


def _delivered_as(aliases: Iterable[str]) -> dict[str, Any]:
    """Return the config that records a column's delivered name, if that starts with an underscore.

    A contract cannot name a column `_loaded_at`, but models that read a declared source know it by that name.
    """
    own = next((name for name in aliases if name.startswith("_") and name.lower() not in (DAY, ROW_ID)), None)
    return {"config": {"meta": {DELIVERED_AS: _as_text(own)}}} if own else {}


def _as_text(description: str) -> str:
    """Escape a description, which dbt would render as Jinja."""
    return description.replace("{", "{{ '{' }}")


def _model_folders(project: Path) -> list[Path]:
    declared = _read(project / "dbt_project.yml").get("model-paths") or ["models"]
    return [project / str(folder) for folder in declared]


def _check_event_time(settings: Settings, table: Table, file: Path, event_time: object) -> None:
    if event_time == DAY and table.kind is not TableKind.DAILY:
        raise ProjectError(
            f"{file.relative_to(settings.root).as_posix()}: {table.name} is not loaded daily, so with event_time "
            f"'{DAY}' a daily model would see only the rows that changed on its day. Remove event_time."
        )


def _declared_by_hand(folders: Iterable[Path]) -> dict[str, tuple[Path, object]]:
    """Return the file and the event time of each table that users list under `sources:`, as they do to test it."""
    found = (path for folder in folders for path in folder.rglob("*.y*ml"))
    files = (p for p in found if p.name != GENERATED and b"sources:" in p.read_bytes())
    return {
        f"{source.get('name')}.{table.get('name')}": (path, _event_time(table, _event_time(source)))
        for path in files
        for source in _read(path).get("sources") or ()
        for table in source.get("tables") or ()
    }


def _event_time(entry: Mapping[str, Any], inherited: object = None) -> object:
    return (entry.get("config") or {}).get("event_time", inherited)


def _read(path: Path) -> dict[str, Any]:
    try:
        document = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError:
        return {}  # dbt reports it, with the file and line
    return document if isinstance(document, dict) else {}
