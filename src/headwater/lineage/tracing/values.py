"""What an expression depends on, and how that carries through other expressions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from headwater.lineage.columns import Link, Use
from headwater.lineage.tracing.reach import NOWHERE, Reach
from headwater.lineage.tracing.trail import Ids
from headwater.project.code import digest

Source = tuple[str, str]  # an input table and one of its columns
Sources = Mapping[Use, frozenset[Source]]

_BY_STRENGTH = (Use.IDENTITY, Use.TRANSFORMATION, Use.AGGREGATION)


class Untraceable(Exception):
    """The tracer does not understand a construct. The code that catches this treats it as opaque."""


@dataclass(frozen=True, slots=True)
class TracedValue:
    """The input columns that an expression depends on, by use, and a digest of its logic."""

    sources: Sources = field(default_factory=dict)
    logic: str | None = ""  # None where some part of it is opaque
    fields: Mapping[str, "TracedValue"] | None = None  # of a struct, where they are known
    items: Sequence["TracedValue"] | None = None  # of a list that is written out
    text: str | None = None  # of a string literal, which may name a field
    type: str | None = None  # of an input's column
    # Only a Spark job's values have these, and whatever is derived from one starts without them.
    ids: Ids | None = None
    shown: str = ""
    reach: Reach = NOWHERE
    # For the rules in days.py. Whatever is derived from a value starts without these too.
    day: object = None  # the token of the relation whose day it equals
    # Of a condition, the pairs of day tokens that it requires to be equal.
    same_days: frozenset[frozenset[object]] = frozenset()

    def used(self, use: Use) -> "TracedValue":
        """Return this value as the input of an operation that uses it in the given way."""
        sources: dict[Use, frozenset[Source]] = {}
        for earlier, columns in self.sources.items():
            _add(sources, _through(earlier, use), columns)
        return TracedValue(sources, None if use is Use.OPAQUE else self.logic, reach=self.reach)

    def reaching(self, reach: Reach) -> "TracedValue":
        return self.map(lambda value: replace(value, reach=value.reach | reach)) if reach else self

    def tagged(self, tag: str) -> "TracedValue":
        """Return the value with the same links, and with `tag` mixed into its logic digest."""
        return self.map(lambda value: replace(value, logic=value.logic and digest(tag, value.logic)))

    def map(self, change: Callable[["TracedValue"], "TracedValue"]) -> "TracedValue":
        """Apply a change to the value, and to its nested fields and items."""
        if self.fields is None and self.items is None:
            return change(self)
        fields = self.fields and {name: inner.map(change) for name, inner in self.fields.items()}
        items = self.items and [inner.map(change) for inner in self.items]
        return replace(change(self), fields=fields, items=items)

    def get(self, name: str) -> "TracedValue":
        """Return a field of a struct, or an entry of a map."""
        for key, value in (self.fields or {}).items():
            if key.lower() == name.lower():
                return value
        return derive(f"field {name}", [self])

    def links(self) -> tuple[Link, ...]:
        """Return each input column's strongest direct use and all its indirect ones, or only its opaque use."""
        hidden = self.sources.get(Use.OPAQUE, frozenset())
        direct = {source: use for use in _BY_STRENGTH for source in self.sources.get(use, ())}
        pairs = {(s, use) for use, sources in self.sources.items() if not use.is_direct for s in sources}
        links = [Link(*source, use) for source, use in pairs | set(direct.items()) if source not in hidden]
        return tuple(sorted([*links, *(Link(*source, Use.OPAQUE) for source in hidden)]))


def constant(*description: object) -> TracedValue:
    return TracedValue(logic=digest(*description))


def string(text: str) -> TracedValue:
    return TracedValue(logic=digest("string", text), text=text)


def merge(operation: str, values: Iterable[TracedValue]) -> TracedValue:
    """Return a value that depends on all these values, with their uses unchanged."""
    sources: dict[Use, frozenset[Source]] = {}
    logics, reach = [], NOWHERE
    for value in values:
        logics.append(value.logic)
        reach |= value.reach
        for use, columns in value.sources.items():
            _add(sources, use, columns)
    return TracedValue(sources, None if None in logics else digest(operation, *logics), reach=reach)


def derive(operation: str, values: Iterable[TracedValue], use: Use = Use.TRANSFORMATION) -> TracedValue:
    """Return the result of an operation that uses all these values in the given way."""
    return merge(operation, values).used(use)


def obscure(values: Iterable[TracedValue]) -> TracedValue:
    """Return a value that depends on all these values in an unknown way."""
    return derive("", values, Use.OPAQUE)


def unordered(operation: str, values: Iterable[TracedValue], use: Use) -> TracedValue:
    """Like `derive`, for an operation whose result does not change if arguments are reordered or repeated."""
    given = list(values)
    logics = {value.logic for value in given}
    logic = None if None in logics else digest(operation, *sorted(map(str, logics)))
    return replace(derive(operation, given, use), logic=logic)


def either(values: Sequence[TracedValue]) -> TracedValue:
    """Return a value that is any one of these, unchanged, as in a column of a union."""
    if len(values) == 1:
        return values[0]
    merged, names = merge("either", values), list(values[0].fields or ())
    if names and all(list(value.fields or ()) == names for value in values):
        return replace(merged, fields={name: either([v.get(name) for v in values]) for name in names})
    return merged


def struct(fields: Sequence[tuple[str, TracedValue]]) -> TracedValue:
    whole = derive(f"struct {[name for name, _ in fields]}", [value for _, value in fields])
    names = {name.lower() for name, _ in fields} - {""}
    return replace(whole, fields=dict(fields)) if len(names) == len(fields) else whole


def with_field(whole: TracedValue, path: Sequence[str], new: TracedValue | None) -> TracedValue:
    """Return a struct with one field set, or dropped if `new` is None."""
    if whole.fields is None:
        return derive(f"with field {list(path)}", [whole, *([new] if new else [])])
    name = next((key for key in whole.fields if key.lower() == path[0].lower()), path[0])
    fields = {**whole.fields, name: with_field(whole.get(name), path[1:], new) if path[1:] else new}
    return struct([(key, value) for key, value in fields.items() if value])


def _add(sources: dict[Use, frozenset[Source]], use: Use, columns: frozenset[Source]) -> None:
    sources[use] = sources[use] | columns if use in sources else columns


def _through(earlier: Use, later: Use) -> Use:
    """Return the overall use of a column that is used in one way, and whose result is used in another."""
    if Use.OPAQUE in (earlier, later):
        return Use.OPAQUE
    if not later.is_direct:
        return later
    return max(earlier, later, key=_BY_STRENGTH.index) if earlier.is_direct else earlier
