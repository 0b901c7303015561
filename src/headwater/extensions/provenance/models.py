"""Matches a SQL model's stored rows with those that its SQL gives again. That also proves the rewriting right."""

from collections.abc import Iterator, Mapping

from headwater.extensions.provenance.builds import TableBuild
from headwater.extensions.provenance.nodes import QueryNode, RowLink, Sieve, value_key
from headwater.extensions.provenance.program import Program
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase
from headwater.extensions.provenance.sql.needs import Names
from headwater.extensions.provenance.sql.unsteady import picks_rows_by_chance, unsteady_names
from headwater.lake import duck
from headwater.lake.schemas import Encoding, stored_type
from headwater.lineage.tracing.values import Untraceable
from headwater.project.tables import DAY, TableKind, quarantine_name

_SNAPSHOT_ID = "dbt_scd_id"
_TWINS = "some of its rows are equal in every column, and cannot be told apart"
_UNPINNED = "the versions that it was built from have expired, so later ones, of the same files, were read"


def model_node(program: Program, build: TableBuild, stored: str, needs: Names) -> QueryNode:
    scratch, table = program.scratch, build.table
    top = program.statement(table, build.sql or "", needs)
    types, given = (
        scratch.lake.schema(build.parts[0].schema).types,
        duck.columns_of(scratch.connection, top.visible),
    )
    lowered = {name.lower() for name in given}
    columns = {name: kind for name, kind in types.items() if name.lower() in lowered}
    links, fresh, is_fresh = [], stored, "true"
    if build.made.kind is TableKind.CUMULATIVE and build.inputs.get(table):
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
        # A row is put down to the build that first wrote it.
        is_fresh = f"{key} in ((select {key} from {stored}) except all (select {key} from {before.relation}))"
        fresh = scratch.table(f"from {stored} where {is_fresh}")
    doubts = [] if build.is_pinned else [_UNPINNED]
    statements = list(program.statements.values())
    if picks_rows_by_chance(statements):
        raise Untraceable("the clock, or chance, decides which rows it has")
    if _lacks(scratch, fresh, top, columns):
        unsteady = unsteady_names(statements)
        others = [name for name in columns if name.lower() in unsteady]
        columns = {name: kind for name, kind in columns.items() if name not in others}
        if not others or not columns.keys() - {DAY} or _lacks(scratch, fresh, top, columns):
            raise Untraceable("its SQL gives other rows when it is run again")
        doubts.append(f"{', '.join(others)} came out differently when its SQL was run again")
    key = _key(columns)
    own = RowLink(top, key if fresh == stored else f"if({is_fresh}, {key}, null)", key, "; ".join(doubts))
    sieves = []
    if build.made.kind is TableKind.DAILY:
        days = duck.day_list(part.day for part in build.parts)
        sieves.append(Sieve("", f"select {ROW} from {top.relation} where {DAY} in {days}"))
    if set_aside := build.quarantined():
        passed = f"select {ROW} from {top.relation} where {key} not in (select {key} from ({set_aside}))"
        sieves.append(Sieve(f"its gate, which moved it to {quarantine_name(table)}", passed))
    return _Written(
        stored,
        table,
        [own, *links],
        sieves={top: sieves},
        otherwise="a row that it already had, or a later one",
    )


class _Written(QueryNode):
    def back(self, scratch: ScratchDatabase, rows: str) -> Iterator[tuple[QueryNode, str, str]]:
        own = scratch.count(rows)
        for source, query, doubt in super().back(scratch, rows):
            found = scratch.table(query)
            yield source, f"from {found}", doubt or (_TWINS if scratch.count(found) > own else "")


def _key(columns: Mapping[str, str]) -> str:
    """Sums of floats differ in their last digits with the order of their terms."""
    values = (
        (f"try_cast({duck.quote(name)} as {stored_type(kind, Encoding.TEXT)})", kind)
        for name, kind in columns.items()
    )
    return value_key(
        f"printf('%.9g', {value} + 0)" if kind in ("FLOAT", "DOUBLE") else value for value, kind in values
    )


def _lacks(scratch: ScratchDatabase, stored: str, top: QueryNode, columns: Mapping[str, str]) -> bool:
    key = _key(columns)
    return bool(
        scratch.count(f"(from {stored} where {key} not in (select {key} from {top.relation}) limit 1)")
    )
