"""A SELECT's FROM and joins, pointed at nodes whose rows are numbered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from headwater.extensions.provenance.nodes import EVERY_ROW, QueryNode, Sieve
from headwater.extensions.provenance.scratch_database import ROW
from headwater.extensions.provenance.sql.needs import text
from headwater.extensions.provenance.sql.queries import QueryScope, read_from
from headwater.lake import duck
from headwater.lineage.tracing.sql_parser import allow_only
from headwater.lineage.tracing.values import Untraceable


@dataclass(frozen=True)
class Mention:
    """A `Link` to be, whose key is still an expression of the select."""

    source: QueryNode
    key: str
    source_key: str = ROW
    doubt: str = ""
    is_list: bool = False
    before_grouping: bool = True


class Sources:
    def __init__(self, scope: QueryScope, select: exp.Select) -> None:
        self._scope, self._select = scope, select
        self.mentions: list[Mention] = []
        self._places: dict[
            QueryNode, tuple[int, str]
        ] = {}  # how many joins bring each in, and its column of numbers
        self._excluders: list[tuple[QueryNode, str]] = []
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
                    self.mentions.append(self._witnesses(node, column, holder, holders[:place]))
                else:
                    self.mentions.append(Mention(node, column))
                    self._places.setdefault(node, (place, column))
                    hidden[column] = table.alias.lower()
        _hide_from_stars(select, hidden)

    @property
    def columns(self) -> set[str]:
        found = (duck.columns_of(self._scope.scratch.connection, node.visible) for node in self._places)
        return {name.lower() for names in found for name in names}

    def sieves(self, filters: Sequence[str]) -> dict[QueryNode, list[Sieve]]:
        """`filters` name the conditions of the WHERE."""
        found = {
            node: [Sieve(f"{label}, where it only keeps other rows out", "select 0 where false")]
            for node, label in self._excluders
        }
        where = self._select.args.get("where")
        conditions = [f"({text(part)})" for part in conjuncts(where.this)] if where else []
        for node, (place, column) in self._places.items():

            def reading(joins: int, column: str = column) -> str:
                return f"select {column} {' '.join(map(text, (self._select.args['from_'], *self._joins[:joins])))}"

            found[node] = [Sieve(label, reading(n)) for n, label in enumerate(self._labels, 1) if n >= place]
            for n, label in enumerate(filters, 1):
                found[node].append(
                    Sieve(
                        f"where {label}", f"{reading(len(self._joins))} where {' and '.join(conditions[:n])}"
                    )
                )
        return found

    def _node(self, source: exp.Expr) -> QueryNode | None:
        """None for rows that the query makes up, as with VALUES or unnest."""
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

    def _witnesses(self, node: QueryNode, column: str, join: exp.Expr, before: Sequence[exp.Expr]) -> Mention:
        condition = text(join.args["on"]) if join.args.get("on") else ""
        if not condition and len(before) == 1 and join.args.get("using"):
            left, right = (text(holder.this.args["alias"].this) for holder in (before[0], join))
            condition = " and ".join(
                f"{left}.{text(key)} = {right}.{text(key)}" for key in join.args["using"]
            )
        if not condition:
            return Mention(
                node, EVERY_ROW, EVERY_ROW, "a semi join is counted with all its rows", before_grouping=False
            )
        return Mention(
            node, f"(select list({column}) from {text(join.this)} where {condition})", is_list=True
        )


def conjuncts(condition: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(condition, exp.And):
        yield from conjuncts(condition.left)
        yield from conjuncts(condition.right)
    else:
        yield condition


def _label(join: exp.Join) -> str:
    """Without the subquery, in which dbt wraps a table to filter it by day."""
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
    """`hidden` has each column of numbers, with the name of its table."""
    for item in select.expressions:
        star, owner = (item.this, item.table.lower()) if isinstance(item, exp.Column) else (item, "")
        if isinstance(star, exp.Star):
            own = [exp.column(column) for column, name in hidden.items() if owner in ("", name)]
            star.set("except_", [*(star.args.get("except_") or ()), *own] or None)
