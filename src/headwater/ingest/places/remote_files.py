"""Files in object stores and on SFTP servers, through fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fsspec.core import split_protocol
from fsspec.registry import get_filesystem_class

from headwater.ingest.places.place import Kept, Listed, Place, Refused, StillArriving, Unavailable
from headwater.project.code import digest
from headwater.project.errors import HeadwaterError
from headwater.project.paths import PathPattern
from headwater.records.documents import remembered

# Stores name these differently, and each has some of them.
_TIMES = ("LastModified", "last_modified", "updated", "mtime")
_STRONG_STAMPS = ("ETag", "etag", "generation")
_WRONG_REQUEST = ("PermissionDenied", "HostKeyNotVerifiable", "NoCredentialsError", "KeyImportError")


class RemoteFiles(Place):
    def fetch(self, day: date | None) -> list[Kept]:
        with self._errors():
            return [self._take(name, info) for name, info in self._list(day).items()]

    def listing(self) -> list[Listed]:
        with self._errors():
            return [self._listed(name, info) for name, info in self._list(None).items()]

    @cached_property
    def _opened(self) -> tuple[Any, PathPattern]:
        # fsspec would read a ? in the glob as the start of a query.
        url = self.secrets.fill_url(self._contract.pattern.text).replace("?", "\0")
        protocol = split_protocol(url)[0]
        kind = get_filesystem_class(protocol)
        options = {
            key: unquote(v) if isinstance(v, str) else v for key, v in kind._get_kwargs_from_urls(url).items()
        }
        if protocol in ("sftp", "ssh"):
            # Left alone, the library accepts any server's key. This has it check ~/.ssh/known_hosts.
            options |= {"known_hosts": (), "connect_timeout": 30}
        options |= self.secrets.fill(self._contract.options)
        return kind(**options, skip_instance_cache=True), PathPattern(
            kind._strip_protocol(url).replace("\0", "?")
        )

    def _list(self, day: date | None) -> dict[str, Any]:
        files, pattern = self._opened
        found = files.glob(pattern.glob(day), detail=True)
        return {name: found[name] for name in sorted(found) if found[name]["type"] != "directory"}

    def _listed(self, name: str, info: dict[str, Any]) -> Listed:
        shown = self.secrets.redact(f"{split_protocol(self._contract.pattern.text)[0] or 'sftp'}://{name}")
        changed = next((info[key] for key in _TIMES if isinstance(info.get(key), datetime)), None)
        stamp = digest(shown, _stamp(info)) if info.keys() & {*_STRONG_STAMPS, *_TIMES} else ""
        return Listed(shown, self._opened[1].day_of(name), changed.timestamp() if changed else 0, stamp)

    def _take(self, name: str, listed: dict[str, Any]) -> Kept:
        files, file = self._opened[0], self._listed(name, listed)

        def download(partial: Path) -> None:
            files.get_file(name, str(partial))
            files.invalidate_cache()
            if _stamp(files.info(name)) != _stamp(listed) or partial.stat().st_size != listed["size"]:
                raise StillArriving(file.name)

        def keep() -> Kept:
            return replace(self._keep(file.name, download, file.arrived), stamp=file.stamp)

        if not any(key in listed for key in _STRONG_STAMPS):
            return keep()
        kept = remembered(
            self._lake.database, Kept, digest("remote", self._name, file.name, _stamp(listed)), keep
        )
        return replace(kept, stamp=file.stamp) if self._is_kept(kept) else keep()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (HeadwaterError, StillArriving):
            raise
        except Exception as error:
            message = f"{type(error).__name__}: {error}"
            is_wrong = isinstance(error, PermissionError | ImportError | TypeError | ValueError)
            raise (Refused if is_wrong or type(error).__name__ in _WRONG_REQUEST else Unavailable)(
                message
            ) from None


def _stamp(info: dict[str, Any]) -> object:
    return info["size"], next((info[key] for key in (*_STRONG_STAMPS, *_TIMES) if key in info), None)
