"""Proposes a column's type from the values that have been seen of it."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.cells import plain_text
from headwater.ingest.formats.batches import Broken, Cells
from headwater.ingest.formats.json_records import escaped
from headwater.ingest.moments import DAY_FIRST, MONTH_FIRST, ORDERS, moment_readings
from headwater.ingest.names import names_a_code, names_a_measure, names_a_version, names_an_id, plain_name
from headwater.ingest.number_survey import NumberSurvey, all_match, any_match
from headwater.ingest.numbers import RATIO_SIGNS, units_in, without_unit
from headwater.ingest.problems import NULL_MARKER
from headwater.ingest.typed_cells import python_values, widen_floats
from headwater.ingest.values import NO_MARK, NO_ORDER, Converter, Writing
from headwater.project.columns import MAX_DEPTH, Column, header_key

_TYPES = ("boolean", "bigint", "double", "date", "timestamp")
# Zero-padded codes, phone numbers, and ids too long for the tools downstream to keep as numbers.
_NOT_A_QUANTITY = r"^\s*(-?0[0-9]+([.,][0-9]+)?|\+[0-9 ]{7,}|\+[0-9]{1,3}\.[0-9]{9,}|[-+]?[0-9]{16,}(\.0)?|[0-9]{2,}[eE][0-9]+)\s*$"
_DAY_AND_MONTH = r"^\s*\d\d?[-/.]\d\d?[-/.]\d{4}"
_IS_CODE = "Digits, but a code or a long id, so it stays text."
_OBJECT_AS_MAP = 200  # an object with more keys than this has data for keys
_ARROW_TYPES = {pa.bool_(): "boolean", pa.float64(): "double", pa.float32(): "double", pa.date32(): "date"}


@dataclass(frozen=True)
class ValueSource:
    """The file that values come from: how it writes them, and the day in its path."""

    writing: Writing
    day: date | None = None


@dataclass(frozen=True)
class SurveyContext:
    """The facts about a whole table that affect the proposal for each of its columns."""

    settings: dict[str, str]  # the contract's `decimal` and `dates`, which a column need not repeat
    has_decimal_commas: bool


@dataclass
class ColumnSurvey:
    """What has been seen of one column, or of one level of an object, in any number of files."""

    values: int = 0
    types: list[str] = field(default_factory=lambda: list(_TYPES))  # those that every value fits
    doubts: dict[str, str] = field(default_factory=dict)  # why dates need a setting first
    # The types that the files themselves declare, as Parquet does, and whether each came with any values.
    declared: dict[str, bool] = field(default_factory=dict)
    markers: set[str] = field(default_factory=set)
    numbers: NumberSurvey = field(default_factory=NumberSurvey)
    has_clock: bool = False  # whether a time of day is written out, even if it is midnight
    note: str = ""
    styles: set[str] = field(default_factory=set)  # the orders of day and month that values prove
    likely_styles: set[str] = field(default_factory=set)  # those that only the column as a whole points to
    shapes: set[str] = field(default_factory=set)
    # By the title under which each was first seen.
    fields: "dict[str, ColumnSurvey]" = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)  # that title, by the `header_key` of each spelling
    aliases: list[str] = field(default_factory=list)
    item: "ColumnSurvey | None" = None
    seen_in: int = 0  # how many of the objects above had this key

    def field_titled(self, title: str) -> "ColumnSurvey":
        """Return the survey of a field, which is the same one for all the spellings that bind alike."""
        known = self.titles.get(title) or self.titles.setdefault(header_key(title), title)
        return self.fields.setdefault(known, ColumnSurvey())

    def tell_apart(self, keys: Iterable[str]) -> None:
        """Keep keys of one object as separate fields if they differ only in ways that `header_key` ignores."""
        first: dict[str, str] = {}
        for key in keys:
            if (other := first.setdefault(header_key(key), key)) != key:
                self.titles.setdefault(header_key(key), other)
                self.titles |= {other: other, key: key}

    def add(self, cells: Cells, origin: ValueSource, depth: int = 1) -> None:
        """Take in cells of a format that has types, or nesting, of its own."""
        if isinstance(cells, pa.Array):
            if (declared := _declared(cells.type)) is not None:
                filled = len(cells) - cells.null_count
                self.declared[declared] = self.declared.get(declared, False) or filled > 0
                self.values += filled
                return
            cells = python_values(widen_floats(cells), "a nested column")
        objects, lists = ([cell for cell in cells if isinstance(cell, kind)] for kind in (dict, list))
        scalars = [cell for cell in cells if cell is not None and not isinstance(cell, dict | list | Broken)]
        self.values += len(objects) + len(lists)
        self.shapes |= {shape for shape, found in (("struct", objects), ("list", lists)) if found}
        self._add_scalars(scalars, origin)
        if depth >= MAX_DEPTH and (objects or lists):
            self.shapes |= {"", "struct"}
        if self._is_mixed or len(self.fields) > _OBJECT_AS_MAP:
            return
        for keys in dict.fromkeys(map(tuple, objects)):
            self.tell_apart(escaped(str(key)) for key in keys)
        for key in list(dict.fromkeys(chain.from_iterable(objects)))[: _OBJECT_AS_MAP + 1]:
            inner = self.field_titled(escaped(str(key)))
            inner.add([found.get(key) for found in objects], origin, depth + 1)
            inner.seen_in = inner.values
        if lists:
            self.item = self.item or ColumnSurvey()
            self.item.add(list(chain.from_iterable(lists)), origin, depth + 1)

    @property
    def _is_mixed(self) -> bool:
        return len(self.shapes | ({""} if self.markers else set())) > 1

    def _add_scalars(self, cells: list[Any], origin: ValueSource) -> None:
        if any(isinstance(cell, str) and cell and not NULL_MARKER.fullmatch(cell.strip()) for cell in cells):
            self._keep_types(("date", "timestamp"), origin)
        as_text = Column(type="text")
        # JSON's own NaN is a number, which only a double holds, and not a spelling of null.
        texts = (
            "inf" if isinstance(cell, float) and math.isnan(cell) else plain_text(cell, as_text)
            for cell in cells
        )
        self._add_text(pa.array([escaped(text) or None for text in texts], pa.string()), origin)

    def add_text(self, text: pa.Array, origin: ValueSource) -> None:
        """Take in cells of delimited text."""
        self._add_text(text, origin)
        if "date" in self.types and not self.has_clock:
            self.has_clock = any_match(text, r"\d:\d\d")

    def _add_text(self, text: pa.Array, origin: ValueSource) -> None:
        self.values += len(text) - text.null_count
        if not self.types:
            self.shapes |= {""} if text.null_count < len(text) else set()
            return
        distinct = text.drop_null().unique()
        trimmed = pc.utf8_trim_whitespace(distinct)
        is_marker = pc.match_substring_regex(trimmed, NULL_MARKER.pattern)
        self.markers.update(trimmed.filter(is_marker).to_pylist())
        distinct = distinct.filter(pc.and_not(pc.not_equal(trimmed, ""), is_marker))
        if not len(distinct):
            return
        unfit = (
            {"boolean"}
            if "boolean" in self.types and any_match(distinct, r"^\s*(\d|[A-Za-z])\s*$")
            else set()
        )
        bare, units = distinct, self.numbers.units
        if "double" in self.types and any_match(distinct, r"[^-\d.]"):
            units |= units_in(distinct)
            bare = without_unit(distinct, sorted(units)) if units else distinct
        if "bigint" in self.types and any_match(bare, r"[.,]\d\d?\D*$|\d[eE]"):
            unfit.add("bigint")
        if (is_code := any_match(distinct, _NOT_A_QUANTITY)) or len(units) > 1:
            unfit |= {"bigint", "double", "date", "timestamp"}
        self._keep_types(
            [k for k in self.types if k not in unfit and self._fits(k, distinct, origin)], origin
        )
        self.shapes.add("")
        if is_code and all_match(distinct, r"^[-+\d\s.,Ee]+$"):
            self.note = _IS_CODE
        if len(units) > 1:
            self.note = f"Text, because amounts in {' and '.join(sorted(units))} are not one kind of number."
        if "double" in self.types:
            self.numbers.doubts_dots |= origin.writing.doubts_dots
            self.numbers.has_bare |= any_match(distinct.filter(pc.equal(distinct, bare)), "[1-9]")
            self.numbers.add(bare)

    def _keep_types(self, kinds: Iterable[str], origin: ValueSource) -> None:
        before, self.types = self.types, [kind for kind in self.types if kind in kinds]
        if before and not self.types and "" in self.shapes and origin.day:
            self.note = f"Text, because a value in the file of {origin.day} is not a {before[0]}."

    def _fits(self, kind: str, distinct: pa.Array, origin: ValueSource) -> bool:
        """Whether every value is of this type, or would be once it is settled how the files write it."""
        column = Column(type=kind, unit=tuple(self.numbers.units) if kind in ("bigint", "double") else ())
        converter = Converter({"": column}, Writing(origin.writing.timezone, origin.writing.null_values))
        # A few values rule most types out, at a fraction of the cost of them all.
        for values in (distinct,) if "" in self.shapes else (distinct[:50], distinct):
            problems = converter.convert({"": values})[""].problems
            reasons = [] if problems is None else problems.drop_null().unique().to_pylist()
            if any(not reason.startswith("could") for reason in reasons):
                return False
        if not column.is_temporal:
            return True
        shown = converter.styles[""]
        if origin.day and not shown and any_match(distinct, _DAY_AND_MONTH):
            # 01/01/2024 has one reading, but the next day's file will have two.
            reasons = [NO_ORDER]
            self.likely_styles |= _order_by_day(distinct, origin.day)
        self.styles |= shown
        if reasons:
            self.doubts[kind] = reasons[0]
        return True

    def everything(self) -> "Iterable[ColumnSurvey]":
        """Yield this survey and those of all the fields and items nested in it."""
        yield self
        for inner in (*self.fields.values(), *([self.item] if self.item else ())):
            yield from inner.everything()

    def context(self) -> SurveyContext:
        """Return the settings that a table's columns share. One counts only if no column is unclear or differs."""
        numbers = [column.numbers for column in self.everything() if "double" in column.types]
        has_commas = any("," in seen.marks and not seen.has_lists for seen in numbers)
        numbers = [seen for seen in numbers if has_commas or not seen.has_lists]
        styles = {
            "decimal": set[str]().union(*(seen.possible_marks(among_commas=has_commas) for seen in numbers)),
            "dates": set[str]().union(*(column._possible_orders() for column in self.everything())),
        }
        return SurveyContext(
            {key: found.pop() for key, found in styles.items() if len(found) == 1}, has_commas
        )

    def _possible_orders(self) -> set[str]:
        """Return the values of `dates` that the column may have: none if it needs none, both if it is unclear."""
        if not {"date", "timestamp"}.intersection(self.types):
            return set()
        orders = self.styles or self.likely_styles or (set(ORDERS.values()) if self.doubts else set())
        return {str(setting) for setting, order in ORDERS.items() if order in orders}

    def _possible_marks(self, context: SurveyContext) -> set[str]:
        return self.numbers.possible_marks(among_commas=context.has_decimal_commas)

    def _doubt(self, kind: str, context: SurveyContext) -> str | None:
        """Return why the column needs a setting, which its own values do not give, before it can be of this type."""
        if kind not in ("bigint", "double"):
            return self.doubts.get(kind) if len(self._possible_orders()) > 1 else None
        if self.numbers.has_lists and not context.has_decimal_commas:
            return "has values that may be lists of numbers, or numbers with a decimal comma"
        if self.numbers.has_bare and self.numbers.units & RATIO_SIGNS:
            return "has some values with a percent sign and some without"
        return NO_MARK if self.numbers.unsure and len(self._possible_marks(context)) > 1 else None

    def _reading(self, column: Column, context: SurveyContext) -> dict[str, str]:
        """Return the settings that a column of this type needs beyond the contract's."""
        own = {"dates": self._possible_orders()} if column.is_temporal else {}
        if column.is_number:
            own = {"unit": self.numbers.units, "decimal": self._possible_marks(context)}
        return {
            key: min(found) for key, found in own.items() if len(found) == 1 and key not in context.settings
        }

    def proposal(self, name: str, context: SurveyContext) -> dict[str, Any]:
        """Return the column's settings, apart from its name."""
        if (
            self._is_mixed
            or len(self.fields) > _OBJECT_AS_MAP
            or (self.shapes == {"struct"} and not self.fields)
        ):
            return {"type": "json"}
        if self.item:
            return {"type": "list", "items": self.item.proposal(name, context)}
        if self.fields:
            return {"type": "struct", "columns": self.columns(context)[0]}
        # A writer that has no values for a column gives it any type at all.
        kinds = [kind for kind, filled in self.declared.items() if filled or not self.values]
        kind = _widest([*kinds, self._type_of_text(name, context)] if self.shapes or not kinds else kinds)
        return {
            "type": kind,
            **self._reading(Column(type=kind), context),
            **({"null_values": sorted(self.markers)} if self.markers and kind != "text" else {}),
        }

    def _type_of_text(self, name: str, context: SurveyContext) -> str:
        kind = next((kind for kind in self.types if self.shapes and not self._doubt(kind, context)), "text")
        if kind not in ("bigint", "double"):
            return kind
        seen = self.numbers
        if self._is_code(name):
            return "text"
        scales = set[int]().union(*(seen.scales[mark] for mark in self._possible_marks(context))) or {0}
        if kind == "bigint" and scales == {0}:
            return kind
        if self._has_versions(name):
            return "text"
        if names_an_id(name) and not seen.has_fraction:
            return "bigint"  # pandas writes 17850.0 if the column has a null
        is_money = bool(seen.units - RATIO_SIGNS) and max(scales) <= 2 and seen.longest <= 16
        if not seen.has_exponent and (is_money or (scales == {2} and seen.longest <= 18)):
            return "decimal(18,2)"
        if not seen.has_exponent and seen.longest > 17 and seen.longest + max(scales) <= 38:
            return f"decimal(38,{max(scales)})"
        return "double"

    def _is_code(self, name: str) -> bool:
        """Whether its name says so, or it has values such as 1e5 and nothing shows that they are amounts."""
        seen = self.numbers
        has_letter = seen.has_exponent and (
            names_an_id(name) or (seen.only_codes and not names_a_measure(name))
        )
        return not seen.units and (names_a_code(name) or has_letter)

    def _has_versions(self, name: str) -> bool:
        """Whether its name says so, or it has both 1.1 and 1.10 and nothing shows that they are amounts."""
        if self.numbers.units:
            return False
        seen = self.numbers.versions or set()
        collide = any("." in value and f"{value}0" in seen for value in seen)
        is_label = names_a_version(name) or (names_an_id(name) and self.numbers.has_fraction)
        return is_label or (collide and not names_a_measure(name))

    def _why_text(self, name: str, context: SurveyContext) -> str:
        if not self.shapes and not any(self.declared.values()):
            return "It had no values, so its type is a guess." if not self.declared else ""
        for kind, noun in (("double", "number"), ("timestamp", "date")):
            if kind in self.types and (doubt := self._doubt(kind, context)):
                return f"Left as text: as a {noun}, it {doubt}."
        if "double" in self.types and self._is_code(name):
            return _IS_CODE
        if "double" in self.types and self._has_versions(name):
            return "Text, because a number would not tell 1.10 from 1.1."
        return self.note

    def columns(
        self, context: SurveyContext | None = None
    ) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
        """Return the settings of each field, under a name that SQL needs no quotes for, and notes on some."""
        columns: dict[str, dict[str, Any]] = {}
        notes, context = {}, context or self.context()
        # Beside an untitled second column, which is column_2, the titles 1, 2 and 3 need names of another kind.
        has_clash = any(title.isdecimal() and plain_name(title) in self.fields for title in self.fields)
        for title, inner in self.fields.items():
            name = plain = f"n_{title}" if has_clash and title.isdecimal() else plain_name(title)
            while name in columns or self.titles.get(name, title) != title:
                name = f"{plain}_{len(columns) + 1}" if name == plain else f"{name}_"
            columns[name] = inner.proposal(name, context)
            if aliases := [alias for alias in (title, *inner.aliases) if header_key(alias) != name]:
                columns[name]["aliases"] = aliases
            columns[name] |= {"optional": True} if inner.seen_in < self.values else {}
            if columns[name]["type"] == "text":
                notes[name] = inner._why_text(name, context)
        return columns, notes


