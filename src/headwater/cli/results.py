"""Formats values as a table for the terminal, or for JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any

import click
from rich.cells import cell_len

from headwater.cli.terminal import printable

TABLE_ROWS = 1000
_CELL_WIDTH = 100


def print_table(cursor: Any) -> None:
    names, rows = [column[0] for column in cursor.description], cursor.fetchmany(TABLE_ROWS + 1)
    if names == ["explain_key", "explain_value"]:
        click.echo(printable("\n".join(plan for _, plan in rows)))
        return
    click.echo("\n".join(table_lines(names, rows[:TABLE_ROWS])))
    if len(rows) > TABLE_ROWS:
        click.echo(f"The first {TABLE_ROWS:,} rows are shown. For all, use --format or --out.", err=True)


def table_lines(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return ["  ".join(line).rstrip() for line in zip(*map(_column, names, columns), strict=True)]


def jsonable(value: Any) -> Any:
    """Return a value with all that JSON cannot hold, such as dates, bytes and NaN, turned into text."""
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, str | int | float | None) else str(value)


def _column(name: str, values: Sequence[Any]) -> list[str]:
    """Return a column's heading, rule and cells, padded to one width. Numbers are aligned to the right."""
    kinds = set(map(type, values))
    if kinds <= {int, float, type(None)}:
        cells = [_cell(name), *["NULL" if value is None else str(value) for value in values]]
    else:
        cells = list(map(_cell, (name, *values)))
    numeric = any(issubclass(kind, int | float | Decimal) and kind is not bool for kind in kinds)
    pad = str.rjust if numeric else str.ljust
    if "".join(cells).isascii():
        width = max(map(len, cells))
        padded = [pad(cell, width) for cell in cells]
    else:
        width = max(map(cell_len, cells))
        padded = [pad(cell, width + len(cell) - cell_len(cell)) for cell in cells]
    return [padded[0], "-" * width, *padded[1:]]


def _cell(value: Any) -> str:
    text = value if type(value) is str else _text(value)
    if not text.isprintable():
        text = printable(text).replace("\n", "\\n")
    return text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 3]}..."


def _text(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(jsonable(value), ensure_ascii=False)
    return str(jsonable(value))
