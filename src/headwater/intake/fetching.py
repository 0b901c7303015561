"""Calls a source's connector, and caches each answer so that a run sees one consistent state of the source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from headwater.ingest.connectors.connector import Connector, Kept, ListedFile
from headwater.ingest.fetch_errors import StillArriving
from headwater.lake.drafts import Draft
from headwater.project.code import digest
from headwater.project.contracts import Source
from headwater.project.errors import Refused
from headwater.project.intervals import Interval
from headwater.state import documents, runs
from headwater.state.deliveries import Delivery
from headwater.state.runs import BuildCache, Run

T = TypeVar("T")


@dataclass(frozen=True)
class _Seen:
    """A connector's cached answer."""

    files: tuple[Kept, ...] = ()
    listing: tuple[ListedFile, ...] = ()
    arriving: str | None = None  # a file that changed while it was being read


class Fetcher:
    """Caches one connector's answers in memory. It stores nothing, so `status` can use it."""

    def __init__(self, base: Draft, source: Source, connector: Connector) -> None:
        self._base, self._source, self.connector = base, source, connector
        self._seen: dict[str, _Seen] = {}

    def fetch(self, day: date | None) -> tuple[Kept, ...]:
        """Return one day's files, or all files if `day` is None. Raises StillArriving."""

        def look() -> _Seen:
            try:
                return _Seen(tuple(self._ask(lambda: self.connector.fetch(day))))
            except StillArriving as error:
                return _Seen(arriving=str(error))

        seen = self._once(look, "files", day, self._overtaken_by(day))
        if seen.arriving:
            raise StillArriving(seen.arriving)
        return seen.files

    def listing(self) -> tuple[ListedFile, ...]:
        return self._once(lambda: _Seen(listing=tuple(self._ask(self.connector.listing))), "listing").listing

    def known_hashes(self, files: Sequence[ListedFile]) -> dict[ListedFile, str]:
        """Return the hashes of the files that an earlier run read and whose stamps have not changed since."""
        keys = {file: self._hash_key(file) for file in files if file.stamp}
        known = documents.recall_many(self._base.lake.database, str, keys.values())
        return {file: known[key] for file, key in keys.items() if key in known}

    def local_copy(self, sha256: str) -> Path | None:
        """Return the path of a file that was fetched to scratch space instead of the lake, or None."""
        path = self.connector.scratch and self.connector.scratch / sha256
        return path if path and path.exists() else None

    def rely_on(self, files: Sequence[Delivery]) -> None:
        """Record that the run needs these kept files, so that cleanup does not delete them meanwhile."""

    def save(self) -> None:
        """Store the answers for the run's other tasks, and the files' hashes for later runs."""

    def _hash_key(self, file: Kept | ListedFile) -> str:
        return digest("hash", self._source.table.name, file.stamp)

    def _once(self, look: Callable[[], _Seen], *question: object) -> _Seen:
        key = digest("seen", self._terms, *question)
        if key not in self._seen:
            self._seen[key] = self._answer(key, look)
        return self._seen[key]

    @cached_property
    def _terms(self) -> str:
        return digest(self._source.table.name, self._source.contract.model_dump_json())

    def _answer(self, key: str, look: Callable[[], _Seen]) -> _Seen:
        return look()

    def _ask(self, request: Callable[[], T]) -> T:
        return request()

    def _overtaken_by(self, day: date | None) -> int:
        return 0


class RunFetcher(Fetcher):
    """A fetcher that stores its answers in the run's build cache, so that later tasks need not reach the source.

    Remote requests are retried.
    """

    def __init__(
        self, base: Draft, source: Source, connector: Connector, run: Run, cache: BuildCache
    ) -> None:
        super().__init__(base, source, connector)
        self._run, self._cache = run, cache
        self._unsaved: dict[str, _Seen] = {}

    def rely_on(self, files: Sequence[Delivery]) -> None:
        kept = tuple(Kept(file.file, file.sha256, file.size) for file in files)
        self._unsaved[digest("relied on", *kept)] = _Seen(kept)

    def save(self) -> None:
        stamped = (file for seen in self._unsaved.values() for file in seen.files if file.stamp)
        documents.remember(self._base.lake.database, {self._hash_key(file): file.sha256 for file in stamped})
        self._cache.put(self._unsaved)
        self._unsaved = {}

    def _answer(self, key: str, look: Callable[[], _Seen]) -> _Seen:
        seen = self._cache.get(_Seen, key)
        if seen is None:
            seen = self._unsaved[key] = look()
            if self.connector.is_remote:
                self.save()  # so that a retry goes on from here
        return seen

    def _ask(self, request: Callable[[], T]) -> T:
        if not self.connector.is_remote:
            return request()
        from headwater.ingest.connectors.retrying import guarded

        database = self._base.lake.database
        return guarded(database, self._source.table, self.connector, request, force=self._run.force)

    def _overtaken_by(self, day: date | None) -> int:
        """Return the last release in which a later run loaded these files, or 0.

        It is part of the cache key, since what this run fetched before that release may be out of date.
        """
        if not self._later_releases:
            return 0
        name = self._source.table.name
        first, last = (day, day) if day else (self._run.days[0], self._run.days[-1])
        if day or self._source.contract.split_by:
            days = self._base.days_in(name, Interval.between(first, last))
        else:
            days = self._base.days(name)[-1:]
        return max(
            {partition.release for partition in self._base.partitions(name, days)} & self._later_releases,
            default=0,
        )

    @cached_property
    def _later_releases(self) -> set[int]:
        return runs.later_releases(self._base.lake.database, self._run)


class KeptOnly(RunFetcher):
    """The fetcher of a branch, which is built from kept deliveries and asks no source."""

    def _ask(self, request: Callable[[], T]) -> T:
        raise Refused(
            f"{self._source.table.file}: under this contract its rows move to other days, so its files must be read "
            "again, and a preview fetches nothing. Publish this edit with `headwater run`."
        )
