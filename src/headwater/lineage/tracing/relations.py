"""The columns of a table or query, and what decides its rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

from headwater.lineage.columns import Use
from headwater.lineage.tracing.reach import CROSSES, Reach
from headwater.lineage.tracing.trail import IdTrail
from headwater.lineage.tracing.values import TracedValue, Untraceable, merge, obscure


class NameCertainty(Enum):
    """How much is known of a traced column's name."""

    KNOWN = auto()
    GUESSED = auto()  # one column, whose name the engine makes up
    SEVERAL = auto()  # any number of columns, whose names end with this one's


@dataclass(frozen=True, slots=True)
class TracedColumn:
    """A column of a traced relation: its name, and what its values depend on."""

    name: str
    value: TracedValue
    naming: NameCertainty = NameCertainty.KNOWN
    qualifier: tuple[str, ...] = ()  # in lower case
    hidden: bool = False  # reached only through its qualifier, like each side's key in a USING join
    # A DataFrame's column is followed through later steps by its `token`. To follow it through self-joins,
    # `sides` has, for each join, the depth of each plan on the column's side, by plan id.
    token: object = field(default_factory=object)
    sides: tuple[Mapping[int, int], ...] = ()

    def is_under(self, qualifier: Sequence[str]) -> bool:
        return not qualifier or self.qualifier[-len(qualifier) :] == tuple(map(str.lower, qualifier))


@dataclass(frozen=True)
class Relation:
    """A traced table or query: its columns, and the value that decides its rows."""

    columns: Sequence[TracedColumn] = ()
    rows: TracedValue = field(default_factory=TracedValue)
    scans: tuple[str, ...] = ("",)  # the tables beneath it, once for each time that they are read
    order: TracedValue | None = None  # what decides the rows' order, which matters only to steps that use it
    is_sorted: bool = False
    # Spark lets a filter or a sort use columns that a projection has dropped.
    behind: "Relation | None" = field(default=None, repr=False)
    trail: IdTrail | None = None  # of a step of a Spark job; without one, any input may be behind it
    day: object = None  # if each row belongs to a day, a token for that day: see days.py

    @cached_property
    def visible(self) -> list[TracedColumn]:
        return [column for column in self.columns if not column.hidden]

    @property
    def positions(self) -> list[TracedColumn]:
        """The visible columns, for an operation that counts them."""
        if any(column.naming is NameCertainty.SEVERAL for column in self.visible):
            raise Untraceable("the number of columns is unknown")
        return self.visible

    def under(self, qualifier: Sequence[str]) -> list[TracedColumn]:
        """Return the columns of `qualifier.*`."""
        return [c for c in self.columns if c.is_under(qualifier)] if qualifier else self.visible

    def named(self, name: str, qualifier: Sequence[str] = ()) -> list[TracedColumn]:
        return [
            column
            for column in self._by_name.get(name.lower(), ())
            if (column.is_under(qualifier) if qualifier else not column.hidden)
        ]

    def guess(self, name: str, qualifier: Sequence[str] = ()) -> TracedValue | None:
        """Return the value of `name` from the columns whose names are unknown, or None if there are none."""
        unsure = [column for column in self.under(qualifier) if column.naming is not NameCertainty.KNOWN]
        likely = [
            c for c in unsure if c.naming is NameCertainty.SEVERAL and name.lower().endswith(c.name.lower())
        ]
        candidates = likely if any(column.name for column in likely) else unsure
        if len(candidates) != 1:
            return obscure(column.value for column in candidates) if candidates else None
        value = candidates[0].value
        return value.tagged(name.lower()) if candidates[0].naming is NameCertainty.SEVERAL else value

    def find(self, name: str) -> TracedValue | None:
        """Return the value of the column that has, or may have, this name."""
        named = self.named(name)
        return one_of(named) if named else self.guess(name)

    def require(self, name: str) -> TracedValue:
        if value := self.find(name):
            return value
        raise Untraceable(f"no column is named {name}")

    def with_columns(self, columns: Iterable[TracedColumn]) -> "Relation":
        return replace(self, columns=list(columns))

    def aliased(self, *qualifier: str) -> "Relation":
        lowered = tuple(part.lower() for part in qualifier)
        return replace(self, columns=[replace(c, qualifier=lowered) for c in self.visible], behind=None)

    def renamed(self, names: Sequence[str]) -> "Relation":
        """Return the relation with new names for its first columns."""
        if not names:
            return self
        if any(column.naming is NameCertainty.SEVERAL for column in self.visible):
            values = [column.value for column in self.visible]
            value = values[0] if len(values) == 1 else obscure(values)
            columns = [TracedColumn(name, value.tagged(str(n))) for n, name in enumerate(names)]
            return self.with_columns([*columns, TracedColumn("", value, NameCertainty.SEVERAL)])
        if len(names) > len(self.visible):
            raise Untraceable("more names than columns")
        columns = [
            TracedColumn(name, column.value) for name, column in zip(names, self.visible, strict=False)
        ]
        return self.with_columns([*columns, *self.visible[len(names) :]])

    def unlisted(self, old: str, new: str) -> list[TracedColumn]:
        """Return the new column from renaming `old`, if that may be among several columns of unknown name."""
        has_several = any(column.naming is NameCertainty.SEVERAL for column in self.visible)
        value = self.guess(old) if has_several and not self.named(old) else None
        return [TracedColumn(new, value)] if value else []

    def decided_by(self, operation: str, *values: TracedValue) -> "Relation":
        """Return the relation, with rows that also depend on these values."""
        return replace(self, rows=merge(operation, [self.rows, *values]))

    def reaching(self, reach: Reach) -> "Relation":
        return replace(self, rows=self.rows.reaching(reach)) if reach else self

    def over_all_days(self) -> "Relation":
        """Return the relation marked as crossing days, if it is daily, for a step that mixes all its rows."""
        return self if self.day is None else self.reaching(CROSSES)

    def filtered(self, condition: TracedValue) -> "Relation":
        return self.decided_by("filter", condition.used(Use.FILTER))

    def sorted_by(self, keys: Iterable[TracedValue]) -> "Relation":
        return replace(self, order=merge("sort", keys).used(Use.SORT), is_sorted=True)

    def picked(self, how: TracedValue) -> "Relation":
        """Trace a step that keeps rows by their position among all rows, as a limit does."""
        return self.over_all_days().picked_in_groups(how)

    def picked_in_groups(self, how: TracedValue) -> "Relation":
        """Trace a step that keeps rows by their position in a group, so that the rows depend on their order."""
        return self.decided_by("pick", how.used(Use.FILTER), *([self.order] if self.order else []))

    def whole(self) -> TracedValue:
        """Return an opaque value that depends on all of the relation's columns, rows and order."""
        parts = [self.rows, *([self.order] if self.order else [])]
        return obscure([*parts, *(column.value for column in self.visible)])

    @cached_property
    def _by_name(self) -> dict[str, list[TracedColumn]]:
        index: dict[str, list[TracedColumn]] = {}
        for column in self.columns:
            if column.naming is not NameCertainty.SEVERAL:
                index.setdefault(column.name.lower(), []).append(column)
        return index


def one_of(columns: Sequence[TracedColumn]) -> TracedValue:
    """Return the value of a name that matches these columns. Engines differ in which they take, so all count."""
    return columns[0].value if len(columns) == 1 else merge("any", [column.value for column in columns])


def unknown(value: TracedValue) -> Relation:
    """Return a relation with unknown columns, all of which depend on `value`."""
    return Relation([TracedColumn("", value, NameCertainty.SEVERAL)], value)
