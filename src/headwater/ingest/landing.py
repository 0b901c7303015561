"""Finds a source's files, and keeps their bytes in the lake."""

import glob
import shutil
from collections import defaultdict
from datetime import date
from pathlib import Path
from uuid import uuid4

from headwater.lake.store import Lake, flush
from headwater.project.code import file_digest
from headwater.project.paths import PathPattern
from headwater.records.deliveries import Delivery


class StillArriving(Exception):
    """A file changed while it was being read."""


def find_files(root: Path, pattern: PathPattern, day: date | None = None) -> list[str]:
    found = glob.glob(pattern.glob(day), root_dir=root, recursive=True)
    return sorted(name for name in found if (root / name).is_file())


def files_by_day(root: Path, pattern: PathPattern) -> dict[date, list[str]]:
    found = defaultdict(list)
    for name in find_files(root, pattern):
        if day := pattern.day_of(name):
            found[day].append(name)
    return found


def keep(lake: Lake, root: Path, table: str, day: date, names: list[str]) -> list[Delivery]:
    """Copy files into the lake by content hash. The same bytes under two names are one delivery."""
    deliveries: dict[str, Delivery] = {}
    for name in names:
        path = root / name
        try:
            sha256 = file_digest(path)
            kept = lake.delivery_path(sha256)
            if not kept.exists():
                _copy(path, kept, name)
        except FileNotFoundError:
            raise StillArriving(name) from None
        deliveries.setdefault(sha256, Delivery(table, day, name, sha256, kept.stat().st_size))
    return list(deliveries.values())


def _copy(path: Path, kept: Path, name: str) -> None:
    kept.parent.mkdir(parents=True, exist_ok=True)
    partial = kept.with_name(f"partial-{uuid4().hex}")
    try:
        shutil.copyfile(path, partial)
        if file_digest(partial) != kept.name:
            raise StillArriving(name)
        # Flushed before it takes its name, because a file under that name is trusted from then on.
        flush(partial)
        partial.replace(kept)
    finally:
        partial.unlink(missing_ok=True)
