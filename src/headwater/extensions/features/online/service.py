"""A process's connection to the online store, with a thread that updates the store and writes the log."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import duckdb

from headwater.extensions.features.online.following import is_needed
from headwater.extensions.features.online.fresh.refreshing import SERVING, Refresher
from headwater.extensions.features.online.log import RequestLog
from headwater.extensions.features.online.manifest import LakePosition, StoreManifest
from headwater.extensions.features.online.stores import open_store
from headwater.extensions.features.online.stores.base import OnlineStore
from headwater.extensions.features.online.syncing import read_manifest, sync
from headwater.extensions.features.online.timelines import FeatureTimelines
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.errors import HeadwaterError, TransientError, reason_of
from headwater.project.settings import Settings
from headwater.state import history

SECONDS_BETWEEN_LOOKS = 1.0

logger = logging.getLogger("headwater")


class OnlineService:
    """Owns the store for one process. After `follow`, a thread does the upkeep, so that reads never have to."""

    def __init__(self, settings: Settings, lake: Lake) -> None:
        self.settings, self.lake, self.log = settings, lake, RequestLog(settings, lake.database)
        self.pid = os.getpid()
        self.release = 0  # the store's, when it was last looked at, or 0 if it could not be read
        self.chores: dict[str, Callable[[], None]] = {"catch up": self._look}  # done every second
        self.trouble: dict[str, str] = {}  # by chore, why it last failed
        self._store: OnlineStore | None = None
        self._opening, self._closing = threading.Lock(), threading.Event()
        self._refresher, self._holding = Refresher(settings, lake), ExitStack()
        self._woken, self._has_fresh_views = threading.Event(), False
        self._thread = threading.Thread(target=self._follow, name="headwater-online", daemon=True)

    @property
    def store(self) -> OnlineStore:
        if self._store is None:
            with self._opening:
                self._store = self._store or open_store(self.settings, self.lake.database)
        return self._store

    def catch_up(self) -> None:
        sync(self.store, self.lake, self.settings.timezone, self._refresher)

    def current(self) -> tuple[str, StoreManifest]:
        """Return the store's stamp and manifest. An empty store is filled first."""
        if (stored := read_manifest(self.store)) is None:
            self.catch_up()
            if (stored := read_manifest(self.store)) is None:
                raise TransientError("The online store loses what is written to it. Give it more memory.")
        return stored[0].stamp, stored[1]

    def from_lake(self, manifest: StoreManifest, view: str, keys: Sequence[str]) -> dict[str, bytes]:
        """Return these entities' whole timelines, read from the release that the store has."""
        release = manifest.position.release
        try:
            with self.lake.connect() as connection:
                timelines = FeatureTimelines(connection, manifest.shelves[view].view)
                draft = Draft(Published(self.lake, release))
                if not history.is_kept(self.lake.database, release):
                    raise TransientError(f"The online store is at release {release}, which has expired.")
                batches = timelines.packed(timelines.only(timelines.all_rows(draft), keys))
                return {key: packed for batch in batches for key, packed in batch.items()}
        except duckdb.Error as error:
            raise duck.explain(error, f"Reading {view}: ") from None

    def follow(self, *, serves: bool = False) -> None:
        """Start the thread that keeps the store current.

        While any process `serves`, others leave fresh values to it.
        """
        self._refresher.serves = serves
        self._attempt("catch up", self._look)
        self._thread.start()

    def close(self) -> None:
        if self._closing.is_set() or self.pid != os.getpid():
            return
        self._closing.set()
        self._woken.set()
        if not self._thread.is_alive():
            self._end()
        elif self._thread is not threading.current_thread():
            self._thread.join()

    def nudge(self) -> None:
        """Wake the thread because rows were pushed. Several calls in a row cause one refresh."""
        if self._has_fresh_views:
            self._woken.set()

    def _follow(self) -> None:
        due = time.monotonic() + SECONDS_BETWEEN_LOOKS
        while not self._closing.is_set():
            self._woken.wait(due - time.monotonic())
            self._woken.clear()
            if self._closing.is_set():
                break
            if (began := time.monotonic()) < due:
                self._attempt("catch up", self._look)
            else:
                self._flush()
                for chore, work in list(self.chores.items()):
                    self._attempt(chore, work)
                due = time.monotonic() + SECONDS_BETWEEN_LOOKS
            # It rests for as long as it worked, which leaves room for intake, and for others who want the lock.
            self._closing.wait(min(time.monotonic() - began, SECONDS_BETWEEN_LOOKS))
        self._end()

    def _look(self) -> None:
        if self._store is None and not is_needed(self.settings, self.lake):
            return
        try:
            manifest = self.current()[1]
        except HeadwaterError:
            self.release = 0
            raise
        self.release = manifest.position.release
        if self._refresher.serves and manifest.fresh and not self._has_fresh_views:
            self._holding.enter_context(self.store.locks.hold(SERVING, shared=True))
        elif not manifest.fresh:
            self._holding.close()
        self._has_fresh_views = bool(manifest.fresh)
        # The time zone is not compared, or a process with yesterday's settings would undo the others' work.
        if manifest.position != LakePosition.of_lake(self.lake.database) or not manifest.scrubbed:
            self.catch_up()
        elif self._refresher.has_work(self.store, manifest):
            sync(self.store, self.lake, manifest.timezone, self._refresher)
        else:
            self._report(manifest)
            return
        manifest = self.current()[1]
        self.release = manifest.position.release
        self._report(manifest)

    def _report(self, manifest: StoreManifest) -> None:
        found = (f"{name}: {each.trouble}" for name, each in manifest.fresh.items() if each.trouble)
        self._note("give some fresh values", "; ".join(found))

    def _flush(self) -> None:
        if self.log.waiting:
            self._attempt("write its log", lambda: self.log.flush(self.store))

    def _end(self) -> None:
        self._flush()
        self._refresher.close()
        self._holding.close()
        if self._store:
            self._store.close()

    def _attempt(self, chore: str, work: Callable[[], None]) -> None:
        """Run a chore, and log its failure once. The store's current values are still served."""
        try:
            work()
            self._note(chore, "")
        except Exception as error:
            self._note(chore, reason_of(error))

    def _note(self, chore: str, why: str) -> None:
        if not why:
            self.trouble.pop(chore, None)
        elif self.trouble.get(chore) != why:
            logger.warning("The online store could not %s: %s", chore, why)
            self.trouble[chore] = why
