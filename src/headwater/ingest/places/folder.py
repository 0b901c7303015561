"""Files on this machine."""

import glob
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import date

from headwater.ingest.places.place import Kept, Listed, Place, StillArriving
from headwater.project.code import digest, file_digest
from headwater.project.paths import PathPattern


class Folder(Place):
    is_remote = False

    def fetch(self, day: date | None) -> list[Kept]:
        return [self._take(name) for name in self._find(day)]

    def listing(self) -> list[Listed]:
        pattern, found = self._pattern, []
        for name in self._find(None):
            with suppress(FileNotFoundError):
                status, shown = (self._settings.root / name).stat(), self.secrets.redact(name)
                found.append(Listed(shown, pattern.day_of(name), status.st_ctime, _stamp(shown, status)))
        return found

    @property
    def _pattern(self) -> PathPattern:
        return PathPattern(self.secrets.fill(self._contract.pattern.text))

    def _find(self, day: date | None) -> list[str]:
        root = self._settings.root
        found = glob.glob(self._pattern.glob(day), root_dir=root, recursive=True)
        # Excel leaves a ~$ file beside a workbook while it is open.
        return sorted(
            name for name in found if (root / name).is_file() and not (root / name).name.startswith("~$")
        )

    def _take(self, name: str) -> Kept:
        path, shown = self._settings.root / name, self.secrets.redact(name)
        try:
            before = path.stat()
            kept = Kept(shown, file_digest(path), before.st_size, before.st_ctime)
            if not self._is_kept(kept):
                kept = self._keep(shown, lambda partial: shutil.copyfile(path, partial), kept.arrived)
            if _stamp(shown, path.stat()) != _stamp(shown, before):
                raise StillArriving(shown)
        except FileNotFoundError:
            raise StillArriving(shown) from None
        return replace(kept, stamp=_stamp(shown, before))


def _stamp(name: str, status: os.stat_result) -> str:
    return digest(name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
