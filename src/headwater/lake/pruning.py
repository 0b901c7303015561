"""The days that a query can need of each table, so that the others' files are not even listed.

It only saves time: DuckDB still applies the filter, and whatever is not understood here is left to it.
"""

from collections import defaultdict
from collections.abc import Mapping

from headwater._compat.duckdb import date_filters
from headwater.lake.duck import Connection
from headwater.project.days import OPEN_END, OPEN_START
from headwater.project.intervals import ALWAYS, Interval
from headwater.project.tables import DAY


def needed_days(connection: Connection, sql: str, mentioned: Mapping[str, int]) -> dict[str, Interval]:
    """Return, by table, the interval that the query's filters allow.

    `mentioned` says how often the query names each table. A table is left out unless every mention has a filter.
    """
    spans = defaultdict(list)
    for each in date_filters(connection, sql, DAY):
        spans[each.table].append((each.first or OPEN_START, each.last or OPEN_END))
    covering = {
        name: Interval.between(min(first for first, _ in found), max(last for _, last in found))
        for name, found in spans.items()
        if len(found) == mentioned.get(name)
    }
    return {name: span for name, span in covering.items() if span != ALWAYS}
