"""Turns a file's text into its contract's types, exactly or not at all.

Arrow casts a column whose values are all in plain form, or can be respelled so in a style that is
known already. Otherwise each distinct value is read on its own. One that has two readings, such as
1,234 or 03/04/2026, takes the one that other values in its own column bear out, and is refused if
none do. Another column can put a reading in doubt, but never chooses one.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Context, Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.moments import DAY_FIRST, ORDERS, as_date, as_instant, as_wall_clock, column_readings
from headwater.ingest.numbers import RATIO_SIGNS, has_unit, number_readings, without_unit
from headwater.ingest.problems import BadValue
from headwater.project.columns import Column

NO_ORDER = (
    "could be day-first or month-first; set the contract's 'dates', or this column's 'dates' or 'format'"
)
NO_MARK = (
    "could have a decimal mark or a thousands separator; "
    "set the contract's 'decimal', or this column's if the columns differ"
)
_SET_UNIT = "; if every value has the same currency or %, give that as the column's 'unit'"
_ARROW_TYPES = {
    "text": pa.string(),
    "json": pa.string(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)
_THOUSANDS_OR_DECIMAL = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
# The range of a Python date, in days since 1970.
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_EXACT = Context(prec=1100)
_ARROW_KNOWS_CLOCKS_UNTIL = (date(2038, 1, 1) - date(1970, 1, 1)).days * 86_400 * 10**6  # in microseconds


def arrow_type(column: Column) -> pa.DataType:
    if column.items:
        return pa.list_(arrow_type(column.items))
    if column.columns:
        return pa.struct({name: arrow_type(inner) for name, inner in column.columns.items()})
    return _ARROW_TYPES.get(column.type) or pa.decimal128(*map(int, re.findall(r"\d+", column.type)))


def is_within_years(values: pa.Array) -> bool:
    """Whether these dates or timestamps all lie in the years 1 to 9999, which are those that Python holds."""
    if values.null_count == len(values):
        return True
    is_date = pa.types.is_date32(values.type)
    per_day = 1 if is_date else 86_400 * 10**6
    first, last = (end.value // per_day for end in pc.min_max(values).values())
    return bool(first >= _FIRST_DAY and last <= _LAST_DAY)


@dataclass(frozen=True)
class Converted:
    """A converted column, and the reasons for any values that were refused."""

    values: pa.Array
    problems: pa.Array | None = None  # why each value was refused, and null where it was not


@dataclass(frozen=True)
class Writing:
    """What is known beforehand of how a file writes its values."""

    timezone: str = "UTC"
    null_values: Sequence[str] = ()  # in columns that are not text
    decimal: str | None = None
    dates: str | None = None
    # Semicolon-separated files come from where the comma is the decimal mark, so 1.234 is ambiguous in them.
    doubts_dots: bool = False
    # Fixed styles by column, instead of learnt ones. A value then reads the same whatever values are beside it.
    styles: Mapping[str, Sequence[str]] | None = None


class Converter:
    """Converts the text columns of one file, batch by batch.

    It remembers each column's style: the decimal mark, or the order of day and month, that its values have shown.
    """

    def __init__(self, columns: Mapping[str, Column], writing: Writing) -> None:
        self._columns, self._writing = columns, writing
        self.styles: dict[str, set[str]] = defaultdict(set)
        self.styles.update((name, set(shown)) for name, shown in (writing.styles or {}).items())
        own = {name: style for name, c in columns.items() if (style := c.decimal or ORDERS.get(c.dates))}
        self.styles.update((name, {style}) for name, style in own.items())
        self.has_chosen = bool(own)  # whether styles may have decided between two readings of a value

    def convert(self, texts: Mapping[str, pa.Array]) -> dict[str, Converted]:
        units = {name: unit for name in texts if (unit := self._columns[name].unit)}
        bare = {name: without_unit(texts[name], unit) for name, unit in units.items()}
        converted = self._convert({**texts, **bare})
        for name, unit in units.items():
            if RATIO_SIGNS.intersection(unit):
                converted[name] = _refuse_unsigned(
                    converted[name], pc.equal(texts[name], bare[name]), unit[0]
                )
        return converted

    def _convert(self, texts: dict[str, pa.Array]) -> dict[str, Converted]:
        plain = {name: self._cast(name, text) for name, text in texts.items()}
        # Looking for spellings of null only after a failed cast costs the usual column nothing.
        for name in [name for name, cast in plain.items() if cast is None]:
            is_null = pc.is_in(texts[name], pa.array(self._writing.null_values, pa.string()))
            if is_null.true_count:
                texts[name] = pc.if_else(is_null, None, texts[name])
                plain[name] = self._cast(name, texts[name])
        readings = {name: self._read(name, texts[name]) for name, cast in plain.items() if cast is None}
        doubts_dots = self._writing.doubts_dots or any("," in shown for shown in self.styles.values())
        for name, cast in plain.items():
            column = self._columns[name]
            if cast is None or not column.is_number or column.is_whole or b"." not in _bytes(texts[name]):
                continue
            doubted = doubts_dots and not self._declared(column)
            if doubted and pc.match_substring_regex(texts[name], _THOUSANDS_OR_DECIMAL).true_count:
                readings[name] = self._read(name, texts[name])
            else:
                self._learn(name, ".")
        return {
            name: self._choose(name, texts[name], readings[name], doubts_dots=doubts_dots)
            if name in readings
            else Converted(cast)
            for name, cast in plain.items()
        }

    def _declared(self, column: Column) -> str | None:
        """Return the decimal mark, or the order of day and month, that the column or else the contract sets."""
        if column.is_number:
            return column.decimal or self._writing.decimal
        return None if column.format else ORDERS.get(column.dates or self._writing.dates)

    def _learn(self, name: str, *styles: str) -> None:
        if self._writing.styles is None:
            self.styles[name].update(styles)

    def _cast(self, name: str, text: pa.Array) -> pa.Array | None:
        """Return the column by Arrow's fast, strict cast, or None if that fails or might not be exact."""
        column = self._columns[name]
        kind = arrow_type(column)
        if text.null_count == len(text):
            return pa.nulls(len(text), kind)
        if column.format or (self._declared(column) == "," and b"." in _bytes(text)):
            return None
        text = self._respelled(name, text)
        # Arrow's decimals wrap around past 38 digits, and round under a large exponent.
        if pa.types.is_decimal(kind) and (
            re.search(b"[eE]", _bytes(text)) or pc.max(pc.binary_length(text)).as_py() > 38
        ):
            return None
        if column.is_whole and any(hexadecimal in _bytes(text) for hexadecimal in (b"x", b"X")):
            return None
        try:
            values = self._cast_timestamps(column, text) if column.type == "timestamp" else text.cast(kind)
        except pa.ArrowInvalid:
            return None
        if column.type == "double" and values is not None:
            small = pc.less(pc.abs(values), 2.0**53)
            return values if small.true_count + values.null_count == len(values) else None
        if column.is_temporal and values is not None:
            return values if is_within_years(values) else None
        return values

    def _respelled(self, name: str, text: pa.Array) -> pa.Array:
        """Return the text with values such as 13.01.2026 and 1,5 in plain form, if the column's style is settled."""
        column = self._columns[name]
        declared = self._declared(column)
        styles = {declared} if declared else self.styles[name]
        if column.is_number and not column.is_whole and styles == {","} and b"." not in _bytes(text):
            pattern, plain = r"^(-?\d+),(\d+)$", r"\1.\2"
        elif column.is_temporal and len(styles) == 1:
            mark = re.search(r"^\d\d([-/.])", text.drop_null()[0].as_py())
            if mark is None:
                return text
            pattern = rf"^(\d\d)[{mark[1]}](\d\d)[{mark[1]}]([12]\d{{3}})( \d\d:\d\d(?::\d\d)?)?$"
            plain = r"\3-\2-\1\4" if styles == {DAY_FIRST} else r"\3-\1-\2\4"
        else:
            return text
        self.has_chosen |= not declared
        markers = pa.array([*self._writing.null_values, *column.null_values], pa.string())
        return (
            text if pc.is_in(text, markers).true_count else pc.replace_substring_regex(text, pattern, plain)
        )

    def _cast_timestamps(self, column: Column, text: pa.Array) -> pa.Array | None:
        first = text.drop_null()[:1].to_pylist()
        if first and re.search(r"\d:\d\d.*[-+Z]", first[0]):
            return text.cast(arrow_type(column))
        local = text.cast(pa.timestamp("us"))
        if (pc.max(local).value or 0) >= _ARROW_KNOWS_CLOCKS_UNTIL:
            return None
        zone = column.timezone or self._writing.timezone
        return (local if zone == "UTC" else pc.assume_timezone(local, zone)).cast(arrow_type(column))

    def _read(self, name: str, text: pa.Array) -> dict[str, Mapping[str, Any] | BadValue]:
        """Return every reading of each distinct value, by style. A value with only one reading reveals the style."""
        column = self._columns[name]
        found: dict[str, Mapping[str, Any] | BadValue] = {}
        for value in text.unique().drop_null().to_pylist():
            try:
                readings = found[value] = self._readings(column, value.strip())
            except BadValue as problem:
                found[value] = problem
                continue
            if len(readings) == 1 and "" not in readings and not column.format:
                self._learn(name, *readings)
        return found

    def _readings(self, column: Column, value: str) -> Mapping[str, Any]:
        if value in self._writing.null_values or value in column.null_values:
            return {"": None}
        if column.type == "boolean":
            return {"": _BOOLEANS[value.lower()]} if value.lower() in _BOOLEANS else {}
        if column.type == "double" and value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
            return {"": Decimal(value)}
        readings = number_readings(value) if column.is_number else column_readings(value, column)
        if not readings and column.is_number and has_unit(value):
            advice = f" in {column.unit[0]}; a column has one unit" if column.unit else _SET_UNIT
            raise BadValue(f"is not a valid {column.type}{advice}")
        declared = self._declared(column)
        return {style: reading for style, reading in readings.items() if declared in (None, style)}

    def _choose(
        self,
        name: str,
        text: pa.Array,
        found: Mapping[str, Mapping[str, Any] | BadValue],
        *,
        doubts_dots: bool,
    ) -> Converted:
        column, styles = self._columns[name], self.styles[name]
        # With no other evidence a point is the decimal mark, unless commas have been seen.
        takes_points = not styles and column.is_number and not column.is_whole and not doubts_dots
        if self._writing.styles is None and any("," in value for value in found):
            takes_points = False
        values: list[Any] = []
        problems: list[str | None] = []
        for given, readings in found.items():
            try:
                if isinstance(readings, BadValue):
                    raise readings
                self.has_chosen |= len(set(readings.values())) > 1
                own = {"."} if takes_points and "," not in given else styles
                values.append(self._fit(column, _one_reading(column, readings, own)))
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
            return as_instant(value, column.timezone or self._writing.timezone)
        if column.type == "timestamp_ntz":
            return as_wall_clock(value)
        return as_date(value) if column.type == "date" else fit_number(column, value)


