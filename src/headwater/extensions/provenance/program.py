"""The graph of nodes for one build or view, and walks through it in either direction."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from sqlglot import exp

from headwater.extensions.provenance.nodes import EVERY_ROW, QueryNode, RowLink
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase
from headwater.extensions.provenance.sql.needs import Names, needed_names
from headwater.extensions.provenance.sql.queries import REWRITE_ERRORS, QueryScope
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lineage.tracing.sql_parser import parse
from headwater.lineage.tracing.values import Untraceable
from headwater.state.partitions import Partition


@dataclass
class RowWalk:
    """The result of a walk through a program: the rows reached in each node, and the doubts and drops on the way."""

    rows: dict[QueryNode, str] = field(default_factory=dict)
    doubts: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))  # by table
    drops: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by table, cause, and input table


class Program:
    """The nodes that compute one build or view from stored tables. Nodes are added as they are asked for."""

    def __init__(
        self, scratch: ScratchDatabase, draft: Draft, inputs: Mapping[str, Sequence[Partition]]
    ) -> None:
        """`inputs` gives the partitions to read. A table that it does not name is read whole."""
        self.scratch, self._draft, self._inputs = scratch, draft, inputs
        self.stored: dict[str, QueryNode] = {}
        self.views: list[QueryNode] = []  # each named by its `table`
        self.needs: dict[str, Names] = {}  # the columns needed from each stored table
        # By Python model, the operations that a backward walk passed.
        self.operations: dict[str, list[str]] = {}
        self.statements: dict[str, exp.Expr] = {}
        self._views: dict[tuple[str, Names], QueryNode] = {}

    def table(self, name: str, needs: Names) -> QueryNode:
        """Return the node of a stored table or a view. `needs` are the columns that matter to the question."""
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
            partitions = self._inputs[name] if name in self._inputs else self._draft.read(name)
            self.stored[name] = QueryNode(
                self.scratch.view(self.scratch.stored(partitions, self._draft.schema(name, partitions))), name
            )
        self.needs[name] = united(self.needs.get(name, frozenset()), needs)
        return self.stored[name]

    def any_table(self, name: str, needs: Names) -> QueryNode:
        """Return the node of a table or view, like `table`. A view that cannot be rewritten is run as it is."""
        try:
            return self.table(name, needs)
        except REWRITE_ERRORS:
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
        """Return the top node of a table's SQL."""
        statement = self.statements[table] = parse(sql, "duckdb")
        if not isinstance(statement, exp.Query | exp.Pivot):
            raise Untraceable("it is not a query")
        # Shorten schema.table.column, since the rewriting drops the tables' schemas.
        for column in statement.find_all(exp.Column):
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
        """Return links to every row of every input."""
        return [
            RowLink(self.table(name, None), EVERY_ROW, EVERY_ROW, doubt)
            for name in self._inputs
            if name in self._draft.heads
        ]

    def back(self, top: QueryNode, rows: str) -> RowWalk:
        """Walk from some rows of `top` back to the stored tables."""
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
        """Walk from stored tables up to `top`. `reached` has the set of rows to start from in each table."""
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
    """Return `top` and the nodes below it, each after its sources."""
    sources, pending = dict[QueryNode, list[QueryNode]](), [top]
    while pending:
        if (node := pending.pop()) not in sources:
            sources[node] = node.sources
            pending += node.sources
    return list(TopologicalSorter(sources).static_order())
