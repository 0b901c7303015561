"""The connector for object stores and SFTP servers."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fsspec.core import split_protocol
from fsspec.registry import get_filesystem_class

from headwater._compat.fsspec import options_in_url, path_in_url
from headwater.ingest.connectors.connector import Connector, Kept, ListedFile
from headwater.ingest.connectors.globbing import ABSENT, FolderEntry, Wanted, matching_files
from headwater.ingest.fetch_errors import RequestRefused, StillArriving, Unavailable
from headwater.project.code import digest
from headwater.project.errors import HeadwaterError
from headwater.project.paths import PathPattern
from headwater.state.documents import remembered

# Stores name these differently, and each has some of them.
_TIMES = ("LastModified", "last_modified", "updated", "mtime")
_STRONG_STAMPS = ("ETag", "etag", "generation")
_SFTP, _S3 = ("sftp", "ssh"), ("s3", "s3a")
_CHUNK_SIZE = 8 * 2**20
_WRONG_REQUEST = ("PermissionDenied", "HostKeyNotVerifiable", "NoCredentialsError", "KeyImportError")


class RemoteFiles(Connector):
    """Downloads the files that match a contract's `path` from any file system that fsspec supports."""

    def fetch(self, day: date | None) -> list[Kept]:
        with self._errors():
            return [self._take(name, info) for name, info in self._list(day).items()]

    def listing(self) -> list[ListedFile]:
        with self._errors():
            return [self._listed(name, info) for name, info in self._list(None).items() if info]

    @cached_property
    def _url(self) -> str:
        # fsspec would read a ? in the glob as the start of a query.
        return self.secrets.fill_url(self._contract.pattern.text).replace("?", "\0")

    @property
    def _protocol(self) -> str:
        return str(split_protocol(self._url)[0])

    @cached_property
    def _opened(self) -> tuple[Any, PathPattern]:
        url, kind = self._url, get_filesystem_class(self._protocol)
        options = {
            key: unquote(v) if isinstance(v, str) else v for key, v in options_in_url(kind, url).items()
        }
        if self._protocol in _SFTP:
            # Left alone, the library accepts any server's key. This has it check ~/.ssh/known_hosts.
            options |= {"known_hosts": (), "connect_timeout": 30}
        options |= self.secrets.fill(self._contract.options)
        return kind(**options, skip_instance_cache=True), PathPattern(
            path_in_url(kind, url).replace("\0", "?")
        )

    def _list(self, day: date | None) -> dict[str, Any]:
        """Return the store's details of each matching file. A link whose target is missing has none."""
        details: dict[str, Any] = {}

        def children(folder: str, wanted: Wanted) -> Iterator[FolderEntry]:
            for info in self._entries(folder, wanted.prefix):
                path = info["name"].rstrip("/")
                name, is_link = path.rpartition("/")[2], bool(info["type"] == "link" or info.get("islink"))
                # Some stores list a folder's own marker, and a file as its own content.
                if path != folder.rstrip("/") and wanted(name):
                    found = details[folder + name] = self._info(folder + name) if is_link else info
                    yield FolderEntry(name, found.get("type") == "directory", is_link)

        def is_file(path: str) -> bool:
            details[path] = self._info(path)
            return bool(details[path]) and details[path]["type"] != "directory"

        return {path: details[path] for path in matching_files(self._opened[1].glob(day), children, is_file)}

    def _entries(self, folder: str, prefix: str) -> list[dict[str, Any]]:
        files, path = self._opened[0], folder.rstrip("/") or folder
        with self._errors(f"the folder {path or '.'} cannot be listed: "), suppress(*ABSENT):
            if prefix and self._protocol in _S3:  # the server then sends only the names that start so
                return list(files.find(path, maxdepth=1, withdirs=True, detail=True, prefix=prefix).values())
            return list(files.ls(path, detail=True))
        return []

    def _info(self, path: str) -> dict[str, Any]:
        """Return the details of a file, or of a link's target. They are empty if it does not exist."""
        with self._errors(f"{path} cannot be read: "), suppress(*ABSENT):
            return dict(self._opened[0].info(path))
        return {}

    def _shown(self, name: str) -> str:
        return self.secrets.redact(f"{split_protocol(self._contract.pattern.text)[0] or 'sftp'}://{name}")

    def _listed(self, name: str, info: dict[str, Any]) -> ListedFile:
        shown = self._shown(name)
        changed = next((info[key] for key in _TIMES if isinstance(info.get(key), datetime)), None)
        stamp = digest(shown, _stamp(info)) if info.keys() & {*_STRONG_STAMPS, *_TIMES} else ""
        return ListedFile(shown, self._opened[1].day_of(name), changed.timestamp() if changed else 0, stamp)

    def _take(self, name: str, listed: dict[str, Any]) -> Kept:
        if not listed:
            raise StillArriving(self._shown(name))
        files, file = self._opened[0], self._listed(name, listed)

        def download(partial: Path) -> None:
            if self._protocol in _SFTP:
                # Its get_file copies a link as a link, which would then lead to a file on this machine.
                with files.open(name, "rb") as remote, partial.open("wb") as local:
                    shutil.copyfileobj(remote, local, _CHUNK_SIZE)
            else:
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
    def _errors(self, context: str = "") -> Iterator[None]:
        try:
            yield
        except (HeadwaterError, StillArriving, RequestRefused, Unavailable):
            raise
        except Exception as error:
            message = f"{context}{type(error).__name__}: {error}"
            is_wrong = isinstance(error, PermissionError | ImportError | TypeError | ValueError)
            raise (RequestRefused if is_wrong or type(error).__name__ in _WRONG_REQUEST else Unavailable)(
                message
            ) from None


def _stamp(info: dict[str, Any]) -> object:
    return info["size"], next((info[key] for key in (*_STRONG_STAMPS, *_TIMES) if key in info), None)
