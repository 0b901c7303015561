"""Turns a statement into nodes: one for each SELECT and set operation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import duckdb
from sqlglot import exp

from headwater.extensions.provenance.nodes import EVERY_ROW, QueryNode, RowLink, by_value
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase
from headwater.extensions.provenance.sql.needs import Names, text
from headwater.extensions.provenance.sql.selects import select_node
from headwater.extensions.provenance.sql.sources import read_from
from headwater.lineage.tracing.sql_parser import allow_only, parse
from headwater.lineage.tracing.values import Untraceable

# These mean that the rewriting does not fit the SQL. Any other error is a fault of the machine.
REWRITE_ERRORS = (
    Untraceable,
    duckdb.ProgrammingError,
    duckdb.DataError,
    duckdb.NotSupportedError,
    duckdb.PermissionException,
)


@dataclass(frozen=True)
class QueryScope:
    """The context in which a query is rewritten: its table, the needed columns, and the CTEs in scope."""

    scratch: ScratchDatabase
    table: str
    needs: Names
    lake_table: Callable[[str], QueryNode]
    ctes: Mapping[str, Callable[[], QueryNode]] = field(default_factory=dict)

    def node(self, query: exp.Expr) -> QueryNode:
        """Return a query's node. If it cannot be traced row by row, each row depends on all that it reads."""
        try:
            return self._followed(query.copy())
        except REWRITE_ERRORS:
            return self._opaque(query.copy())

    def named(self, table: exp.Table) -> QueryNode:
        """Return the node of the CTE or lake table that a name refers to."""
        if not table.db and table.name.lower() in self.ctes:
            return self.ctes[table.name.lower()]()
        return self.lake_table(f"{table.db}.{table.name}".lower())

    def _followed(self, query: exp.Expr) -> QueryNode:
        if query.args.get("offset"):
            raise Untraceable("the rows that it skips decide which it gives")
        if clause := query.args.get("with_"):
            allow_only(clause, "expressions")
            query.set("with_", None)
            for cte in clause.expressions:
                self = replace(
                    self, ctes={**self.ctes, cte.alias.lower(): cache(lambda s=self, c=cte: s._cte(c))}
                )
        if isinstance(query, exp.Subquery):
            allow_only(query, "this")
            return self.node(query.this)
        if isinstance(query, exp.SetOperation):
            return self._combined(query)
        if isinstance(query, exp.Select):
            return select_node(self, query)
        raise Untraceable(query.key)

    def _cte(self, cte: exp.CTE) -> QueryNode:
        node = self.node(cte.this)
        if not cte.alias_column_names:
            return node
        names = ", ".join(map(text, cte.args["alias"].columns))
        return QueryNode(
            self.scratch.view(f"from {node.relation} as t({names})"), self.table, [RowLink(node, ROW)]
        )

    def _combined(self, query: exp.SetOperation) -> QueryNode:
        left, right, scratch = self.node(query.left), self.node(query.right), self.scratch
        sides = (
            f"select * exclude ({ROW}), 2 * {ROW} + {n} as {ROW} from {side.relation}"
            for n, side in enumerate((left, right))
        )
        stacked = scratch.view(f" union all {'by name' if query.args.get('by_name') else ''} ".join(sides))
        both = QueryNode(
            scratch.view(f"select * exclude ({ROW}), {ROW} from {stacked}"),
            self.table,
            [RowLink(side, f"if({ROW} % 2 = {n}, {ROW} // 2, null)") for n, side in enumerate((left, right))],
        )
        if isinstance(query, exp.Union) and not any(map(query.args.get, ("distinct", "limit"))):
            return both
        query.set("this", parse(left.visible, "duckdb"))
        query.set("expression", parse(right.visible, "duckdb"))
        return by_value(scratch, text(query), both, "limit" if isinstance(query, exp.Union) else query.key)

    def _opaque(self, query: exp.Expr) -> QueryNode:
        """Return a node that runs the query as it is, and depends on every row of its tables."""
        own, sources = {cte.alias.lower() for cte in query.find_all(exp.CTE)}, dict[QueryNode, None]()
        for table in list(query.find_all(exp.Table)):
            if isinstance(table.this, exp.Identifier) and (table.db or table.name.lower() not in own):
                sources[node := self.named(table)] = None
                read_from(table, self.scratch.view(node.visible))
        relation = self.scratch.table(f"select *, row_number() over () as {ROW} from ({text(query)})")
        kind = (
            "a pivot" if query.find(exp.Pivot) else "a recursive query" if query.args.get("with_") else "SQL"
        )
        doubt = f"it has {kind} that cannot be followed row by row"
        return QueryNode(
            relation, self.table, [RowLink(source, EVERY_ROW, EVERY_ROW, doubt) for source in sources]
        )