def make_text(column: dict[str, Any]) -> None:
    """Change a proposed column to text, which keeps its values as they are written."""
    column["type"] = "text"
    for setting in ("null_values", "unit", "decimal", "dates"):
        column.pop(setting, None)


def _order_by_day(distinct: pa.Array, day: date) -> set[str]:
    """Return the order of day and month that puts every value on its file's own day, if only one does."""
    orders = {DAY_FIRST, MONTH_FIRST}
    for value in distinct.to_pylist():
        orders &= {order for order, on in moment_readings(value.strip(), ()).items() if on.date() == day}
        if len(orders) != 1:
            return set()
    return orders


def _declared(kind: pa.DataType) -> str | None:
    if pa.types.is_dictionary(kind):
        return _declared(kind.value_type)
    if pa.types.is_nested(kind) or pa.types.is_null(kind):
        return "json" if pa.types.is_map(kind) else None
    if pa.types.is_decimal(kind) and kind.precision <= 38:
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_integer(kind):
        return "decimal(20,0)" if kind == pa.uint64() else "bigint"
    if pa.types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    return _ARROW_TYPES.get(kind, "text")


def _widest(kinds: list[str]) -> str:
    """Return the type that holds the values of all these types."""
    distinct = set(kinds)
    if len(distinct) == 1:
        return kinds[0]
    if all(Column(type=kind).is_temporal for kind in distinct):
        return "timestamp" if "timestamp" in distinct else "timestamp_ntz"
    if not all(Column(type=kind).is_number for kind in distinct):
        return "json" if "json" in distinct else "text"
    if "double" in distinct:
        return "double"
    sizes = [tuple(map(int, re.findall(r"\d+", kind))) or (19, 0) for kind in distinct]
    whole, scale = max(digits - places for digits, places in sizes), max(places for _, places in sizes)
    return f"decimal({whole + scale},{scale})" if whole + scale <= 38 else "text"
