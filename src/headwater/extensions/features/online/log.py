"""The log of served values. It has digests in place of keys, and of the values of personal columns."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from threading import Lock
from typing import Any, NamedTuple

from headwater.extensions.features.online.entries import EVENT_AT, FEATURES_AT, in_force, pack, unpack
from headwater.extensions.features.online.manifest import StoreManifest
from headwater.extensions.features.online.personal import personal_features
from headwater.extensions.features.online.stores.base import LOG_LENGTH, OnlineStore
from headwater.lineage.tags import Tags, tags_stamp
from headwater.project.settings import Settings
from headwater.state.database import Database


class LoggedRead(NamedTuple):
    """A sampled read that waits in memory to be written to the log."""

    manifest: StoreManifest
    view: str
    key: str
    at: int
    served_at: int
    packed: bytes | None
    provisional: bool


@dataclass(frozen=True)
class LogLine:
    """One line of the log: a lookup in one view, and the values served.

    It is stored with its fields in this order.
    """

    view: str
    entity: list[str]
    key: bytes
    at: int
    served_at: int
    release: int
    event: bytes | None  # a digest of the event time of the row that was served, if one was
    values: dict[str, Any]
    private: list[str]  # those of the values that are digests
    provisional: bool = False


def fingerprint(value: object) -> bytes:
    """Return a digest that is equal for equal values. Unlike `==`, it treats all NaNs as equal."""
    return blake2b(repr(value).encode(), digest_size=12).digest()


def logged(store: OnlineStore) -> Iterator[LogLine]:
    return (LogLine(*unpack(line)) for line in store.logged())


class RequestLog:
    """Buffers sampled reads, and writes them to the store's log."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        # While the store cannot be written, the oldest reads are dropped, so that no read ever waits.
        self.waiting = deque[LoggedRead](maxlen=LOG_LENGTH)
        self._stamp, self._private = "", dict[int, dict[str, list[str]]]()  # by release, then view
        self._flushing = Lock()

    def flush(self, store: OnlineStore) -> None:
        """Write the buffered reads. On return, those that another thread was writing are written too."""
        with self._flushing:
            self._write(store)

    def _write(self, store: OnlineStore) -> None:
        # A new tag applies at once, without a release.
        if (stamp := tags_stamp(self._settings, self._database)) != self._stamp:
            self._stamp, self._private = stamp, {}
        by_epoch = defaultdict(list)
        for _ in range(len(self.waiting)):
            lookup = self.waiting.popleft()
            by_epoch[lookup.manifest.epoch].append(pack([*vars(self._line(lookup)).values()]))
        for epoch, lines in by_epoch.items():
            store.log(epoch, lines)

    def _line(self, lookup: LoggedRead) -> LogLine:
        manifest, name, key, at, served_at, packed, provisional = lookup
        view, private = manifest.shelves[name].view, self._private_columns(manifest)[name]
        names, release = view.features, manifest.position.release
        entry = in_force(unpack(packed), at) if packed else None
        values = dict(zip(names, entry[FEATURES_AT:], strict=True)) if entry else dict.fromkeys(names)
        values = {
            column: fingerprint(value) if column in private else value
            for column, value in values.items()
            if column not in view.withheld
        }
        event = fingerprint(entry[EVENT_AT]) if entry else None
        whose = (name, list(view.entity), fingerprint(key))
        return LogLine(*whose, at, served_at, release, event, values, private, provisional)

    def _private_columns(self, manifest: StoreManifest) -> Mapping[str, list[str]]:
        if (release := manifest.position.release) not in self._private:
            tags = Tags(self._settings, self._database)
            self._private[release] = {name: personal_features(v, tags) for name, v in manifest.views.items()}
        return self._private[release]
