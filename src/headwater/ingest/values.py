"""Turns a file's text into its contract's types, exactly or not at all.

Arrow casts a column whose values are all in plain form. Otherwise each distinct value is read on
its own. One that has two readings, such as 1,234 or 03/04/2026, takes the one that other values
in the file bear out, and is refused if none do.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.moments import as_date, as_instant, moment_readings
from headwater.ingest.numbers import number_readings
from headwater.ingest.problems import BadValue
from headwater.project.contracts import Column, Contract

_ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
}
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)
_THOUSANDS_OR_DECIMAL = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_EXACT = Context(prec=1100)
_ARROW_KNOWS_CLOCKS_UNTIL = 2037


def arrow_type(column: Column) -> pa.DataType:
    return _ARROW_TYPES.get(column.type) or pa.decimal128(*map(int, re.findall(r"\d+", column.type)))


@dataclass(frozen=True)
class Converted:
    values: pa.Array
    problems: pa.Array | None = None  # why each value was refused, and null where it was not


class Converter:
    """Converts the batches of one file, and remembers how the file writes its numbers and dates."""

    def __init__(self, contract: Contract, timezone: str, *, semicolons: bool = False) -> None:
        self._contract, self._timezone = contract, timezone
        # Files are parted by semicolons where the comma is the decimal mark, so there 1.234 is in doubt.
        self._doubts_dots = semicolons
        self._styles: dict[str, set[str]] = defaultdict(set)

    def convert(self, texts: Mapping[str, pa.Array]) -> dict[str, Converted]:
        plain = {name: self._cast(self._contract.columns[name], text) for name, text in texts.items()}
        readings = {name: self._read(name, texts[name]) for name, cast in plain.items() if cast is None}
        for name, cast in plain.items():
            if cast is None or not self._contract.columns[name].is_number or b"." not in _bytes(texts[name]):
                continue
            doubted = self._doubts_dots or "," in self._number_marks()
            if doubted and pc.match_substring_regex(texts[name], _THOUSANDS_OR_DECIMAL).true_count:
                readings[name] = self._read(name, texts[name])
            else:
                self._styles[name].add(".")
        return {
            name: self._choose(name, texts[name], readings[name]) if name in readings else Converted(cast)
            for name, cast in plain.items()
        }

    def _cast(self, column: Column, text: pa.Array) -> pa.Array | None:
        """The column by Arrow's strict cast, or None where that could be anything but exact."""
        kind = arrow_type(column)
        if column.format or (column.is_number and self._contract.decimal == "," and b"." in _bytes(text)):
            return None
        if column.is_number and any(hexadecimal in _bytes(text) for hexadecimal in (b"x", b"X")):
            return None
        try:
            values = self._cast_timestamps(column, text) if column.type == "timestamp" else text.cast(kind)
        except pa.ArrowInvalid:
            return None
        if column.type == "double" and values is not None:
            small = pc.less(pc.abs(values), 2.0**53)
            return values if small.true_count + values.null_count == len(values) else None
        return values

    def _cast_timestamps(self, column: Column, text: pa.Array) -> pa.Array | None:
        first = text.drop_null()[:1].to_pylist()
        if first and re.search(r"\d:\d\d.*[-+Z]", first[0]):
            return text.cast(arrow_type(column))
        local = text.cast(pa.timestamp("us"))
        if (pc.max(pc.year(local)).as_py() or 0) > _ARROW_KNOWS_CLOCKS_UNTIL:
            return None
        return pc.assume_timezone(local, column.timezone or self._timezone).cast(arrow_type(column))

    def _read(self, name: str, text: pa.Array) -> dict[str, Mapping[str, Any] | BadValue]:
        """Every reading of each distinct value, by style. A value with only one is evidence of its style."""
        column = self._contract.columns[name]
        found: dict[str, Mapping[str, Any] | BadValue] = {}
        for value in text.unique().drop_null().to_pylist():
            try:
                readings = found[value] = self._readings(column, value.strip())
            except BadValue as problem:
                found[value] = problem
                continue
            if len(readings) == 1 and "" not in readings and not column.format:
                self._styles[name].update(readings)
        return found

    def _readings(self, column: Column, value: str) -> Mapping[str, Any]:
        if value in self._contract.null_values:
            return {"": None}
        if column.type == "boolean":
            return {"": _BOOLEANS[value.lower()]} if value.lower() in _BOOLEANS else {}
        if not column.is_number:
            return moment_readings(value, column.format)
        if column.type == "double" and value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
            return {"": Decimal(value)}
        mark = self._contract.decimal
        return {m: number for m, number in number_readings(value).items() if mark in (None, m)}

    def _choose(
        self, name: str, text: pa.Array, found: Mapping[str, Mapping[str, Any] | BadValue]
    ) -> Converted:
        column = self._contract.columns[name]
        styles = self._styles[name] or (self._number_marks() if column.is_number else set())
        if (
            not styles
            and column.is_number
            and column.type not in ("integer", "bigint")
            and not self._doubts_dots
        ):
            styles = {"."} if not any("," in value for value in found) else set()
        values: list[Any] = []
        problems: list[str | None] = []
        for readings in found.values():
            try:
                if isinstance(readings, BadValue):
                    raise readings
                values.append(self._fit(column, _one_reading(column, readings, styles)))
                problems.append(None)
            except BadValue as problem:
                values.append(None)
                problems.append(str(problem))
        positions = pc.index_in(text, pa.array(list(found), pa.string()))
        refused = pa.array(problems, pa.string()).take(positions) if any(problems) else None
        return Converted(pa.array(values, arrow_type(column)).take(positions), refused)

    def _fit(self, column: Column, value: Any) -> Any:
        if value is None or column.type == "boolean":
            return value
        if column.type == "timestamp":
            return as_instant(value, column.timezone or self._timezone)
        return as_date(value) if column.type == "date" else fit_number(column, value)

    def _number_marks(self) -> set[str]:
        return set[str]().union(*self._styles.values()) & {".", ","}


