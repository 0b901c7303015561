"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from openpyxl import load_workbook

from headwater.ingest.formats import batches
from headwater.ingest.formats.batches import Batch, Broken, Layout, Padded, SheetNumber
from headwater.ingest.problems import BadFile
from headwater.project.errors import suggest


def read_workbook(path: Path, layout: Layout) -> Iterator[Batch]:
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        with path.open("rb") as first, path.open("rb") as second:
            values = load_workbook(first, read_only=True, data_only=True)
            formulas = load_workbook(second, read_only=True)
            name, above, header = _find_table(values, layout)
            rows = _rows(values[name], formulas[name], above + 2, len(header))
            chunk: list[list[Any]] = []
            while True:
                columns, malformed = batches.rectangular(header, chunk, None)
                yield Batch(header, [list(column) for column in columns], len(chunk), malformed)
                if not (chunk := list(islice(rows, max(1, batches.CELLS_PER_BATCH // len(header))))):
                    return
    except (BadZipFile, KeyError, ParseError):
        raise BadFile("format", "is not a whole .xlsx workbook") from None


def _find_table(workbook: Any, layout: Layout) -> tuple[str, int, list[str]]:
    if layout.sheet is not None and layout.sheet not in workbook.sheetnames:
        raise BadFile("format", f"has no sheet '{layout.sheet}'.{suggest(layout.sheet, workbook.sheetnames)}")
    found = []
    for sheet in [workbook[layout.sheet]] if layout.sheet else workbook.worksheets:
        sheet.reset_dimensions()  # some writers state them wrongly, which would cut rows off
        first = list(islice(sheet.iter_rows(values_only=True), batches.HEADER_ROWS))
        width = max(map(len, first), default=0)
        rows = [
            ["" if value is None else str(value) for value in row] + [""] * (width - len(row))
            for row in first
        ]
        score, number = batches.find_header(rows, layout.titles)
        found.append((score, sheet.title, number, rows[number] if score else []))
    best = max(found, key=lambda candidate: candidate[0])
    alike = [title for score, title, *_ in found if score and (score == best[0] or not layout.titles)]
    if len(alike) > 1:
        raise BadFile("format", f"has a table on several sheets ({', '.join(alike)}). Name one as 'sheet'")
    return best[1:]


def _rows(values: Any, formulas: Any, first: int, width: int) -> Iterator[list[Any]]:
    formulas.reset_dimensions()
    for cells, written in zip(
        values.iter_rows(min_row=first), formulas.iter_rows(min_row=first), strict=True
    ):
        row = [_value(cell, source) for cell, source in zip(cells, written, strict=True)]
        if any(value is not None and str(value).strip() for value in row):
            yield row + [None] * (width - len(row))


def _value(cell: Any, source: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return Broken(str(value))
    # A formula has no stored result until a spreadsheet program has opened and saved the file.
    if value is None and source.data_type == "f" and cell.data_type != "str":
        return Broken(str(source.value))
    if type(value) is int and re.fullmatch("0{2,}", cell.number_format):
        return Padded(value, str(value).zfill(len(cell.number_format)))
    return SheetNumber(value) if isinstance(value, float) else value
