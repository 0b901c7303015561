"""Converts a file's cells, including nested ones, to the contract's types.

Lists and objects are flattened, converted as columns, and reassembled. A scalar is either text, which is read as
people write it, or native: typed by the file, as a JSON number is. A native value is converted through its plain
text, which is never ambiguous.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from functools import partial, reduce
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.binding import Binder
from headwater.ingest.formats.batches import (
    EXACT_BELOW,
    MAX_FIELD_SIZE,
    Batch,
    Broken,
    Cells,
    Conventions,
    Padded,
    SheetNumber,
)
from headwater.ingest.formats.json_records import SURROGATE, escaped, parse_json, to_json
from headwater.ingest.moments import ORDERS
from headwater.ingest.problems import BadFile
from headwater.ingest.typed_cells import are_all_within_years, python_values, require_valid, widen_floats
from headwater.ingest.values import Converted, Converter, Writing, arrow_type
from headwater.project.columns import Column, header_key, walk
from headwater.project.contracts import Contract

Later = Callable[[], Converted]
# The settings that say how text is written, which do not bear on a value that has a type of its own.
_AS_NATIVE: dict[str, Any] = {"format": (), "null_values": (), "decimal": None, "dates": None}
_MOST_ZEROS = 1000  # a number with more before its first digit keeps its exponent as text


class CellConverter:
    """Converts the batches of one table in one file, learning from them how it writes numbers and dates."""

    def __init__(self, contract: Contract, timezone: str, first: Batch) -> None:
        self._contract, self._is_delimited = contract, first.separator is not None
        columns = self._columns = dict(walk(contract.columns))
        nulls = (*contract.null_values, *contract.non_text_null_values)
        writing = Writing(timezone, nulls, contract.decimal, contract.dates, first.separator == ";")
        # A pushed value keeps the reading under which it was acknowledged, whatever is pushed or set later.
        then, self._settled = first.conventions, set[str]()
        self._text = self._as_then = Converter(columns, replace(writing, styles={}) if then else writing)
        if then:
            acknowledged = _acknowledged_styles(columns, then)
            self._settled = set(acknowledged)
            self._as_then = Converter(
                {path: _in_style(columns[path], styles) for path, styles in acknowledged.items()},
                replace(writing, decimal=then.decimal, dates=then.dates, styles=acknowledged),
            )
        plain = {
            path: c.model_copy(update=_AS_NATIVE) if c.model_fields_set & _AS_NATIVE.keys() else c
            for path, c in columns.items()
        }
        self._native = Converter(plain, Writing(timezone, decimal="."))
        self.binders = {path: Binder(c.columns, f"{path}.") for path, c in columns.items() if c.columns}
        self._texts: dict[str, pa.Array] = {}
        self._read: dict[str, Converted] = {}

    @property
    def styles(self) -> dict[str, list[str]]:
        """The decimal marks and date orders that each column's values have shown so far."""
        styled = (path for path, column in self._columns.items() if column.is_number or column.is_temporal)
        return {path: sorted(self._text.styles[path]) for path in styled}

    @property
    def has_chosen(self) -> bool:
        """Whether those styles may have decided between two readings of a value."""
        return self._text.has_chosen

    def convert(
        self, cells: Mapping[str, Cells], styles: Mapping[str, list[str]] = {}
    ) -> dict[str, Converted]:
        """Return one batch's columns, converted. `styles` are those that a redacted file showed before redaction."""
        for path, shown in styles.items():
            self._text.styles[path].update(shown)
        self._texts = {}
        later = {name: self._plan(name, self._contract.columns[name], found) for name, found in cells.items()}
        # All at once, because one column can put the reading of another in doubt.
        settled = {path: self._texts.pop(path) for path in self._settled & self._texts.keys()}
        self._read = self._text.convert(self._texts) | self._as_then.convert(settled)
        return {name: finish() for name, finish in later.items()}

    def _plan(self, path: str, column: Column, cells: Cells) -> Later:
        """Queue a column's text for conversion, and return a function that builds the result once that is done."""
        if isinstance(cells, pa.Array):
            if pa.types.is_dictionary(cells.type):
                cells = cells.dictionary_decode()
            if not self._is_delimited:
                require_valid(cells, path)
                cells = widen_floats(cells)
            is_text = cells.type in (pa.string(), pa.large_string(), pa.string_view())
            is_scalar = not column.parts and column.type != "json"
            if is_text and is_scalar:
                return self._from_text(path, column, cells.cast(pa.string()))
            is_as_given = not (is_text or column.type == "json" or column.unit or self._marks_numbers(column))
            if is_as_given and cells.type == arrow_type(column) and are_all_within_years(cells):
                return lambda: Converted(cells)
            if is_as_given and column.is_whole and pa.types.is_integer(cells.type):
                with suppress(pa.ArrowInvalid):  # a number that does not fit is then found by its text
                    return partial(Converted, cells.cast(arrow_type(column)))
            if is_scalar and not column.format and _has_plain_text(cells.type, column):
                return self._from_native(path, cells.cast(pa.string()))
            cells = self._without_nulls(column, cells).to_pylist() if is_text else python_values(cells, path)
            if is_text:
                cells = [_parsed(text) for text in cells]
        if column.items:
            return self._from_lists(path, column.items, cells)
        if column.columns:
            return self._from_objects(path, column, cells)
        return _as_json(cells) if column.type == "json" else self._from_scalars(path, column, cells)

    def _from_text(self, path: str, column: Column, text: pa.Array) -> Later:
        self._texts[path] = self._without_nulls(column, text)
        return lambda: self._read[path]

    def _from_native(self, path: str, text: pa.Array) -> Later:
        column = self._columns[path]
        if markers := self._marks_numbers(column):
            text = pc.if_else(
                pc.is_in(pc.replace_substring_regex(text, r"\.0+$", ""), pa.array(markers)), None, text
            )
        return lambda: self._native.convert({path: text})[path]

    def _marks_numbers(self, column: Column) -> list[str]:
        """Return the null values that are numbers, such as -999, which a typed format does not deliver as text."""
        markers = (*column.null_values, *self._contract.null_values)
        return [marker for marker in markers if marker.lstrip("-")[:1].isdigit()]

    def _without_nulls(self, column: Column, text: pa.Array) -> pa.Array:
        # In a format that has its own null, an empty string is a value, unless the contract says otherwise.
        keeps_empty = column.type == "text" and "null_values" not in self._contract.model_fields_set
        applied = self._is_delimited or keeps_empty
        markers = [*column.null_values, *(() if applied else self._contract.null_values)]
        return pc.if_else(pc.is_in(text, pa.array(markers, pa.string())), None, text) if markers else text

    def _from_scalars(self, path: str, column: Column, cells: list[Any]) -> Later:
        texts: list[str | None] = [None] * len(cells)
        natives, problems = texts.copy(), texts.copy()
        for position, cell in enumerate(cells):
            if type(cell) is str:
                texts[position] = cell
            elif cell is None:
                continue
            elif problem := _unfit(cell, column):
                problems[position] = problem
            else:
                as_text = column.format and not isinstance(cell, date)  # such as seconds since 1970
                (texts if as_text else natives)[position] = plain_text(cell, column)
        if max(map(len, filter(None, texts)), default=0) > MAX_FIELD_SIZE:
            raise BadFile("limit", f"has a value of over 16 MiB in {path}")
        from_text = self._from_text(path, column, _strings(texts, problems))
        from_native = self._from_native(path, pa.array(natives, pa.string()))

        def finish() -> Converted:
            text, native = from_text(), from_native()
            return Converted(
                pc.coalesce(text.values, native.values), _first(problems, text.problems, native.problems)
            )

        return finish

    def _from_lists(self, path: str, item: Column, cells: list[Any]) -> Later:
        lists = [cell if isinstance(cell, list) else [] for cell in cells]
        inner = self._plan(f"{path}[]", item, list(chain.from_iterable(lists)))
        offsets = pa.array([0, *accumulate(map(len, lists))], pa.int32())
        wrong = [None if cell is None or isinstance(cell, list) else "is not a list" for cell in cells]

        def finish() -> Converted:
            items = inner()
            values = pa.ListArray.from_arrays(
                offsets, items.values, mask=pa.array([c is None for c in cells], pa.bool_())
            )
            within = None
            if items.problems is not None:
                found = pa.ListArray.from_arrays(offsets, items.problems).to_pylist()
                within = [next((f"has an item that {p}" for p in problems if p), None) for problems in found]
            return Converted(values, _first(wrong, within))

        return finish

    def _from_objects(self, path: str, column: Column, cells: list[Any]) -> Later:
        objects = [cell if isinstance(cell, dict) else {} for cell in cells]
        wrong = [None if cell is None or isinstance(cell, dict) else "is not an object" for cell in cells]
        # Objects may spell a key differently, but none may have it twice.
        given: dict[str, list[Any]] = defaultdict(lambda: [None] * len(objects))
        names = {
            key: self.binders[path].column_of(escaped(str(key)))
            for key in dict.fromkeys(chain.from_iterable(objects))
        }
        for key, name in ((key, name) for key, name in names.items() if name):
            own = [found.get(key) for found in objects]
            for position, earlier in enumerate(given.get(name, ())):
                if earlier is not None:
                    if own[position] is not None:
                        wrong[position] = f"has two keys for {name}"
                    own[position] = earlier
            given[name] = own
        inner = {name: self._plan(f"{path}.{name}", c, given[name]) for name, c in column.columns.items()}

        def finish() -> Converted:
            fields = {name: later() for name, later in inner.items()}
            absent = pa.array([cell is None for cell in cells], pa.bool_())
            values = pa.StructArray.from_arrays(
                [f.values for f in fields.values()], list(fields), mask=absent
            )
            within = [
                pc.binary_join_element_wise(f"has a {name} that", field.problems, " ")
                for name, field in fields.items()
                if field.problems is not None
            ]
            return Converted(values, _first(wrong, *within))

        return finish