def fit_number(column: Column, number: Decimal) -> int | float | Decimal:
    kind = arrow_type(column)
    if column.type == "double":
        near = float(number)
        is_whole_number = number.as_tuple().exponent == 0
        if number.is_finite() and (math.isinf(near) or (is_whole_number and Decimal(near) != number)):
            raise BadValue("has more digits than a double keeps")
        return near
    is_decimal = pa.types.is_decimal(kind)
    scale = kind.scale if is_decimal else 0
    limit = 10 ** (kind.precision - scale) if is_decimal else 2 ** (kind.bit_width - 1)
    if not number.is_finite() or not (-limit < number < limit or (number == -limit and not is_decimal)):
        raise BadValue(f"is too large for {column.type}")
    fitted = number.quantize(Decimal(1).scaleb(-scale), context=_EXACT)
    if fitted != number:
        raise BadValue(f"has more decimal places than {column.type} keeps")
    return fitted if is_decimal else int(fitted)


def _one_reading(column: Column, readings: Mapping[str, Any], styles: set[str]) -> Any:
    if not readings:
        if column.format:
            raise BadValue(f"does not match the column's 'format', {' or '.join(column.format)}")
        hint = "; if it is one, set the column's 'format'" if column.type in ("date", "timestamp") else ""
        raise BadValue(f"is not a valid {column.type}{hint}")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if len(styles) == 1:
        return readings[next(iter(styles))]
    if column.is_number:
        raise BadValue("could have a decimal mark or a thousands separator; set the contract's 'decimal'")
    choices = " or ".join(f'"{style}"' for style in readings)
    raise BadValue(f"could be day-first or month-first; set the column's 'format' to one of {choices}")


def _bytes(text: pa.Array) -> bytes:
    buffer = text.buffers()[2]
    return b"" if buffer is None else bytes(buffer.to_pybytes())
