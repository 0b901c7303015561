"""The sheets of an .xlsx file as rows of values, read by calamine and corrected from their markup."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from headwater.ingest.formats.batches import EXACT_BELOW, Broken, SheetNumber
from headwater.ingest.formats.sheet_markup import Markup, Package
from headwater.ingest.problems import BadFile

# calamine holds every cell of the rectangle that a sheet's values span, at 32 bytes each.
MAX_EMPTY_CELLS = 50_000_000
_DAMAGE = (
    BadZipFile,
    CalamineError,
    EOFError,
    ExpatError,
    KeyError,
    ParseError,
    RuntimeError,
    ValueError,
    zlib.error,
)


class Merge(NamedTuple):
    """A range of merged cells, with both ends included."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Row:
    """One row of a sheet that is not blank."""

    number: int  # on the sheet, from 0
    cells: list[Any]
    repeated: dict[int, Merge]  # by position, the cells that only continue a merged cell from above
    follows_blank: bool


class Sheet:
    """One worksheet. Its rows start at `left`, the first column that has a value."""

    def __init__(self, values: Any, markup: Markup) -> None:
        self.name: str = values.name
        self.markup, self._values = markup, values
        corrected = (column for cells in markup.corrections.values() for column in cells)
        self.left: int = min([*corrected, values.start[1] if values.start else markup.width])
        self.width = max(markup.width - self.left, 0)
        self.merges = [
            Merge(top, left - self.left, bottom, min(right - self.left, self.width - 1))
            for (top, left), (bottom, right) in values.merged_cell_ranges
            if self.left <= left < markup.width
        ]

    def rows(self) -> Iterator[Row]:
        """Yield the rows that have a value of their own. A merged cell's is repeated down its first column."""
        starting = defaultdict(list)
        for merge in self.merges:
            starting[merge.top].append(merge)
        running: dict[int, tuple[Merge, Any]] = {}
        last = -1
        for number, cells in enumerate(self._cells()):
            running = {at: entry for at, entry in running.items() if entry[0].bottom >= number}
            if not all(map(is_blank, cells)):
                repeated = {at: merge for at, (merge, _) in running.items() if is_blank(cells[at])}
                for at in repeated:
                    cells[at] = running[at][1]
                yield Row(number, cells, repeated, number > last + 1)
                last = number
            running |= {merge.left: (merge, cells[merge.left]) for merge in starting.get(number, ())}

    def _cells(self) -> Iterator[list[Any]]:
        """Yield every row from the sheet's first."""
        start = self._values.start
        given = self._values.iter_rows(preserve_errors=True, empty_as_none=True) if start else iter(())
        before = [None] * (start[1] - self.left if start else 0)
        for number in range(self.markup.height):
            cells = before + list(map(_value, next(given, ())))
            cells += [None] * (self.width - len(cells))
            for column, value in self.markup.corrections.get(number, {}).items():
                cells[column - self.left] = value
            yield cells


class Workbook:
    """An open .xlsx file."""

    def __init__(self, values: CalamineWorkbook, package: Package) -> None:
        self._values, self._package = values, package
        sheets = [sheet for sheet in values.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.hidden = {sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible}

    def sheet(self, name: str) -> Sheet:
        markup = self._package.markup(name)
        if markup.height * markup.width - markup.cells > MAX_EMPTY_CELLS:
            raise BadFile(
                "limit",
                f"has values as far as row {markup.height:,} and column {markup.width:,} of the sheet '{name}', "
                f"with over {MAX_EMPTY_CELLS:,} empty cells between. Clear the stray ones, or set another 'sheet'",
            )
        return Sheet(self._values.get_sheet_by_name(name, load_merged_cells=True), markup)


@contextmanager
def open_workbook(path: Path) -> Iterator[Workbook]:
    try:
        with (
            ZipFile(path) as archive,
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as values,
        ):
            yield Workbook(values, Package(archive))
    except _DAMAGE:
        raise BadFile("format", "is not a whole .xlsx workbook") from None


def is_blank(cell: Any) -> bool:
    return cell is None or (type(cell) is str and not cell.strip())


def _value(cell: Any) -> Any:
    kind = type(cell)
    if kind is float:
        return int(cell) if cell.is_integer() and abs(cell) < EXACT_BELOW else SheetNumber(cell)
    if kind is date:  # calamine gives midnight as a date, which would give one column two spellings as text
        return datetime.combine(cell, time())
    return Broken(cell.value) if kind is CellError else cell
