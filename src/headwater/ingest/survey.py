"""Proposes a contract's columns from every row of a file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.cells import plain_text
from headwater.ingest.formats import read_file
from headwater.ingest.formats.batches import MAX_COLUMNS, Batch, Cells, Layout
from headwater.ingest.moments import DAY_FIRST, MONTH_FIRST
from headwater.ingest.problems import BadFile
from headwater.ingest.values import Converter, Writing
from headwater.project.columns import MAX_DEPTH, Column, header_key

_TYPES = ("boolean", "bigint", "double", "date", "timestamp")
_MARKERS = pa.array(["NA", "N/A", "n/a", "NULL", "null", "None", "\\N", "-", "#N/A"])
# Zero-padded codes, phone numbers, and ids too long for the tools downstream to keep as numbers.
_NOT_A_QUANTITY = r"^\s*(-?0[0-9]+([.,][0-9]+)?|\+[0-9 ]{7,}|-?[0-9]{16,}|[0-9]{2,}E[0-9]+)\s*$"
_NAMES_A_CODE = re.compile(
    r"(?i)(^|[^a-z])(zip|zipcode|postcode|postal|fips|phone|tel|mobile|isbn|ean|gtin|sku)([^a-z]|$)"
)
_OBJECT_AS_MAP = 200  # an object with more keys than this has data for keys
_ARROW_TYPES = {pa.bool_(): "boolean", pa.float64(): "double", pa.float32(): "double", pa.date32(): "date"}


@dataclass
class Survey:
    """What has been seen of one column, or of one level of an object."""

    writing: Writing
    values: int = 0
    types: list[str] = field(default_factory=lambda: list(_TYPES))
    declared: str | None = None  # by a format that has types
    markers: set[str] = field(default_factory=set)
    scales: set[int] = field(default_factory=set)
    longest: int = 0
    note: str = ""
    styles: set[str] = field(default_factory=set)
    shapes: set[str] = field(default_factory=set)
    fields: "dict[str, Survey]" = field(default_factory=dict)
    item: "Survey | None" = None
    seen_in: int = 0  # how many of the objects above had this key

    def add_rows(self, batch: Batch) -> None:
        self.values += batch.size
        titled = [title.strip() for title in batch.header if title.strip()]
        if len(set(map(header_key, titled))) < len(titled):
            raise BadFile("repeated_column", "has two columns with one title; remove or rename one")
        if len(titled) > MAX_COLUMNS:
            raise BadFile("limit", f"has over {MAX_COLUMNS:,} columns, which is the limit")
        for title, cells in zip(batch.header, batch.columns, strict=True):
            if title.strip():
                column = self.fields.setdefault(title.strip(), Survey(self.writing))
                before = column.values
                column.add(cells, 1, strings_are_text=batch.separator is None)
                column.seen_in += column.values - before if batch.keyed else batch.size

    def add(self, cells: Cells, depth: int, *, strings_are_text: bool = True) -> None:
        if isinstance(cells, pa.Array) and not strings_are_text:
            self._add_text(cells)
            return
        if isinstance(cells, pa.Array):
            if (declared := _declared(cells.type)) is not None:
                self.declared, self.values = declared, self.values + len(cells) - cells.null_count
                return
            cells = cells.to_pylist(maps_as_pydicts="lossy")
        objects, lists = ([cell for cell in cells if isinstance(cell, kind)] for kind in (dict, list))
        scalars = [cell for cell in cells if cell is not None and not isinstance(cell, dict | list)]
        self.values += len(objects) + len(lists)
        self.shapes |= {
            shape for shape, found in (("struct", objects), ("list", lists), ("", scalars)) if found
        }
        if depth >= MAX_DEPTH and (objects or lists):
            self.shapes |= {"", "struct"}
        if len(self.shapes) > 1:
            self.values += len(scalars)
            return
        for key in list(dict.fromkeys(chain.from_iterable(objects)))[: _OBJECT_AS_MAP + 1]:
            inner = self.fields.setdefault(str(key), Survey(self.writing))
            inner.add([found.get(key) for found in objects], depth + 1)
            inner.seen_in = inner.values
        if lists:
            self.item = self.item or Survey(self.writing)
            self.item.add(list(chain.from_iterable(lists)), depth + 1)
        if scalars:
            if any(isinstance(cell, str) and cell not in ("", *_MARKERS.to_pylist()) for cell in scalars):
                self.types = [kind for kind in self.types if kind in ("date", "timestamp")]
            texts = (
                cell if isinstance(cell, str) else plain_text(cell, Column(type="text")) for cell in scalars
            )
            self._add_text(pa.array([text or None for text in texts], pa.string()))

    def _add_text(self, text: pa.Array) -> None:
        self.values += len(text) - text.null_count
        if not self.types:
            return
        distinct = text.drop_null().unique()
        is_marker = pc.is_in(pc.utf8_trim_whitespace(distinct), _MARKERS)
        self.markers.update(map(str.strip, distinct.filter(is_marker).to_pylist()))
        distinct = distinct.filter(pc.invert(is_marker))
        if not len(distinct):
            return
        self.shapes.add("")
        mark = re.escape(self.writing.decimal or ".")
        unfit = {"boolean"} if _any(distinct, r"^\s*(\d|[A-Za-z])\s*$") else set()
        unfit |= {"bigint"} if _any(distinct, rf"{mark}\d|[eE]") else set()
        if _any(distinct, _NOT_A_QUANTITY):
            unfit |= {"bigint", "double", "date", "timestamp"}
            self.note = "Digits, but a code or a long id, so it stays text."
        self.types = [kind for kind in self.types if kind not in unfit and self._fits(kind, distinct)]
        if "double" in self.types:
            fractions = pc.struct_field(pc.extract_regex(distinct, rf"{mark}(?P<f>\d*)"), "f")
            self.scales.update(pc.fill_null(pc.utf8_length(fractions), 0).unique().to_pylist())
            significant = pc.replace_substring_regex(distinct, r"[eE].*|^[^1-9]+|\D", "")
            self.longest = max(self.longest, pc.max(pc.utf8_length(significant)).as_py())

    def _fits(self, kind: str, distinct: pa.Array) -> bool:
        converter = Converter({"": Column(type=kind)}, replace(self.writing, null_values=("",)))
        # A few values rule most types out, at a fraction of the cost of them all.
        for values in (distinct[:50], distinct):
            problems = converter.convert({"": values})[""].problems
            reasons = [] if problems is None else problems.drop_null().unique().to_pylist()
            if any(not reason.startswith("could") for reason in reasons):
                return False
        self.styles |= converter.styles[""]
        if reasons and kind in ("double", "timestamp"):
            self.note = f"Left as text: as a {'number' if kind == 'double' else 'date'}, it {reasons[0]}."
        return not reasons

    def everything(self) -> "Iterable[Survey]":
        yield self
        for inner in (*self.fields.values(), *([self.item] if self.item else ())):
            yield from inner.everything()

    def proposal(self, name: str) -> dict[str, Any]:
        """The column's settings, apart from its name."""
        if self.declared:
            return {"type": self.declared}
        if (
            len(self.shapes) > 1
            or len(self.fields) > _OBJECT_AS_MAP
            or (self.shapes == {"struct"} and not self.fields)
        ):
            return {"type": "json"}
        if self.item:
            return {"type": "list", "items": self.item.proposal(name)}
        if self.fields:
            return {"type": "struct", "columns": self.columns()[0]}
        kind = self.types[0] if self.shapes and self.types else "text"
        if kind == "text" or (kind == "bigint" and _NAMES_A_CODE.search(name)):
            return {"type": "text"}
        if kind == "double" and self.scales == {2} and self.longest <= 18:
            kind = "decimal(18,2)"
        elif kind == "double" and self.longest > 17 and self.longest + max(self.scales) <= 38:
            kind = f"decimal(38,{max(self.scales)})"
        return {"type": kind, **({"null_values": sorted(self.markers)} if self.markers else {})}

    def columns(self) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
        """The settings of each field, under a name that SQL needs no quotes for, and notes on some."""
        columns: dict[str, dict[str, Any]] = {}
        notes = {}
        for title, inner in self.fields.items():
            name = plain = _plain_name(title)
            while name in columns or (name != header_key(title) and name in map(header_key, self.fields)):
                name = f"{plain}_{len(columns) + 1}" if name == plain else f"{name}_"
            columns[name] = inner.proposal(name)
            columns[name] |= {"aliases": [title]} if header_key(title) != name else {}
            columns[name] |= {"optional": True} if inner.seen_in < self.values else {}
            if columns[name]["type"] == "text":
                notes[name] = inner.note if inner.values else "It had no values, so its type is a guess."
        return columns, notes


