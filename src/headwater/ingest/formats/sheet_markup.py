"""Reads from an .xlsx file's XML the facts about cells that calamine does not pass on.

calamine gives no number formats, reads a formula with no stored result as an empty cell, rounds whole numbers to
doubles, reads a date before 1900 as midnight, and trims text that is not marked `xml:space`. One pass over a
sheet's XML finds those cells.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache, cached_property
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from headwater.ingest.formats.batches import EXACT_BELOW, Broken, Padded
from headwater.ingest.formats.number_formats import NumberFormat

_WORKBOOK, _STRINGS = "xl/workbook.xml", "xl/sharedStrings.xml"
_DAY_IN_MILLISECONDS = 86_400_000
_FALSE_LEAP_DAY = 60  # Excel counts a 29 February 1900
_RANGE = re.compile(r"([A-Z]+)(\d+):([A-Z]+)(\d+)")
_UNMARKED_PADDING = re.compile(rb"[<:]t>(\s|[^<]*+(?<=\s)<)")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_AS_READ = object()
_SUM = re.compile(rf"(?:SUM\(|SUBTOTAL\(\d+,){_RANGE.pattern}\)")


@dataclass
class Markup:
    """What is known of one sheet. Rows and columns count from 0."""

    # By row and then column, the values that replace calamine's.
    corrections: dict[int, dict[int, Any]] = field(default_factory=lambda: defaultdict(dict))
    sum_rows: set[int] = field(default_factory=set)  # those with a formula that adds up the cells above it
    # Those that cannot be records: an Excel table's totals row, and sums with nothing typed beside them.
    totals_rows: set[int] = field(default_factory=set)
    cells: int = 0  # how many have a value or a formula
    height: int = 0  # as far as the last of those
    width: int = 0


class Package:
    """The parts of an .xlsx file. Namespaces are ignored, since the strict format has its own."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def markup(self, sheet: str) -> Markup:
        workbook = self._parse(_WORKBOOK)
        entry = {e.get("name"): e for e in workbook.iterfind("{*}sheets/{*}sheet")}[sheet]
        link = {key.rpartition("}")[2]: value for key, value in entry.items()}["id"]
        part = {key: target for key, _, target in self._links(_WORKBOOK)}[link]
        is_1904 = any(e.get("date1904") in ("1", "true") for e in workbook.iterfind("{*}workbookPr"))
        scanner = _Scanner(self._formats, self._padded_strings, is_1904=is_1904)
        with self._archive.open(self._names[part.lower()]) as file:
            scanner.parser.ParseFile(file)
        scanner.markup.totals_rows = scanner.markup.sum_rows - scanner.typed_rows
        for table in (self._parse(target) for _, kind, target in self._links(part) if kind == "table"):
            if table.get("totalsRowCount") == "1" and (cells := _RANGE.fullmatch(table.get("ref", ""))):
                scanner.markup.totals_rows.add(int(cells[4]) - 1)
        return scanner.markup

    @cached_property
    def _padded_strings(self) -> dict[str, str]:
        """The shared strings that calamine would trim, by their numbers."""
        name = self._names.get(_STRINGS.lower())
        if not (name and _UNMARKED_PADDING.search(self._archive.read(name))):
            return {}
        runs = (
            [run.text or "" for path in ("{*}t", "{*}r/{*}t") for run in item.iterfind(path)]
            for item in self._parse(_STRINGS).iterfind("{*}si")
        )
        return {str(number): text for number, own in enumerate(runs) if (text := _padded_text(own))}

    @cached_property
    def _formats(self) -> dict[str, NumberFormat]:
        """The formats that show a date or may pad with zeros, by style number."""
        styles = self._parse("xl/styles.xml")
        codes = {e.get("numFmtId"): e.get("formatCode") for e in styles.iterfind("{*}numFmts/{*}numFmt")}
        used = [style.get("numFmtId", "") for style in styles.iterfind("{*}cellXfs/{*}xf")]
        formats = {key: NumberFormat.parse(int(key), codes.get(key)) for key in set(used) if key.isdigit()}
        notable = {key: found for key, found in formats.items() if found.is_date or found.may_pad}
        return {str(style): notable[key] for style, key in enumerate(used) if key in notable}

    def _links(self, part: str) -> Iterator[tuple[str, str, str]]:
        """Yield the id, the kind and the target of each of a part's relationships."""
        folder, name = posixpath.split(part)
        for link in self._parse(f"{folder}/_rels/{name}.rels"):
            target = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/")
            yield link.get("Id", ""), link.get("Type", "").rpartition("/")[2], target

    def _parse(self, part: str) -> ElementTree.Element:
        """Return a part's root element, which is empty if the file has no such part."""
        name = self._names.get(part.lower())
        # expat loads no outside entities, and limits how far the others expand.
        return ElementTree.fromstring(self._archive.read(name) if name else "<none/>")


