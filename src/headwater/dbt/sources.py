"""Declares raw.* and clean.* to dbt, so that nobody declares a schema twice."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from headwater.project.contracts import Contract
from headwater.project.errors import ProjectError
from headwater.project.files import written_whole
from headwater.project.settings import Settings
from headwater.project.tables import DAY, Grain, Table

GENERATED = "_headwater_sources.yml"
_BANNER = "# Written by Headwater from sources/ and spark_jobs/ whenever dbt starts. Do not edit.\n"


def write_sources(settings: Settings, tables: Iterable[Table], contracts: Mapping[str, Contract]) -> None:
    folder = _model_folder(settings.dbt_project)
    by_hand = _declared_by_hand(folder)
    sources: dict[str, list[dict[str, Any]]] = {}
    for table in tables:
        if table.name in by_hand:
            _check_event_time(settings, table, *by_hand[table.name])
        else:
            sources.setdefault(table.name.partition(".")[0], []).append(
                _entry(table, contracts.get(table.name))
            )
    document = {"version": 2, "sources": [{"name": name, "tables": found} for name, found in sources.items()]}
    text = _BANNER + yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
    path = folder / GENERATED
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        folder.mkdir(exist_ok=True)
        with written_whole(path) as partial:
            partial.write_text(text, encoding="utf-8")


def _entry(table: Table, contract: Contract | None) -> dict[str, Any]:
    config: dict[str, Any] = {"event_time": DAY} if table.grain is Grain.DAILY else {}
    columns = [
        {"name": name, "data_type": column.type, "description": _as_text(column.description)}
        for name, column in (contract.columns.items() if contract else ())
    ]
    name = table.name.partition(".")[2]
    return {"name": name, "description": _as_text(table.description), "config": config, "columns": columns}


def _as_text(description: str) -> str:
    """dbt renders descriptions as Jinja."""
    return description.replace("{", "{{ '{' }}")


def _model_folder(project: Path) -> Path:
    declared = _read(project / "dbt_project.yml").get("model-paths") or ["models"]
    return project / str(declared[0])


def _check_event_time(settings: Settings, table: Table, file: Path, event_time: object) -> None:
    if event_time == DAY and table.grain is not Grain.DAILY:
        raise ProjectError(
            f"{file.relative_to(settings.root).as_posix()}: {table.name} is not loaded daily, so with event_time "
            f"'{DAY}' a daily model would see only the rows that changed on its day. Remove event_time."
        )


def _declared_by_hand(folder: Path) -> dict[str, tuple[Path, object]]:
    """Tables that the user lists under `sources:`, to give them dbt tests, with their file and event time."""
    files = (p for p in folder.rglob("*.y*ml") if p.name != GENERATED and b"sources:" in p.read_bytes())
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
