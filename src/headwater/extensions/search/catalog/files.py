"""Adds the project's DAGs, notebooks and saved queries to the catalog."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from headwater.extensions.search.catalog.dags import dags_in
from headwater.extensions.search.catalog.headers import decoded, entry_from_header, with_table_names
from headwater.project.settings import PROJECT_FILE, Settings
from headwater.state import entries
from headwater.state.database import Database
from headwater.state.entries import Entry, EntryKind

MAX_FILE_BYTES = 100 * 2**20
_ORIGIN = "files"
# A folder that holds one of these is not searched.
_NOT_THE_PROJECTS = ("pyvenv.cfg", "conda-meta", PROJECT_FILE)
_SKIPPED = ("landing", "node_modules", "__pycache__")


def crawl_files(settings: Settings, database: Database, tables: Collection[str]) -> list[str]:
    """Catalog the project's files, and return an error for each that cannot be read. Those keep their entries."""
    found: list[Entry] = []
    faults: dict[str, str] = {}
    for path in _candidates(settings):
        file = _name_of(settings, path)
        try:
            found += _entries_in(path, file, tables)
        except SyntaxError as error:
            faults[file] = f"{file}:{error.lineno or 1}: {error.msg}."
        except (OSError, ValueError, RecursionError) as error:
            faults[file] = f"{file}: {getattr(error, 'strerror', error)}."
    earlier = entries.named(database, entries.keys_from(database, _ORIGIN)).values() if faults else ()
    found += (entry for entry in earlier if entry.place in faults)
    uses = Counter(entry.key for entry in found if entry.kind is not EntryKind.DAG)
    told_apart = (replace(e, name=f"{e.name} ({e.place})") if uses[e.key] > 1 else e for e in found)
    entries.supply(database, _ORIGIN, told_apart)
    return list(faults.values())


def saved_queries(settings: Settings, tables: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the file and the SQL of each saved query that can be read."""
    for path in (path for path in _candidates(settings) if path.suffix.lower() == ".sql"):
        file = _name_of(settings, path)
        with suppress(OSError, ValueError):
            if _entries_in(path, file, tables):
                yield file, with_table_names(decoded(path.read_bytes()), tables)


def _name_of(settings: Settings, path: Path) -> str:
    return os.fsencode(path.relative_to(settings.root).as_posix()).decode(errors="replace")


def _entries_in(path: Path, file: str, tables: Collection[str]) -> list[Entry]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES // 2**20} MB")
    if file.startswith("dags/") and file.endswith(".py"):
        return list(dags_in(path.read_bytes(), file))
    return list(filter(None, [entry_from_header(path.read_bytes(), file, tables)]))


def _candidates(settings: Settings) -> Iterator[Path]:
    for walked, folders, names in os.walk(settings.root):
        folder = Path(walked)
        parts = folder.relative_to(settings.root).parts
        folders[:] = sorted(name for name in folders if _is_searched(settings, folder / name))
        has_python = parts[:1] == ("dags",) or "notebooks" in parts
        suffixes = (".sql", ".ipynb", *[".py"] * has_python)
        paths = (
            folder / name for name in sorted(names) if name.lower().endswith(suffixes) and name[0] != "."
        )
        yield from filter(Path.is_file, paths)


def _is_searched(settings: Settings, folder: Path) -> bool:
    if folder.parent == settings.dbt_project:  # its other SQL is models, macros and tests
        return folder.name == "analyses"
    if folder.name[0] == "." or folder.name in _SKIPPED or folder == settings.lake:
        return False
    return not any(os.path.lexists(folder / mark) for mark in _NOT_THE_PROJECTS)
