"""Matches a glob against a store's folders.

Python's glob and fsspec's both take a folder that cannot be listed for an empty one, which would publish part of
a day. Here only a folder that does not exist is empty, and every other error is raised.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

ABSENT = (FileNotFoundError, NotADirectoryError)

_WILDCARD = re.compile(r"[*?[]")
# What senders, editors and Hadoop's writers call unfinished files and their own bookkeeping, in lower case.
_SKIPPED_STARTS = (
    ".",
    "~$",
    "_temporary",
    "_success",
    "_started_",
    "_committed_",
    "_spark_metadata",
    "lost+found",
)
_SKIPPED_ENDS = (".part", ".filepart", ".partial", ".tmp", ".crdownload", "._copying_", "_$folder$")


@dataclass(frozen=True)
class FolderEntry:
    """An entry of a folder. A link to a folder is a folder."""

    name: str
    is_folder: bool
    is_link: bool = False


# Takes a folder's path, which is empty or ends in a slash, and a test of which names in it are wanted.
ListFolder = Callable[[str, "Wanted"], Iterable[FolderEntry]]


@dataclass(frozen=True)
class Wanted:
    """A filter for the names that one segment of a glob matches.

    Hidden and unfinished files match only if the segment spells out their prefix or suffix, such as `.tmp`.
    """

    part: str

    @property
    def prefix(self) -> str:
        return _WILDCARD.split(self.part)[0]

    def __call__(self, name: str) -> bool:
        if not fnmatchcase(name, self.part):
            return False
        name, part = name.lower(), self.part.lower()
        return not (
            any(name.startswith(mark) and not part.startswith(mark) for mark in _SKIPPED_STARTS)
            or any(name.endswith(mark) and mark not in part for mark in _SKIPPED_ENDS)
        )


def matching_files(pattern: str, list_folder: ListFolder, is_file: Callable[[str], bool]) -> list[str]:
    """Return the paths of the files that match, in order. Only folders in which a wildcard applies are listed."""

    def children(folder: str, part: str) -> list[FolderEntry]:
        try:
            return list(list_folder(folder, Wanted(part)))
        except ABSENT:
            return []

    def walk(folder: str, parts: Sequence[str], links: frozenset[str]) -> Iterator[str]:
        part, *rest = parts
        if part == "**":
            yield from walk(folder, rest or ["*"], links)
            for child in children(folder, "*"):
                # A link that is met again beneath itself is a loop.
                if child.is_folder and not (child.is_link and child.name in links):
                    yield from walk(
                        f"{folder}{child.name}/", parts, links | {child.name} if child.is_link else links
                    )
        elif _WILDCARD.search(part):
            for child in children(folder, part):
                if rest and child.is_folder:
                    yield from walk(f"{folder}{child.name}/", rest, links)
                elif not rest and not child.is_folder:
                    yield folder + child.name
        elif rest:
            yield from walk(f"{folder}{part}/", rest, links)
        elif is_file(folder + part):
            yield folder + part

    return sorted(set(walk("", pattern.split("/"), frozenset())))
