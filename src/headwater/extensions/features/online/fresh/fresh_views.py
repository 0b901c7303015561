"""Keeps waiting rows in a database from one refresh to the next, so that each push is parsed once."""

from collections.abc import Mapping
from typing import Self

from headwater.extensions.features.online.fresh.values import FreshView, ProvisionalValues
from headwater.extensions.features.online.fresh.waiting import WaitingRows
from headwater.extensions.features.timelines import View
from headwater.lake.drafts import Draft, Published
from headwater.lake.duck import Connection
from headwater.lake.store import Lake
from headwater.project.contracts import Source, source_of
from headwater.project.errors import ProjectError
from headwater.project.settings import Settings
from headwater.state.pushes import PushPosition


class FreshViews:
    """Computes the provisional values of all fresh views. It is valid for one release and one set of held days."""

    def __init__(self, settings: Settings, draft: Draft, connection: Connection) -> None:
        self._settings, self._draft, self._connection = settings, draft, connection
        self._waiting: dict[str, WaitingRows] = {}
        self._views: dict[str, FreshView] = {}

    @classmethod
    def open(cls, settings: Settings, lake: Lake, release: int) -> Self:
        draft, connection = Draft(Published(lake, release)), lake.connect()
        # The lake's files never change, and the same ones are opened for each refresh.
        connection.execute("set parquet_metadata_cache = true; set index_scan_max_count = 50000")
        return cls(settings, draft, connection)

    def values(
        self, view: View, since: Mapping[str, PushPosition] | None, intakes: Mapping[str, PushPosition]
    ) -> ProvisionalValues:
        for name, intake in intakes.items():
            source = self._source(name)
            if name not in self._waiting or self._waiting[name].source != source:
                self._waiting[name] = WaitingRows(self._connection, self._draft, source, view.timezone)
            self._waiting[name].load(intake)
        if view.name not in self._views:
            self._views[view.name] = FreshView(self._connection, self._draft, view, self._waiting)
        return self._views[view.name].values(since, intakes)

    def close(self) -> None:
        self._connection.close()

    def _source(self, name: str) -> Source:
        if (source := source_of(self._settings, name)) is None or not source.contract.push:
            raise ProjectError(f"no contract under sources/ has 'push: true' for {name}")
        return source
