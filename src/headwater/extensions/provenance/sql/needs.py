"""Finds which names of a statement affect some of its output columns.

Names are matched without their tables, which can only make the result larger.
"""

import re
from collections.abc import Collection

from sqlglot import exp

Names = frozenset[str] | None  # in lower case; None is all


def text(node: exp.Expr) -> str:
    """Return a node as DuckDB SQL."""
    if node.find(exp.WithinGroup):  # sqlglot would move the order inside the call, where DuckDB refuses it
        node = node.transform(
            lambda n: (
                exp.var(f"{text(n.this)} within group ({text(n.expression)})")
                if isinstance(n, exp.WithinGroup)
                else n
            )
        )
    return node.sql("duckdb", comments=False, normalize_functions=False)


def rows_taken_whole(query: exp.Expr) -> set[str]:
    """Return the names that may stand for a whole row, as in `to_json(t)`, and * if a star has a pattern."""
    tables = {source.alias_or_name.lower() for source in query.find_all(exp.Table, exp.Subquery)}
    bare = (column for column in query.find_all(exp.Column) if not column.table and not column.is_star)
    is_patterned = any(
        isinstance(star.parent, exp.Binary) or star.args.get("ilike") for star in query.find_all(exp.Star)
    )
    return tables.intersection(column.name.lower() for column in bare) | ({"*"} if is_patterned else set())


def aggregates_itself(item: exp.Expr, aggregates: Collection[str]) -> bool:
    """Return whether an expression calls an aggregate outside its subqueries."""
    own = item.dfs(prune=lambda node: isinstance(node, exp.Query))
    return any(isinstance(node, exp.Anonymous) and node.name.lower() in aggregates for node in own)


def needed_names(statement: exp.Expr, wanted: Names, aggregates: Collection[str], known: set[str]) -> Names:
    """Return the names that the `wanted` columns are computed from, and those that decide which rows there are.

    None means all names. `known` are the columns of the tables that the statement reads.
    """
    known = known | {alias.alias.lower() for alias in statement.find_all(exp.Alias)}
    if wanted is None or statement.find(exp.Columns, exp.Pivot, exp.PositionalColumn):
        return None
    if rows_taken_whole(statement) - known or any(
        table.alias_column_names for table in statement.find_all(exp.Table)
    ):
        return None
    for select in statement.find_all(exp.Select):
        if select.is_star and _is_taken_whole(select):
            return None
    optional = [
        item
        for select in statement.find_all(exp.Select)
        if not _is_taken_whole(select)
        for item in select.expressions
        if not _may_be_a_key(select, item, aggregates)
    ]
    skipped = set(map(id, optional))
    always = (
        node for node in statement.walk(prune=lambda node: id(node) in skipped) if id(node) not in skipped
    )
    names = {node.name.lower() for node in always if isinstance(node, exp.Identifier)}
    if any(join.method == "NATURAL" for join in statement.find_all(exp.Join)):
        return None
    # The `name` of `name.*` may be a struct.
    names |= {column.table.lower() for column in statement.find_all(exp.Column) if column.is_star}
    return _closure(optional, names | wanted)[0]


def is_needed(node: exp.Expr, select: exp.Select, needs: Names) -> bool:
    """Return whether a window or subquery inside `select` affects the needed columns."""
    while node.parent is not None and node.parent is not select:
        node = node.parent
    is_item = node.arg_key == "expressions" and isinstance(node, exp.Alias)
    return needs is None or not is_item or node.alias.lower() in needs


def formulas(statement: exp.Expr, columns: Collection[str]) -> list[str]:
    """Return the expressions that compute these columns, outermost first. Plain copies are left out."""
    items = [item for select in statement.find_all(exp.Select) for item in select.expressions]
    found = _closure(items, {name.lower() for name in columns})[1]
    return list(dict.fromkeys(f"{item.alias} = {text(item.this)}" for item in found))


def _closure(items: list[exp.Expr], names: set[str]) -> tuple[frozenset[str], list[exp.Alias]]:
    """Return `names` with all the names that they are computed from, and the aliases on the way."""
    pending = [
        alias
        for item in items
        for alias in ([item] if isinstance(item, exp.Alias) else item.find_all(exp.Alias))
    ]
    # An item with no alias has a name that only DuckDB knows.
    for item in items:
        if not isinstance(item, exp.Alias | exp.Column | exp.Star):
            names |= {name.name.lower() for name in item.find_all(exp.Identifier)}
    used: list[exp.Alias] = []
    names |= _unnumbered(names)
    while found := [alias for alias in pending if alias.alias.lower() in names]:
        pending = [alias for alias in pending if alias.alias.lower() not in names]
        names |= {name.name.lower() for alias in found for name in alias.this.find_all(exp.Identifier)}
        names |= _unnumbered(names)
        used += found
    return frozenset(names), used


def _unnumbered(names: Collection[str]) -> set[str]:
    """Return names without a numeric suffix, since DuckDB calls the second `v` of a query `v_1`."""
    return {re.sub(r"_\d+$", "", name) for name in names}


def _is_taken_whole(select: exp.Select) -> bool:
    """Return whether a select's columns are compared or read by position, so that all of them are needed."""
    distinct, order = select.args.get("distinct"), select.args.get("order")
    if distinct and (not distinct.args.get("on") or _by_position(distinct.args["on"])):
        return True
    if order and (distinct or select.args.get("limit")) and _by_position(order):
        return True
    node: exp.Expr = select
    while isinstance(node.parent, exp.Subquery | exp.SetOperation):
        node = node.parent
        if isinstance(node, exp.SetOperation) and not _stacks_by_name(node):
            return True
        if node.alias_column_names:
            return True
    place = node.parent
    return not (
        place is None
        or isinstance(place, exp.From | exp.Join)
        or (isinstance(place, exp.CTE) and not place.alias_column_names)
    )


def _stacks_by_name(node: exp.SetOperation) -> bool:
    if not isinstance(node, exp.Union) or node.args.get("distinct") or node.args.get("limit"):
        return False
    if node.args.get("by_name"):
        return True
    return (
        not (node.left.is_star or node.right.is_star) and node.left.named_selects == node.right.named_selects
    )


def _by_position(clause: exp.Expr) -> bool:
    keys = (key.this if isinstance(key, exp.Ordered) else key for key in clause.expressions)
    return bool(clause.args.get("all")) or any(key.is_int or text(key).lower() == "all" for key in keys)


def _may_be_a_key(select: exp.Select, item: exp.Expr, aggregates: Collection[str]) -> bool:
    group = select.args.get("group")
    return bool(
        group
        and _by_position(group)
        and not item.find(exp.Window)
        and not aggregates_itself(item, aggregates)
    )
