"""Asks the index for candidates."""

import re
from collections.abc import Iterable, Iterator

from tantivy import Occur
from tantivy import Query as Lookup

from headwater.extensions.search.documents import SCHEMA, STEMMED
from headwater.extensions.search.expansion import Word
from headwater.extensions.search.query import Qualifier, SearchQuery, is_pattern
from headwater.extensions.search.text import folded
from headwater.extensions.search.visible_index import VisibleIndex, term
from headwater.project.errors import UsageError
from headwater.state.entries import EntryKind

_BOOSTS = {"name": 2.0, "about": 1.0, "columns": 0.7}
_COLUMNS_FIRST = {"name": 0.7, "about": 0.3, "columns": 2.0}


def wants_columns(query: SearchQuery) -> bool:
    return any(q.name == "kind" and not q.negated and EntryKind.COLUMN in q.values for q in query.qualifiers)


def lookup(query: SearchQuery, words: list[Word], index: VisibleIndex) -> Lookup:
    """Return the index query that finds a search's candidates."""
    for_columns = wants_columns(query)
    musts = [_anywhere(phrase) for phrase in query.phrases]
    musts += [piece for pattern in query.patterns for piece in _pieces(pattern)]
    nots = [] if for_columns else [_anywhere(phrase) for phrase in query.unwanted]
    for qualifier in query.qualifiers:
        if not qualifier.negated:
            musts.append(Lookup.const_score_query(_qualified(qualifier, index), 0))
        elif not for_columns or qualifier.name == "reads":
            nots.append(_qualified(qualifier, index))
    if words:
        # A flat union of terms is what lets the index skip the entries that cannot be among the best.
        parts = _scored(words, _COLUMNS_FIRST if for_columns else _BOOSTS, index)
        musts.append(_any([Lookup.boost_query(term("facets", f"name:{query.whole}"), 10), *parts]))
    if len(musts) == 1 and not nots:
        return musts[0]
    wanted = [(Occur.Must, part) for part in musts or [Lookup.all_query()]]
    return Lookup.boolean_query(wanted + [(Occur.MustNot, part) for part in nots])


def named(names: Iterable[str]) -> Lookup:
    """Return a filter for the entries with these names. It adds nothing to a score."""
    listed = Lookup.term_set_query(SCHEMA, "facets", [f"name:{folded(name)}" for name in names])
    return Lookup.const_score_query(listed, 0)


def _scored(words: list[Word], boosts: dict[str, float], index: VisibleIndex) -> Iterator[Lookup]:
    weights: dict[str, float] = {}
    for word in words:
        for form in word.forms:
            for part in (parts := form.stems.split()):
                weights[part] = max(weights.get(part, 0), form.weight**2 / len(parts))
        if word.begins:
            yield from _spelled(f"{word.typed}*")
    for part, weight in weights.items():
        for field, boost in boosts.items():
            if index.frequency(field, part):
                yield Lookup.boost_query(term(field, part), weight * boost)


def _anywhere(phrase: str) -> Lookup:
    if " " not in phrase:
        return _any(term(field, phrase) for field in STEMMED)
    return _any(Lookup.phrase_query(SCHEMA, field, [*phrase.split()]) for field in STEMMED)


def _pieces(pattern: str) -> Iterator[Lookup]:
    """Yield queries for the words that a pattern's match must have. Trying it on every name would not scale."""
    for part in re.findall(r"(?:[^\W_]|[*?])+", pattern):
        for piece in re.finditer(r"[^*?]+", part):
            yield _any(_spelled(f"{'*' * (piece.start() > 0)}{piece[0]}{'*' * (piece.end() < len(part))}"))


def _spelled(pattern: str) -> Iterator[Lookup]:
    for field, score in (("name_words", 6), ("words", 1)):
        yield Lookup.const_score_query(_matching(field, pattern), score)


def _qualified(qualifier: Qualifier, index: VisibleIndex) -> Lookup:
    name, values = qualifier.name, qualifier.values
    if name == "kind" and EntryKind.COLUMN in values and not qualifier.negated:
        return Lookup.all_query()
    if name == "reads":
        # A pattern, or a name that is not checked for access, would reveal hidden tables.
        tables = (item.entry for value in values for item in index.best(term("facets", f"name:{value}"), 20))
        return _any(term("facets", f"reads:{folded(table.name)}") for table in tables if index.shows(table))
    return _any(_matching("facets", f"{name}:{value}") for value in values)


def _matching(field: str, pattern: str) -> Lookup:
    if not is_pattern(pattern):
        return term(field, pattern)
    parts = ({"*": ".*", "?": "."}.get(c, f"\\x{{{ord(c):x}}}") for c in re.sub(r"\*+", "*", pattern))
    try:
        return Lookup.regex_query(SCHEMA, field, "".join(parts))
    except ValueError:
        raise UsageError(f"'{pattern}' is too intricate a pattern. Use fewer wildcards.") from None


def _any(parts: Iterable[Lookup]) -> Lookup:
    return Lookup.boolean_query([(Occur.Should, part) for part in parts])
