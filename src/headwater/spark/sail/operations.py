"""Loads the operations that Sail supports from `operations.yml`, and matches calls against them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from headwater.spark.sail import types
from headwater.spark.sail.types import VOID, family
from headwater.spark.sail.values import NeedsSpark, TypedValue, ValueKind, quoted

# Starts the error with which a query stops on a value for which Sail is not proved. The operation follows it.
UNPROVED = "Sail is not shown to agree with Apache Spark on a value that is given to "
_LONGEST = 50_000  # characters of SQL. Rewrites repeat their arguments, so nested ones multiply.


@dataclass(frozen=True)
class SupportedOperation:
    """One entry of `operations.yml`, under one of its names."""

    name: str
    takes: tuple[str, ...]
    gives: str
    sail: str
    is_rewritten: bool  # whether Sail's own call could give another answer
    over: tuple[str, ...] = ()
    kind: ValueKind = ValueKind.ROW
    unordered: bool = False
    examples: tuple[tuple[object, ...], ...] = ()
    is_local: bool = False  # whether it reads the session's time zone

    def parameters(self, count: int) -> tuple[str, ...] | None:
        """Return the parameters' types for a call with `count` arguments, or None if it takes another number."""
        if self.takes[-1:] != ("...",):
            return self.takes if len(self.takes) == count else None
        *fixed, repeated, _ = self.takes
        return (*fixed, *[repeated] * (count - len(fixed))) if count > len(fixed) else None


@dataclass(frozen=True)
class Listing:
    """The contents of `operations.yml`."""

    operations: dict[str, list[SupportedOperation]]
    casts: dict[tuple[str, str], SupportedOperation]
    implicit_casts: dict[str, list[str]]
    keys: dict[str, str]
    after_a_cast: dict[str, str]
    in_a_zone: dict[str, str]
    orderable: list[str]


