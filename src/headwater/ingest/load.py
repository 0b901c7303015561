"""Loads a source's kept deliveries as typed rows. This is how a run builds a raw table."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from headwater.ingest.delivery_store import DeliveryStore
from headwater.ingest.row_stream import Locate, RowStream, row_schema, typed
from headwater.lake.store import Lake
from headwater.project.contracts import Source
from headwater.state.deliveries import Delivery

__all__ = ["Load", "row_schema", "typed"]


class Load(RowStream):
    """The rows of deliveries that the lake keeps. A lost or damaged file is restored first, if it can be.

    `local` is a file to read instead, for a delivery that the lake does not have yet.
    """

    def __init__(
        self,
        lake: Lake,
        source: Source,
        timezone: str,
        days: Mapping[date, Sequence[Delivery]],
        *,
        every_day: bool = False,
        local: Path | None = None,
    ) -> None:
        locate: Locate = (lambda *_: local) if local else DeliveryStore(lake.settings, lake, source).fetch
        super().__init__(lake, source, timezone, days, locate, every_day=every_day)
