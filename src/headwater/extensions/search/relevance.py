"""Scores how well an entry's text matches a query."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise

from headwater.extensions.search.documents import Card, MatchField, endings
from headwater.extensions.search.expansion import Word
from headwater.extensions.search.query import SearchQuery
from headwater.extensions.search.results import Factor
from headwater.extensions.search.text import FILLERS, folded, stems

_WEIGHTS = (1.0, 0.7, 0.5, 0.55, 0.4)  # by MatchField
_WHERE = (
    "the name",
    "the description",
    "the tags, owner or kind",
    "a column's name",
    "a column's description",
)
_ELSEWHERE_TOO, _NAME_FILLED, _TOGETHER, _EXACT, _WHOLE_COLUMN = 0.15, 0.4, 0.2, 1.5, 1.2


@dataclass(frozen=True)
class SearchRequest:
    """A query, with its words expanded into their forms."""

    query: SearchQuery
    words: list[Word]

    def relevance(self, card: Card) -> Factor | None:
        """Return a card's relevance, or None if it does not match."""
        earned = covered = possible = 0.0
        reasons, in_name = [], set[str]()
        for word in self.words:
            possible += word.rarity
            if found := _places(word, card, in_name):
                best, place, note = max(found)
                earned += word.rarity * (best + _ELSEWHERE_TOO * (sum(one[0] for one in found) - best))
                covered += word.rarity * best / _WEIGHTS[place]
                reasons.append(f"'{word.typed}' is in {_WHERE[place]}{note and f', {note}'}")
            else:
                reasons.append(f"'{word.typed}' is missing")
        if self.words and not earned:
            return None
        for pattern in self.query.patterns:
            if (at := _place_of(pattern, card)) is None:
                return None
            earned, covered, possible = earned + _WEIGHTS[at], covered + 1, possible + 1
            reasons.append(f"'{pattern}' matches {_WHERE[at]}")
        value = earned / possible * (covered / possible) ** 0.5 if possible else 1
        for bonus, reason in self._bonuses(card, in_name):
            value *= bonus
            reasons.append(reason)
        return Factor("relevance", value, tuple(reasons) or ("it meets the qualifiers",))

    def _bonuses(self, card: Card, in_name: set[str]) -> list[tuple[float, str]]:
        found, name = [], folded(card.entry.name)
        own = set(stems(card.entry.name.rpartition(".")[2]).split()) - FILLERS
        if named := len(own & in_name):
            found.append((1 + _NAME_FILLED * named / len(own), f"{named / len(own):.0%} of the name matches"))
        if self.query.whole in endings(name):
            found.append((_EXACT * (2 if "." in self.query.whole else 1), "it is the very name"))
        if together := sum(any(pair in text for text in card.stems) for pair in self._pairs):
            found.append((1 + _TOGETHER * together / len(self._pairs), "words stand side by side"))
        if not self._column_names.isdisjoint(card.columns):
            found.append((_WHOLE_COLUMN, "a column has the very name"))
        return found

    @cached_property
    def _pairs(self) -> list[str]:
        return [one.forms[0].stems + other.forms[0].stems[1:] for one, other in pairwise(self.words)]

    @cached_property
    def _column_names(self) -> set[str]:
        return {self.query.whole, *(v for q in self.query.qualifiers if q.name == "column" for v in q.values)}


def _places(word: Word, card: Card, in_name: set[str]) -> list[tuple[float, int, str]]:
    """Return the weight, field and note of each field that has the word.

    Stems found in the name go into `in_name`.
    """
    found = []
    for place, text in enumerate(card.stems):
        weight, note = 0.0, ""
        for form in word.forms:
            if form.weight > weight and form.stems in text:
                weight, note = form.weight, form.note
                if place == MatchField.NAME:
                    in_name.update(form.stems.split())
        if weight < word.begins and (at := card.words[place].find(f" {word.typed}")) >= 0:
            whole = card.words[place][at:].split(maxsplit=1)[0]
            weight, note = word.begins, f"as the start of {whole}"
            if place == MatchField.NAME:
                in_name.add(stems(whole))
        if weight:
            found.append((weight * _WEIGHTS[place], place, note))
    return found


def _place_of(pattern: str, card: Card) -> MatchField | None:
    """Return the first field in which a pattern matches a whole name or a single word, or None."""
    names = {MatchField.NAME: tuple(endings(folded(card.entry.name))), MatchField.COLUMNS: card.columns}
    for place in MatchField:
        if any(fits(text, pattern) for text in (*names.get(place, ()), *card.words[place].split())):
            return place
    return None


def fits(text: str, pattern: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]"))