@cache
def listing() -> Listing:
    document = yaml.load(
        Path(__file__).with_suffix(".yml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    )
    operations: dict[str, list[SupportedOperation]] = {}
    for entry in document["operations"]:
        for name in entry["names"]:
            operations.setdefault(name, []).append(_operation(name, entry))
    casts = {
        (source, target): SupportedOperation(
            "cast",
            (source,),
            target,
            entry.get("sail", "cast({0} as {type})"),
            "sail" in entry,
            is_local=entry.get("local", False),
        )
        for entry in document["casts"]
        for source in entry["from"]
        for target in entry["to"]
        if source != target or source == "decimal"
    }
    return Listing(
        operations,
        casts,
        document["implicit_casts"],
        document["keys"],
        document["after_a_cast"],
        document["in_a_zone"],
        document["orderable"],
    )


def _operation(name: str, entry: dict[str, Any]) -> SupportedOperation:
    over = (kind for item in entry.get("over", ()) for kind in (item if isinstance(item, list) else [item]))
    return SupportedOperation(
        name,
        tuple(entry["takes"]),
        entry["gives"],
        entry.get("sail", "{name}({all}){over}"),
        "sail" in entry and not entry.get("same"),
        tuple(over),
        ValueKind(entry.get("kind", "row")),
        entry.get("unordered", False),
        tuple(map(tuple, entry.get("examples", ()))),
        entry.get("local", False),
    )


class Operations:
    """Applies listed operations to values, and notes which were used."""

    def __init__(self, timezone: str) -> None:
        self._timezone = timezone
        self.used: set[SupportedOperation] = set()
        self.corrected: list[str] = []  # where Sail, left to itself, could have given another answer
        self.place = ""  # of the expression that is being translated

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Attribute corrections and refusals to a line of the job."""
        outer, self.place = self.place, place
        try:
            yield
        except NeedsSpark as refusal:
            refusal.place = refusal.place or self.place
            raise
        finally:
            self.place = outer

    def call(self, name: str, arguments: Sequence[TypedValue], window: str = "") -> TypedValue:
        """Apply the first entry that takes these arguments."""
        fitting = (
            (o, taken) for o in listing().operations.get(name, ()) for taken in self._fitted(o, arguments)
        )
        operation, taken = next(fitting, (None, arguments))
        described = f"{name}({', '.join(value.type for value in taken)})"
        if operation is None or (result := _result(operation, taken)) is None:
            raise NeedsSpark(described)
        return self._apply(operation, taken, result, described, window)

    def cast(self, value: TypedValue, kind: str) -> TypedValue:
        if value.type == kind:
            return value
        is_null = value.type == VOID and family(kind) in (*listing().orderable, "array")
        if is_null or (value.type == f"array<{VOID}>" and family(kind) == "array"):
            return replace(value, sql=f"cast({value.sql} as {kind})", type=kind)
        described = f"cast({value.type} as {kind})"
        if (operation := listing().casts.get((family(value.type), family(kind)))) is None:
            raise NeedsSpark(described)
        return self._apply(operation, [value], kind, described)

    def key(self, value: TypedValue) -> TypedValue:
        """Return the value in the form in which Spark compares, groups and sorts it."""
        if family(value.type) not in listing().orderable:
            raise NeedsSpark(f"comparing values of type {value.type}")
        template = listing().keys.get(value.type)
        return replace(value, sql=template.format(value.sql)) if template else value

    def widened(
        self, values: Sequence[TypedValue], kind: str, operation: str, *, null_matters: bool = False
    ) -> list[TypedValue]:
        """Cast the values to their common type. Sail would otherwise give them all the first one's type."""
        if len({value.type for value in values if null_matters or value.type != VOID}) > 1:
            self.note_correction(operation)
        return [self.cast(value, kind) for value in values]

    def _fitted(
        self, operation: SupportedOperation, arguments: Sequence[TypedValue]
    ) -> Iterator[list[TypedValue]]:
        """Yield the arguments as the operation takes them, if it can."""
        parameters = operation.parameters(len(arguments))
        if parameters is None:
            return
        pairs = list(zip(parameters, arguments, strict=True))
        shared = _shared_type([value for taken, value in pairs if taken in ("T", "K")], "K" in parameters)
        if operation.over and (shared is None or family(shared) not in operation.over):
            return
        if "decimal" in parameters and not any(family(value.type) == "decimal" for value in arguments):
            return
        targets = [shared if taken in ("T", "K") else _target(taken, value) for taken, value in pairs]
        if None in targets:
            return
        if (
            operation.gives == "T"
            and len({value.type for taken, value in pairs if taken == "T"} - {VOID}) > 1
        ):
            self.note_correction(operation.name)
        cast = [self.cast(value, str(kind)) for value, kind in zip(arguments, targets, strict=True)]
        yield [
            self.key(value) if taken == "K" else value for taken, value in zip(parameters, cast, strict=True)
        ]

    def _apply(
        self,
        operation: SupportedOperation,
        arguments: Sequence[TypedValue],
        result: str,
        described: str,
        window: str = "",
    ) -> TypedValue:
        kinds = {value.kind for value in arguments} - {ValueKind.ROW}
        own = ValueKind.WINDOW if window else operation.kind
        if operation.kind is ValueKind.WINDOW and not window:
            raise NeedsSpark(f"{described} without a window")
        if ValueKind.GENERATOR in kinds or len(kinds) > 1 or (kinds and own is not ValueKind.ROW):
            raise NeedsSpark(f"{described} of {' and '.join(sorted(kinds))} functions")
        keeps_order = operation.name == "array_distinct"
        if any(value.unordered for value in arguments) and operation.name not in (
            "sort_array",
            "size",
            "array_distinct",
        ):
            raise NeedsSpark(f"{described} of a list in no fixed order")
        texts = [value.sql for value in arguments]
        unproved = f"raise_error({quoted(UNPROVED + str(NeedsSpark(described, self.place)))})"
        if operation.is_local and self._timezone != "UTC":
            texts[0] = listing().in_a_zone[arguments[0].type].format(texts[0], unproved=unproved)
        scale = types.digits(result)[1] if family(result) == "decimal" else 0
        sql = operation.sail.format(
            *texts,
            name=operation.name,
            all=", ".join(texts),
            rest=", ".join(texts[1:]),
            type=result,
            scale=scale,
            dividend_scale=max(
                scale - 3, *(types.digits(v.type)[1] for v in arguments[:1] if family(v.type) == "decimal"), 0
            ),
            over=window,
            unproved=unproved,
        )
        if sql.startswith("cast(") and (after := listing().after_a_cast.get(family(result))):
            sql = after.format(sql)
        if len(sql) > _LONGEST:
            raise NeedsSpark(f"{described}, nested this deeply")
        self.used.add(operation)
        if operation.is_rewritten:
            self.note_correction(described)
        read = frozenset[str]().union(
            *(value.columns for value in arguments if own is not ValueKind.AGGREGATE)
        )
        unordered = operation.unordered or (keeps_order and arguments[0].unordered)
        return TypedValue(sql, result, kind=next(iter(kinds), own), columns=read, unordered=unordered)

    def note_correction(self, operation: str) -> None:
        """Record an operation on which Sail, given the plan as written, could have differed from Spark."""
        self.corrected.append(str(NeedsSpark(operation, self.place)))


def _shared_type(values: Sequence[TypedValue], is_compared: bool) -> str | None:
    """Return the values' common type, or None. A date or timestamp may be compared with a string literal."""
    typed = [value.type for value in values if not (is_compared and isinstance(value.literal, str))]
    if len(typed) < len(values) and set(typed) in ({"date"}, {"timestamp"}, {"timestamp_ntz"}):
        return typed[0]
    return types.common([value.type for value in values])


def _target(parameter: str, value: TypedValue) -> str | None:
    """Return the type that a value must be cast to for a parameter, or None if it does not fit."""
    if parameter.startswith("/"):
        text = f"'{value.literal}'" if value.type == "string" else value.sql
        fits = value.literal is not None and re.fullmatch(parameter[1:-1], text, re.DOTALL)
        return value.type if fits else None
    if family(value.type) == parameter.removeprefix("="):
        return value.type
    if family(value.type) not in listing().implicit_casts.get(parameter, ()):
        return None
    if parameter != "decimal":
        return parameter
    # Beside a decimal, a whole number that is a literal has just the digits that it needs.
    precision = types.digits(value.type)[0] if value.literal is None else len(str(value.literal).lstrip("-"))
    return types.decimal(precision, 0)


def _result(operation: SupportedOperation, arguments: Sequence[TypedValue]) -> str | None:
    if operation.gives == "T":
        return arguments[(operation.parameters(len(arguments)) or ()).index("T")].type
    if rule := types.RULES.get(operation.gives):
        return rule([value.type for value in arguments], arguments[-1].literal)
    return operation.gives
