"""Finds out whether an entity's rows in a view depend only on that entity's pushed rows.

If so, a refresh computes only the entities that changed. A few shapes of query are recognised, and all others are
assumed to mix entities, which is slower but gives the same values.
"""

from collections.abc import Iterator, Mapping

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import find_all_in_scope

from headwater.extensions.features.recipe_steps import Recipe
from headwater.extensions.features.timelines import View
from headwater.lake.drafts import Draft
from headwater.lineage.tracing.sql_parser import allow_only, parse
from headwater.lineage.tracing.values import Untraceable

Place = tuple[str, str]  # a table and a column

_CLAUSES = ("expressions", "from_", "joins", "where", "group", "having", "qualify", "order", "distinct")


def key_columns(draft: Draft, recipe: Recipe, view: View) -> dict[str, dict[str, str]]:
    """Return, for each entity column, its name in each table from source to view. Empty if entities may mix."""
    tables, found = _Tables(draft, recipe), {}
    for name, kind in view.entity.items():
        try:
            places = set(tables.follow(view.name, name.lower()))
        except (Untraceable, SqlglotError):
            return {}
        found[name] = columns = dict(places)
        # Values that differ in one type can be equal in another.
        is_alike = all(tables.types(table).get(column) == kind for table, column in places)
        if not is_alike or len(columns) < len(places) or not recipe.sources.keys() <= columns.keys():
            return {}
    return found


class _Tables:
    """Follows a key column from a fresh view back through its recipe's tables."""

    def __init__(self, draft: Draft, recipe: Recipe) -> None:
        self._draft, self._sources = draft, recipe.sources
        self._sql = {step.table: step.sql for step in recipe.steps}

    def is_fed(self, table: str) -> bool:
        """Return whether pushed rows reach a table."""
        if table not in self._draft.heads:
            raise Untraceable("an unknown table")
        own = table in self._sources or table in self._sql
        return own or any(map(self.is_fed, self._draft.heads[table].view_inputs))

    def types(self, table: str) -> dict[str, str]:
        return {name.lower(): kind for name, kind in self._draft.schema(table, ()).types.items()}

    def follow(self, table: str, column: str) -> Iterator[Place]:
        yield table, column
        if table in self._sources:
            return
        query = parse(self._draft.heads[table].view_sql or self._sql[table], "duckdb")
        schema: dict[str, dict[str, object]] = {}
        for read in query.find_all(exp.Table):
            if read.db and _name(read) in self._draft.heads:
                columns = dict.fromkeys(self.types(_name(read)), "unknown")
                schema.setdefault(read.db.lower(), {})[read.name.lower()] = columns
        query = qualify(query, dialect="duckdb", schema=dict(schema), validate_qualify_columns=False)
        # `qualify` turns the columns of a USING into Coalesce nodes, whereas a written call stays Anonymous. In the
        # joins that are followed, such a node equals its first argument.
        for either in list(query.find_all(exp.Coalesce)):
            either.replace(either.this)
        yield from _Statement(self, query).follow(query, column)


