"""Links a SELECT's rows to the rows of its IN, EXISTS and scalar subqueries."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

import duckdb
from sqlglot import exp

from headwater.extensions.provenance.nodes import EVERY_ROW
from headwater.extensions.provenance.sql.needs import aggregates_itself, is_needed, text
from headwater.extensions.provenance.sql.sources import PendingLink, Sources
from headwater.lake import duck
from headwater.lineage.tracing.sql_parser import parse
from headwater.lineage.tracing.values import Untraceable

if TYPE_CHECKING:
    from headwater.extensions.provenance.sql.queries import QueryScope

E = TypeVar("E", bound=exp.Expr)

_LOOSE = "a subquery is counted with rows that may not have mattered"


def own_parts(select: exp.Select, kind: type[E]) -> list[E]:
    """Return the nodes of one kind in a select's own expressions, leaving out those in nested queries."""

    def is_foreign(node: exp.Expr) -> bool:
        return node is not select and isinstance(node, exp.Select | exp.SetOperation)

    return [node for node in select.dfs(prune=is_foreign) if isinstance(node, kind) and node is not select]


def subquery_links(scope: "QueryScope", select: exp.Select) -> Iterator[PendingLink]:
    """Yield the links to a select's subqueries, and point those at their nodes. Rewrite its `Sources` first."""
    for query in [found for found in own_parts(select, exp.Query) if not isinstance(found, exp.Subquery)]:
        holder: exp.Expr = query
        while isinstance(holder.parent, exp.Subquery):
            holder = holder.parent
        test = holder.parent if isinstance(holder.parent, exp.In) and holder.arg_key == "query" else None
        # A watermark, as in `where at > (select max(at) from {{ this }})`, would tie each row to all before it.
        read = {f"{table.db}.{table.name}".lower() for table in query.find_all(exp.Table)}
        counts = is_needed(query, select, scope.needs) and not (
            read == {scope.table} and query.find_ancestor(exp.Where)
        )
        early = _is_before_grouping(scope, query, select)
        try:
            node = scope.node(query)
        except duckdb.BinderException:
            found = _correlated(scope, query, early, _LOOSE if test else "")
        else:
            columns = list(duck.columns_of(scope.scratch.connection, node.visible))
            if test and len(columns) == 1:
                found = [PendingLink(node, text(test.this), duck.quote(columns[0]), before_grouping=early)]
            else:
                doubt = _LOOSE if test or isinstance(holder.parent, exp.Any) else ""
                found = [PendingLink(node, EVERY_ROW, EVERY_ROW, doubt, before_grouping=False)]
            query.replace(parse(node.visible, "duckdb"))
        yield from found if counts else ()


def _correlated(scope: "QueryScope", query: exp.Expr, early: bool, doubt: str) -> list[PendingLink]:
    """Return the links of a correlated subquery. It cannot run alone, so each outer row lists its matching rows."""
    if not isinstance(query, exp.Select) or own_parts(query, exp.Exists) or query.args.get("with_"):
        raise Untraceable("a correlated subquery that is not one plain SELECT")
    sources = Sources(scope, query).rewrite()
    if own_parts(query, exp.Query) or any(pending.is_list for pending in sources.pending_links):
        raise Untraceable("a correlated subquery that holds another")
    if any(map(query.args.get, ("having", "qualify", "limit"))):
        doubt = _LOOSE
    clauses = " ".join(
        text(part)
        for part in (query.args.get("from_"), *(query.args.get("joins") or ()), query.args.get("where"))
        if part
    )
    return [
        PendingLink(
            found.source,
            f"(select list({found.key}) {clauses})",
            doubt=doubt or found.doubt,
            is_list=True,
            before_grouping=early,
        )
        for found in sources.pending_links
    ]


def _is_before_grouping(scope: "QueryScope", node: exp.Expr, select: exp.Select) -> bool:
    while node.parent is not None and node.parent is not select:
        node = node.parent
        if isinstance(node, exp.Filter) or (
            isinstance(node, exp.Anonymous) and node.name.lower() in scope.scratch.aggregates
        ):
            return True
    if node.arg_key == "expressions" and select.args.get("group"):  # a key, unless it aggregates
        return not aggregates_itself(node, scope.scratch.aggregates) and not node.find(exp.Window)
    return node.arg_key in ("where", "joins", "from_")
