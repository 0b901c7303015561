"""The query language."""

import re
from dataclasses import dataclass, field

from headwater.extensions.search.text import FILLERS, folded, stem, stems, words
from headwater.project.code import digest
from headwater.project.errors import UsageError, suggest
from headwater.state.entries import EntryKind

LONGEST, MOST_WORDS = 300, 24
QUALIFIERS = ("owner", "tag", "column", "kind", "name", "schema", "pipeline", "reads", "is")
_CHOICES = {"kind": tuple(map(str, EntryKind)), "is": ("described", "passing", "failing", "published")}
_TERM = re.compile(r'(-?)(?:([A-Za-z]+):(?!//))?(?:"([^"]*)"?|([^\s"]*))')


@dataclass(frozen=True)
class Qualifier:
    """A filter in a query, such as `owner:ana` or `-tag:pii`."""

    name: str
    values: tuple[str, ...]  # any one will do
    negated: bool = False


@dataclass
class SearchQuery:
    """A parsed query."""

    words: list[str] = field(default_factory=list)  # as typed, in order, fillers included
    phrases: list[str] = field(default_factory=list)  # as stems; each must be there
    patterns: list[str] = field(default_factory=list)  # each must match
    unwanted: list[str] = field(default_factory=list)  # as stems
    qualifiers: list[Qualifier] = field(default_factory=list)
    whole: str = ""  # the plain terms, which may spell out a name
    unfinished: bool = False  # the last word is still being typed

    @property
    def is_empty(self) -> bool:
        return not (self.words or self.patterns or self.unwanted or self.qualifiers)

    @property
    def terms(self) -> str:
        """The key under which votes are stored. It ignores the words' order, case and endings."""
        asked = {stem(word) for word in self.words if word not in FILLERS} | set(self.patterns)
        return digest(*sorted(asked or map(repr, self.qualifiers)))


def parse(text: str, *, typing: bool = False) -> SearchQuery:
    if len(text) > LONGEST:
        raise UsageError(f"A query may have {LONGEST} characters, and this has {len(text):,}.")
    query, plain = SearchQuery(), []
    text = re.sub("[\u201c\u201d]", '"', text.encode(errors="replace").decode())
    for term in _TERM.finditer(re.sub(rf"(?i)\b({'|'.join(QUALIFIERS)}):\s+", r"\1:", text)):
        minus, name, quoted, bare = term.groups(default="")
        # At the end, a question mark ends a question.
        value, is_open = quoted or bare.rstrip("?"), typing and term.end() == len(term.string)
        if name.lower() in QUALIFIERS:
            query.qualifiers += _qualifier(name.lower(), value, bool(minus), is_open)
            continue
        if name and value and (hint := suggest(name.lower(), QUALIFIERS)):
            raise UsageError(f"'{name}:' is not a qualifier.{hint} To search for it, put it in quotes.")
        value = f"{name} {value}".strip()
        if not quoted and is_pattern(value) and (words(value) or value == "*"):
            if minus:
                query.qualifiers.append(Qualifier("name", (folded(value),), negated=True))
            else:
                query.patterns.append(folded(value))
        elif minus and words(value):
            query.unwanted.append(stems(value))
        elif words(value):
            plain.append(folded(value))
            query.words += words(value)
            query.phrases += [stems(value)] if quoted else []
            query.unfinished = is_open and not quoted
    if len(query.words) + len(query.patterns) > MOST_WORDS:
        raise UsageError(f"A query may have {MOST_WORDS} words.")
    query.whole = "_".join(plain)
    return query


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def _qualifier(name: str, text: str, negated: bool, is_open: bool) -> list[Qualifier]:
    values = [value.strip() for value in folded(text).split(",") if value.strip()]
    if is_open:
        return [Qualifier(name, (*values[:-1], f"{values[-1]}*"), negated)] if values else []
    if not values:
        raise UsageError(f"'{name}:' needs a value after it.")
    if choices := _CHOICES.get(name):
        values = [re.sub("ies$", "y", value).removesuffix("s").replace("-", "_") for value in values]
        for value in values:
            if value not in choices:
                raise UsageError(f"'{name}:' takes {', '.join(choices)}.{suggest(value, choices)}")
    return [Qualifier(name, tuple(values), negated)]
