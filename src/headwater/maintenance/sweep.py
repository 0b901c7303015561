"""Removes the files that nothing needs: those of expired releases, replaced attempts and crashes."""

import math
import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from headwater.lake.commits.run_lock import INTAKE, lock_of
from headwater.lake.storage import StoredFile
from headwater.lake.storage.folder import FolderStorage
from headwater.lake.store import Lake
from headwater.maintenance.needs import needed
from headwater.project.collector import paused
from headwater.state import runs

# Only what Headwater writes, so that a stranger's file is never taken for an orphan.
_TABLE_FILE = re.compile(r"tables/[^/]+/[^/]+/(data/[0-9a-f]{16}|releases/\d+-[0-9a-f]{8})/")
_DELIVERY = re.compile(r"deliveries/[0-9a-f]{2}/[0-9a-f]{64}$")
_CLOCKS_DIFFER_BY = 3600  # seconds, at the most
_SCRATCH_LASTS = 86_400  # queries use it too, and they are on no record
_WAIT_FOR_INTAKE = 2


@dataclass(frozen=True)
class Sweep:
    """The files that a sweep removed, and those that it left."""

    removed: tuple[StoredFile, ...]
    remaining: tuple[StoredFile, ...]


@paused()
def sweep(
    lake: Lake, kept: Sequence[int], *, dry_run: bool = False, abandoned: Collection[str] = ()
) -> Sweep:
    """Remove the files that no kept release, held day or unfinished run needs.

    Files are listed before the database is read. So each is either a finished run's, and on record if it is needed,
    or an unfinished run's, and spared for being newer than that run's start. A branch that nobody is building
    has all its files on record, so it spares no others.
    """
    database, files = lake.database, lake.storage.files()
    starts = [
        run.started_at.timestamp()
        for run, _ in runs.in_progress(database)
        if run.id not in abandoned and (not run.branch or database.locks.is_held(lock_of(run.id)))
    ]
    settled = min(starts, default=math.inf) - _CLOCKS_DIFFER_BY
    stale = min(settled, time.time() - _SCRATCH_LASTS)
    # Deliveries are shared by content, so a run that starts now may find an old one and rely on it.
    with database.locks.attempt(INTAKE, seconds=_WAIT_FOR_INTAKE) as none_is_arriving:
        needs = needed(lake, kept, abandoned)
        unneeded = [file for file in files if file.path not in needs]
        removed = [file for file in unneeded if none_is_arriving and _DELIVERY.match(file.path)]
        if not dry_run:
            lake.storage.remove([file.path for file in removed])
    others = [
        file
        for file in unneeded
        if (_TABLE_FILE.match(file.path) and file.modified < settled)
        or (file.path.startswith("scratch/") and file.modified < stale)
    ]
    if not dry_run:
        lake.storage.remove([file.path for file in others])
        own = FolderStorage(lake.scratch.parent)
        own.remove([file.path for file in own.files("scratch") if file.modified < stale])
    gone = {*removed, *others}
    return Sweep((*removed, *others), tuple(file for file in files if file not in gone))
