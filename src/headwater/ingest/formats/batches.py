"""The input and output of every format's reader, `Layout` and `Batch`, and the helpers that readers share."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes

from headwater.ingest.formats.shapes import Rows, is_word, value_columns
from headwater.ingest.problems import BadFile
from headwater.project.columns import header_key
from headwater.project.sheet_choice import SheetChoice

MAX_FIELD_SIZE = 16 * 2**20
MAX_COLUMNS = 10_000
HEADER_ROWS = 50
EXACT_BELOW = 10**15  # a spreadsheet keeps 15 digits
CELLS_PER_BATCH = 500_000
SAMPLE_SIZE = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# A character of UTF-8. Left out are the bytes that in Windows-1252 are a letter and then closing punctuation.
_UTF_8 = re.compile(
    rb"[\xc2-\xf4](?:(?<=[\xc2\xc3])[\x80-\xbf]|(?<=[a-z]\xc3)(?![A-Za-z])"
    rb"|(?![\x85\x8a\x8e\x91-\x94\x96\x97\x99\x9a\x9e\xa0\xab\xae\xb0\xb2\xb4\xbb]+(?![\x80-\xff]))"
    rb"(?:(?<=[\xc4-\xdf])[\x80-\xbf]|(?<=[\xe0-\xef])[\x80-\xbf]{2}|(?<=[\xf0-\xf4])[\x80-\xbf]{3}))"
)

# An Arrow array, or a list of Python values.
Cells: TypeAlias = pa.Array | list[Any]


@dataclass(frozen=True)
class Layout:
    """The part of a contract that says where in a file the table is."""

    # The column that each `header_key` stands for; none if they are not known yet.
    titles: Mapping[str, str] = field(default_factory=dict)
    format: str | None = None
    encoding: str | None = None
    records: str | None = None
    sheet: SheetChoice | None = None
    null_values: Sequence[str] = ("",)
    source: str = ""  # a redacted file has a table for each source that reads it
    plain: pa.Schema | None = None  # the schema for Arrow's fast JSON reader, if the contract allows it
    merged_numbers: str | None = None
    zoned: Collection[str] = ()  # the columns that set a `timezone` or are `timestamp_ntz`, at any depth
    # The contract's settings of these names.
    header: bool = True
    header_rows: int | None = None
    skip_rows: int | None = None
    stacked_tables: str | None = None
    column_range: str | None = None
    sheet_column: str | None = None
    footer: int | tuple[str, ...] | None = None
    separator: str | None = None
    quoting: str | None = None
    short_rows: str | None = None
    proposes: bool = (
        False  # set while a contract is being proposed: readers then infer the settings that the file needs
    )


@dataclass(frozen=True)
class Conventions:
    """How a push wrote its numbers and dates, as that was settled when it was acknowledged."""

    columns: tuple[str, ...]  # the paths that were numbers, dates or timestamps then
    decimal: str | None = None  # the contract's two settings then
    dates: str | None = None
    # What its values showed, if any had two readings.
    styles: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """Consecutive records of one table in a file, as columns of untyped cells.

    The dictionaries and lists of positions mark records that need special handling. A redacted file stores these
    fields by name.
    """

    header: Sequence[str]
    columns: Sequence[Cells]
    size: int
    malformed: dict[int, Any] = field(default_factory=dict)  # by position, records of another shape
    separator: str | None = None  # if it is delimited text, whose null values the reader has applied
    keyed: bool = False  # each record names its own fields, so other batches may have other headers
    # Of a redacted file: its blank records by position, each with its day under `day_from`, and how the file
    # writes numbers and dates, which those records may have been the only ones to show.
    erased: dict[int, date | None] = field(default_factory=dict)
    styles: dict[str, list[str]] = field(default_factory=dict)
    # Of pushed lines. A line that was rejected on arrival is also in `malformed`; `rejected` has its reasons.
    conventions: Conventions | None = None
    rejected: dict[int, list[str]] = field(default_factory=dict)
    # Of text files and sheets, which may hold more than the table.
    outside: Sequence[str] = ()  # the text of rows above the header or in the footer, for `forget` to search
    data_above: int = 0  # how many rows are above the header, if any of them looks like data
    # The positions of last rows that look like a footer, or that the file marks as one.
    totals: Sequence[int] = ()
    # Other rows that may be no records, with the reasons.
    doubted: dict[int, str] = field(default_factory=dict)
    gaps: Sequence[int] = ()  # the positions of rows that follow a blank one
    sheet: str | None = None  # its name, until that is made the last column
    has_sheet_column: bool = False
    lost_footer: bool = (
        False  # the footer has been removed, so reading a redacted file must not remove it again
    )
    proposed: dict[str, Any] = field(default_factory=dict)  # the settings taken under `Layout.proposes`

    @property
    def is_laid_out(self) -> bool:
        """Whether the batch comes from a text file or a sheet, which people lay out, and not from Parquet."""
        return self.separator is not None or all(isinstance(cells, list) for cells in self.columns)

    def rows(self, first: int = 0, end: int | None = None) -> list[list[str]]:
        """Return rows of a text file or a sheet, as text."""
        rows = enumerate(zip(*(texts_of(cells[first:end]) for cells in self.columns), strict=True), first)
        return [texts_of(self.malformed[at]) if at in self.malformed else list(row) for at, row in rows]

    def row(self, at: int) -> list[str]:
        return self.rows(at, at + 1)[0]

    def without(self, positions: Iterable[int]) -> "Batch":
        """Return the batch with these rows taken out of its table, and put `outside`."""
        if not (gone := set(positions)):
            return self
        kept = [at for at in range(self.size) if at not in gone]
        moved, indices = {at: new for new, at in enumerate(kept)}, pa.array(kept, pa.int64())
        rows = enumerate(self.rows(min(gone), max(gone) + 1), min(gone))
        return replace(
            self,
            columns=[
                [c[at] for at in kept] if isinstance(c, list) else c.take(indices) for c in self.columns
            ],
            size=len(kept),
            malformed={moved[at]: fields for at, fields in self.malformed.items() if at in moved},
            doubted={moved[at]: reason for at, reason in self.doubted.items() if at in moved},
            totals=[moved[at] for at in self.totals if at in moved],
            gaps=sorted({bisect_left(kept, at) for at in self.gaps} - {len(kept)}),
            outside=[*self.outside, *("\n".join(row) for at, row in rows if at in gone)],
        )

    def with_nulls(self, null_values: Sequence[str]) -> "Batch":
        """Return the batch with these values as null, if it is delimited text, and otherwise unchanged."""
        if self.separator is None or not null_values or not self.size:
            return self
        nulls = pa.array(null_values, pa.string())
        return replace(self, columns=[pc.if_else(pc.is_in(text, nulls), None, text) for text in self.columns])


class SheetNumber(float):
    """A number from a spreadsheet, of which only 15 digits are significant: Excel shows 0.1 + 0.2 as 0.3."""


@dataclass(frozen=True)
class Padded:
    """A number that its cell's format shows with leading zeros, as codes are."""

    number: int
    shown: str