def _refuse_unsigned(read: Converted, is_unsigned: pa.Array, sign: str) -> Converted:
    """Refuse the numbers of a column of percentages that lack the sign, apart from zero."""
    in_doubt = pc.and_(is_unsigned, pc.not_equal(read.values.cast(pa.float64(), safe=False), 0.0)).fill_null(
        False
    )
    if not in_doubt.true_count:
        return read
    reason = f"has no {sign}, so it may be a fraction; for a column of plain numbers, remove its 'unit'"
    others = pa.scalar(None, pa.string()) if read.problems is None else read.problems
    return Converted(pc.if_else(in_doubt, None, read.values), pc.if_else(in_doubt, reason, others))


def fit_number(column: Column, number: Decimal) -> int | float | Decimal:
    """Return a number as the column's type. Raises BadValue if it does not fit."""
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
        hint = "; if it is one, set the column's 'format'" if column.is_temporal else ""
        raise BadValue(f"is not a valid {column.type}{hint}")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if len(styles) == 1:
        return readings[next(iter(styles))]
    if column.is_number:
        raise BadValue(NO_MARK)
    if column.format:
        raise BadValue("means different things under two of the column's formats")
    raise BadValue(NO_ORDER)


def _bytes(text: pa.Array) -> bytes:
    buffer = text.buffers()[2]
    return b"" if buffer is None else bytes(buffer.to_pybytes())
