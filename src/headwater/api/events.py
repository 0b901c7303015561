"""Lists the stored OpenLineage events, and imports other producers' from documents and files."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from headwater.extensions.search.catalog.events import enter_runs
from headwater.lineage.derivations import DatasetNaming
from headwater.lineage.events import BadEvent, Received, read_events, receive
from headwater.lineage.store import store, stored_events
from headwater.project.collector import paused
from headwater.project.errors import UsageError
from headwater.project.settings import Settings
from headwater.state.database import Database

MAX_FILE_BYTES = 512 * 2**20
_SUFFIXES = (".json", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class Imported:
    """How many imported events were new, and how many were already stored."""

    new: int
    repeated: int


def all_events(database: Database) -> list[dict[str, Any]]:
    with paused():
        return [json.loads(body) for body in stored_events(database)]


def import_events(
    settings: Settings, database: Database, given: Iterable[Mapping[str, Any] | str | PathLike[str]]
) -> Imported:
    received: list[Received] = []
    for item in [given] if isinstance(given, str | PathLike | Mapping) else given:
        found = list(_events_in(Path(item))) if isinstance(item, str | PathLike) else [receive(item)]
        if not found:
            raise BadEvent(
                f"{item} holds no event. A folder's are in files that end in {', '.join(_SUFFIXES)}."
            )
        received += found
    with database.transaction() as connection:
        new = store(connection, DatasetNaming.of_project(settings.name), received)
    # Repeated events are entered too, so that sending one again makes up for a failure here.
    enter_runs(settings, database, (item.run_id for item in received))
    return Imported(new, len(received) - new)


def _events_in(path: Path) -> Iterator[Received]:
    """Yield the events of a file, or of all the event files under a folder."""
    found = (p for p in sorted(path.rglob("*")) if p.suffix.lower() in _SUFFIXES and p.name[0] != ".")
    for file in filter(Path.is_file, found) if path.is_dir() else [path]:
        try:
            if file.stat().st_size > MAX_FILE_BYTES:
                raise BadEvent(f"{file} is over {MAX_FILE_BYTES // 2**20} MB. Split it into smaller files.")
            yield from read_events(file.read_bytes(), str(file))
        except OSError as error:
            raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
