"""Finds columns as search results. The index holds only their tables, so that a wide table cannot flood it."""

from collections.abc import Iterator
from dataclasses import replace

from headwater.extensions.search.documents import Card, MatchField, card_of, facets
from headwater.extensions.search.query import Qualifier
from headwater.extensions.search.relevance import SearchRequest, fits
from headwater.extensions.search.text import words
from headwater.extensions.search.visible_index import IndexedItem
from headwater.state.entries import EntryKind


def matching(item: IndexedItem, asked: SearchRequest, *, described: bool = False) -> list[int]:
    """Return the positions of the columns whose names match, best first. With `described`, descriptions count too."""
    card, query = item.card, asked.query
    if not card.columns:
        return []
    forms = [form.stems for word in asked.words for form in word.forms if form.weight > 0.5]
    patterns = [*query.patterns, *(f"{word.typed}*" for word in asked.words if word.begins)]
    patterns += [v for q in query.qualifiers if q.name == "column" and not q.negated for v in q.values]
    names, notes = (
        card.stems[place].split("|") for place in (MatchField.COLUMNS, MatchField.COLUMN_DESCRIPTIONS)
    )
    hits = [
        sum(form in names[at] or (described and form in notes[at]) for form in forms)
        + sum(fits(text, pattern) for pattern in patterns for text in (name, *words(name)))
        for at, name in enumerate(card.columns)
    ]
    return sorted((at for at, hit in enumerate(hits) if hit), key=lambda at: -hits[at])


def cards(item: IndexedItem, asked: SearchRequest, only: int | None = None) -> Iterator[Card]:
    """Yield a card for each column that may match the query."""
    query, table = asked.query, item.entry
    positions = list(range(len(item.card.columns))) if only is None else [only]
    if only is None and (asked.words or query.patterns):
        positions = matching(item, asked, described=True)
    for at in positions:
        column = item.columns[at]
        entry = replace(
            table,
            name=f"{table.name}.{column.name}",
            kind=EntryKind.COLUMN,
            also=(),
            description=column.description,
            tags=column.tags,
        )
        card = card_of(entry, column.name, table.name)
        text = "|".join(card.stems)
        if any(f" {phrase} " in text for phrase in query.unwanted):
            continue
        own = facets(replace(entry, columns=(column,))) if query.qualifiers else set()
        if all(f" {phrase} " in text for phrase in query.phrases) and all(
            _meets(qualifier, own) for qualifier in query.qualifiers if qualifier.name != "reads"
        ):
            yield card


def _meets(qualifier: Qualifier, own: set[str]) -> bool:
    found = any(fits(facet, f"{qualifier.name}:{value}") for value in qualifier.values for facet in own)
    return found != qualifier.negated
