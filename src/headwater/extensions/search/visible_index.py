"""Applies access policies to the search index. No other module reads the index's documents."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

from tantivy import Document, Query, Searcher

from headwater.extensions.search.documents import SCHEMA, Card
from headwater.extensions.search.text import folded
from headwater.state import codec
from headwater.state.entries import Entry, EntryColumn, EntryKind

Sees = Callable[[str, Iterable[str]], bool]
DEEPEST = 5000  # how many entries are looked through for ones that may be seen


class IndexedItem:
    """One document of the index. Its columns are decoded only when they are needed."""

    def __init__(self, stored: Document) -> None:
        self._stored = stored
        self.card = codec.load(Card, stored["card"][0])
        self.entry = self.card.entry

    @cached_property
    def columns(self) -> tuple[EntryColumn, ...]:
        return codec.load(Entry, self._stored["entry"][0]).columns


class VisibleIndex:
    """The index as one person may see it, for one search."""

    def __init__(self, searcher: Searcher, sees: Sees | None) -> None:
        self._searcher, self._sees = searcher, sees
        self._items: dict[tuple[int, int], IndexedItem] = {}
        self._shown: dict[str, bool] = {}

    def best(self, query: Query, most: int, offset: int = 0) -> list[IndexedItem]:
        """Return the top matches, including hidden ones. Check `shows` before revealing anything about one."""
        found = []
        for _, address in self._searcher.search(query, most, count=False, offset=offset).hits:
            at = address.segment_ord, address.doc
            if at not in self._items:
                self._items[at] = IndexedItem(self._searcher.doc(address))
            found.append(self._items[at])
        return found

    def visible(self, query: Query) -> Iterator[IndexedItem]:
        offset, most = 0, 1
        while offset < DEEPEST:
            found = self.best(query, most, offset)
            yield from (item for item in found if self.shows(item.entry))
            if len(found) < most:
                return
            offset, most = offset + most, most * 8

    def shows(self, entry: Entry) -> bool:
        if not self._sees:
            return True
        if entry.key not in self._shown:
            stands_alone = entry.kind is EntryKind.DAG or EntryKind.TABLE in (entry.kind, *entry.also)
            self._shown[entry.key] = self._sees(entry.name, entry.tags) and (
                stands_alone or all(map(self.shows_table, entry.reads))
            )
        return self._shown[entry.key]

    def shows_table(self, name: str) -> bool:
        if not self._sees:
            return True
        if name not in self._shown:
            found = self.best(term("key", f"{EntryKind.TABLE}:{name}"), 1)
            self._shown[name] = self.shows(found[0].entry) if found else self._sees(name, ())
        return self._shown[name]

    def has(self, key: str) -> bool:
        """Return whether an entry or column with this key exists and is visible."""
        kind, _, name = key.partition(":")
        if kind == EntryKind.COLUMN:
            for table, column in ((name[:at], name[at + 1 :]) for at, c in enumerate(name) if c == "."):
                items = self.visible(term("facets", f"name:{folded(table)}"))
                if any(i.entry.name == table and column in (c.name for c in i.columns) for i in items):
                    return True
        return any(self.visible(term("key", key)))

    def holds(self, field: str, word: str) -> bool:
        """Return whether a visible entry has this word."""
        if not self.frequency(field, word):
            return False
        return any(self.visible(Query.const_score_query(term(field, word), 1)))

    def frequency(self, field: str, word: str) -> int:
        """Return how many entries have a word. Hidden entries count, and for a while so do deleted ones."""
        return self._searcher.doc_freq(field, word)

    def readers(self, name: str, most: int) -> int:
        """Return how many visible entries read this table, up to `most`."""
        query = term("facets", f"reads:{folded(name)}")
        if self._sees:
            return len(list(islice(self.visible(query), most)))
        return len(self._searcher.search(query, most, count=False).hits)


def term(field: str, value: str) -> Query:
    return Query.term_query(SCHEMA, field, value, "freq")
