"""A row condition as a tree, and its SQL for the columns of one table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

from headwater.checks.values import Mismatch, as_instant, family_of, typed
from headwater.lake import duck
from headwater.project.code import digest
from headwater.project.errors import StepError, suggest


@dataclass(frozen=True)
class OtherColumn:
    """Another column, as the right side of a comparison."""

    name: str


@dataclass(frozen=True)
class Predicate:
    """A column compared with a value, with a list of values (`in`), or with another column."""

    column: str
    operator: str  # as SQL spells it
    other: Any
    on_null: bool | None  # the result when a side is null. In SQL it is unknown, and in pandas never.


@dataclass(frozen=True)
class IsNull:
    """The condition that a column is null."""

    column: str


@dataclass(frozen=True)
class Not:
    """The opposite of a condition."""

    part: "RowCondition"


@dataclass(frozen=True)
class Junction:
    """Conditions joined by `and` or by `or`."""

    operator: str  # "and" or "or"
    parts: tuple["RowCondition", ...]


@dataclass(frozen=True)
class PandasExpression:
    """A part of a query string that only pandas can evaluate, such as `name.str.len() > 3`."""

    text: str
    columns: dict[str, str]  # by the identifier that stands for each in the text

    @property
    def result(self) -> str:
        """The name of the column in which the condition's SQL expects this part's value."""
        return f"__pandas_{digest(self.text, self.columns)}"


Leaf = Predicate | IsNull | PandasExpression
RowCondition = Leaf | Not | Junction


def leaves(condition: RowCondition | None) -> Iterator[Leaf]:
    """Yield the simple conditions that a condition is made of."""
    if isinstance(condition, Not):
        yield from leaves(condition.part)
    elif isinstance(condition, Junction):
        for part in condition.parts:
            yield from leaves(part)
    elif condition:
        yield condition


def columns_in(condition: RowCondition | None) -> Iterator[str]:
    """Yield the name of each column that a condition reads."""
    for leaf in leaves(condition):
        yield from leaf.columns.values() if isinstance(leaf, PandasExpression) else [leaf.column]
        if isinstance(leaf, Predicate) and isinstance(leaf.other, OtherColumn):
            yield leaf.other.name


def find_column(name: str, types: Mapping[str, str]) -> str:
    """Return the table's spelling of a column's name, or raise StepError."""
    for column in types:
        if column.lower() == name.lower():
            return column
    raise StepError(f"the table has no column {name}.{suggest(name, types)}".rstrip("."), structural=True)


def to_sql(condition: RowCondition, types: Mapping[str, str], zone: str) -> str:
    """Return a condition as DuckDB SQL. Raises StepError if it does not fit the columns."""
    match condition:
        case Junction(operator, parts):
            return "(" + f" {operator} ".join(to_sql(part, types, zone) for part in parts) + ")"
        case Not(part):
            return f"(not {to_sql(part, types, zone)})"
        case IsNull(column):
            return f"({duck.quote(find_column(column, types))} is null)"
        case PandasExpression():
            for column in condition.columns.values():
                find_column(column, types)
            return condition.result
    try:
        compared = _compare(condition, types, zone)
    except Mismatch as error:
        problem = f"its row_condition cannot match {condition.column}, since {error}"
        raise StepError(problem, structural=True) from None
    return f"({compared})" if condition.on_null is None else f"coalesce({compared}, {condition.on_null})"


def _compare(comparison: Predicate, types: Mapping[str, str], zone: str) -> str:
    name, operator, other = find_column(comparison.column, types), comparison.operator, comparison.other
    column, family = duck.quote(name), family_of(types[name])
    if isinstance(other, OtherColumn):
        second = find_column(other.name, types)
        right, its_family = duck.quote(second), family_of(types[second])
        if family is not its_family and family.has_date and its_family.has_date:
            column, right = as_instant(column, family, zone), as_instant(right, its_family, zone)
        elif family is not its_family:
            raise Mismatch(f"{second} is not a {family}")
        return f"{column} {operator} {right}"
    if operator != "in":
        return f"{column} {operator} {_literal(typed(other, family, zone), types[name])}"
    listed = ", ".join(_literal(typed(value, family, zone), types[name]) for value in other)
    return f"{column} in ({listed})" if listed else "false"


def _literal(value: Any, kind: str) -> str:
    if isinstance(value, datetime):
        return f"{'timestamptz' if value.tzinfo else 'timestamp'} '{value}'"
    if isinstance(value, date | time):
        return f"{type(value).__name__} '{value}'"
    if isinstance(value, float):
        return f"'{value!r}'::{'float' if kind == 'FLOAT' else 'double'}"
    return duck.literal(value) if isinstance(value, str) else str(value)
