"""Scores the candidates of one search, and returns the best visible ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from heapq import heappop, heappush
from itertools import chain, islice
from math import prod

from headwater.extensions.search import columns, standing
from headwater.extensions.search.documents import Card, endings
from headwater.extensions.search.relevance import SearchRequest
from headwater.extensions.search.results import Factor, SearchResult
from headwater.extensions.search.retrieval import wants_columns
from headwater.extensions.search.text import folded
from headwater.extensions.search.visible_index import IndexedItem, VisibleIndex
from headwater.state import uses, votes
from headwater.state.database import Database
from headwater.state.votes import Vote

_COLUMNS_AMONG_OTHERS, _BELOW_ITS_TABLE, _COLUMNS_NAMED = 2, 0.95, 5


@dataclass(frozen=True)
class _Candidate:
    """An entry or column that matches the query."""

    item: IndexedItem
    card: Card  # the item's, or that of one of its columns
    relevance: Factor


@dataclass(frozen=True, order=True)
class _Scored:
    """A candidate with its score. The score is an upper bound until `is_final`."""

    rank: tuple[float, str]  # the lowest is best
    candidate: _Candidate = field(compare=False)
    factors: tuple[Factor, ...] = field(compare=False)
    is_final: bool = field(compare=False)


class Ranking:
    """Ranks one query's candidates by the product of relevance, use, trust and votes."""

    def __init__(self, asked: SearchRequest, index: VisibleIndex, database: Database, now: datetime) -> None:
        self._asked, self._index, self._database, self._now = asked, index, database, now
        self._for_columns, self._terms = wants_columns(asked.query), asked.query.terms
        self._queries: dict[str, int] = {}
        self._votes: dict[str, list[Vote]] = {}

    def best(self, items: list[IndexedItem], most: int) -> list[SearchResult]:
        candidates = [candidate for item in items for candidate in self._candidates(item)]
        if not candidates:
            return []
        first = (self._now - standing.USE_WINDOW).date()
        self._queries = uses.queries(self._database, {c.item.entry.name for c in candidates}, first)
        self._votes = votes.on(self._database, {c.card.entry.key for c in candidates}, self._terms)
        top = list(islice(self._in_order(candidates), most))
        if not self._for_columns:
            named = (column for scored in top for column in self._named_column(scored.candidate))
            if extra := list(islice(named, _COLUMNS_AMONG_OTHERS)):
                self._votes = votes.on(self._database, {c.card.entry.key for c in extra}, self._terms)
                top = sorted([*top, *self._in_order(extra)])[:most]
        return [self._result(scored) for scored in top]

    def _candidates(self, item: IndexedItem) -> Iterator[_Candidate]:
        cards = [item.card]
        if self._for_columns:
            asked = (q.values for q in self._asked.query.qualifiers if q.name == "kind" and not q.negated)
            cards = cards if {item.entry.kind, *item.entry.also}.intersection(chain(*asked)) else []
            cards += columns.cards(item, self._asked)
        for card in cards:
            if relevance := self._asked.relevance(card):
                yield _Candidate(item, card, relevance)

    def _named_column(self, table: _Candidate) -> Iterator[_Candidate]:
        """Yield the column that the query names exactly. It is listed even without `kind:column`."""
        item, whole = table.item, self._asked.query.whole
        if (name := whole.rpartition(".")[2]) not in item.card.columns:
            return
        for card in columns.cards(item, self._asked, item.card.columns.index(name)):
            if relevance := self._asked.relevance(card):
                if whole not in endings(folded(card.entry.name)) or whole == name:
                    reasons = (*relevance.reasons, "a column ranks below its table")
                    relevance = Factor("relevance", table.relevance.value * _BELOW_ITS_TABLE, reasons)
                yield _Candidate(item, card, relevance)

    def _in_order(self, candidates: list[_Candidate]) -> Iterator[_Scored]:
        """Yield the visible candidates, best first.

        Each is first scored as if it had the most readers, so that access and readers are looked up only for those
        that reach the top.
        """
        heap = sorted(self._scored(candidate, None) for candidate in candidates)
        while heap:
            scored = heappop(heap)
            entry = scored.candidate.item.entry
            if scored.is_final:
                yield scored
            elif self._index.shows(entry):
                readers = self._index.readers(entry.name, standing.MOST_READERS)
                heappush(heap, self._scored(scored.candidate, readers))

    def _scored(self, candidate: _Candidate, readers: int | None) -> _Scored:
        entry, key = candidate.item.entry, candidate.card.entry.key
        fan_out = standing.MOST_READERS if readers is None else readers
        factors = (
            candidate.relevance,
            standing.use(entry, self._queries.get(entry.name, 0), fan_out, self._now),
            standing.trust(entry, self._now),
            standing.opinion(self._votes.get(key, ()), self._now),
        )
        return _Scored(
            (-prod(factor.value for factor in factors), key), candidate, factors, readers is not None
        )

    def _result(self, scored: _Scored) -> SearchResult:
        item, card = scored.candidate.item, scored.candidate.card
        entry = card.entry
        matched = columns.matching(item, self._asked) if card is item.card else []
        return SearchResult(
            name=entry.name,
            kind=entry.kind,
            score=round(-scored.rank[0], 3),
            also=entry.also,
            description=entry.description,
            owner=entry.owner,
            tags=entry.tags,
            place=entry.place,
            pipeline=entry.pipeline,
            table=item.entry.name if entry.in_lake else "",
            columns=tuple(item.columns[at].name for at in matched[:_COLUMNS_NAMED]),
            passing=entry.passing,
            overdue=standing.is_overdue(entry, self._now),
            explanation=tuple(replace(factor, value=round(factor.value, 3)) for factor in scored.factors),
        )
