"""Follows `_day` and `_row_id` through a query's stars, to find where they are named or silently compared."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from headwater.lineage.tracing.sql_parser import parse
from headwater.project.row_ids import ROW_ID, ROW_IDS

Origin = tuple[str, str]  # a table, and one of Headwater's columns in it


@dataclass(frozen=True)
class Passed:
    """The `_day` and `_row_id` columns in a query's result, by where they come from."""

    by_name: frozenset[Origin] = frozenset()  # those that keep their names
    all: frozenset[Origin] = frozenset()  # including the duplicates that a join renames
    followed_by: int | None = 0  # how many columns come after them, if that is known

    @property
    def columns(self) -> set[str]:
        return {column for _, column in self.all}


@dataclass
class Flow:
    """What a query does with its inputs' `_day` and `_row_id`: which it passes on, names and compares."""

    passed: Passed = Passed()
    named: set[Origin] = field(default_factory=set)
    compared: set[Origin] = field(default_factory=set)  # used by a step on whole rows, such as DISTINCT


Sources = Mapping[str, Passed]  # by name or alias


def follow(sql: str, carried: Mapping[str, Iterable[str]]) -> Flow:
    """Return a query's flow. Raises Untraceable if the SQL cannot be parsed.

    `carried` says which of `_day` and `_row_id` each table has.
    """
    tables = {}
    for table, columns in carried.items():
        origins = frozenset((table, column) for column in columns)
        tables[table] = Passed(origins, origins)
    walker = _Walker()
    walker.flow.passed = walker.relation(parse(sql, "duckdb"), tables, {})
    return walker.flow


class _Walker:
    """Walks a query's tree, and collects its flow."""

    def __init__(self) -> None:
        self.flow = Flow()

    def relation(self, node: exp.Expr, tables: Sources, outer: Sources) -> Passed:
        """Return what a table, subquery or query passes on.

        `tables` has the tables and CTEs in scope, and `outer` the sources of the enclosing queries.
        """
        for cte in node.args["with_"].expressions if node.args.get("with_") else ():
            tables = {**tables, cte.alias.lower(): self.relation(cte.this, tables, outer)}
        if isinstance(node, exp.Select):
            return self._select(node, tables, outer)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, tables, outer)
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            passed = tables.get(".".join(filter(None, (node.db, node.name))).lower(), Passed())
        elif isinstance(node, exp.Subquery | exp.Lateral | exp.Pivot | exp.Summarize) and node.this:
            passed = self.relation(node.this, tables, outer)
        else:
            self._expressions([node], tables, outer, {})
            return Passed()
        if isinstance(node, exp.Pivot | exp.Summarize) or node.args.get("pivots") or node.args.get("joins"):
            # Each of its tables is taken whole.
            joined = (self.relation(join.this, tables, outer) for join in node.args.get("joins") or ())
            passed = _side_by_side([passed, *joined])
            self.flow.compared |= passed.all
            for name in node.find_all(exp.Identifier):
                self._name(name.name, [passed])
        return passed

    def _set_operation(self, node: exp.SetOperation, tables: Sources, outer: Sources) -> Passed:
        left, right = (self.relation(side, tables, outer) for side in (node.this, node.expression))
        is_aligned = (left.columns, left.followed_by) == (right.columns, right.followed_by)
        by_name = node.args.get("by_name")
        passed = Passed(
            left.by_name | right.by_name, left.all | right.all, None if by_name else left.followed_by
        )
        only_stacks = isinstance(node, exp.Union) and not node.args.get("distinct")
        if not (only_stacks and (is_aligned or by_name)) or _by_position(node.args.get("order"), passed):
            self.flow.compared |= passed.all
        self._expressions(filter(None, [node.args.get("order")]), tables, outer, {"": passed})
        return passed

    def _select(self, node: exp.Select, tables: Sources, outer: Sources) -> Passed:
        joins = node.args.get("joins") or []
        sources: dict[str, Passed] = {}
        shown = []
        for clause in filter(None, [node.args.get("from_"), *joins]):
            passed = self.relation(clause.this, tables, {**outer, **sources})
            if clause.text("method").upper() == "NATURAL":
                self.flow.compared |= passed.all.union(*(source.all for source in sources.values()))
            sources[clause.this.alias_or_name.lower() or str(len(sources))] = passed
            shown += [] if clause.text("kind").upper() in ("SEMI", "ANTI") else [passed]
            for column in clause.args.get("using") or ():
                self._name(column.name, sources.values())
        items: list[Passed | None] = []
        for item in node.expressions:
            star = item.this if isinstance(item, exp.Column) else item
            if isinstance(star, exp.Star):
                whole = (
                    _side_by_side(shown)
                    if star is item
                    else sources.get(item.text("table").lower(), Passed())
                )
                items.append(self._star(star, whole))
                self._expressions(star.iter_expressions(), tables, outer, sources)
            else:
                items.append(None)
                self._expressions([item], tables, outer, sources)
        passed = _side_by_side(items)
        clauses = [
            c for c in node.iter_expressions() if c.arg_key not in ("with_", "from_", "joins", "expressions")
        ]
        self._expressions(
            [*clauses, *filter(None, (join.args.get("on") for join in joins))], tables, outer, sources
        )
        distinct = node.args.get("distinct")
        if (distinct and not distinct.args.get("on")) or node.args.get("group"):
            self.flow.compared |= passed.all
        if _by_position(node.args.get("order"), passed):
            self.flow.compared |= passed.all
        return passed

    def _star(self, star: exp.Star, whole: Passed) -> Passed:
        """Return what a star passes on. A column that it excludes, replaces or renames counts as named instead."""
        gone = {
            _column(item.alias_or_name) for key in ("except_", "replace") for item in star.args.get(key) or ()
        }
        gone |= {_column(item.this.name) for item in star.args.get("rename") or ()}
        self.flow.named |= {origin for origin in whole.all if origin[1] in gone}
        by_name, every = (
            frozenset(o for o in origins if o[1] not in gone) for origins in (whole.by_name, whole.all)
        )
        return Passed(by_name, every, whole.followed_by)

    def _expressions(self, nodes: Iterable[exp.Expr], tables: Sources, outer: Sources, own: Sources) -> None:
        visible = {**outer, **own}
        for node in _outside_subqueries(nodes):
            if isinstance(node, exp.Query):
                passed = self.relation(node, tables, visible)
                self.flow.compared |= set() if isinstance(node.parent, exp.Exists) else passed.all
            elif isinstance(node, exp.Column) and node.table:
                source = visible.get(node.table.lower(), Passed())
                self._name(node.name, [source])
                self.flow.compared |= source.all if node.is_star else set()
            elif isinstance(node, exp.Column):
                self._name(node.name, own.values() if any(s.all for s in own.values()) else outer.values())
                self.flow.compared |= visible.get(node.name.lower(), Passed()).all  # a row as a struct
            elif _takes_every_column(node):
                self.flow.compared.update(*(source.all for source in own.values()))
                for text in node.find_all(exp.Literal):
                    self._name(text.name, own.values())

    def _name(self, name: str, sources: Iterable[Passed]) -> None:
        self.flow.named |= {
            origin for source in sources for origin in source.by_name if origin[1] == _column(name)
        }


