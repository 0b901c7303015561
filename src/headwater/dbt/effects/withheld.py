"""The files and attached tables that are written only after the release, and so are out of date in a build."""

from fnmatch import fnmatchcase
from os.path import normpath
from pathlib import Path, PurePath

from headwater.dbt.effects.statements import Statement
from headwater.dbt.effects.targets import WriteTarget


class Withheld:
    """Remembers what a build has put off writing, so that reading it can be refused.

    Relative paths start at `folder`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: set[str] = set()
        self._tables: set[tuple[str, str]] = set()

    def add_file(self, path: str) -> None:
        self._files.add(self._located(path))

    def add_table(self, target: WriteTarget) -> None:
        self._tables.add((target.database, target.name.partition(".")[2]))

    def read_by(self, statement: Statement) -> str | None:
        """Return the name of a withheld file or table that a statement reads, or None."""
        found = [".".join(table) for table in self._tables if statement.names_read >= set(table)]
        for pattern in map(self._located, statement.paths_read() if self._files else ()):
            matches = (f for f in self._files if fnmatchcase(f, pattern) or pattern.startswith(f"{f}/"))
            found += (PurePath(file).name for file in matches)
        return min(found, default=None)

    def _located(self, path: str) -> str:
        return normpath(self._folder / path).lower()
