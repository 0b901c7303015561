"""The start and end of a trace: scans of a step's input tables, and the lineage that results."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from duckdb.sqltypes import DuckDBPyType

from headwater.lake.schemas import nested, parse_type
from headwater.lineage.columns import ColumnLineage, Use
from headwater.lineage.tracing import days
from headwater.lineage.tracing.reach import OPAQUE
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn
from headwater.lineage.tracing.values import TracedValue, constant, derive, merge
from headwater.project.code import digest


class Inputs:
    """The input tables of one traced step. It records which of them were scanned."""

    def __init__(self, schemas: Mapping[str, Mapping[str, str]], daily: Collection[str] = ()) -> None:
        """`schemas` has DuckDB's type for each column of each table. Days are followed from those in `daily`."""
        self.schemas, self._daily = schemas, daily
        self.everything = self.opaque(list(schemas))
        self._unread = set(schemas)

    def scan(self, table: str) -> Relation:
        self._unread.discard(table)
        columns = [
            TracedColumn(name, _source(table, name, kind)) for name, kind in self.schemas[table].items()
        ]
        relation = Relation(columns, constant("scan", table), (table,))
        return days.scanned(relation, table) if table in self._daily else relation

    def opaque(self, tables: Sequence[str]) -> TracedValue:
        """Return a value that depends on every column of these tables in an unknown way."""
        sources = frozenset((table, name) for table in tables for name in self.schemas[table])
        return TracedValue({Use.OPAQUE: sources}, None, reach=OPAQUE)

    def match(self, relation: Relation, outputs: Sequence[str]) -> dict[str, TracedValue]:
        """Return the traced value of each output column. Those that the engine named are matched by position."""
        names = {name.lower() for name in outputs}
        spare = [
            c for c in relation.visible if c.naming is NameCertainty.SEVERAL or c.name.lower() not in names
        ]
        unmatched = [name for name in outputs if not relation.named(name)]
        placed = {}
        if len(spare) == len(unmatched) and all(column.naming is NameCertainty.GUESSED for column in spare):
            placed = {name: column.value for name, column in zip(unmatched, spare, strict=True)}
        # DuckDB numbers a repeated name, and a column of unknown name may have been the first to have it.
        for name in outputs:
            if f"{name}_1" in unmatched:
                placed[name] = placed[f"{name}_1"] = relation.whole()
        return {name: placed.get(name) or relation.find(name) or self.everything for name in outputs}

    def lineage(
        self, columns: Mapping[str, TracedValue], rows: TracedValue, unseen: Sequence[TracedValue] = ()
    ) -> ColumnLineage:
        """Return the step's lineage. Every output also depends on `unseen`, and on any input that was not scanned."""
        if self._unread:
            unseen = [*unseen, self.opaque(list(self._unread))]
        if unseen:
            hidden = derive("", unseen, Use.OPAQUE)
            columns = {name: merge("", [value, hidden]) for name, value in columns.items()}
            rows = merge("", [rows, hidden])
        return ColumnLineage(
            {name: value.links() for name, value in columns.items()},
            rows.links(),
            {name: value.logic for name, value in columns.items() if value.logic},
            "" if rows.logic is None else digest(rows.logic),
        )


def final_rows(relation: Relation) -> TracedValue:
    """Return the value that decides a result's rows, including a final sort."""
    if relation.is_sorted and relation.order:
        return merge("sorted", [relation.rows, relation.order])
    return relation.rows


def _source(table: str, name: str, kind: str) -> TracedValue:
    value = TracedValue({Use.IDENTITY: frozenset([(table, name)])}, digest(table, name.lower()), type=kind)
    return _with_fields(value, parse_type(kind)) if kind.upper().startswith("STRUCT") else value


def _with_fields(value: TracedValue, kind: DuckDBPyType) -> TracedValue:
    if kind.id != "struct":
        return value
    return replace(value, fields={name: _with_fields(value.get(name), inner) for name, inner in nested(kind)})
