"""Cuts names, descriptions and queries into words, all in the same way."""

import re
import unicodedata
from functools import lru_cache

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

_STEMMER = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer("english")).build()
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Chinese and Japanese put no space between words, so each character stands for one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_POSSESSIVE = re.compile(r"(?<=\w)['\u2019]s\b")
FILLERS = frozenset(
    re.findall(
        r"\w+",
        "a about all an and any are as at be by can did do does each find for from get has have how i in is it "
        "many me much my of on or our per show that the their there this to was we were what when where which "
        "who with",
    )
)


def folded(text: str) -> str:
    """Return text in lower case, without accents."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


@lru_cache(maxsize=20_000)
def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(folded(_HUMP.sub(" ", _POSSESSIVE.sub("", text)))))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    return _STEMMER.analyze(word)[0]


@lru_cache(maxsize=20_000)
def stems(text: str) -> str:
    return " ".join(map(stem, words(text)))


def edits(one: str, other: str) -> int:
    """Return the edit distance: how many letters must be added, dropped, changed or swapped with a neighbour."""
    before, last = list[int](), list(range(len(other) + 1))
    for i, letter in enumerate(one):
        row = [i + 1]
        for j, wanted in enumerate(other):
            cost = min(last[j + 1] + 1, row[j] + 1, last[j] + (letter != wanted))
            swapped = i and j and letter == other[j - 1] and one[i - 1] == wanted
            row.append(min(cost, before[j - 1] + 1) if swapped else cost)
        before, last = last, row
    return last[-1]
