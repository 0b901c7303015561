"""Finds the rows or records that a provenance question starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

import duckdb

from headwater.extensions.provenance.answers import Drop
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase, among
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.places import with_place
from headwater.lake.pruning import needed_days
from headwater.lake.read_only import one_query
from headwater.project.errors import UsageError, not_published
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import REASON, TableKind, quarantine_name
from headwater.state import deliveries, outcomes
from headwater.state.deliveries import Delivery
from headwater.state.partitions import Partition, TableHead


class NoRows(UsageError):
    """No row or record matches the question's condition."""


@dataclass(frozen=True)
class StartingRows:
    """The rows from which a forward walk starts, and the matching records that a gate kept from being published."""

    rows: str | None  # the set of matching published rows
    ids: str | None  # for a source, a table of the row ids of all matching records
    dropped: tuple[Drop, ...] = ()


def days_asked(scratch: ScratchDatabase, draft: Draft, table: str, where: str) -> dict[str, list[Partition]]:
    """Return the partitions of a stored daily table in which the condition can hold. This only saves time."""
    head = draft.heads[table]
    if head.kind is not TableKind.DAILY or head.view_sql is not None:
        return {}
    spans = needed_days(scratch.connection, _query(scratch, duck.quote_table(table), where), {table: 1})
    return {name: draft.read(name, span) for name, span in spans.items()}


def chosen_rows(scratch: ScratchDatabase, relation: str, table: str, where: str) -> str:
    """Return the set of rows that match `where`. Raises NoRows if there are none."""
    if rows := _matching(scratch, relation, table, where):
        return rows
    raise NoRows(f"No row of {table} has {where}.")


def start_from(scratch: ScratchDatabase, draft: Draft, table: str, where: str) -> StartingRows:
    """Return the rows to follow forward.

    For a source, earlier versions, quarantine and held days are searched too.
    """
    held = [outcome for outcome in outcomes.unsettled(scratch.lake.database) if outcome.staged]
    head = draft.heads.get(table) or next((h for day in held for h in day.heads if h.name == table), None)
    if head is None:
        raise not_published(table, draft.heads)
    if head.view_sql is not None or head.materialization == "quarantine":
        raise UsageError(f"Start from a source or another stored table, which {table} is not.")
    if head.materialization != "source":
        relation = f"({scratch.stored(draft.read(table), scratch.lake.schema(head.schema))})"
        return StartingRows(chosen_rows(scratch, relation, table, where), None)

    search, set_aside, dropped = _Search(scratch, head, where), quarantine_name(table), list[Drop]()
    rows, _ = search.within(draft.partitions(table, draft.days(table)))
    if new := search.within(draft.partitions(set_aside, draft.days(set_aside)))[1]:
        reasons = scratch.connection.execute(
            f"select {REASON}, count(*) from {new} group by 1 order by 1"
        ).fetchall()
        dropped += (
            Drop(table, f"its gate, which moved it to {set_aside}: {why}", number) for why, number in reasons
        )
    for outcome in held:
        errors = "; ".join(str(finding) for finding in outcome.findings if finding.holds)
        for name in (table, set_aside):
            if new := search.within([partition for partition in outcome.staged if partition.table == name])[
                1
            ]:
                dropped.append(
                    Drop(table, f"the gate that holds {outcome.day}: {errors}", scratch.count(new))
                )
    if not search.ids:
        raise NoRows(f"No record of {table} has {where}, whether published, quarantined or held.")
    return StartingRows(rows, search.ids, tuple(dropped))


class _Search:
    """A search for a source's records, which collects their ids over several sets of partitions."""

    def __init__(self, scratch: ScratchDatabase, head: TableHead, where: str) -> None:
        self._scratch, self._head, self._where = scratch, head, where
        self.ids: str | None = None
        self._files: dict[int, Delivery] = {}

    def within(self, partitions: Sequence[Partition]) -> tuple[str | None, str | None]:
        """Return the set of matching rows, and a table of those whose records were not found before."""
        scratch, head = self._scratch, self._head
        if not any(partition.files for partition in partitions):
            return None, None
        if partitions[0].table != head.name:  # quarantined rows already name their file and record
            relation = f"({scratch.stored(partitions, scratch.lake.schema(partitions[-1].schema))})"
        else:
            self._files |= deliveries.lookup(
                scratch.lake.database, {n for partition in partitions for n in partition.deliveries}
            )
            relation = (
                f"({with_place(scratch.stored(partitions, scratch.lake.schema(head.schema)), self._files)})"
            )
        if not (rows := _matching(scratch, relation, head.name, self._where)):
            return None, None
        known = f"and {ROW_ID} not in (from {self.ids})" if self.ids else ""
        new = scratch.table(f"from {relation} where {among(rows)} {known}")
        self.ids = scratch.table(
            f"select {ROW_ID} from {new}" + f" union from {self.ids}" * bool(self.ids), lasting=True
        )
        return rows, new if scratch.count(new) else None


def _matching(scratch: ScratchDatabase, relation: str, table: str, where: str) -> str | None:
    try:
        return scratch.rows(
            [_query(scratch, f"{relation} as {duck.quote(table.partition('.')[2])}", where)], lasting=True
        )
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.PermissionException) as error:
        reason = str(error).split("\n\nLINE")[0]
        raise UsageError(f"--where does not work on {table}: {reason}") from None


def _query(scratch: ScratchDatabase, relation: str, where: str) -> str:
    try:
        condition = str(duckdb.SQLExpression(where))
    except duckdb.Error as error:
        raise UsageError(f"--where must be one condition in SQL: {str(error).splitlines()[0]}") from None
    return one_query(scratch.connection, f"select {ROW} from {relation} where {condition}")
