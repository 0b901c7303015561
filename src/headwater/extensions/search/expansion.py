"""Expands each word of a query into the forms to search for: itself, synonyms, abbreviations and corrections."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from math import log2

from tantivy import Query as Lookup

from headwater.extensions.search.documents import SCHEMA, STEMMED
from headwater.extensions.search.glossary import Glossary
from headwater.extensions.search.query import SearchQuery
from headwater.extensions.search.text import FILLERS, edits, stem, stems
from headwater.extensions.search.visible_index import VisibleIndex, term

Synonyms = dict[str, list[str]]  # by the stems of a term, the others that mean the same
_SYNONYM, _JOINED, _CORRECTED, _SHORTENED = 0.9, 0.95, 0.9, 0.5
_UNFINISHED, _UNKNOWN_START = 0.8, 0.45
_MOST_CORRECTIONS, _LONGEST_TERM = 3, 6
_RARE, _LONG, _LONGEST = 16, 7, 40


@dataclass(frozen=True)
class Form:
    """One form of a query's word, with the weight of a match and a note for the explanation."""

    stems: str  # with a space on both sides
    weight: float = 1
    note: str = ""


@dataclass
class Word:
    """One word of a query, with all its forms."""

    typed: str
    forms: list[Form] = field(default_factory=list)
    begins: float = 0  # the weight of a match with a longer word that starts with it
    corrected: str = ""
    rarity: float = 1

    def add(self, text: str, weight: float, note: str = "") -> None:
        if all(form.stems != f" {stems(text)} " for form in self.forms):
            self.forms.append(Form(f" {stems(text)} ", weight, note and f"{note} {text}"))


def synonyms_in(glossary: Glossary) -> Synonyms:
    found: Synonyms = {}
    for name, others in glossary.terms.items():
        group = [text for text in (name, *others) if stems(text)]
        for text in group:
            found.setdefault(stems(text), []).extend(other for other in group if other != text)
    return found


def expand(query: SearchQuery, synonyms: Synonyms, index: VisibleIndex) -> list[Word]:
    """Return the query's words with their forms. Filler words are dropped, unless there are no others."""
    found = [Word(typed, [Form(f" {stem(typed)} ")]) for typed in query.words]
    if query.unfinished:
        found[-1].begins = _UNFINISHED
    _add_synonyms(found, synonyms)
    for first, second in pairwise(found):
        if index.frequency("words", joined := first.typed + second.typed):
            first.add(joined, _JOINED, "as")
            second.add(joined, _JOINED, "as")
    kept = [word for word in found if word.typed not in FILLERS or word.begins] or found
    for word in kept:
        if not any(form.note.startswith("by") for form in word.forms) and not query.phrases:
            _correct(word, synonyms, index)
    if any(word.corrected for word in kept):
        _add_synonyms(found, synonyms)
    for word in kept:
        word.rarity = _rarity(word, index)
        for length in range(3, min(6, len(word.typed) - 2)):
            word.add(word.typed[:length], _SHORTENED, "shortened to")
    return kept


def _add_synonyms(found: list[Word], synonyms: Synonyms) -> None:
    meant = [stems(word.corrected or word.typed) for word in found]
    for start in range(len(found)):
        for end in range(start + 1, min(start + _LONGEST_TERM, len(found)) + 1):
            for other in synonyms.get(" ".join(meant[start:end]), ()):
                for word in found[start:end]:
                    word.add(other, _SYNONYM, "by its synonym")


def _correct(word: Word, synonyms: Synonyms, index: VisibleIndex) -> None:
    """Add spelling corrections to a word.

    Only visible entries decide whether it is known, and what it is taken for.
    """
    typed = word.typed
    if not 3 <= len(typed) <= _LONGEST or typed.isdigit() or index.holds("words", typed):
        return
    if any(index.holds(name, stem(typed)) for name in STEMMED):
        # A stem may be shared by chance: authorization has that of author, and authorisation another.
        for other in islice(_near(typed, 1, index), _MOST_CORRECTIONS if len(typed) >= _LONG else 0):
            word.add(other, _CORRECTED, "as")
        return
    if word.begins and any(index.visible(Lookup.regex_query(SCHEMA, "words", f"{typed}.*"))):
        return
    word.begins = _UNKNOWN_START
    for distance in range(1, 1 + (len(typed) >= 4) + (len(typed) >= _LONG)):
        near = list(islice(_near(typed, distance, index), _MOST_CORRECTIONS)) or [
            name for name in synonyms if _is_near(stem(typed), name, distance)
        ]
        for other in near:
            word.add(other, min(_CORRECTED, 1 - distance / len(typed)), "as")
        if near:
            word.corrected = near[0]
            break
    for first, second in ((typed[:at], typed[at:]) for at in range(2, len(typed) - 1)):
        if index.frequency("words", first) and index.frequency("words", second):
            word.add(f"{first} {second}", _JOINED, "as")


def _near(typed: str, distance: int, index: VisibleIndex) -> Iterator[str]:
    """Yield the visible words within an edit distance of `typed`, those in names first."""
    close = Lookup.fuzzy_term_query(SCHEMA, "name_words", typed, distance).or_should_match(
        Lookup.fuzzy_term_query(SCHEMA, "words", typed, distance)
    )
    while item := next(index.visible(close), None):
        own = dict.fromkeys("".join(item.card.words).split())
        if not (found := [word for word in own if _is_near(typed, word, distance)]):
            return
        yield from found
        close = close.and_must_not_match(*(term("words", word) for word in found))


def _is_near(typed: str, word: str, distance: int) -> bool:
    if abs(len(word) - len(typed)) > distance or len(set(word) ^ set(typed)) > 2 * distance:
        return False
    return edits(typed, word) <= distance


def _rarity(word: Word, index: VisibleIndex) -> float:
    """Return a weight for a word's rarity. It is coarse, so that a score cannot reveal a count of hidden entries."""
    count = sum(index.frequency(name, stems(word.corrected or word.typed)) for name in STEMMED)
    return 1 / (1 + 0.25 * int(log2(max(count, _RARE) / _RARE)))
