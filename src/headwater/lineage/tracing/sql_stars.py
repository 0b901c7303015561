"""Expands `*` and DuckDB's COLUMNS() into the columns that they stand for."""

import re
from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn
from headwater.lineage.tracing.scope import NameScope, fields_of
from headwater.lineage.tracing.sql_parser import allow_only
from headwater.lineage.tracing.values import TracedValue, Untraceable, obscure

Trace = Callable[[exp.Expr], TracedValue]


def path_of(node: exp.Expr) -> list[str]:
    """Return the parts of a dotted name, or an empty list for any other expression."""
    if isinstance(node, exp.Column):
        return [part.name for part in node.parts]
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        start = path_of(node.this)
        return start and [*start, node.expression.name]
    return [node.name] if isinstance(node, exp.Identifier) else []


def is_star(node: exp.Expr) -> bool:
    if isinstance(node, exp.Not | exp.Like | exp.ILike | exp.Glob | exp.SimilarTo):
        return is_star(node.this)
    return isinstance(node, exp.Star | exp.Column | exp.Dot) and node.is_star


def expand(scope: NameScope, node: exp.Expr, trace: Trace) -> list[TracedColumn]:
    """Return the columns of a star, after its EXCLUDE, REPLACE, RENAME or pattern."""
    if isinstance(node, exp.Dot):
        star, columns = node.expression, fields_of(trace(node.this))
    elif isinstance(node, exp.Column):
        star, columns = node.this, scope.star(path_of(node)[:-1])
    elif isinstance(node, exp.Star):
        star, columns = node, scope.star([])
    else:
        return _by_pattern(node, expand(scope, node.this, trace))
    allow_only(star, "except_", "replace", "rename")
    columns = [replace(column, hidden=False) if column.hidden else column for column in columns]
    for excluded in star.args.get("except_") or ():
        columns = [column for column in columns if not _is_named(column, excluded)]
    for alias in star.args.get("replace") or ():
        new = TracedColumn(alias.alias, trace(alias.this))
        swapped = [new if _is_named(column, alias.args["alias"]) else column for column in columns]
        columns = swapped if any(column is new for column in swapped) else [*columns, new]
    renames = star.args.get("rename") or ()
    columns += [new for r in renames for new in Relation(columns).unlisted(r.this.name, r.alias)]
    return [
        next((TracedColumn(r.alias, c.value) for r in renames if _is_named(c, r.this)), c) for c in columns
    ]


def chooser_in(node: exp.Expr) -> exp.Expr | None:
    """Return the COLUMNS() call that repeats an expression for each column, if it has one."""
    for inner in node.walk(prune=lambda inner: isinstance(inner, exp.Query)):
        if isinstance(inner, exp.Columns) and not inner.args.get("unpack"):
            return inner
    return None


def chosen(scope: NameScope, chooser: exp.Expr, trace: Trace) -> list[TracedColumn]:
    """Return the columns that a COLUMNS() call selects."""
    given = chooser.this
    if is_star(given):
        columns = expand(scope, given, trace)
    elif given.is_string:
        columns = [column for column in _all_named(scope) if re.search(given.name, column.name)]
    elif isinstance(given, exp.Array) and all(name.is_string for name in given.expressions):
        names = {name.name.lower() for name in given.expressions}
        columns = [column for column in _all_named(scope) if column.name.lower() in names]
    elif isinstance(given, exp.Lambda):
        columns = _by_pattern(given.this, _all_named(scope))
    else:
        raise Untraceable("COLUMNS() of an expression")
    if any(column.naming is not NameCertainty.KNOWN for column in columns):
        raise Untraceable("COLUMNS() of columns whose names are unknown")
    return columns


def alias_for(name: str, template: str, chooser: exp.Expr) -> str:
    """Return a column's alias, with the groups of the COLUMNS() pattern filled into the template."""
    match = re.search(chooser.this.name, name) if chooser.this.is_string else None
    return re.sub(
        r"\\(\d)", lambda group: match[int(group[1])] if match and group[1] != "0" else name, template
    )


def _all_named(scope: NameScope) -> list[TracedColumn]:
    if any(column.naming is not NameCertainty.KNOWN for column in scope.relation.visible):
        raise Untraceable("COLUMNS() of columns whose names are unknown")
    return scope.relation.visible


def _is_named(column: TracedColumn, name: exp.Expr) -> bool:
    *qualifier, last = path_of(name)
    if column.naming is NameCertainty.SEVERAL or column.name.lower() != last.lower():
        return False
    if qualifier and not column.qualifier:
        raise Untraceable("one side's name for a key that both share")
    return column.is_under(qualifier)


def _by_pattern(test: exp.Expr, columns: list[TracedColumn]) -> list[TracedColumn]:
    """Return the columns whose names pass a test such as `* like 'a%'`."""
    is_like = isinstance(test, exp.Like | exp.ILike) and test.expression.is_string
    is_plain = is_like and (isinstance(test.this, exp.Identifier) or is_star(test.this))
    if not is_plain or any(column.naming is not NameCertainty.KNOWN for column in columns):
        return [TracedColumn("", obscure(column.value for column in columns), NameCertainty.SEVERAL)]
    pattern = re.escape(test.expression.name).replace("%", ".*").replace("_", ".")
    flags = re.IGNORECASE if isinstance(test, exp.ILike) else 0
    negated = bool(test.args.get("negate"))
    return [column for column in columns if bool(re.fullmatch(pattern, column.name, flags)) != negated]
