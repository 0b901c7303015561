"""The code that the published tables were built with, and keeping its text where an edit changed no meaning."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from headwater.lake.drafts import Published
from headwater.project.graph import Graph
from headwater.project.tables import Stage, Table
from headwater.state import partitions, releases


def code_finder(published: Published) -> Callable[[str], dict[str, str]]:
    """Return a function that gives the code which last built a table. It is empty if that is not on record."""
    lake, database = published.lake, published.lake.database

    @cache
    def keys_in(number: int) -> dict[str, str]:
        return {
            c.table: c.code for each in releases.numbered(database, [number]).values() for c in each.tables
        }

    @cache
    def code_of(name: str) -> dict[str, str]:
        built = partitions.code_by_day(database, published.release, name)
        days = sorted(day for day, code in built.items() if code == published.heads[name].code)
        keys = (keys_in(partition.release).get(name) for partition in published.partitions(name, days[-1:]))
        return next((lake.documents.get(dict, key) for key in keys if key), {})

    return code_of


def as_published(graph: Graph, tables: Sequence[Table], published: Published) -> list[Table] | None:
    """Return the tables, with the published text of any whose edit is only to comments or layout. None if none is.

    Fingerprints are digests of that text, so such an edit then changes none. Engines still run the present files.
    """
    edited = [
        table
        for table in tables
        if table.stage is not Stage.INGEST
        and (head := published.heads.get(table.name))
        and head.code != graph.code(table.name)
    ]
    if not edited:
        return None
    from headwater.project.same_code import says_the_same

    code_of = code_finder(published)
    kept = {
        table.name: replace(table, code=old)
        for table in edited
        if (old := code_of(table.name)) != table.code and says_the_same(old, table.code)
    }
    return [kept.get(table.name, table) for table in tables] if kept else None