class _Scanner:
    """Collects a sheet's `Markup` from the events of its parser."""

    def __init__(self, formats: dict[str, NumberFormat], strings: dict[str, str], *, is_1904: bool) -> None:
        self.markup, self._formats, self._is_1904 = Markup(), formats, is_1904
        self.typed_rows: set[int] = set()  # those with a value that is not a formula's
        self._row = self._column = -1
        self._cell: dict[str, str] = {}
        self._content: dict[str, str] = {}  # the text of each element within the cell
        self._within, self._strings = "", strings
        self._runs: list[str] = []  # of an inline string
        self._is_phonetic = False  # a reading aid follows the runs, and is no part of the text
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler = self._text

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = _local(name)
        if tag == "c":
            self._cell, self._content = attributes, {}
            letters = attributes.get("r", "").rstrip("0123456789")
            self._column = _column_number(letters) if letters else self._column + 1
            if letters:
                self._row = int(attributes["r"][len(letters) :]) - 1
        elif tag in ("v", "f", "is"):
            self._within, self._content[tag] = tag, ""
            self._runs, self._is_phonetic = [], False
        elif tag == "rPh":
            self._is_phonetic = True
        elif tag == "t" and not self._is_phonetic:
            self._within = tag
            self._runs.append("")
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1

    def _text(self, text: str) -> None:
        if self._within == "t":
            self._runs[-1] += text
        elif self._within:
            self._content[self._within] += text

    def _end(self, name: str) -> None:
        self._within = ""
        if self._content and _local(name) == "c":
            markup = self.markup
            markup.cells += 1
            markup.height, markup.width = (
                max(markup.height, self._row + 1),
                max(markup.width, self._column + 1),
            )
            if (value := self._correction()) is not _AS_READ:
                markup.corrections[self._row][self._column] = value
            if "f" not in self._content:
                self.typed_rows.add(self._row)
            elif self._adds_up_its_column(self._content["f"]):
                markup.sum_rows.add(self._row)

    def _adds_up_its_column(self, formula: str) -> bool:
        found = _SUM.fullmatch(formula.replace("$", "").replace(" ", "").lstrip("+").upper())
        return (
            found is not None
            and _column_number(found[1]) == _column_number(found[3]) == self._column
            and int(found[2]) < int(found[4]) <= self._row
        )

    def _correction(self) -> Any:
        """Return the current cell's value, or `_AS_READ` if calamine's is right."""
        kind, stored = self._cell.get("t", "n"), self._content.get("v", "").strip()
        if "is" in self._content:
            return _padded_text(self._runs) or _AS_READ
        if not self._content.get("v") or (kind == "n" and not stored):
            # A formula has no stored result until a spreadsheet program has opened and saved the file.
            is_uncalculated = "f" in self._content and kind != "str"
            return Broken(f"={self._content['f']}") if is_uncalculated else None
        if kind == "d" and re.fullmatch(r"\d{4}-\d\d-\d\d", stored):
            return date.fromisoformat(stored)
        if kind == "d" and "T" in stored and stored.endswith("Z"):
            return datetime.fromisoformat(stored.removesuffix("Z"))  # a sheet shows it as written, in no zone
        if kind != "n":
            return self._strings.get(stored, _AS_READ) if kind == "s" else _AS_READ
        number_format = self._formats.get(self._cell.get("s", "0"))
        if number_format and number_format.is_date:
            return self._moment(stored)
        is_long = len(stored) > 15 and stored.lstrip("-").isdigit()
        if not (number_format or is_long):
            return _AS_READ
        if not is_long and not (float(stored).is_integer() and abs(float(stored)) < EXACT_BELOW):
            return _AS_READ
        number = int(stored) if is_long else int(float(stored))
        shown = number_format and number_format.padded(number)
        return Padded(number, shown) if shown else number

    def _moment(self, stored: str) -> Any:
        """Return the date and time that a serial number stands for, or the time alone if it is under 1."""
        serial = float(stored)
        epoch = datetime(1904, 1, 1) if self._is_1904 else datetime(1899, 12, 30)  # noqa: DTZ001
        try:
            is_early = not self._is_1904 and 0 < serial < _FALSE_LEAP_DAY
            moment = epoch + timedelta(
                days=serial // 1 + is_early, milliseconds=round(serial % 1 * _DAY_IN_MILLISECONDS)
            )
        except (OverflowError, ValueError):
            return Broken(stored)
        if serial // 1 == _FALSE_LEAP_DAY and not self._is_1904:
            return Broken("1900-02-29")
        return moment.time() if 0 <= serial < 1 else moment


def _padded_text(runs: list[str]) -> str | None:
    """Return the text of a string's runs, if any starts or ends with white space."""
    if all(run == run.strip() for run in runs):
        return None
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), "".join(runs))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins escaped pairs


@cache
def _local(name: str) -> str:
    return name.rpartition(":")[2]


@cache
def _column_number(letters: str) -> int:
    return int(sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters.upper())))) - 1
