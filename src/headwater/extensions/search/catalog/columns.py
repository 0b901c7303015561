"""Gives a catalog entry's columns what lineage passes on: tags, and the descriptions of the columns they copy."""

from collections.abc import Mapping
from dataclasses import replace

from headwater.lineage.columns import Use
from headwater.lineage.graph import LineageGraph
from headwater.lineage.tags import Tags
from headwater.state.entries import Entry, EntryKind


def with_tags(entry: Entry, tags: Tags) -> Entry:
    brought = tags.of_columns(entry.name, [column.name for column in entry.columns])
    columns = (replace(c, tags=tuple(sorted({*c.tags, *brought.get(c.name, ())}))) for c in entry.columns)
    own = sorted({*entry.tags, *tags.of_table(entry.name)})
    return replace(entry, tags=tuple(own), columns=tuple(columns))


def with_copied_descriptions(entry: Entry, graph: LineageGraph, upstream: Mapping[str, Entry]) -> Entry:
    """Return the entry with copied columns described as their origins are.

    `upstream` has its inputs' entries by key.
    """
    described = {
        (table, column.name.lower()): column.description
        for table in entry.reads
        if (read := upstream.get(EntryKind.TABLE.key(table)))
        for column in read.columns
        if column.description
    }
    if not described or all(column.description for column in entry.columns):
        return entry
    made = graph.writers(entry.name)

    def copied(column: str) -> str:
        links = [link for way in made for link in way.lineage.columns.get(column, ()) if link.use.is_direct]
        # The branches of a union must agree.
        said = {
            described.get((k.table, k.column.lower()), "") if k.use is Use.IDENTITY else "" for k in links
        }
        return said.pop() if len(said) == 1 else ""

    columns = (replace(c, description=c.description or copied(c.name)) for c in entry.columns)
    return replace(entry, columns=tuple(columns))