def survey_file(path: Path, layout: Layout, timezone: str, scratch: Path) -> tuple[Survey, dict[str, str]]:
    """The file's columns, and the contract's settings for how it writes numbers and dates."""

    def read(settings: dict[str, str]) -> Survey:
        table = None
        for batch in chain.from_iterable(read_file(path, path.name, layout, scratch)):
            doubts = batch.separator == ";" and "decimal" not in settings
            table = table or Survey(
                Writing(timezone, (), settings.get("decimal"), settings.get("dates"), doubts)
            )
            table.add_rows(batch)
        if table is None or not table.fields:
            raise BadFile("format", "has no table in it")
        return table

    table = read({})
    styles = set[str]().union(*(column.styles for column in table.everything()))
    settings = {}
    if len(marks := styles & {".", ","}) == 1:
        settings["decimal"] = marks.pop()
    if len(orders := styles & {DAY_FIRST, MONTH_FIRST}) == 1:
        settings["dates"] = "day_first" if DAY_FIRST in orders else "month_first"
    # What one column showed may settle another that was in doubt.
    in_doubt = any(column.note.startswith("Left") for column in table.everything())
    return read(settings) if (in_doubt and settings) or settings.get("decimal") == "," else table, settings


def _any(text: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(text, pattern).true_count)


def _declared(kind: pa.DataType) -> str | None:
    if pa.types.is_nested(kind):
        return "json" if pa.types.is_map(kind) else None
    if pa.types.is_decimal(kind) and kind.precision <= 38:
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_integer(kind):
        return "decimal(20,0)" if kind == pa.uint64() else "bigint"
    return "timestamp" if pa.types.is_timestamp(kind) else _ARROW_TYPES.get(kind, "text")


def _plain_name(title: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", title)
    name = re.sub(r"[\W_]+", "_", words.casefold()).strip("_")
    return name if name[:1].isalpha() else f"column_{name}".rstrip("_")
