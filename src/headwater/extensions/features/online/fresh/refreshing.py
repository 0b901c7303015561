"""Computes the edits that bring a store's provisional values up to date. The writer must hold the store's lock."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from headwater.extensions.features.online.manifest import Freshness, StoreManifest, provisional
from headwater.extensions.features.online.stores.base import OnlineStore, StoreEdit
from headwater.extensions.features.recipe_steps import Recipe
from headwater.lake.store import Lake
from headwater.project.errors import reason_of
from headwater.project.settings import Settings
from headwater.state import pushes
from headwater.state.pushes import PushPosition

if TYPE_CHECKING:
    from headwater.extensions.features.online.fresh.fresh_views import FreshViews

PushPositions = Mapping[str, PushPosition]  # by source
SERVING = "serving"  # the name of a lock that a store's servers hold shared


class Refresher:
    """Tracks which fresh views are behind their pushed rows, and computes their new values."""

    def __init__(self, settings: Settings, lake: Lake) -> None:
        self._settings, self._lake, self._lock = settings, lake, threading.RLock()
        self._fresh_views: FreshViews | None = None
        self._basis: object = None
        self.serves = False

    def has_work(self, store: OnlineStore, manifest: StoreManifest) -> bool:
        """Return whether this process should refresh the store.

        New pushes are left to a server if there is one, since it has the earlier pushes in memory. Any process acts
        on a change in the held days.
        """
        if not (due := self.due(manifest)):
            return False
        reached = {name: _held_days(each.intakes) for name, each in manifest.fresh.items()}
        if self.serves or any(_held_days(intakes) != reached.get(name) for name, intakes in due.items()):
            return True
        with store.locks.attempt(SERVING) as is_alone:
            return is_alone

    def due(self, manifest: StoreManifest) -> dict[str, PushPositions]:
        """Return the views that are behind, each with the current position of its sources."""
        views = {name: view.spec.recipe for name, view in manifest.views.items() if view.spec.recipe}
        sources = {name: self._lake.documents.get(Recipe, key).sources for name, key in views.items()}
        pipelines = {source: pipeline for own in sources.values() for source, pipeline in own.items()}
        now = {source: pushes.intake(self._lake.database, source, pipelines[source]) for source in pipelines}
        with self._lock:
            # Also when nothing is due: the rows in memory may be of someone who has been erased.
            if (basis := (manifest.position, manifest.timezone, _held_days(now))) != self._basis:
                self.close()
                self._basis = basis
        wanted = {name: {source: now[source] for source in own} for name, own in sources.items()}
        reached = {name: each.intakes for name, each in manifest.fresh.items()}
        return {name: intakes for name, intakes in wanted.items() if intakes != reached.get(name)}

    def refreshed(self, manifest: StoreManifest) -> tuple[StoreManifest, list[StoreEdit]]:
        """Return the updated manifest and the edits. A view that fails blocks neither the others nor a release."""
        fresh, edits = dict(manifest.fresh), []
        with self._lock:
            for name, intakes in self.due(manifest).items():
                before = fresh.get(name)
                if before and _held_days(before.intakes) != _held_days(intakes):
                    before = None
                fresh[name], edit = self._view(manifest, name, before, intakes)
                edits.append(edit)
        return replace(manifest, fresh=fresh), edits

    def close(self) -> None:
        with self._lock:
            if self._fresh_views:
                self._fresh_views.close()
            self._fresh_views = None

    def _view(
        self, manifest: StoreManifest, name: str, before: Freshness | None, intakes: PushPositions
    ) -> tuple[Freshness, StoreEdit]:
        from headwater.extensions.features.online.fresh.fresh_views import FreshViews

        nothing = StoreEdit(provisional(name), (), whole=before is None)
        if manifest.position.erasing:  # the person may still be among the rows
            return Freshness(dict(intakes)), nothing
        since = before.intakes if before else None
        try:
            self._fresh_views = self._fresh_views or FreshViews.open(
                self._settings, self._lake, manifest.position.release
            )
            values = self._fresh_views.values(manifest.views[name], since, intakes)
        except Exception as error:
            self.close()
            # It stays behind, to be tried again.
            start = {source: replace(intake, last=-1) for source, intake in intakes.items()}
            return Freshness(since or start, reason_of(error), stuck=True), nothing
        # Entities that failed stay missing until the whole view is computed again.
        earlier = before.trouble if before and not before.stuck and not values.whole else ""
        edit = StoreEdit(provisional(name), [values.entries], values.whole)
        return Freshness(dict(intakes), values.trouble or earlier), edit


def _held_days(intakes: PushPositions) -> object:
    """Return the held days of each source, for comparison."""
    return {source: intake.held for source, intake in intakes.items()}
