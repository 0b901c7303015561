"""Matches a SQL model's stored rows with those that its SQL gives again. That also proves the rewriting right."""

from collections.abc import Iterator, Mapping

from headwater.lake import duck
from headwater.lake.schemas import Encoding, stored_type
from headwater.lineage.tracing.values import Untraceable
from headwater.project.tables import DAY, Grain, quarantine_name
from headwater.provenance.builds import Build
from headwater.provenance.desk import ROW, Desk
from headwater.provenance.nodes import Link, Node, Sieve, value_key
from headwater.provenance.program import Program
from headwater.provenance.sql.needs import Names
from headwater.provenance.sql.unsteady import picks_rows_by_chance, unsteady_names

_SNAPSHOT_ID = "dbt_scd_id"
_TWINS = "some of its rows are equal in every column, and cannot be told apart"
_UNPINNED = "the versions that it was built from have expired, so later ones, of the same files, were read"


def model_node(program: Program, build: Build, stored: str, needs: Names) -> Node:
    desk, table = program.desk, build.table
    top = program.statement(table, build.sql or "", needs)
    types, given = (
        desk.lake.schema(build.parts[0].schema).types,
        duck.columns_of(desk.connection, top.visible),
    )
    lowered = {name.lower() for name in given}
    columns = {name: kind for name, kind in types.items() if name.lower() in lowered}
    links, fresh, is_fresh = [], stored, "true"
    if build.made.grain is Grain.CUMULATIVE and build.inputs.get(table):
        before = program.table(table, needs)
        known = duck.columns_of(desk.connection, before.visible)
        key = _key(
            {
                n: k
                for n, k in types.items()
                if n in known and (n == _SNAPSHOT_ID or _SNAPSHOT_ID not in types)
            }
        )
        links.append(Link(before, key, key))
        # A row is put down to the build that first wrote it.
        is_fresh = f"{key} in ((select {key} from {stored}) except all (select {key} from {before.relation}))"
        fresh = desk.table(f"from {stored} where {is_fresh}")
    doubts = [] if build.is_pinned else [_UNPINNED]
    statements = list(program.statements.values())
    if picks_rows_by_chance(statements):
        raise Untraceable("the clock, or chance, decides which rows it has")
    if _lacks(desk, fresh, top, columns):
        unsteady = unsteady_names(statements)
        others = [name for name in columns if name.lower() in unsteady]
        columns = {name: kind for name, kind in columns.items() if name not in others}
        if not others or not columns.keys() - {DAY} or _lacks(desk, fresh, top, columns):
            raise Untraceable("its SQL gives other rows when it is run again")
        doubts.append(f"{', '.join(others)} came out differently when its SQL was run again")
    key = _key(columns)
    own = Link(top, key if fresh == stored else f"if({is_fresh}, {key}, null)", key, "; ".join(doubts))
    sieves = []
    if build.made.grain is Grain.DAILY:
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


class _Written(Node):
    def back(self, desk: Desk, rows: str) -> Iterator[tuple[Node, str, str]]:
        own = desk.count(rows)
        for source, query, doubt in super().back(desk, rows):
            found = desk.table(query)
            yield source, f"from {found}", doubt or (_TWINS if desk.count(found) > own else "")


def _key(columns: Mapping[str, str]) -> str:
    """Sums of floats differ in their last digits with the order of their terms."""
    values = (
        (f"try_cast({duck.quote(name)} as {stored_type(kind, Encoding.TEXT)})", kind)
        for name, kind in columns.items()
    )
    return value_key(
        f"printf('%.9g', {value} + 0)" if kind in ("FLOAT", "DOUBLE") else value for value, kind in values
    )


def _lacks(desk: Desk, stored: str, top: Node, columns: Mapping[str, str]) -> bool:
    key = _key(columns)
    return bool(desk.count(f"(from {stored} where {key} not in (select {key} from {top.relation}) limit 1)"))
