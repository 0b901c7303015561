"""Tells whether the code that a process has imported is still what a new process would import."""

import os
import sys
from dataclasses import dataclass
from inspect import getattr_static
from pathlib import Path

_IMPORTABLE = ("", ".py", ".so", ".pth", ".zip", ".egg", ".dist-info", ".egg-info", ".egg-link")

_Stat = tuple[int, int, int] | None


@dataclass(frozen=True)
class Stamp:
    """The state of every imported file, of all Headwater's own, and of what is installed."""

    files: dict[str, _Stat]
    listings: dict[str, set[str]]

    @classmethod
    def take(cls) -> "Stamp":
        files = {sys.executable, "/etc/localtime"}
        for module in list(sys.modules.values()):
            # Not `getattr`, which would make a lazy module load.
            if isinstance(file := getattr_static(module, "__file__", None), str):
                files.add(file)
        own = Path(__file__).parents[1]
        files.update(str(path) for path in own.rglob("*.*") if "__pycache__" not in path.parts)
        listings = {folder: _listing(folder) for folder in sys.path}
        for folder, names in listings.items():
            files.update(f"{folder}/{name}" for name in names if name.endswith((".pth", "-info")))
        return cls({file: _stat(file) for file in files}, listings)

    def changed_since(self, nanoseconds: int) -> bool:
        """Return whether a file was changed after that time, and so perhaps after it was imported."""
        return any(found and found[0] >= nanoseconds for found in self.files.values())

    def is_current(self) -> bool:
        return all(_listing(folder) == names for folder, names in self.listings.items()) and all(
            _stat(file) == found for file, found in self.files.items()
        )


def _stat(file: str) -> _Stat:
    try:
        found = os.stat(file)  # noqa: PTH116 (thousands, before each command)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_ino, found.st_size


def _listing(folder: str) -> set[str]:
    """Return the names in a folder of `sys.path` that bear on what can be imported."""
    try:
        paths = list(Path(folder).iterdir())
    except OSError:
        return set()
    return {p.name for p in paths if p.suffix in _IMPORTABLE and not p.name.startswith((".", "__pycache__"))}