def _acknowledged_styles(columns: Mapping[str, Column], then: Conventions) -> dict[str, list[str]]:
    """Return the styles by which a push was read, for each of today's columns that it read as numbers or dates.

    A column that the conventions give no entry in `styles` was read by the styles of the push's other columns.
    """
    paths = {header_key(path): path for path in then.columns}
    shared = set(chain.from_iterable(then.styles.values()))
    styles = {}
    for path, column in columns.items():
        if known := next(filter(None, (paths.get(header_key(n)) for n in (path, *column.aliases))), None):
            kind = {".", ","} if column.is_number else set(ORDERS.values())
            styles[path] = sorted(kind.intersection(then.styles.get(known, shared)))
    return styles


def _in_style(column: Column, styles: list[str]) -> Column:
    """Return the column set to the one style given, or to none, whatever it is set to today."""
    style = styles[0] if len(styles) == 1 else None
    order = next((setting for setting, order in ORDERS.items() if order == style), None)
    return column.model_copy(update={"decimal": style if column.is_number else None, "dates": order})


def _has_plain_text(kind: pa.DataType, column: Column) -> bool:
    """Whether Arrow's text for these values is what Python's would be, only quicker."""
    if pa.types.is_floating(kind):
        return column.type != "text" and kind == pa.float64()
    return bool(pa.types.is_integer(kind) or pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def _parsed(text: str | None) -> Any:
    try:
        return None if text is None else parse_json(text)
    except ValueError:
        return Broken(text or "")


def _as_json(cells: list[Any]) -> Later:
    problems = ["is not valid JSON" if isinstance(cell, Broken) else None for cell in cells]
    values = [
        None if cell is None or problem else to_json(cell)
        for cell, problem in zip(cells, problems, strict=True)
    ]
    return lambda: Converted(_strings(values, problems), _first(problems))


def _unfit(cell: Any, column: Column) -> str | None:
    if isinstance(cell, dict | list):
        return f"is a list or an object, not a {column.type}"
    if isinstance(cell, bytes) and cell.decode(errors="replace").encode() != cell:
        return "is binary data, not text"
    if isinstance(cell, Broken):
        return "is a spreadsheet error, or a formula that was never calculated"
    if isinstance(cell, SheetNumber) and column.type != "double" and abs(cell) >= EXACT_BELOW:
        return "has more digits than a spreadsheet keeps in a number; have it stored as text"
    return None


def plain_text(cell: Any, column: Column) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, Padded):
        return cell.shown if column.type == "text" else str(cell.number)
    if isinstance(cell, SheetNumber) and column.type != "double":
        return f"{Decimal(f'{cell:.15g}'):f}"
    if isinstance(cell, Decimal) and column.type == "text" and -_MOST_ZEROS < cell.adjusted() < 0:
        return f"{cell:f}"
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)


def _strings(texts: list[str | None], problems: list[str | None]) -> pa.Array:
    """Return the texts as an array. One that UTF-8 cannot hold is null, and gets its entry in `problems`."""
    with suppress(UnicodeError):
        return pa.array(texts, pa.string())
    unfit = {position for position, text in enumerate(texts) if text and SURROGATE.search(text)}
    for position in unfit:
        problems[position] = "has half of a \\u surrogate pair, which is no character"
    return pa.array([None if position in unfit else text for position, text in enumerate(texts)], pa.string())


def _first(*problems: pa.Array | list[str | None] | None) -> pa.Array | None:
    """Return each row's first problem, or None if no row has any."""
    arrays = (
        found if isinstance(found, pa.Array) else pa.array(found, pa.string()) for found in problems if found
    )
    real = [array for array in arrays if array.null_count < len(array)]
    return reduce(pc.coalesce, real) if real else None
