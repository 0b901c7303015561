"""Prints a command's result: as lines of text, as a table, or as JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any

import click

from headwater.cli.terminal import CONTROLS, printable

TABLE_ROWS = 1000
_CELL_WIDTH = 100


def show(document: object, lines: Iterable[str], as_json: bool) -> None:
    """Print a result in the form that was asked for: `document` as JSON, or else `lines`."""
    if as_json:
        print_json(document)
    else:
        print_lines(lines)


def print_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines))


def print_json(document: object) -> None:
    text = json.dumps(jsonable(document), indent=2, ensure_ascii=False)
    click.echo(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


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
    if is_dataclass(value):
        from headwater.state import codec

        value = codec.plain(value)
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
    from rich.cells import cell_len

    cells = list(map(_cell, (name, *values)))
    numeric = any(
        isinstance(value, int | float | Decimal) and not isinstance(value, bool) for value in values
    )
    pad, width = str.rjust if numeric else str.ljust, max(map(cell_len, cells))
    padded = [pad(cell, width + len(cell) - cell_len(cell)) for cell in cells]
    return [padded[0], "-" * width, *padded[1:]]


def _cell(value: Any) -> str:
    text = _text(value)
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
