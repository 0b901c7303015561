"""Finds the pattern, length and traits of each of a column's distinct texts, for its profile."""

from functools import cache, cached_property
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TRAITS = (
    "garbled",
    "zero_led",
    "escaped",
    "placeholder",
    "upper",
    "lower",
    "uncapitalised",
    "padded",
    "digits",
    "url",
    "email",
)
# In lower case. The first is the empty text.
PLACEHOLDERS = [
    "",
    "-",
    "--",
    "---",
    "?",
    "??",
    "???",
    ".",
    "...",
    "*",
    "***",
    "_",
    "\\n",
    "#n/a",
    "#value!",
    "#ref!",
    "#name?",
    "na",
    "n/a",
    "n.a.",
    "<na>",
    "nan",
    "nil",
    "none",
    "(none)",
    "null",
    "(null)",
    "<null>",
    "blank",
    "(blank)",
    "unknown",
    "(unknown)",
    "unk",
    "undefined",
    "unspecified",
    "not specified",
    "not available",
    "not set",
    "(not set)",
    "no data",
    "missing",
    "empty",
    "default",
    "placeholder",
    "tbd",
    "tba",
    "todo",
    "xxx",
    "xxxx",
    "redacted",
    "[redacted]",
    "error",
    "[object object]",
]
_LONGEST_PATTERN = 40
# How Windows-1252 and Latin-1 show the bytes that follow the first of a UTF-8 character.
_TAIL = r"[\x{80}-\x{BF}ŒœŠšŸŽžƒˆ˜–—‘’‚“”„†‡•…‰‹›€™]"  # noqa: RUF001
_GARBLED = "|".join(
    (
        rf"[Â-ÅÎ-Ñ\xD7-Ù]{_TAIL}|[à-ð]{_TAIL}{_TAIL}|â€",  # UTF-8 read as one of those
        r"√[\x{A0}-\x{FF}†•™≠∞≤≥]|‚Ä|├[\x{A0}-\x{2593}]|(?:[РС][\x{A0}-\x{BF}ЂЃѓєѕіїјљњћќџЅІЇЈЉЊЋЌЎЏ]){2}",  # noqa: RUF001
        r"\x{FFFD}|[\x00-\x08\x0E-\x1F\x{80}-\x{9F}]",  # bytes that could not be read, and control codes
        r"(?:^|\s)[^\s/=?]*(?:\?\?\?|\pL\?+\pL)[^\s/=]*(?:\s|$)",  # letters lost to ?, in a word that is no URL
    )
)
# HTML entities, backslash escapes, and a URL's or an email's escapes outside a URL.
_ESCAPED = r"&(?:[a-zA-Z]{2,8}|#x?[0-9a-fA-F]{2,5});|\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|^[^/?]*(?:%20|[%=][CDE][0-9A-F][%=][89AB][0-9A-F])"
_ASCII_SHAPES = bytes.maketrans(
    (ascii_uppercase + ascii_lowercase + digits).encode(), b"A" * 26 + b"a" * 26 + b"9" * 10
)


class Texts:
    """Some distinct texts."""

    def __init__(self, texts: pa.Array) -> None:
        self._texts = texts

    @cached_property
    def _encoded_shapes(self) -> tuple[list[str], Any]:
        encoded = _shapes(pc.utf8_slice_codeunits(self._texts, 0, _LONGEST_PATTERN)).dictionary_encode()
        found = encoded.dictionary.to_pylist()
        order = np.array(sorted(range(len(found)), key=found.__getitem__), int)
        return sorted(found), order.argsort()[encoded.indices.to_numpy()]

    @property
    def shapes(self) -> list[str]:
        """The distinct patterns in order, in which A stands for a capital, a for another letter and 9 for a digit."""
        return self._encoded_shapes[0]

    @property
    def shape_of(self) -> Any:
        """For each text, the position of its pattern in `shapes`."""
        return self._encoded_shapes[1]

    @cached_property
    def lengths(self) -> Any:
        return pc.utf8_length(self._texts).to_numpy()

    @cached_property
    def traits(self) -> Any:
        """A row for each text, which says of each of TRAITS whether the text has it."""
        texts, trimmed = self._texts, pc.utf8_trim_whitespace(self._texts)
        found = (
            _matching(texts, r"[^ -~]|\?", _GARBLED),
            pc.starts_with(texts, "0"),
            _matching(texts, r"[&\\%=]", _ESCAPED),
            pc.is_in(pc.utf8_lower(trimmed), _placeholders(texts.type)),
            pc.utf8_is_upper(texts),
            pc.utf8_is_lower(texts),
            pc.utf8_is_lower(pc.utf8_slice_codeunits(texts, 0, 1)),
            pc.not_equal(texts, trimmed),
            pc.utf8_is_digit(texts),
            pc.match_substring(texts, "://"),
            pc.match_substring(texts, "@"),
        )
        return np.column_stack([each.to_numpy(zero_copy_only=False) for each in found])


@cache
def _placeholders(kind: pa.DataType) -> pa.Array:
    return pa.array(PLACEHOLDERS, kind)


def _matching(texts: pa.Array, hint: str, pattern: str) -> pa.Array:
    """Match a pattern that takes milliseconds to compile, but only if some text has its `hint`."""
    found = pc.match_substring_regex(texts, hint)
    return pc.match_substring_regex(texts, pattern) if found.true_count else found


def _shapes(texts: pa.Array) -> pa.Array:
    validity, offsets, data = texts.buffers()
    if data is not None and (content := data.to_pybytes()).isascii():  # many times quicker
        buffers = [validity, offsets, pa.py_buffer(content.translate(_ASCII_SHAPES))]
        return pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
    for pattern, stands_for in ((r"\p{Lu}", "A"), (r"\p{Ll}|\p{Lo}", "a"), (r"\d", "9")):
        texts = pc.replace_substring_regex(texts, pattern, stands_for)
    return texts
