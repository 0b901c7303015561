"""Rewrites a SELECT's FROM and joins to read nodes, whose rows are numbered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from sqlglot import exp

from headwater.extensions.provenance.nodes import EVERY_ROW, QueryNode, RowFilter
from headwater.extensions.provenance.scratch_database import ROW
from headwater.extensions.provenance.sql.needs import text
from headwater.lake import duck
from headwater.lineage.tracing.sql_parser import allow_only
from headwater.lineage.tracing.values import Untraceable

if TYPE_CHECKING:
    from headwater.extensions.provenance.sql.queries import QueryScope


@dataclass(frozen=True)
class PendingLink:
    """A `RowLink` whose key is still an expression of the select, and not yet a hidden column."""

    source: QueryNode
    key: str
    source_key: str = ROW
    doubt: str = ""
    is_list: bool = False
    before_grouping: bool = True


class Sources:
    """The tables and subqueries in one SELECT's FROM and joins."""

    def __init__(self, scope: "QueryScope", select: exp.Select) -> None:
        self._scope, self._select = scope, select
        self.pending_links: list[PendingLink] = []
        self._places: dict[
            QueryNode, tuple[int, str]
        ] = {}  # how many joins bring each in, and its column of numbers
        self._excluders: list[tuple[QueryNode, str]] = []

    def rewrite(self) -> Self:
        """Point the select's FROM and joins at numbered nodes, in place, and collect the links to them."""
        scope, select = self._scope, self._select
        # With no SELECT before its FROM, sqlglot hangs a query's joins on the first table.
        if (clause := select.args.get("from_")) and (joins := clause.this.args.get("joins")):
            clause.this.set("joins", None)
            select.set("joins", [*joins, *(select.args.get("joins") or ())])
        self._joins: list[exp.Join] = select.args.get("joins") or []
        self._labels = [_label(join) for join in self._joins]
        holders = [select.args["from_"], *self._joins] if select.args.get("from_") else []
        hidden = {}
        for place, holder in enumerate(holders):
            if node := self._node(holder.this):
                column = scope.scratch.name()
                table = self._point(
                    holder, scope.scratch.view(f"select * rename ({ROW} as {column}) from {node.relation}")
                )
                kind = holder.kind if isinstance(holder, exp.Join) else ""
                if kind == "ANTI":
                    self._excluders.append((node, self._labels[place - 1]))
                elif kind == "SEMI":
                    self.pending_links.append(self._witnesses(node, column, holder, holders[:place]))
                else:
                    self.pending_links.append(PendingLink(node, column))
                    self._places.setdefault(node, (place, column))
                    hidden[column] = table.alias.lower()
        _hide_from_stars(select, hidden)
        return self

    @property
    def columns(self) -> set[str]:
        found = (duck.columns_of(self._scope.scratch.connection, node.visible) for node in self._places)
        return {name.lower() for names in found for name in names}

    def row_filters(self, filters: Sequence[str]) -> dict[QueryNode, list[RowFilter]]:
        """Return the joins and conditions that can drop each source's rows.

        `filters` label the WHERE's conditions.
        """
        found = {
            node: [RowFilter(f"{label}, where it only keeps other rows out", "select 0 where false")]
            for node, label in self._excluders
        }
        where = self._select.args.get("where")
        conditions = [f"({text(part)})" for part in conjuncts(where.this)] if where else []
        for node, (place, column) in self._places.items():

            def reading(joins: int, column: str = column) -> str:
                return f"select {column} {' '.join(map(text, (self._select.args['from_'], *self._joins[:joins])))}"

            found[node] = [
                RowFilter(label, reading(n)) for n, label in enumerate(self._labels, 1) if n >= place
            ]
            for n, label in enumerate(filters, 1):
                found[node].append(
                    RowFilter(
                        f"where {label}", f"{reading(len(self._joins))} where {' and '.join(conditions[:n])}"
                    )
                )
        return found

    def _node(self, source: exp.Expr) -> QueryNode | None:
        """Return the node of a FROM item, or None if the query generates its rows, as with VALUES or unnest."""
        if isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier):
            allow_only(source, "this", "db", "catalog", "alias")
            return self._scope.named(source)
        if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Query):
            allow_only(source, "this", "alias")
            return self._scope.node(source.this)
        if any(isinstance(table.this, exp.Identifier) for table in source.find_all(exp.Table)):
            raise Untraceable("a table inside a lateral or a function")
        return None

    def _point(self, holder: exp.Expr, relation: str) -> exp.Table:
        source = holder.this
        if not isinstance(source, exp.Table):
            holder.set(
                "this", source := exp.Table(this=exp.to_identifier(relation), alias=source.args.get("alias"))
            )
        read_from(source, relation)
        return source

    def _witnesses(
        self, node: QueryNode, column: str, join: exp.Expr, before: Sequence[exp.Expr]
    ) -> PendingLink:
        """Return the link to the rows on the right of a semi join that matched."""
        condition = text(join.args["on"]) if join.args.get("on") else ""
        if not condition and len(before) == 1 and join.args.get("using"):
            left, right = (text(holder.this.args["alias"].this) for holder in (before[0], join))
            condition = " and ".join(
                f"{left}.{text(key)} = {right}.{text(key)}" for key in join.args["using"]
            )
        if not condition:
            return PendingLink(
                node, EVERY_ROW, EVERY_ROW, "a semi join is counted with all its rows", before_grouping=False
            )
        return PendingLink(
            node, f"(select list({column}) from {text(join.this)} where {condition})", is_list=True
        )


def conjuncts(condition: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(condition, exp.And):
        yield from conjuncts(condition.left)
        yield from conjuncts(condition.right)
    else:
        yield condition


def _label(join: exp.Join) -> str:
    """Return a join as text for users, without the subquery in which dbt wraps a table to filter it by day."""
    shown = join.copy()
    if isinstance(shown.this, exp.Subquery):
        name = shown.this.alias
        tables = [text(table) for table in shown.this.find_all(exp.Table)]
        shown.set(
            "this",
            exp.var(tables[0] if tables and (not name or name.startswith("_dbt")) else name or "a subquery"),
        )
    label = text(shown).strip().replace('"', "")
    return f"join{label[1:]}" if label.startswith(",") else label


def _hide_from_stars(select: exp.Select, hidden: dict[str, str]) -> None:
    """Exclude the hidden columns from each `*`. `hidden` maps each of them to its table's alias."""
    for item in select.expressions:
        star, owner = (item.this, item.table.lower()) if isinstance(item, exp.Column) else (item, "")
        if isinstance(star, exp.Star):
            own = [exp.column(column) for column, name in hidden.items() if owner in ("", name)]
            star.set("except_", [*(star.args.get("except_") or ()), *own] or None)


def read_from(table: exp.Table, relation: str) -> None:
    """Point a table at another relation, under the name by which its query knows it."""
    if not table.alias and not isinstance(table.parent, exp.Pivot):
        table.set("alias", exp.TableAlias(this=table.this.copy()))
    table.set("this", exp.to_identifier(relation))
    table.set("db", None)
    table.set("catalog", None)
