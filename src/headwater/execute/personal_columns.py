"""Follows the `pii` tag through column lineage, so that profiles, findings and column names show no personal value."""

from collections.abc import Collection, Mapping
from datetime import date
from functools import cached_property

from headwater.lake.drafts import Draft
from headwater.lineage.columns import ColumnLineage, Use
from headwater.plan.tasks import parents_of
from headwater.project.errors import StepError
from headwater.project.graph import Graph
from headwater.project.intervals import Interval
from headwater.project.policies import has_tag
from headwater.project.tables import PII, Table
from headwater.state.partitions import Partition


class PersonalColumns:
    """Finds the columns of a new build that are tagged `pii`, or are made from one that is."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @cached_property
    def _tagged(self) -> dict[str, set[str]]:
        return {
            table.name: tagged
            for table in self._graph.tables.values()
            if (tagged := {name.lower() for name, note in table.notes.items() if has_tag(note.tags, PII)})
        }

    def of(
        self, draft: Draft, table: Table, partitions: Mapping[date, Partition], lineage: ColumnLineage
    ) -> tuple[str, ...]:
        """Return the names of the personal columns of new partitions.

        Where lineage is opaque, only columns of the personal input's type count. Otherwise one tagged input would
        turn off the learned checks on every column.
        """
        if not self._tagged or not partitions:
            return ()
        tagged, read = self._personal_inputs(draft, table, partitions)

        def is_personal(name: str, kind: str) -> bool:
            if has_tag(table.notes[name].drop_tags if name in table.notes else (), PII):
                return False
            links = (link for link in lineage.columns.get(name, ()) if (link.table, link.column) in read)
            return name.lower() in tagged or any(
                read[link.table, link.column] == kind if link.use is Use.OPAQUE else link.use.is_direct
                for link in links
            )

        columns = draft.lake.schema(next(iter(partitions.values())).schema).types
        return tuple(name for name, kind in columns.items() if is_personal(name, kind))

    def refuse_pivot(
        self, draft: Draft, table: Table, days: Collection[date], lineage: ColumnLineage
    ) -> None:
        """Refuse a pivot on a personal column. Its values would become columns' names, which no mask covers."""
        code = "".join(table.code.values()).lower()
        if not self._tagged or "pivot" not in code:
            return
        _, read = self._personal_inputs(draft, table, days)
        for name, links in lineage.columns.items():
            for link in links if name.lower() not in code else ():
                if link.use is Use.CONDITIONAL and (link.table, link.column) in read:
                    raise StepError(
                        f"{table.file}: it pivots on {link.table}.{link.column}, which is tagged pii, so its "
                        "values would show as columns' names. List the values, or pivot on another column",
                        structural=True,
                    )

    def _personal_inputs(
        self, draft: Draft, table: Table, days: Collection[date]
    ) -> tuple[set[str], dict[tuple[str, str], str]]:
        """Return the names that are tagged pii in or above a table, and its inputs' personal columns with their types."""
        behind = (table.name, *self._graph.ancestors[table.name])
        tagged = {column for name in behind for column in self._tagged.get(name, ())}
        read: dict[tuple[str, str], str] = {}
        for name in parents_of(table):
            seen = draft.read(name, Interval.spanning(days))
            marked = tagged.union(column.lower() for partition in seen for column in partition.private)
            read |= {
                (name, c): kind for c, kind in draft.schema(name, seen).types.items() if c.lower() in marked
            }
        return tagged, read
