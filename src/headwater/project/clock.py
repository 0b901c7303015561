"""Finds which models, jobs and tests read the clock, and decides which clock they are shown.

It goes by their text. A false alarm costs a rebuild but a miss leaves stale rows, so any likely reading counts.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from headwater.project.graph import Graph
from headwater.project.tables import Stage, Table, TableKind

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
    """Return whether any of a table's code, given as text by file or macro, reads the clock.

    An on-run-start hook counts only if it defines something for models to use.
    """
    return any(
        _has_reading(text)
        for name, text in code.items()
        if "-on-run-start-" not in name or _DEFINES.search(text)
    )


def sees_clock(graph: Graph, table: Table) -> bool:
    """Return whether building a table reads the clock, in its own code or in a view that it reads."""
    return table.reads_clock or any(graph[view].reads_clock for view in graph.views_behind(table))


def depends_on_clock(graph: Graph, table: Table) -> bool:
    """Return whether a table, or anything upstream of it, reads the clock."""
    return table.reads_clock or any(graph[name].reads_clock for name in graph.ancestors[table.name])


def stands_for_its_day(graph: Graph, table: Table) -> bool:
    """Return whether each build of a dbt model is for one day, so that a late build is shown that day's clock.

    A dated table that reads only snapshots is not, since its version may be current long after its date.
    """
    if table.stage is not Stage.DBT or table.is_view or table.has_own_schedule:
        return False
    if table.kind is TableKind.DATED:
        return any(root.has_rows_by_day for root in graph.roots(table.name))
    return table.kind is not TableKind.WHOLE


def advances_with_clock(graph: Graph, table: Table) -> bool:
    """Return whether a table needs a version for each day that is run, though no daily source gives it one.

    That is so of a cumulative table that depends on the clock, and of the versioned tables that read one.
    """
    if table.kind not in (TableKind.CUMULATIVE, TableKind.DATED) or table.dated_by:
        return False
    return not any(root.has_rows_by_day for root in graph.roots(table.name)) and any(
        graph[name].kind is TableKind.CUMULATIVE and depends_on_clock(graph, graph[name])
        for name in (table.name, *graph.ancestors[table.name])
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
            return bool(mark == ")")
        depth += (mark == "(") - (mark == ")")
    return False
