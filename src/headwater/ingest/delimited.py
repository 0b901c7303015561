"""Reads CSV and its relatives as batches of text."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes

from headwater.ingest.header import spellings
from headwater.ingest.problems import BadFile
from headwater.project.contracts import Contract, header_key

MAX_FIELD_SIZE = 16 * 2**20
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEADER_LINES = 50
_BLOCK_SIZE = 4 * 2**20
_SAMPLE_SIZE = 2**20


@dataclass(frozen=True)
class TextBatch:
    columns: list[pa.Array]  # in the header's order, with the contract's null values as nulls
    malformed: dict[int, list[str]] = field(default_factory=dict)  # the fields of rows of another width


class DelimitedFile:
    def __init__(self, path: Path, contract: Contract) -> None:
        self._path = path
        self._nulls = list(contract.null_values)
        self._encoding = contract.encoding or _encoding_of(path)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_SIZE))
        with self._open() as text:
            try:
                self.separator, self._lines_above, self.header = _find_header(text, contract)
            except UnicodeError:
                raise self._undecodable() from None

    def __iter__(self) -> Iterator[TextBatch]:
        """Arrow reads the regular rows. From the first that is not, Python's strict reader takes over."""
        done = 0
        try:
            for batch in self._regular_rows():
                if batch is None:
                    break
                yield TextBatch(batch.columns)
                done += batch.num_rows
            else:
                return
        except (pa.ArrowInvalid, UnicodeError):
            pass
        rows = islice(self._any_rows(), done, None)
        while chunk := list(islice(rows, max(1, 1_000_000 // len(self.header)))):
            yield self._to_batch(chunk)

    def _regular_rows(self) -> Iterator[pa.RecordBatch | None]:
        """Yields None at rows that Arrow may have misread, since it lets a stray quote join lines."""
        names = [str(position) for position in range(len(self.header))]
        if self._ends_inside_quotes() or any("\n" in title or "\r" in title for title in self.header):
            yield None
        encoding = "utf8" if self._encoding.replace("-", "_").startswith("utf_8") else self._encoding
        with pyarrow.csv.open_csv(
            pa.OSFile(str(self._path)),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=self._lines_above + 1, block_size=_BLOCK_SIZE, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=self._nulls,
                strings_can_be_null=True,
            ),
        ) as reader:
            for batch in reader:
                yield None if _has_line_break(batch) or _may_have_blank_row(batch) else batch

    def _any_rows(self) -> Iterator[list[str]]:
        with self._open() as text:
            reader = csv.reader(islice(text, self._lines_above, None), delimiter=self.separator, strict=True)
            line = 0
            try:
                for number, row in enumerate(reader):
                    line = reader.line_num
                    if number and "".join(row).strip():
                        yield row
            except UnicodeError:
                raise self._undecodable() from None
            except csv.Error as error:
                place = f"the record that starts on line {self._lines_above + line + 1}"
                if "field limit" in str(error):
                    raise BadFile("limit", f"has a field of over 16 MiB in {place}") from None
                raise BadFile("format", f"has a quote that is stray or never closed in {place}") from None

    def _to_batch(self, rows: list[list[str]]) -> TextBatch:
        width = len(self.header)
        named = max(position for position, title in enumerate(self.header) if title.strip()) + 1
        malformed = {}
        for position, row in enumerate(rows):
            if len(row) < named or "".join(row[width:]).strip():
                malformed[position], row = row, []
            if len(row) != width:
                rows[position] = (row + [""] * width)[:width]
        nulls = pa.array(self._nulls, pa.string())
        columns = (pa.array(values, pa.string()) for values in zip(*rows, strict=True))
        return TextBatch([pc.if_else(pc.is_in(column, nulls), None, column) for column in columns], malformed)

    def _ends_inside_quotes(self) -> bool:
        with self._path.open("rb") as file:
            file.seek(max(0, self._path.stat().st_size - _SAMPLE_SIZE))
            return file.read().rpartition(b"\n")[2].count(b'"') % 2 == 1

    def _open(self) -> TextIO:
        return self._path.open(encoding=self._encoding, newline="")

    def _undecodable(self) -> BadFile:
        return BadFile("encoding", f"is not all {self._encoding} text. Set 'encoding' in the contract")


def _encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_SIZE)
    if len(sample) == _SAMPLE_SIZE and b"\0" not in sample:
        sample = sample.rpartition(b"\n")[0]
    found = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    possible = {name for match in found for name in match.could_be_from_charset}
    return next((name for name in _ENCODINGS if name in possible), _ENCODINGS[0])


def _find_header(text: TextIO, contract: Contract) -> tuple[str, int, list[str]]:
    """The separator, and the first line, under which most of the contract's columns are named."""
    lines = [text.readline(MAX_FIELD_SIZE).removeprefix("\ufeff") for _ in range(_HEADER_LINES)]
    known = spellings(contract)
    best: tuple[int, str, int, list[str]] = (0, ",", 0, [])
    for number in range(len(lines)):
        for separator in _SEPARATORS:
            try:
                row = next(csv.reader(lines[number:], delimiter=separator), [])
            except csv.Error:
                continue
            named = len({known[key] for key in map(header_key, row) if key in known})
            if named > best[0]:
                best = (named, separator, number, row)
        if best[0] == len(contract.columns):
            break
    return best[1:]


def _has_line_break(batch: pa.RecordBatch) -> bool:
    contents = (buffer.to_pybytes() for column in batch.columns if (buffer := column.buffers()[2]))
    return any(b"\n" in content or b"\r" in content for content in contents)


def _may_have_blank_row(batch: pa.RecordBatch) -> bool:
    columns = batch.columns
    while columns:
        blank = pc.fill_null(pc.equal(pc.utf8_trim_whitespace(columns[0]), ""), True)
        if not blank.true_count:
            return False
        columns = [column.filter(blank) for column in columns[1:]]
    return True
