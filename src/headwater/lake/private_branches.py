"""Branches that a checkout keeps for itself, because it may only read production.

Each has a folder with a lake of its own: a copy of the records of production's latest release, and a storage that reads
production's files and writes to the folder. So it is built and read as any branch is. No data file is copied.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from headwater.lake import branches
from headwater.lake.branches import Branch
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.project.settings import Settings
from headwater.state import mirroring, snapshots
from headwater.state.database import Database
from headwater.state.locks import FileLocks

_CATALOG = "catalog.db"


def are_needed(settings: Settings) -> bool:
    """Return whether this process may only read production. A lake in S3 goes by the rights to its database."""
    lake = settings.lake
    is_shut = isinstance(lake, Path) and lake.exists() and not os.access(lake, os.W_OK)
    return is_shut or not snapshots.is_writable(settings.database)


@contextmanager
def building(settings: Settings, name: str) -> Iterator[Lake]:
    """Yield the lake in which to build a private branch, brought up to production's latest release."""
    folder = _folder(settings, name)
    own = _settings_in(settings, folder)
    with _locked(folder):
        if (folder / _CATALOG).exists() and not _can_refresh(settings, own):
            _delete(folder)
        folder.mkdir(exist_ok=True)
        with (
            closing(Database(own)) as database,
            database.transaction() as connection,
            snapshots.snapshot(settings.database) as production,
        ):
            mirroring.refresh(production, connection)
        yield Lake(own)


def find(settings: Settings, name: str) -> Branch | None:
    """Return the private branch of this name, if the checkout has one."""
    return next(iter(_branches_in(settings, _folder(settings, name))), None)


def listed(settings: Settings) -> list[Branch]:
    return [branch for folder in _folders(settings) for branch in _branches_in(settings, folder)]


def lake_of(settings: Settings, name: str | None) -> Lake | None:
    """Return the lake of the private branch of this name, if the checkout has one."""
    return Lake(_settings_in(settings, _folder(settings, name))) if name and find(settings, name) else None


def drop(settings: Settings, name: str) -> None:
    """Delete a private branch with its files, if there is one."""
    if (folder := _folder(settings, name)).exists():
        with _locked(folder):
            _delete(folder)


def drop_all(settings: Settings) -> None:
    """Delete every private branch, and whatever previews that were killed have left."""
    for folder in _folders(settings):
        with _locked(folder):
            _delete(folder)


def _can_refresh(settings: Settings, own: Settings) -> bool:
    with (
        closing(Database(own)) as database,
        database.transaction() as connection,
        snapshots.snapshot(settings.database) as production,
    ):
        return mirroring.can_refresh(production, connection)


def _branches_in(settings: Settings, folder: Path) -> list[Branch]:
    if not (folder / _CATALOG).exists():
        return []
    with closing(Database(_settings_in(settings, folder))) as database:
        return branches.listed(database)


def _settings_in(settings: Settings, folder: Path) -> Settings:
    database = f"sqlite:///{quote(str(folder / _CATALOG))}"
    spark = "sail" if settings.spark_is_remote else settings.spark  # a cluster could not reach the folder
    return replace(settings, lake=folder / "lake", lake_under=settings.lake, database=database, spark=spark)


def _folder(settings: Settings, name: str) -> Path:
    """Return a branch's folder. A checkout that is pointed at another lake has other branches."""
    return settings.state / "branches" / digest(str(settings.lake), name)


def _folders(settings: Settings) -> list[Path]:
    return sorted(settings.state.glob("branches/[0-9a-f]*/"))


def _locked(folder: Path) -> AbstractContextManager[object]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLocks(folder.with_name("locks")).hold(folder.name)


def _delete(folder: Path) -> None:
    (folder / _CATALOG).unlink(missing_ok=True)  # first, so that a kill leaves no branch without its files
    shutil.rmtree(folder, ignore_errors=True)
