"""The local search index. It is a cache of the database's entries, and is built again whenever it is in doubt."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from heapq import nlargest
from pathlib import Path

import tantivy

from headwater.extensions.search.documents import FORMAT, SCHEMA, document
from headwater.extensions.search.retrieval import named
from headwater.extensions.search.standing import USE_WINDOW
from headwater.project.errors import TransientError
from headwater.state import bookmarks, codec, entries, uses
from headwater.state.database import Database
from headwater.state.locks import FileLocks

_BUSIEST, _BUSIEST_LAST = 200, timedelta(hours=1)
_NEVER = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class _State:
    """The index's own record of its format, the last change that it has, and the most queried tables."""

    format: str
    bookmark: str
    change: int
    busiest: tuple[str, ...] = ()
    counted: datetime = _NEVER


@dataclass(frozen=True)
class Snapshot:
    """The index at one moment. Later changes do not affect it, and threads may share it."""

    searcher: tantivy.Searcher
    busiest: tantivy.Query  # the most queried tables, which are candidates however many others match


class LocalIndex:
    """A tantivy index in a local folder, which follows the changes to the database's entries."""

    def __init__(self, folder: Path, database: Database) -> None:
        self._folder, self._database = folder, database
        self._files, self._note = folder / "index", folder / "state.json"
        self._open: tuple[_State, Snapshot] | None = None

    def current(self, now: datetime) -> Snapshot:
        """Return a snapshot of the index, after bringing it up to date."""
        if (held := self._open) and now - held[0].counted < _BUSIEST_LAST:
            state, snapshot = held
            if bookmarks.latest_change(self._database, state.bookmark) == state.change:
                return snapshot
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLocks(self._folder / "locks").hold("index"):
                self._open = held = self._catch_up(now)
        except (OSError, ValueError) as error:
            raise TransientError(f"The search index in {self._folder} cannot be written: {error}") from error
        return held[1]

    def _catch_up(self, now: datetime) -> tuple[_State, Snapshot]:
        with suppress(OSError, ValueError):
            state = codec.load(_State, self._note.read_bytes())
            latest = bookmarks.latest_change(self._database, state.bookmark)
            if state.format == FORMAT and latest is not None and latest >= state.change:
                return self._follow(tantivy.Index.open(str(self._files)), state, latest > state.change, now)
        self._note.unlink(missing_ok=True)
        shutil.rmtree(self._files, ignore_errors=True)
        self._files.mkdir()
        return self._follow(tantivy.Index(SCHEMA, str(self._files)), _State(FORMAT, "", 0), True, now)

    def _follow(
        self, index: tantivy.Index, before: _State, is_behind: bool, now: datetime
    ) -> tuple[_State, Snapshot]:
        state = self._write(index, before) if is_behind else before
        if now - state.counted >= _BUSIEST_LAST:
            used = uses.since(self._database, (now - USE_WINDOW).date())
            busiest = nlargest(_BUSIEST, used, key=lambda name: used[name].queries)
            state = replace(state, busiest=tuple(busiest), counted=now)
        if state != before:
            self._note.write_text(codec.dump(state), encoding="utf-8")
        index.config_reader("manual")
        return state, Snapshot(index.searcher(), named(state.busiest))

    def _write(self, index: tantivy.Index, state: _State) -> _State:
        changes = entries.changes(self._database, state.change)
        number = changes[-1].number if changes else state.change
        # The old bookmark is removed before the index is touched, so that a crash leaves the index to be rebuilt.
        bookmark = bookmarks.move(self._database, state.bookmark, number)
        with index.writer(num_threads=1) as writer:
            for change in changes:
                if state.change:
                    writer.delete_documents_by_term("key", change.key)
                if change.entry:
                    writer.add_document(document(change.entry))
        return replace(state, bookmark=bookmark, change=number)
