"""Tells another spelling of a known text from a new text."""

import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher


def original_of(new: str, known: Iterable[str]) -> str | None:
    """Return the known text that a new one is another spelling of, preferring one with the very same letters."""
    alike = [text for text in known if _is_a_spelling_of(new, text)]
    return min(alike, key=lambda text: folded(text) != folded(new), default=None)


def folded(text: str) -> str:
    """Return a text's letters and digits, without case or accents."""
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if c.isalnum())


def _is_a_spelling_of(new: str, known: str) -> bool:
    ours, theirs = folded(new), folded(known)
    if len(ours) == len(theirs) or [*filter(str.isdigit, ours)] != [*filter(str.isdigit, theirs)]:
        return ours == theirs  # another letter or number names another thing, as in "Gate B"
    if ours and theirs.startswith(ours):
        # "Rain" is not "Rain, Fog" cut short, but "Rai" is "Rain".
        ends_within_a_word = known[len(new) : len(new) + 1].isalnum() or not new[-1].isalnum()
        if len(ours) == 1 or ends_within_a_word:
            return True
    return len(theirs) > 3 and SequenceMatcher(None, ours, theirs).ratio() > 0.85