class _Statement:
    """Follows a key column through one SQL statement."""

    def __init__(self, tables: _Tables, query: exp.Expr) -> None:
        self._tables, ctes = tables, list(query.find_all(exp.CTE))
        self._ctes: Mapping[str, exp.CTE] = {cte.alias: cte for cte in ctes}
        if len(self._ctes) < len(ctes) or query.find(exp.Columns, exp.Pivot, exp.PositionalColumn):
            raise Untraceable("its names are unclear")

    def follow(self, node: exp.Expr, column: str, within: tuple[str, ...] = ()) -> Iterator[Place]:
        """Yield the table columns that `column` is copied from.

        Raises Untraceable unless the rows with one value of the column depend only on pushed rows with that value.
        """
        if isinstance(node, exp.Select):
            yield from self._select(node, column, within)
            return
        if not isinstance(node, exp.Table | exp.Subquery | exp.CTE):
            raise Untraceable("a set operation or a function")
        allow_only(node, "this", "db", "alias", "materialized")
        if node.alias_column_names:
            raise Untraceable("columns are renamed by position")
        if not isinstance(node, exp.Table):
            yield from self.follow(node.this, column, within)
        elif node.db:
            yield from self._tables.follow(_name(node), column)
        else:
            yield from self.follow(self._cte(node, within), column, (*within, node.name))

    def _select(self, select: exp.Select, column: str, within: tuple[str, ...]) -> Iterator[Place]:
        allow_only(select, *_CLAUSES, "windows", "with_")
        named = [each.unalias() for each in select.expressions if each.alias_or_name == column]
        if len(named) != 1 or not isinstance(key := named[0], exp.Column) or select.is_star:
            raise Untraceable("the key is computed")
        _keeps_apart(select, key, column)
        joins = select.args.get("joins") or []
        relations = [clause.this for clause in (select.args.get("from_"), *joins) if clause]
        aside = {id(each) for each in (*relations, select.args.get("with_"))}
        others = select.walk(prune=lambda node: id(node) in aside)
        if any(isinstance(n, exp.Table) and id(n) not in aside and self._is_fed(n, within) for n in others):
            raise Untraceable("a subquery reads other rows")
        names = [relation.alias_or_name for relation in relations]
        is_inner = all(not (j.side or j.method) and j.kind in ("", "INNER", "CROSS") for j in joins)
        if names.count(key.table) != 1 or not (is_inner or key.table == names[0]):
            raise Untraceable("the key is from the far side of a join")
        if any(join.side not in ("", "LEFT") or join.method not in ("", "ASOF") for join in joins):
            raise Untraceable("a join can add rows that match nothing")
        for at, relation in enumerate(relations):
            if self._is_fed(relation, within):
                ties = joins if is_inner else joins[at - 1 : at]
                own = key.name if names[at] == key.table else _tied(names[at], key, ties)
                yield from self.follow(relation, own, within)

    def _is_fed(self, node: exp.Expr, within: tuple[str, ...]) -> bool:
        return any(
            self._tables.is_fed(_name(table))
            if table.db
            else self._is_fed(self._cte(table, within), (*within, table.name))
            for table in node.find_all(exp.Table)
        )

    def _cte(self, table: exp.Table, within: tuple[str, ...]) -> exp.CTE:
        if table.name in within or table.name not in self._ctes:
            raise Untraceable("a recursion or a table function")
        return self._ctes[table.name]


def _keeps_apart(select: exp.Select, key: exp.Column, name: str) -> None:
    """Raise Untraceable if a DISTINCT ON, a group or a window spans entities.

    An aggregate with no GROUP BY needs no check, since no bare column can be selected beside it.
    """
    if distinct := select.args.get("distinct"):
        on = distinct.args.get("on")
        if on and not {key, exp.column(name, quoted=True)}.intersection(on.expressions):
            raise Untraceable("it picks one row among entities")
    if group := select.args.get("group"):
        allow_only(group, "expressions", "all")
        has_totals = group.find(exp.Rollup, exp.Cube, exp.GroupingSets)
        if has_totals or (group.expressions and key not in group.expressions):
            raise Untraceable("a group spans entities")
    for window in find_all_in_scope(select, exp.Window):
        # A window that names another has that one's partitions.
        if not window.args.get("alias") and key not in (window.args.get("partition_by") or ()):
            raise Untraceable("a window spans entities")


def _tied(relation: str, key: exp.Column, joins: list[exp.Join]) -> str:
    """Return the relation's column that these joins make equal to the key."""
    for on in (join.args["on"].unnest() for join in joins if join.args.get("on")):
        for part in on.flatten() if isinstance(on, exp.And) else [on]:
            sides = [part.left, part.right] if isinstance(part, exp.EQ) else []
            for side in sides if key in sides else ():
                if isinstance(side, exp.Column) and side.table == relation:
                    return side.name
    raise Untraceable("a join pairs rows of different entities")


def _name(table: exp.Table) -> str:
    return f"{table.db}.{table.name}".lower()
