"""Brings an online store up to the latest release, in one atomic write for all views."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain
from secrets import token_hex

import duckdb

from headwater.extensions.features.online.fresh.refreshing import Refresher
from headwater.extensions.features.online.keys import now
from headwater.extensions.features.online.manifest import (
    LakePosition,
    ReleasedValues,
    StoreManifest,
    provisional,
)
from headwater.extensions.features.online.personal import personal_features, withholding
from headwater.extensions.features.online.stores.base import OnlineStore, StoreEdit, StoreHead
from headwater.extensions.features.online.timelines import FeatureTimelines
from headwater.extensions.features.timelines import View
from headwater.extensions.features.views import published_views
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.lineage.tags import Tags
from headwater.project.code import digest
from headwater.project.errors import TransientError
from headwater.project.tables import TableKind
from headwater.state import codec, partitions, releases

_SECONDS_WAITED = 120


def read_manifest(store: OnlineStore) -> tuple[StoreHead, StoreManifest] | None:
    """Return a store's head and manifest, or None if it is empty."""
    head = store.head()
    return (head, codec.load(StoreManifest, head.manifest)) if head else None


def sync(store: OnlineStore, lake: Lake, timezone: str, refresher: Refresher) -> None:
    """Bring a store up to date with the lake. If it already is, this costs a few queries and takes no lock."""

    def is_current(stored: tuple[StoreHead, StoreManifest] | None, position: LakePosition) -> bool:
        return stored is not None and (stored[1].position, stored[1].timezone) == (position, timezone)

    stored = read_manifest(store)
    is_released = stored and is_current(stored, LakePosition.of_lake(lake.database)) and stored[1].scrubbed
    if stored and is_released and not refresher.has_work(store, stored[1]):
        return
    with store.locks.attempt("online", seconds=_SECONDS_WAITED) as taken:
        if not taken:
            raise TransientError(f"Another process has been writing online values for {_SECONDS_WAITED} s.")
        stored, position = read_manifest(store), LakePosition.of_lake(lake.database)
        if stored and is_current(stored, position):
            _refresh(store, *stored, refresher)
        else:
            _Update(store, lake, timezone, stored, position).apply(refresher)
        if (stored := read_manifest(store)) and not stored[1].scrubbed:
            store.scrub()
            _write(store, replace(stored[1], scrubbed=True), ())


def _refresh(store: OnlineStore, head: StoreHead, before: StoreManifest, refresher: Refresher) -> None:
    after, edits = refresher.refreshed(before)
    if after != before:
        # The stamp is kept, or every push could make readers retry.
        _write(store, after, edits, "" if any(edit.whole for edit in edits) else head.stamp)


def _write(store: OnlineStore, manifest: StoreManifest, edits: Iterable[StoreEdit], stamp: str = "") -> None:
    head = StoreHead(stamp or token_hex(8), codec.dump(manifest), manifest.epoch)
    store.write(head, edits, [*manifest.shelves, *map(provisional, manifest.fresh)])


class _Update:
    """One update of a store, from the position that it has to the latest release."""

    def __init__(
        self,
        store: OnlineStore,
        lake: Lake,
        timezone: str,
        stored: tuple[StoreHead, StoreManifest] | None,
        position: LakePosition,
    ) -> None:
        self._store, self._lake, self._timezone, self._position = store, lake, timezone, position
        self._stamp = stored[0].stamp if stored else ""
        self._before = stored[1] if stored else None

    @cached_property
    def _draft(self) -> Draft:
        return Draft(Published(self._lake, self._position.release))

    @cached_property
    def _after(self) -> StoreManifest:
        """The manifest that the store will have, apart from its provisional values."""
        lake, timezone, position, before = self._lake, self._timezone, self._position, self._before
        # The store is shared, so one checkout's unpublished edits must not decide what it holds.
        views, tags = published_views(self._draft, timezone), Tags(None, lake.database)
        personal = {name: personal_features(view, tags) for name, view in views.items()}
        after = StoreManifest(
            position,
            timezone,
            max(now(), before.cut if before else 0),
            {name: self._shelf(withholding(view, personal[name])) for name, view in views.items()},
            personal={name: own for name, own in personal.items() if own},
        )
        is_clear = before.scrubbed and before.epoch == after.epoch if before else not position.erasures
        return replace(after, scrubbed=is_clear and not position.erasing)

    def apply(self, refresher: Refresher) -> None:
        """Write the update.

        Provisional values are recomputed in the same write, so that no value goes back in time.
        """
        after, fresh = refresher.refreshed(self._after)
        try:
            _write(self._store, after, chain(self._edits(), fresh))
        except duckdb.Error as error:
            raise duck.explain(error, "Reading the feature views: ") from None

    def _leads_here(self, before: LakePosition) -> bool:
        """Return whether the release log still records every change since `before`."""
        after = self._after.position
        then = releases.numbered(self._lake.database, [before.release]).get(before.release)
        is_kept = then is not None and then.run_id == before.run_id and not then.expired
        return is_kept and before.erasures == after.erasures and not after.erasing

    def _shelf(self, view: View) -> ReleasedValues:
        if self._has_days(view):
            return ReleasedValues(view, self._draft.heads[view.name].schema)
        return ReleasedValues(view, digest(*self._draft.relations([view.name]).values()))

    def _has_days(self, view: View) -> bool:
        head = self._draft.heads[view.name]
        return head.kind is TableKind.DAILY and head.view_sql is None

    def _edits(self) -> Iterator[StoreEdit]:
        """Yield the edits for each view. Consume each before asking for the next."""
        before = self._before if self._before and self._leads_here(self._before.position) else None
        for name, shelf in self._after.shelves.items():
            if before is None or before.shelves.get(name) != shelf:
                yield StoreEdit(name, self._whole(shelf.view), whole=True)
            elif self._has_days(shelf.view):
                yield StoreEdit(name, self._changed(shelf.view, before.position.release), whole=False)

    def _whole(self, view: View) -> Iterator[Mapping[str, bytes | None]]:
        with self._lake.connect() as connection:
            timelines = FeatureTimelines(connection, view)
            yield from timelines.packed(timelines.all_rows(self._draft), self._after.cut)

    def _changed(self, view: View, since: int) -> Iterator[Mapping[str, bytes | None]]:
        """Yield the entries that changed after release `since`.

        New days are merged into the stored entries. If rows were removed, their entities' whole history is read.
        """
        lake, release, cut = self._lake, self._after.position.release, self._after.cut
        added = partitions.only_in(lake.database, release, since, view.name)
        gone = [
            partition
            for partition in partitions.only_in(lake.database, since, release, view.name)
            if partition.files
        ]
        if not (added or gone):
            return
        rows = lake.select([*added, *gone], self._draft.schema(view.name, added))
        with lake.connect() as connection:
            timelines = FeatureTimelines(connection, view)
            places = timelines.entities(rows)
            if gone or not timelines.can_extend:
                history = timelines.only(timelines.all_rows(self._draft), list(places))
                for batch in timelines.packed(history, cut):
                    yield batch
                    for key in batch:
                        places.pop(key, None)
                yield dict.fromkeys(places)
                return
            values = self._store.read(self._stamp, [(view.name, key) for key in places])
            if values is None:
                raise TransientError("The online store changed while it was being written.")
            stored = {at: value for at, value in zip(places.values(), values, strict=True) if value}
            yield from timelines.extended(rows, stored, cut)
