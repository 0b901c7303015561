"""Rewrites one SELECT, adding hidden columns that name the input rows behind each output row."""

from typing import TYPE_CHECKING

import duckdb
from sqlglot import exp

from headwater.extensions.provenance.nodes import QueryNode, RowLink, WindowFrame, by_value
from headwater.extensions.provenance.scratch_database import ROW
from headwater.extensions.provenance.sql.needs import is_needed, rows_taken_whole, text
from headwater.extensions.provenance.sql.nondeterminism import is_volatile
from headwater.extensions.provenance.sql.sources import PendingLink, Sources, conjuncts
from headwater.extensions.provenance.sql.subqueries import own_parts, subquery_links
from headwater.extensions.provenance.sql.windows import frame_of
from headwater.lineage.tracing.sql_parser import allow_only
from headwater.lineage.tracing.values import Untraceable

if TYPE_CHECKING:
    from headwater.extensions.provenance.sql.queries import QueryScope

_CLAUSES = ("expressions", "from_", "joins", "where", "group", "having", "qualify", "windows", "order")
_UNNESTING = {"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}
_PICKING = ("distinct", "limit")


def select_node(scope: "QueryScope", select: exp.Select) -> QueryNode:
    """Return the node of one SELECT, which is changed in place. Raises Untraceable if it cannot be rewritten."""
    allow_only(select, *_CLAUSES, *_PICKING)
    if select.find(exp.Columns, exp.PositionalColumn):
        raise Untraceable("the hidden columns would be among those that it picks")
    whole_rows, filters = rows_taken_whole(select), _filters(select)
    otherwise = " or ".join(
        text(select.args[key]).strip() for key in ("having", "qualify", *_PICKING) if select.args.get(key)
    )
    sources = Sources(scope, select).rewrite()
    # Where a column has the same name as a table, the column is meant.
    if whole_rows and whole_rows - sources.columns - {item.alias.lower() for item in select.expressions}:
        raise Untraceable("the hidden columns would be part of its rows")
    pending_links = [*sources.pending_links, *subquery_links(scope, select)]
    windows = [
        w
        for w in own_parts(select, exp.Window)
        if w.arg_key != "windows" and is_needed(w, select, scope.needs)
    ]
    distinct = select.args.get("distinct")
    # A frame may reach rows that these would drop, and DISTINCT would see the hidden columns.
    picks_later = (distinct and not distinct.args.get("on")) or (
        windows and any(map(select.args.get, _PICKING))
    )
    as_written = text(select)
    if picks_later:
        for key in (*_PICKING, "order"):
            select.set(key, None)
    try:
        node = _NodeBuilder(scope).build(
            select, pending_links, windows, grouped=bool(select.args.get("group"))
        )
    except duckdb.BinderException:  # it aggregates, with no GROUP BY to say so
        node = _NodeBuilder(scope).build(select, pending_links, windows, grouped=True)
    node.row_filters, node.otherwise = (
        sources.row_filters(filters),
        otherwise or "a subquery or an unnest that it does not match",
    )
    return by_value(scope.scratch, as_written, node, node.otherwise) if picks_later else node


def _filters(select: exp.Select) -> list[str]:
    """Return the conditions of a select's WHERE, as they were written."""
    where = select.args.get("where")
    return [text(part) for part in conjuncts(where.this)] if where else []


class _NodeBuilder:
    """Adds hidden key columns to one SELECT, runs it, and makes a node of the result."""

    def __init__(self, scope: "QueryScope") -> None:
        self._scope, self._hidden = scope, dict[str, str]()

    def build(
        self,
        select: exp.Select,
        pending_links: list[PendingLink],
        windows: list[exp.Window],
        *,
        grouped: bool,
    ) -> QueryNode:
        scope, scratch = self._scope, self._scope.scratch
        links = [self._link(pending, grouped=grouped) for pending in pending_links]
        frames = [
            WindowFrame(*map(self._hide, found))
            for found in dict.fromkeys(frame_of(w, select) for w in windows)
        ]
        select, kept = select.copy(), "true"
        if frames and (qualify := select.args.get("qualify")):
            select.set("qualify", None)
            kept = self._hide(text(qualify.this))
        select.set(
            "expressions",
            [*select.expressions, *(exp.var(f"{sql} as {name}") for sql, name in self._hidden.items())],
        )
        is_plain = len(links) == 1 and not (
            grouped or frames or any(map(select.args.get, ("joins", "qualify", *_PICKING)))
        )
        if (
            is_plain
            and pending_links[0].source_key == ROW
            and not pending_links[0].is_list
            and not _may_multiply(select)
        ):
            working = scratch.view(f"select *, {links[0].key} as {ROW} from ({text(select)})")
        else:
            working = scratch.table(f"select *, row_number() over () as {ROW} from ({text(select)})")
        hidden = f"exclude ({', '.join(self._hidden.values())})" if self._hidden else ""
        return QueryNode(
            scratch.view(f"select * {hidden} from {working} where {kept}"),
            scope.table,
            links,
            working,
            frames,
        )

    def _link(self, pending: PendingLink, *, grouped: bool) -> RowLink:
        key, is_list = pending.key, pending.is_list
        if grouped and pending.before_grouping:
            key, is_list = f"flatten(list({key}))" if is_list else f"list({key})", True
        column = self._hide(key) if pending.key != pending.source_key else key
        return RowLink(
            pending.source, f"unnest({column})" if is_list else column, pending.source_key, pending.doubt
        )

    def _hide(self, sql: str) -> str:
        """Add a hidden column for an expression, and return its name."""
        return self._hidden.setdefault(sql, self._scope.scratch.name())


def _may_multiply(select: exp.Select) -> bool:
    """Return whether a select may give several rows for one input row, or other rows when it is read again."""
    calls = {call.name.lower() for call in select.find_all(exp.Anonymous)}
    return bool(select.find(exp.Unnest, exp.Explode, exp.Window) or calls & _UNNESTING) or is_volatile(select)