@dataclass(frozen=True)
class Broken:
    """A cell that is not empty but has no readable value, such as a spreadsheet error or invalid JSON."""

    shown: str


def texts_of(cells: Cells) -> list[str]:
    values = cells.to_pylist() if isinstance(cells, pa.Array) else cells
    return ["" if value is None else str(getattr(value, "shown", value)) for value in values]


def encoding_of(path: Path) -> str:
    """Return the encoding in which to read a file. Raises BadFile if reading it so would garble it."""
    with path.open("rb") as file:
        sample = file.read(SAMPLE_SIZE)
    if sample.isascii():
        return _ENCODINGS[0]
    if len(sample) == SAMPLE_SIZE and b"\0" not in sample:
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b","), 0)]
    found = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    possible = {name for match in found for name in match.could_be_from_charset}
    encoding = next((name for name in _ENCODINGS if name in possible), _ENCODINGS[0])
    if encoding == "cp1252":
        _require_western(path, sample)
    return encoding


def _require_western(path: Path, sample: bytes) -> None:
    """Refuse text that is not Windows-1252, which has a character for nearly any byte and so never fails."""
    if sample.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise undecodable("utf_16", path)
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(SAMPLE_SIZE) + file.readline(SAMPLE_SIZE), b"")
        if any(not block.isascii() and _UTF_8.search(block) for block in blocks):
            raise undecodable("utf_8", path)
    # Western words have an accent here and there. Those of other scripts have no ASCII letter at all.
    runs = set(re.findall(rb"[\x80-\xff]+", sample))
    if 4 < sum(len(set(run)) > 3 for run in runs) > len(runs) / 3:
        raise undecodable("utf_8", path)


