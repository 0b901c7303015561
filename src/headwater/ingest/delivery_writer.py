"""Stores a source's files in the lake. Every delivery enters here, so erased people's records are kept out.

A redacted delivery stays under the hash of the bytes that were delivered. So its landing file is neither copied in
again nor seen as changed, and row ids, approvals and rollbacks stay valid.
"""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.ingest import kept
from headwater.ingest.erasing.scopes import MayBeRenamed, Scopes
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.project.contracts import Source, load_sources
from headwater.project.errors import DamagedFile
from headwater.project.settings import Settings
from headwater.state import deliveries, erasures
from headwater.state.erasures import Mark, Screening

if TYPE_CHECKING:
    from headwater.ingest.erasing.scan import MatchedRecords


class DeliveryWriter:
    """Stores one source's files, and screens them: searches each for erased people, and redacts it if need be."""

    def __init__(self, settings: Settings, lake: Lake, source: Source) -> None:
        self._settings, self._lake, self._source, self._name = settings, lake, source, source.table.name
        self._scopes = Scopes(lake)

    def has(self, sha256: str) -> bool:
        """Whether the lake has these bytes in a form that this source can use."""
        if sha256 in self._lake.damaged or not self._lake.storage.exists(self._lake.delivery_path(sha256)):
            return False
        try:
            return self._is_screened(sha256, self._scopes.marks_of(self._source, note=False))
        except MayBeRenamed:
            return False  # it is refused once the bytes are offered

    def put(self, local: Path, name: str, sha256: str) -> None:
        """Store a fetched file under its hash, redacted if it has records of erased people."""
        if self._scopes.is_empty:
            self._lake.put(local, self._lake.delivery_path(sha256))
        elif not self.has(sha256):
            self._scopes.notice(self._source, sha256)
            self.screen(name, sha256, local)
        self._lake.damaged.discard(sha256)

    def note_clear(self, sha256: str) -> None:
        """Record that the kept file was searched for everyone this source has erased, and has none of them."""
        done = erasures.screenings(self._lake.database, sha256)
        own = Screening(
            _terms(self._source, self._scopes.marks_of(self._source)),
            any(other.redacted for other in done.values()),
        )
        erasures.set_screenings(self._lake.database, sha256, {**done, self._name: own})

    def sharers(self, name: str, sha256: str) -> list[Source]:
        """Return the other sources that read the same file."""
        known = deliveries.with_hash(self._lake.database, sha256)
        return [
            other
            for other in self._others
            if any(delivery.table == other.table.name for delivery in known)
            or (other.contract.path and fnmatch(name, other.contract.pattern.glob(None)))
        ]

    def screen(
        self, name: str, sha256: str, offered: Path | None = None, found: "MatchedRecords | None" = None
    ) -> None:
        """Redact the kept file, or the newly fetched `offered` one, for every source that reads it.

        `found` is this source's scan of the file, if it has been made already.
        """
        from headwater.ingest.erasing.redact import Redaction

        lake = self._lake
        sources = [self._source, *self.sharers(name, sha256)]
        marks = {source.table.name: self._scopes.marks_of(source) for source in sources}
        with (
            lake.database.locks.hold("screening"),
            lake.storage.workspace() as folder,
            lake.connect() as duck,
        ):
            stored = None
            with suppress(DamagedFile) if offered else nullcontext():
                stored = kept.checked(lake, sha256, folder)
            redaction = Redaction(lake, self._settings.timezone, duck, name, sha256, stored, offered)
            for source in sources:
                redaction.add(source, marks[source.table.name], found if source is self._source else None)
            if result := redaction.result(folder):
                erasures.set_screenings(lake.database, sha256, {})
                kept.replace_kept(lake, sha256, result)
            done = {
                s.table.name: Screening(_terms(s, marks[s.table.name]), redaction.is_redacted)
                for s in redaction.served
            }
            erasures.set_screenings(lake.database, sha256, done)

    def _is_screened(self, sha256: str, marks: Sequence[Mark]) -> bool:
        if self._scopes.is_empty:
            return True
        done = erasures.screenings(self._lake.database, sha256)
        if self._name in done:
            return done[self._name].terms == _terms(self._source, marks)
        return not marks and not any(other.redacted for other in done.values())

    @cached_property
    def _others(self) -> list[Source]:
        return [other for other in load_sources(self._settings) if other.table.name != self._name]


def _terms(source: Source, marks: Sequence[Mark]) -> str:
    return digest(len(marks), sorted(source.table.code.items()))
