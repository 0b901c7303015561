"""Collects what a walk finds in each table, over all of its builds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import duckdb

from headwater.extensions.provenance.answers import ProvenanceStep
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase, among
from headwater.extensions.provenance.sql.needs import Names
from headwater.lake.drafts import Draft
from headwater.lineage.derivations import Derivation
from headwater.state.findings import SAMPLE_SIZE

_SEEN_AGAIN = ("view", "incremental", "snapshot")


@dataclass
class TableVisit:
    """What a walk has found in one table.

    `feeds` are the columns whose values flow into the result, and `needs` are those that affect it in any way.
    """

    table: str
    kind: str
    rows: int = 0
    feeds: set[str] = field(default_factory=set)
    needs: Names = frozenset()
    inputs: dict[str, None] = field(default_factory=dict)
    expressions: dict[str, None] = field(default_factory=dict)
    doubts: dict[str, None] = field(default_factory=dict)
    values: list[dict[str, Any]] = field(default_factory=list)
    _seen: str = ""

    def note(self, scratch: ScratchDatabase, relation: str, rows: str) -> None:
        """Count and sample some rows. A view or cumulative table may show a row to several builds; it counts once."""
        try:
            self._note(scratch, relation, rows)
        except duckdb.DataError:  # a view's column may fail on rows for which no reader computed it
            self.rows = max(self.rows, scratch.count(rows))

    def _note(self, scratch: ScratchDatabase, relation: str, rows: str) -> None:
        if self.kind in _SEEN_AGAIN:
            shown, key = (
                scratch.table(f"from {relation} where {among(rows)}"),
                f"hash(*columns(* exclude ({ROW})))",
            )
            keyed = scratch.table(
                f"select {ROW}, hash({key}, row_number() over (partition by {key})) as key from {shown}"
            )
            earlier = f"select key from {self._seen}" if self._seen else "select 0 as key where false"
            relation, rows = shown, scratch.table(f"select {ROW} from {keyed} where key not in ({earlier})")
            self._seen = scratch.table(f"select key from {keyed} union {earlier}", lasting=True)
        if wanted := SAMPLE_SIZE - len(self.values):
            first = scratch.table(f"from {rows} order by 1 limit {wanted}")
            found = scratch.connection.execute(
                f"select * exclude ({ROW}) from {relation} where {among(first)} order by {ROW}"
            )
            names = [column[0] for column in found.description]
            self.values += (dict(zip(names, row, strict=True)) for row in found.fetchall())
        self.rows += scratch.count(rows)

    def step(self) -> ProvenanceStep:
        names = list(self.values[0]) if self.values else sorted(self.feeds)
        return ProvenanceStep(
            self.table,
            self.kind,
            self.rows,
            tuple(self.inputs),
            tuple(name for name in names if name in self.feeds),
            tuple(self.expressions),
            tuple(self.values),
            "; ".join(self.doubts),
        )


class Trail(dict[str, TableVisit]):
    """The visits of one walk, by table. Looking up a table adds it."""

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._draft = draft

    def __missing__(self, table: str) -> TableVisit:
        head = self._draft.heads.get(table)
        return self.setdefault(table, TableVisit(table, head.materialization if head else "view"))


def feeding(derivation: Derivation, columns: Iterable[str]) -> list[tuple[str, str]]:
    """Return the table and name of each input column that these columns are computed from."""
    return [
        (link.table, link.column) for name in columns for link in derivation.lineage.columns.get(name, ())
    ]
