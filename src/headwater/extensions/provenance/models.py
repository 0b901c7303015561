"""Links a SQL model's stored rows to the rows that its SQL gives when run again.

A full match also shows that the rewritten SQL is equivalent to the original.
"""

from collections.abc import Iterator, Mapping

from headwater.extensions.provenance.builds import TableBuild
from headwater.extensions.provenance.nodes import QueryNode, RowFilter, RowLink, value_key
from headwater.extensions.provenance.program import Program
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase
from headwater.extensions.provenance.sql.needs import Names
from headwater.extensions.provenance.sql.nondeterminism import nondeterministic_columns, picks_rows_by_chance
from headwater.lake import duck
from headwater.lake.schemas import Encoding, stored_type
from headwater.lineage.tracing.values import Untraceable
from headwater.project.tables import DAY, TableKind, quarantine_name

_SNAPSHOT_ID = "dbt_scd_id"
_DUPLICATES = "some of its rows are equal in every column, and cannot be told apart"
_UNPINNED = "the versions that it was built from have expired, so later ones, of the same files, were read"


def model_node(program: Program, build: TableBuild, stored: str, needs: Names) -> QueryNode:
    """Return the node for a SQL model's stored rows. Raises Untraceable if its SQL does not reproduce them."""
    scratch, table = program.scratch, build.table
    top = program.statement(table, build.sql or "", needs)
    types, given = (
        scratch.lake.schema(build.partitions[0].schema).types,
        duck.columns_of(scratch.connection, top.visible),
    )
    lowered = {name.lower() for name in given}
    columns = {name: kind for name, kind in types.items() if name.lower() in lowered}
    links, fresh, is_fresh = [], stored, "true"
    if build.derivation.kind is TableKind.CUMULATIVE and build.inputs.get(table):
        before = program.table(table, needs)
        known = duck.columns_of(scratch.connection, before.visible)
        key = _key(
            {
                n: k
                for n, k in types.items()
                if n in known and (n == _SNAPSHOT_ID or _SNAPSHOT_ID not in types)
            }
        )
        links.append(RowLink(before, key, key))
        # A row is attributed to the build that first wrote it.
        is_fresh = f"{key} in ((select {key} from {stored}) except all (select {key} from {before.relation}))"
        fresh = scratch.table(f"from {stored} where {is_fresh}")
    doubts = [] if build.is_pinned else [_UNPINNED]
    statements = list(program.statements.values())
    if picks_rows_by_chance(statements):
        raise Untraceable("the clock, or chance, decides which rows it has")
    if _lacks(scratch, fresh, top, columns):
        varying = nondeterministic_columns(statements)
        others = [name for name in columns if name.lower() in varying]
        columns = {name: kind for name, kind in columns.items() if name not in others}
        if not others or not columns.keys() - {DAY} or _lacks(scratch, fresh, top, columns):
            raise Untraceable("its SQL gives other rows when it is run again")
        doubts.append(f"{', '.join(others)} came out differently when its SQL was run again")
    key = _key(columns)
    own = RowLink(top, key if fresh == stored else f"if({is_fresh}, {key}, null)", key, "; ".join(doubts))
    row_filters = []
    if build.derivation.kind is TableKind.DAILY:
        days = duck.day_list(partition.day for partition in build.partitions)
        row_filters.append(RowFilter("", f"select {ROW} from {top.relation} where {DAY} in {days}"))
    if set_aside := build.quarantined():
        passed = f"select {ROW} from {top.relation} where {key} not in (select {key} from ({set_aside}))"
        row_filters.append(RowFilter(f"its gate, which moved it to {quarantine_name(table)}", passed))
    return _Written(
        stored,
        table,
        [own, *links],
        row_filters={top: row_filters},
        otherwise="a row that it already had, or a later one",
    )


class _Written(QueryNode):
    """A model's stored rows. They are matched by value, so duplicates add a doubt."""

    def back(self, scratch: ScratchDatabase, rows: str) -> Iterator[tuple[QueryNode, str, str]]:
        own = scratch.count(rows)
        for source, query, doubt in super().back(scratch, rows):
            found = scratch.table(query)
            yield source, f"from {found}", doubt or (_DUPLICATES if scratch.count(found) > own else "")


def _key(columns: Mapping[str, str]) -> str:
    """Return SQL that hashes a row. Floats are rounded, since their sums vary with the order of the terms."""
    values = (
        (f"try_cast({duck.quote(name)} as {stored_type(kind, Encoding.TEXT)})", kind)
        for name, kind in columns.items()
    )
    return value_key(
        f"printf('%.9g', {value} + 0)" if kind in ("FLOAT", "DOUBLE") else value for value, kind in values
    )


def _lacks(scratch: ScratchDatabase, stored: str, top: QueryNode, columns: Mapping[str, str]) -> bool:
    """Return whether any stored row is missing from the recomputed ones, comparing only `columns`."""
    key = _key(columns)
    return bool(
        scratch.count(f"(from {stored} where {key} not in (select {key} from {top.relation}) limit 1)")
    )
