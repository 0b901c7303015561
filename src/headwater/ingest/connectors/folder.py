"""The connector for local files."""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date

from headwater.ingest.connectors.connector import Connector, Kept, ListedFile
from headwater.ingest.connectors.globbing import ABSENT, FolderEntry, Wanted, matching_files
from headwater.ingest.fetch_errors import StillArriving
from headwater.project.code import digest, file_digest
from headwater.project.errors import ProjectError, TransientError
from headwater.project.paths import PathPattern

_COARSEST_TIMES = 3  # in seconds; some file systems round times to two


class Folder(Connector):
    """Copies the files that match a contract's `path` from a folder on this machine."""

    is_remote = False

    def fetch(self, day: date | None) -> list[Kept]:
        return [self._take(name) for name in self._find(day)]

    def listing(self) -> list[ListedFile]:
        pattern, found = self._pattern, []
        for name in self._find(None):
            with self._errors(), suppress(FileNotFoundError):
                status, shown = (self._settings.root / name).stat(), self.secrets.redact(name)
                found.append(ListedFile(shown, pattern.day_of(name), status.st_ctime, _stamp(shown, status)))
        return found

    @property
    def _pattern(self) -> PathPattern:
        return PathPattern(self.secrets.fill(self._contract.pattern.text))

    def _find(self, day: date | None) -> list[str]:
        with self._errors():
            return matching_files(self._pattern.glob(day), self._children, self._is_file)

    def _children(self, folder: str, wanted: Wanted) -> Iterator[FolderEntry]:
        with os.scandir(self._settings.root / folder) as entries:
            for entry in entries:
                # A link whose target is missing counts as a file that has yet to arrive. A pipe is no file.
                if wanted(entry.name) and (entry.is_file() or entry.is_dir() or entry.is_symlink()):
                    yield FolderEntry(entry.name, entry.is_dir(), entry.is_symlink())

    def _is_file(self, name: str) -> bool:
        try:
            return stat.S_ISREG((self._settings.root / name).stat().st_mode)
        except ABSENT:
            return False

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            kind = ProjectError if isinstance(error, PermissionError) else TransientError
            message = f"{self._name}: {error.filename} cannot be read: {error.strerror}."
            raise kind(self.secrets.redact(message)) from None

    def _take(self, name: str) -> Kept:
        path, shown = self._settings.root / name, self.secrets.redact(name)

        def has_changed() -> bool:
            return _stamp(shown, path.stat()) != _stamp(shown, before)

        def hash_of_copy() -> str:
            return kept.sha256 if is_settled and not has_changed() else ""

        try:
            before = path.stat()
            is_settled = (
                time.time() - before.st_ctime > _COARSEST_TIMES
            )  # so a further change shows in its stamp
            with self._errors():
                kept = Kept(shown, file_digest(path), before.st_size, before.st_ctime)
            if not self._is_kept(kept):
                kept = self._keep(
                    shown, lambda partial: shutil.copyfile(path, partial), kept.arrived, hash_of_copy
                )
            if has_changed():
                raise StillArriving(shown)
        except FileNotFoundError:
            raise StillArriving(shown) from None
        return replace(kept, stamp=_stamp(shown, before))


def _stamp(name: str, status: os.stat_result) -> str:
    return digest(name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
