"""Tells from its text whether a model, a job or a test reads the clock.

A mistake one way costs a rebuild and the other way leaves stale rows, so whatever looks like a reading counts.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

_READING = re.compile(
    r"""
    \b(current_(date|time|timestamp\w*|localtime\w*)|localtime(stamp)?|run_started_at|snapshot_get_time)\b
    | \b(now|utcnow|today|curdate|ago|(get_current|transaction)_time(stamp)?)\s*\(
    | \b(datetime|date|timestamp)\.(now|utcnow|today)\b
    | \b(unix_timestamp|time|time_ns|gmtime)\(\s*\)
    | \b(timestamp|to_datetime|datetime64)\(\s*['"](now|today)['"]
    """,
    re.IGNORECASE | re.VERBOSE,
)
_COMMENT = re.compile(r"\{#.*?#\}|^[ \t]*/\*.*?\*/|^[ \t]*(--|#)[^\n{]*", re.DOTALL | re.MULTILINE)
_AGE = re.compile(r"\bage\s*\(", re.IGNORECASE)
_DEFINES = re.compile(r"\b(macro|function|view|variable)\b", re.IGNORECASE)


def reads_clock(code: Mapping[str, str]) -> bool:
    """`code` is text by file or macro. An on-run-start hook counts only if it defines something for models to use."""
    return any(
        _has_reading(text)
        for name, text in code.items()
        if "-on-run-start-" not in name or _DEFINES.search(text)
    )


@lru_cache(4096)
def _has_reading(text: str) -> bool:
    text = _COMMENT.sub("", text)
    # With one argument, age() counts from today.
    return bool(_READING.search(text)) or any(_has_one_argument(text[c.end() :]) for c in _AGE.finditer(text))


def _has_one_argument(after_bracket: str) -> bool:
    depth = 0
    for mark in re.findall(r"[(),]", after_bracket):
        if depth == 0 and mark != "(":
            return mark == ")"
        depth += (mark == "(") - (mark == ")")
    return False