def undecodable(encoding: str, path: Path | None = None) -> BadFile:
    """Return the error for a file that does not decode, with the first line that does not."""
    place = ""
    if path:
        with path.open(encoding=encoding, errors="replace") as text:
            line = 1
            for block in iter(partial(text.read, SAMPLE_SIZE), ""):
                before, mark, _ = block.partition("\ufffd")
                line += before.count("\n")
                if mark:
                    place = f": line {line:,} is damaged, or in another encoding"
                    break
    return BadFile(
        "encoding",
        f"is not all {encoding} text{place}. If the whole file is in another, set 'encoding' in the contract",
    )


def find_header(rows: Sequence[Sequence[str]], titles: Collection[str]) -> tuple[int, int]:
    """Return the score and the index of the likeliest header among a file's first rows.

    That is the first row to name the most columns of the contract. With no contract yet, it is the first that is
    about as full as the usual row, since titles and notes above a table are not.
    """
    if titles:
        scores = [len({key for key in map(header_key, set(row)) if key in titles}) for row in rows]
    else:
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        widths = Counter(len(row) for row, cells in zip(rows, filled, strict=True) if cells)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        fullest = max((n for row, n in zip(rows, filled, strict=True) if len(row) == usual), default=0)
        fit = (
            (usual > 2 or (usual == 2 and (filled[0] > 1 or _has_two_columns(rows)))) * 10_000 * widths[usual]
            + usual
            + (len(rows[0]) == usual) * 2
            if rows
            else 0
        )
        # pandas leaves the index's title empty and R leaves it out, and rows may end in a separator.
        is_full = [
            n >= max(min(fullest - 1, 0.75 * fullest), min(fullest, 2)) and len(row) >= usual - 1
            for row, n in zip(rows, filled, strict=True)
        ]
        # A line of prose may have commas, but the next line of it is not the table's.
        is_prose = [len(row) > usual + 1 > 2 and len(after) == 1 for row, after in pairwise([*rows, ()])]
        scores = [fit * (full and not prose) for full, prose in zip(is_full, is_prose, strict=True)]
    best = max(scores, default=0)
    return best, scores.index(best) if scores else 0


def _has_two_columns(rows: Rows) -> bool:
    """Whether the rows of two fields under a title are a table, and not one column of values that have a comma."""
    pairs = [row for row in rows if len(row) == 2 and all(map(str.strip, row))]
    later = value_columns(pairs[len(pairs) // 2 :])
    if len(pairs) < 2 or not later:
        return False
    has_header = all(map(is_word, pairs[0])) and bool(value_columns(pairs[1:2]))
    return has_header or (len(later) == 2 and not re.fullmatch(r"\W*[\d. ']+", pairs[-1][0]))


def rectangular(
    header: Sequence[str], rows: list[list[Any]], blank: Any
) -> tuple[list[tuple[Any, ...]], dict[int, Any]]:
    """Return rows as columns, and the malformed rows by position.

    A row is malformed if it ends early or has a value past the last title. It is left blank in the columns.
    """
    width = len(header)
    untitled = [position for position, title in enumerate(header) if not title.strip()]
    named = max(set(range(width)).difference(untitled), default=-1) + 1
    malformed = {}
    for position, row in enumerate(rows):
        if len(row) < named or any(str(cell or "").strip() for cell in row[named:]):
            malformed[position], row = row, []
        if len(row) != width:
            rows[position] = (row + [blank] * width)[:width]
    return list(zip(*rows, strict=True)) or [()] * width, malformed
