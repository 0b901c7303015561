"""The `Connector` base class, and the records that a connector returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from headwater.ingest.connectors.secrets import Secrets
from headwater.ingest.delivery_writer import DeliveryWriter
from headwater.lake.store import Lake
from headwater.lineage.origins import Origin
from headwater.project.code import file_digest
from headwater.project.contracts import Source
from headwater.project.remotes import HTTP_PLACEHOLDER
from headwater.project.settings import Settings
from headwater.state.deliveries import Delivery


@dataclass(frozen=True)
class Kept:
    """A fetched file, which the lake stores under its content hash."""

    name: str
    sha256: str
    size: int
    arrived: float = 0  # in seconds since 1970, if the connector can tell
    stamp: str = ""  # the `stamp` of its `ListedFile`


@dataclass(frozen=True)
class ListedFile:
    """A file in a connector's listing, which has not been read."""

    name: str
    day: date | None  # the one in its path
    arrived: float = 0
    stamp: str = ""  # a digest of its name, size and times; empty if a change might not show in them


class Connector(ABC):
    """Fetches one source's files from where they are delivered, and stores them in the lake.

    The docstring of this package says how to add one.
    """

    is_remote = True  # if so, a run retries its requests, behind a circuit breaker

    def __init__(self, settings: Settings, lake: Lake, source: Source) -> None:
        self._settings, self._lake, self._contract = settings, lake, source.contract
        self._name = source.table.name
        self._writer = DeliveryWriter(settings, lake, source)
        self.secrets = Secrets(settings, source.table.file)
        self.scratch: Path | None = None  # if set, new files go there, by hash, and the lake gets none

    @abstractmethod
    def fetch(self, day: date | None) -> list[Kept]:
        """Store one day's files, or all files if `day` is None, and return them.

        An empty list means that nothing has been delivered. Raises the errors of `fetch_errors`.
        """

    def dates(self) -> set[date]:
        """Return the days that have something to deliver, for a connector that has no files to list."""
        return set()

    def listing(self) -> list[ListedFile]:
        """Return the files of all days, without reading them."""
        return [ListedFile(self.describe(day), day) for day in sorted(self.dates())]

    def describe(self, day: date | None) -> str:
        """Return a path or pattern for what `fetch` looks for. It is shown to users, so it must hold no secret."""
        return self._contract.pattern.glob(day)

    def origin(self, files: Sequence[Delivery]) -> Origin:
        """Return the datasets that these deliveries were read from, for lineage."""
        address = self._contract.http.url if self._contract.http else self.describe(None)
        if self._contract.is_listed or self._contract.sql:
            return Origin.at(address)
        return Origin.at(self.secrets.with_server(HTTP_PLACEHOLDER.sub("*", address)))

    def close(self) -> None:  # noqa: B027
        """Release any open connections."""

    def _keep(
        self,
        name: str,
        write: Callable[[Path], object],
        arrived: float = 0,
        known_hash: Callable[[], str] = str,
    ) -> Kept:
        """Store the file that `write` creates at the path it is given, under its content hash.

        `known_hash` is asked once it is written, and may save reading it again.
        """
        with self._lake.storage.temporary_path() as partial:
            write(partial)
            kept = Kept(name, known_hash() or file_digest(partial), partial.stat().st_size, arrived)
            if self.scratch:
                partial.rename(self.scratch / kept.sha256)
            else:
                self._writer.put(partial, name, kept.sha256)
        return kept

    def _is_kept(self, file: Kept) -> bool:
        return self._writer.has(file.sha256)
