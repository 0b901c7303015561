"""Classifies a cell by its look, as blank, number, text and so on, to tell headers and footers from data."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from headwater.ingest.problems import NULL_MARKER

Rows: TypeAlias = Sequence[Sequence[str]]
BLANK, NUMBER, TEXT = "blank", "number", "text"
_SHAPES = {
    NUMBER: re.compile(r"[-+(]?[$€£¥]?\s?[-+]?(?=[.,]?\d)[\d,' ]*\.?[\d,]*([eE][-+]?\d+)?\s?[%€)-]?"),
    "moment": re.compile(
        r"(\d{1,4}[-/.](\d\d?|[A-Za-z]{3})([-/.]\d{1,4})?|\d\d?:\d\d)([T :,].*)?|[A-Z][a-z]{2,8} \d\d?, \d{4}"
    ),
    "boolean": re.compile(r"(?i)true|false"),
    "address": re.compile(r"[^@\s]+@[^@\s]+|https?://\S+|\d+(\.\d+){3}|[\da-fA-F]{8}-[\da-fA-F-]{27}"),
}
_LONGEST = 200


def shape_of(cell: str) -> str:
    """Return `BLANK` for an empty cell or a spelling of null, a kind of value such as `NUMBER`, or `TEXT`."""
    cell = cell.strip()[:_LONGEST]
    if not cell or NULL_MARKER.fullmatch(cell):
        return BLANK
    return next((shape for shape, pattern in _SHAPES.items() if pattern.fullmatch(cell)), TEXT)


def is_word(cell: str) -> bool:
    """Return whether a cell is text that could be a title, which a value such as `<0.1` or `12 kg` could not."""
    return shape_of(cell) == TEXT and bool(re.match(r"[\W_]*[^\W\d_]", cell))


def is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", cell.strip()))


def value_columns(rows: Rows) -> set[int]:
    """Return the positions of the columns that hold values such as numbers or dates, and no text."""
    shapes = (set(map(shape_of, column_at(rows, at))) for at in range(max(map(len, rows), default=0)))
    return {at for at, seen in enumerate(shapes) if seen - {BLANK} and TEXT not in seen}


def filled(row: Sequence[str]) -> list[str]:
    """Return the cells that are not empty, without their padding."""
    return [text for cell in row if (text := cell.strip())]


def column_at(rows: Sequence[Sequence[str]], position: int) -> list[str]:
    """Return one column of rows that may differ in length."""
    return [row[position].strip() for row in rows if position < len(row)]
