"""Rewrites a Python regular expression for DuckDB's RE2, so that it finds a match in exactly the same texts.

The two disagree on `\\d`, `\\s`, `\\w`, `$`, case folding and much syntax. So each part that matches one
character is replaced by the list of characters that Python's `re` matches with it.
"""

import re
import sys
from functools import cache

import numpy as np

_FLAGS = re.compile(r"\(\?[ais]+\)")
_TOKEN = re.compile(
    r"""(?P<character>\[\^?+\]?+(?:\\.|[^\]\\])*\]|\\[dDsSwWafnrtv]|\\x\w\w|\\u\w{4}|\\\W|[^\\\[()|^$*+?{])
      | (?P<open>\((?:\?:|\?P<\w+>|(?!\?)))
      | (?P<repeat>(?:[*+?]|\{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\})\??+(?!\+))
      | (?P<start>\^|\\A) | (?P<end>\\Z) | (?P<dollar>\$) | (?P<close>\)) | (?P<bar>\|)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN = re.compile(r"[A-Za-z0-9 _,:@/-]|\[(?:[A-Za-z0-9]-[A-Za-z0-9]|[A-Za-z0-9 _.])+\]")
_SPELLINGS = {"open": "(?:", "start": r"\A", "end": r"\z"}


def for_duckdb(pattern: str) -> str | None:
    """Return the RE2 pattern, or None for one with look-arounds, back-references, `\\b` and the like."""
    flags = found[0] if (found := _FLAGS.match(pattern)) else ""
    at, depth, parts = len(flags), 0, []
    while at < len(pattern):
        if not (token := _TOKEN.match(pattern, at)):
            return None
        at, kind = token.end(), str(token.lastgroup)
        depth += (kind == "open") - (kind == "close")
        if kind == "character":
            parts.append(_character_class(token[0], flags))
        elif kind != "dollar":
            parts.append(_SPELLINGS.get(kind, token[0]))
        elif depth == 0 and pattern[at : at + 1] in ("", "|"):
            # Python's $ also matches before a final newline. Taking that newline is safe only at the end.
            parts.append(r"\n?\z")
        else:
            return None
    return "".join(parts) or "(?:)"


@cache
def _character_class(part: str, flags: str) -> str:
    if not flags and _PLAIN.fullmatch(part):
        return part
    runs = re.finditer(f"{flags}{part}+", _every_character())
    ranges = "".join(rf"\x{{{run.start():x}}}-\x{{{run.end() - 1:x}}}" for run in runs)
    return f"[{ranges}]" if ranges else r"[^\x00-\x{10ffff}]"


@cache
def _every_character() -> str:
    return np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