def _column(name: str) -> str:
    return ROW_ID if name.lower() == ROW_IDS else name.lower()


def _outside_subqueries(nodes: Iterable[exp.Expr]) -> Iterator[exp.Expr]:
    for node in nodes:
        yield from node.walk(prune=lambda inner: isinstance(inner, exp.Query))


def _takes_every_column(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Star):
        return isinstance(node, exp.Columns | exp.PositionalColumn)
    is_counted = isinstance(node.parent, exp.Anonymous) and node.parent.name.lower() == "count"
    return not (is_counted or isinstance(node.parent, exp.Column))


def _by_position(order: exp.Expr | None, passed: Passed) -> bool:
    """Return whether an ORDER BY by position, or ORDER BY ALL, may sort on `_day` or `_row_id`.

    If they are the last columns they only break ties, which does not count.
    """
    keys = [ordered.this for ordered in order.expressions] if order else []
    return passed.followed_by != 0 and any(key.is_int or key.name.lower() == "all" for key in keys)


def _side_by_side(parts: Iterable[Passed | None]) -> Passed:
    """Return what several relations pass on when their columns are put in a row. None stands for one other column."""
    by_name, every = frozenset[Origin](), frozenset[Origin]()
    followed_by: int | None = 0
    for part in parts:
        if every:
            followed_by = followed_by + 1 if part is None and followed_by is not None else None
        elif part:
            followed_by = part.followed_by
        if part:
            taken = {column for _, column in by_name}
            by_name |= {origin for origin in part.by_name if origin[1] not in taken}
            every |= part.all
    return Passed(by_name, every, followed_by if every else 0)
