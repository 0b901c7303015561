"""Query results as a table, CSV or JSON."""

import csv
import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any

import click
from rich.cells import cell_len

from headwater.cli.common import printable
from headwater.project.errors import UsageError

TABLE_ROWS = 1000
_CELL_WIDTH = 100


def print_result(cursor: Any, form: str) -> None:
    names = [column[0] for column in cursor.description]
    if form == "table":
        rows = cursor.fetchmany(TABLE_ROWS + 1)
        click.echo("\n".join(table_lines(names, rows[:TABLE_ROWS])))
        if len(rows) > TABLE_ROWS:
            click.echo(
                f"The first {TABLE_ROWS:,} rows are shown. For all, use --format csv or json.", err=True
            )
    elif form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(["" if value is None else _text(value) for value in row] for row in _rows(cursor))
    else:
        if len(set(names)) < len(names):
            raise UsageError(
                "Two columns of the result have one name, and a JSON object keeps only one. Rename them."
            )
        keys, separator = [json.dumps(name, ensure_ascii=False) for name in names], "["
        for row in _rows(cursor):
            pairs = ", ".join(f"{key}: {_json(value)}" for key, value in zip(keys, row, strict=True))
            sys.stdout.write(f"{separator}\n  {{{pairs}}}")
            separator = ","
        sys.stdout.write("[]\n" if separator == "[" else "\n]\n")


def table_lines(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    columns = []
    for position, name in enumerate(names):
        values = [row[position] for row in rows]
        cells = [_cell(value) for value in (name, *values)]
        width = max(map(cell_len, cells))
        numeric = any(isinstance(v, int | float | Decimal) and not isinstance(v, bool) for v in values)
        padding = [" " * (width - cell_len(cell)) for cell in cells]
        padded = [pad + cell if numeric else cell + pad for cell, pad in zip(cells, padding, strict=True)]
        columns.append([padded[0], "-" * width, *padded[1:]])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def jsonable(value: Any) -> Any:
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


def _rows(cursor: Any) -> Iterator[Sequence[Any]]:
    while rows := cursor.fetchmany(10_000):
        yield from rows


def _json(value: Any) -> str:
    # A decimal is written digit for digit; a float in between would round it.
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(jsonable(value), ensure_ascii=False)


def _text(value: Any) -> str:
    return _json(value) if isinstance(value, bool | Decimal | list | tuple | dict) else str(jsonable(value))


def _cell(value: Any) -> str:
    text = "NULL" if value is None else printable(_text(value)).replace("\n", "\\n")
    return text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 3]}..."
