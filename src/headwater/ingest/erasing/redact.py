"""Rewrites a delivery without the records of erased people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from headwater.ingest.erasing.marks import joined
from headwater.ingest.erasing.scan import MatchedRecords, Scanner
from headwater.ingest.formats import redacted
from headwater.ingest.formats.batches import Batch
from headwater.ingest.reader import layout_of
from headwater.ingest.split import contents_of
from headwater.lake.duck import Connection
from headwater.lake.store import Lake
from headwater.project.contracts import Source
from headwater.project.days import UNDATED
from headwater.state.deliveries import Delivery
from headwater.state.erasures import Mark


@dataclass(frozen=True)
class _View:
    """One source's scan of the file."""

    scanner: Scanner
    path: Path
    place: str
    found: MatchedRecords


class Redaction:
    """The redaction of one file, for all the sources that read it. Call `add` for each, and then `result`.

    `kept` is the lake's copy, which may be redacted already, and `offered` is a newly fetched one. At least one is
    given.
    """

    def __init__(
        self,
        lake: Lake,
        timezone: str,
        connection: Connection,
        name: str,
        sha256: str,
        kept: Path | None,
        offered: Path | None,
    ) -> None:
        self._lake, self._timezone, self._connection = lake, timezone, connection
        self._name, self._sha256, self._kept, self._offered = name, sha256, kept, offered
        self._readings = redacted.readings_in(kept) if kept else None
        self._earlier = None if self._readings is None else kept
        self._views: list[_View] = []
        self.served: list[Source] = []  # the sources that would gain nothing from fetching the file again

    @property
    def is_redacted(self) -> bool:
        return self._earlier is not None or any(view.found.needs_redacting for view in self._views)

    def add(self, source: Source, marks: Sequence[Mark], found: MatchedRecords | None) -> None:
        """Scan the file as one source reads it, unless `found` already has that scan's result."""
        scanner = Scanner(source, self._timezone, self._connection, self._lake.scratch)
        place = wanted = redacted.layout_key(layout_of(source))
        path = self._offered or self._kept
        reading = (self._readings or {}).get(source.table.name)
        is_whole = reading is not None and not reading.problem
        if reading and is_whole and (reading.place == place or not self._offered):
            place, path = reading.place, self._kept
        assert path is not None
        if self._offered or not self._earlier or (is_whole and place == wanted):
            self.served.append(source)
        if found is None:
            found = scanner.find(path, self._name, joined(marks))
            # A mistake in a contract must not cost the bytes that are kept. Unread, they bring nobody back.
            if found.problem and self._earlier and (is_whole or not self._offered):
                return
            found.is_suspect &= self._kept is None
        self._views.append(_View(scanner, path, place, found))

    def result(self, folder: Path) -> Path | None:
        """Return the file to store, or None if the kept one needs no change."""
        if not self.is_redacted:
            return None if self._kept else self._offered
        if not any(view.found.needs_redacting or view.path != self._earlier for view in self._views):
            return None
        with redacted.writing(folder / "redacted", self._earlier) as writer:
            for view in self._views:
                layout = layout_of(view.scanner.source)
                if view.found.problem:
                    writer.refuse(layout, view.found.problem)
                else:
                    self._note_days(view)
                    writer.add(layout, view.place, self._without_the_records(view))
        return folder / "redacted"

    def _note_days(self, view: _View) -> None:
        """Cache each day's row checksum from before the redaction, so that an erasure is not taken for a correction."""
        source = view.scanner.source
        if source.contract.split_by:
            delivery = Delivery(source.table.name, UNDATED, self._name, self._sha256, 0)
            contents_of(self._lake, source, self._timezone, delivery, lambda *_: view.path)

    def _without_the_records(self, view: _View) -> Iterator[Iterator[Batch]]:
        styles, first = iter(view.found.styles), 1

        def blank(batch: Batch) -> Batch:
            nonlocal first
            erased = {n - first: day for n, day in view.found.records.items() if 0 <= n - first < batch.size}
            first += batch.size
            return replace(redacted.blanked(batch, erased), styles=next(styles))

        return (map(blank, table) for table in view.scanner.tables(view.path, self._name))
