"""Chooses the schemas under which a run writes each table."""

import time
from collections.abc import Callable, Mapping

from headwater.lake.drafts import Draft
from headwater.lake.schemas import Encoding, Schema
from headwater.project.columns import header_key
from headwater.project.contracts import Source
from headwater.project.errors import StepError
from headwater.project.graph import Graph
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import Table, TableKind
from headwater.state.partitions import Partition


class SchemaEvolution:
    """The newest schema of each table in a run.

    Each schema evolves from the one before it, even across attempts, so all staged files agree on column ids.
    """

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        # By table and published schema: when the run made its newest schema, and that schema's key.
        self.made: dict[tuple[str, str], tuple[int, str]] = {}

    def latest(self, draft: Draft, table: str) -> tuple[int, str]:
        """Return when a table's newest schema was made, or 0 if before this run, and its key, or "" for a new table."""
        published = published_schema(draft, table)
        return self.made.get((table, published), (0, published))

    def record(self, draft: Draft, table: str, made: int, key: str) -> None:
        """Note a schema that was made at the time `made`, unless a newer one is known."""
        self.made[table, published_schema(draft, table)] = max(self.latest(draft, table), (made, key))

    def evolve(
        self,
        draft: Draft,
        owner: Table,
        table: str,
        code: str,
        encodings: Mapping[str, Encoding],
        columns: Mapping[str, str],
        collations: Mapping[str, str] = {},
    ) -> str:
        """Return the key of the schema under which to write `columns` to `table`, which is `owner` or its quarantine.

        The stored days of a daily table share one schema, so unchanged code may only add to it.
        """
        by_day = owner.kind is TableKind.DAILY and not owner.is_view
        made, key = self.latest(draft, table)
        old = draft.lake.schema(key) if key else Schema()
        same_code = by_day and bool(key) and (bool(made) or draft.base.heads[table].code == code)
        new = old.evolve(
            columns,
            keep_wider=by_day,
            keep_missing=same_code,
            renames=self._renames(table, old),
            encodings=encodings,
        ).collated(collations)
        retyped = [name for name in new.retyped_since(old) if name not in new.reencoded_since(old)]
        if by_day and made and retyped:
            raise StepError(
                f"{retyped[0]} is {columns[retyped[0]]} here, but has another type on other days; cast it"
            )
        key = draft.lake.documents.keep(new)
        self.record(draft, table, max(time.time_ns(), made + 1), key)
        return key

    def days_to_fill(self, draft: Draft, graph: Graph, table: Table) -> list[Partition]:
        """Return the partitions to rebuild because they lack a column, or an encoding, that the new ones have."""
        return [*self._published_to_fill(draft, graph, table), *self._staged_to_reencode(draft, table)]

    def _staged_to_reencode(self, draft: Draft, table: Table) -> list[Partition]:
        """Return this run's partitions that were written before a later one needed another encoding."""
        if table.kind is not TableKind.DAILY or not (staged := draft.staged.get(table.name)):
            return []
        newest = draft.lake.schema(draft.heads[table.name].schema)
        return [
            partition
            for partition in staged.values()
            if newest.reencoded_since(draft.lake.schema(partition.schema))
        ]

    def _published_to_fill(self, draft: Draft, graph: Graph, table: Table) -> list[Partition]:
        name, lake = table.name, draft.lake
        staged, published = draft.staged.get(name), published_schema(draft, name)
        is_record = records_its_past(table) or not graph.roots(name)
        if not (staged and published) or table.is_view or table.kind is TableKind.WHOLE or is_record:
            return []
        newest = draft.heads[name].schema if table.kind is TableKind.DAILY else staged[max(staged)].schema

        def lacks(key: str) -> bool:
            if table.kind is TableKind.DAILY:
                had = {field.id for field in lake.schema(key).fields}
                return any(field.id not in had for field in lake.schema(newest).fields)
            return not lake.schema(newest).types.items() <= lake.schema(key).types.items()

        if not (lacks(published) or self._was_left_unfilled(draft, graph, table, lacks)):
            return []
        partitions = draft.partitions(name, [day for day in draft.days(name) if day not in staged])
        lacking = set(filter(lacks, {partition.schema for partition in partitions}))
        return [partition for partition in partitions if partition.schema in lacking]

    def _was_left_unfilled(
        self, draft: Draft, graph: Graph, table: Table, lacks: Callable[[str], bool]
    ) -> bool:
        """Return whether a total rests on this daily table, and its first day, built by older code, lacks a column."""
        readers = (reader for reader in graph.descendants(table.name) if not reader.is_view)
        if table.kind is not TableKind.DAILY or all(reader.kind is TableKind.DAILY for reader in readers):
            return False
        (first,) = draft.partitions(table.name, draft.list_untracked(table.name)[:1])
        return first.code != graph.code(table.name) and lacks(first.schema)

    def hides(self, draft: Draft, partition: Partition) -> bool:
        """Return whether the table's schema hides values that a partition has.

        It does for a column that has since changed its type, or been dropped and added again.
        """
        return bool(
            draft.lake.schema(draft.heads[partition.table].schema).retyped_since(
                draft.lake.schema(partition.schema)
            )
        )

    def _renames(self, table: str, old: Schema) -> dict[str, str]:
        """Return the new name of each stored column that a source's contract now lists as an alias."""
        columns = self._sources[table].contract.columns if table in self._sources else {}
        known = set(old.names)
        aliases = {header_key(a): name for name, c in columns.items() if name not in known for a in c.aliases}
        return {name: aliases[header_key(name)] for name in old.names if header_key(name) in aliases}


def records_its_past(table: Table) -> bool:
    """Return whether a table's versions record what was known at the time, so that new code leaves them alone."""
    return bool(table.dated_by) or table.materialization == "snapshot" or _forbids_full_refresh(table)


def _forbids_full_refresh(table: Table) -> bool:
    is_incremental = table.materialization == "incremental" and table.kind is TableKind.CUMULATIVE
    return is_incremental and table.dbt.full_refresh is False


def refuse_schema_change(draft: Draft, table: Table, columns: Mapping[str, str]) -> None:
    """Raise StepError if a daily model's columns are not the published ones, as `on_schema_change='fail'` asks."""
    if not (published := published_schema(draft, table.name)):
        return
    old = draft.lake.schema(published)
    differing = old.evolve(columns, keep_wider=True).types.items() ^ old.types.items()
    if changed := sorted({name for name, _ in differing}.difference(ID_COLUMNS)):
        raise StepError(
            f"{table.file}: on_schema_change is 'fail', and these columns are new, gone or of another type: "
            f"{', '.join(changed)}. To accept the change, run with --force",
            structural=True,
        )


def published_schema(draft: Draft, table: str) -> str:
    """Return the key of a table's published schema, or "" if it is new or is being fully refreshed."""
    head = draft.base.heads.get(table)
    return head.schema if head and table not in draft.full_refresh else ""
