"""What the names in an expression refer to."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce

from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn, one_of
from headwater.lineage.tracing.values import TracedValue, Untraceable, constant, merge, struct

_LONGEST_QUALIFIER = 2


@dataclass
class NameScope:
    """The columns, aliases and lambda variables that an expression can name."""

    relation: Relation
    outer: "NameScope | None" = None
    aliases: dict[str, TracedValue] = field(default_factory=dict)  # of the select list so far
    # After the select list, engines differ in whether an alias hides a column, so both count.
    aliases_compete: bool = False
    variables: Mapping[str, TracedValue] = field(default_factory=dict)  # of lambdas
    # Noted while expressions are traced:
    aggregates: int = 0
    generators: list[TracedValue] = field(default_factory=list)  # what multiplies rows, as explode does

    def resolve(self, path: Sequence[str]) -> TracedValue | None:
        """Return the value of a dotted name, which may start with a qualifier and end with fields."""
        if variable := self.variables.get(path[0].lower()):
            return reduce(TracedValue.get, path[1:], variable)
        column, alias = _column(self.relation, path), self.aliases.get(path[0].lower())
        alias = alias and reduce(TracedValue.get, path[1:], alias)
        if column:
            competes = alias and self.aliases_compete and alias.logic != column.logic
            return merge("any", [column, alias]) if alias and competes else column
        elsewhere = alias or self._row(path) or self._beyond(path)
        if guessed := _guess(self.relation, path, qualified_only=bool(elsewhere and path[1:])):
            return merge("any", [guessed, elsewhere]) if elsewhere else guessed
        return elsewhere

    def star(self, path: Sequence[str]) -> list[TracedColumn]:
        """Return the columns of `path.*`, where the path names a table or a struct."""
        if (columns := self.relation.under(path)) or not path:
            return columns
        if (value := self.resolve(path)) is None:
            raise Untraceable(f"nothing is named {path}")
        return fields_of(value)

    @contextmanager
    def binding(self, names: Sequence[str]) -> Iterator[None]:
        """Bind a lambda's variables. They have no links, since the call is linked to the list they range over."""
        before = self.variables
        bound = {name.lower(): constant("variable", len(before), n) for n, name in enumerate(names)}
        self.variables = {**before, **bound}
        try:
            yield
        finally:
            self.variables = before

    def _beyond(self, path: Sequence[str]) -> TracedValue | None:
        """Resolve a column that an earlier step dropped, or one of the enclosing query."""
        relation, dropped = self.relation.behind, None
        while relation and not dropped:
            dropped = _column(relation, path) or _guess(relation, path)
            relation = relation.behind
        outer = self.outer.resolve(path) if self.outer else None
        return merge("any", [dropped, outer]) if dropped and outer else dropped or outer

    def _row(self, path: Sequence[str]) -> TracedValue | None:
        """Resolve a table's name as a struct of its whole row."""
        if not (columns := self.relation.under(path)):
            return None
        return struct([(c.name if c.naming is NameCertainty.KNOWN else "", c.value) for c in columns])


def fields_of(value: TracedValue) -> list[TracedColumn]:
    """Return a struct's fields as columns."""
    if value.fields is None:
        return [TracedColumn("", value.get("*"), NameCertainty.SEVERAL)]
    return [TracedColumn(name, inner) for name, inner in value.fields.items()]


def _splits(path: Sequence[str]) -> range:
    return range(min(len(path) - 1, _LONGEST_QUALIFIER), -1, -1)


def _column(relation: Relation, path: Sequence[str]) -> TracedValue | None:
    for n in _splits(path):
        if columns := relation.named(path[n], path[:n]):
            return reduce(TracedValue.get, path[n + 1 :], one_of(columns))
    return None


def _guess(relation: Relation, path: Sequence[str], *, qualified_only: bool = False) -> TracedValue | None:
    for n in _splits(path):
        if (n or not qualified_only) and (value := relation.guess(path[n], path[:n])):
            return reduce(TracedValue.get, path[n + 1 :], value)
    return None
