"""Finds what can differ when SQL is run again on the same rows: clocks, random values, order-dependent aggregates."""

from collections.abc import Callable, Collection

from sqlglot import exp

_VOLATILE = {
    "now",
    "today",
    "random",
    "nextval",
    "uuid",
    "uuidv4",
    "uuidv7",
    "gen_random_uuid",
    "get_current_timestamp",
}
_VOLATILE |= {
    "transaction_timestamp",
    "current_date",
    "current_timestamp",
    "current_localtimestamp",
    "localtimestamp",
}
_CLOCKS = (exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.Localtimestamp)
_BY_ORDER = {
    "list",
    "array_agg",
    "string_agg",
    "listagg",
    "group_concat",
    "any_value",
    "arbitrary",
    "first",
    "last",
    "mode",
}
_DECIDING = (exp.Where, exp.Join, exp.Having, exp.Qualify, exp.Order, exp.Group)


def is_volatile(node: exp.Expr) -> bool:
    return any(map(_is_volatile, node.walk()))


def picks_rows_by_chance(statements: Collection[exp.Expr]) -> bool:
    """Return whether a random value or the clock decides which rows the statements give."""
    names = _made_from(statements, _is_volatile)
    return any(
        _is_volatile(node) or (isinstance(node, exp.Column) and node.name.lower() in names)
        for statement in statements
        for clause in statement.find_all(*_DECIDING)
        for node in clause.walk(
            prune=lambda node: node.arg_key == "this" and isinstance(node.parent, exp.Join)
        )
    )


def nondeterministic_columns(statements: Collection[exp.Expr]) -> set[str]:
    """Return the columns whose values can differ between runs on the same rows."""
    return _made_from(
        statements,
        lambda node: (
            _is_volatile(node) or (isinstance(node, exp.Anonymous) and node.name.lower() in _BY_ORDER)
        ),
    )


def _is_volatile(node: exp.Expr) -> bool:
    return isinstance(node, _CLOCKS) or (
        isinstance(node, exp.Anonymous | exp.Column) and node.name.lower() in _VOLATILE
    )


def _made_from(statements: Collection[exp.Expr], is_origin: Callable[[exp.Expr], bool]) -> set[str]:
    """Return the aliases that are computed, directly or not, from a node for which `is_origin` is true."""
    aliases, names = (
        [alias for statement in statements for alias in statement.find_all(exp.Alias)],
        set[str](),
    )
    while (
        found := {
            alias.alias.lower()
            for alias in aliases
            if any(
                is_origin(node) or (isinstance(node, exp.Column) and node.name.lower() in names)
                for node in alias.walk()
            )
        }
        - names
    ):
        names |= found
    return names
