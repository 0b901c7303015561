"""The nodes between some stored tables and what was made from them, and a walk through them in either direction."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from sqlglot import exp

from headwater.extensions.provenance.nodes import EVERY_ROW, QueryNode, RowLink
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase
from headwater.extensions.provenance.sql.needs import Names, needed_names
from headwater.extensions.provenance.sql.queries import UNFIT, QueryScope
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lineage.tracing.sql_parser import parse
from headwater.lineage.tracing.values import Untraceable
from headwater.state.partitions import Partition


@dataclass
class RowWalk:
    rows: dict[QueryNode, str] = field(default_factory=dict)
    doubts: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))  # by table
    drops: Counter[tuple[str, str, str]] = field(
        default_factory=Counter
    )  # by table, place, and the input's table


class Program:
    def __init__(
        self, scratch: ScratchDatabase, draft: Draft, inputs: Mapping[str, Sequence[Partition]]
    ) -> None:
        """A table that `inputs` does not name is read whole."""
        self.scratch, self._draft, self._inputs = scratch, draft, inputs
        self.stored: dict[str, QueryNode] = {}
        self.views: list[QueryNode] = []  # each named by its `table`
        self.needs: dict[str, Names] = {}  # of the stored tables
        self.operations: dict[str, list[str]] = {}  # of a Python model, those that a walk back went through
        self.statements: dict[str, exp.Expr] = {}
        self._views: dict[tuple[str, Names], QueryNode] = {}

    def table(self, name: str, needs: Names) -> QueryNode:
        head = self._draft.heads.get(name)
        if head is None:
            raise Untraceable(f"it reads {name}, which is not in the lake")
        if head.view_sql is not None:
            if (name, needs) not in self._views:
                top = self.statement(name, head.view_sql, needs)
                self.views.append(QueryNode(top.relation, name, [RowLink(top, ROW)]))
                self._views[name, needs] = self.views[-1]
            return self._views[name, needs]
        if name not in self.stored:
            parts = self._inputs[name] if name in self._inputs else self._draft.read(name)
            self.stored[name] = QueryNode(
                self.scratch.view(self.scratch.stored(parts, self._draft.schema(name, parts))), name
            )
        self.needs[name] = united(self.needs.get(name, frozenset()), needs)
        return self.stored[name]

    def any_table(self, name: str, needs: Names) -> QueryNode:
        """As `table`, but a view that cannot be rewritten at all is run as it is."""
        try:
            return self.table(name, needs)
        except UNFIT:
            relations = self._draft.relations([name], self._inputs)
            duck.bind(self.scratch.connection, relations)
            rows = self.scratch.table(
                f"select *, row_number() over () as {ROW} from {duck.quote_table(name)}"
            )
            stored = (found for found in relations if self._draft.heads[found].view_sql is None)
            links = [
                RowLink(self.table(found, None), EVERY_ROW, EVERY_ROW, "its SQL cannot be followed")
                for found in stored
            ]
            self.views.append(QueryNode(rows, name, links))
            return self.views[-1]

    def statement(self, table: str, sql: str, needs: Names) -> QueryNode:
        statement = self.statements[table] = parse(sql, "duckdb")
        if not isinstance(statement, exp.Query | exp.Pivot):
            raise Untraceable("it is not a query")
        for column in statement.find_all(
            exp.Column
        ):  # schema.table.column, where tables are about to lose their schemas
            if f"{column.db}.{column.table}".lower() in self._draft.heads:
                column.set("db", None)
                column.set("catalog", None)
        read = {
            f"{found.db}.{found.name}".lower() for found in statement.find_all(exp.Table)
        } & self._draft.heads.keys()
        known = {column.lower() for name in read for column in self._draft.schema(name, ()).names}
        needs = needed_names(statement, needs, self.scratch.aggregates if needs else (), known)
        return QueryScope(self.scratch, table, needs, lambda name: self.table(name, needs)).node(statement)

    def everything(self, doubt: str) -> list[RowLink]:
        """Links to all that was read."""
        return [
            RowLink(self.table(name, None), EVERY_ROW, EVERY_ROW, doubt)
            for name in self._inputs
            if name in self._draft.heads
        ]

    def back(self, top: QueryNode, rows: str) -> RowWalk:
        walk, pending = RowWalk(), defaultdict(list, {top: [f"from {rows}"]})
        for node in reversed(_in_order(top)):
            if found := self.scratch.rows(pending[node]):
                walk.rows[node] = found
                for source, query, doubt in node.back(self.scratch, found):
                    pending[source].append(query)
                    if doubt and self.scratch.count(f"(from ({query}) limit 1)"):
                        walk.doubts[node.table][doubt] = None
        return walk

    def forward(self, top: QueryNode, reached: Mapping[str, str]) -> RowWalk:
        """`reached` has sets of rows of stored tables."""
        walk, origins = RowWalk(), dict[QueryNode, str]()
        for name, node in self.stored.items():
            if name in reached and (
                rows := self.scratch.rows(
                    [f"(from {reached[name]}) intersect (select {ROW} from {node.relation})"]
                )
            ):
                walk.rows[node], origins[node] = rows, name
        for node in _in_order(top):
            if not (sources := [source for source in node.sources if source in walk.rows]):
                continue
            queries = list(node.forward(self.scratch, walk.rows))
            if fed := self.scratch.rows(query for query, _ in queries):
                walk.rows[node], origins[node] = fed, origins[sources[0]]
                walk.doubts[node.table].update(
                    (doubt, None) for query, doubt in queries if doubt and self.scratch.count(f"({query})")
                )
            for source in sources:
                for what, number in node.dropped(self.scratch, source, walk.rows[source], fed):
                    walk.drops[node.table, what, origins[source]] += number
        return walk


def united(one: Names, other: Names) -> Names:
    return None if one is None or other is None else one | other


def _in_order(top: QueryNode) -> list[QueryNode]:
    sources, pending = dict[QueryNode, list[QueryNode]](), [top]
    while pending:
        if (node := pending.pop()) not in sources:
            sources[node] = node.sources
            pending += node.sources
    return list(TopologicalSorter(sources).static_order())
