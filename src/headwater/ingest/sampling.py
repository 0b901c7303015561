"""Surveys the files of a feed that has no contract yet, within a limit on the work."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from headwater.ingest.formats import read_file
from headwater.ingest.formats.archives import ZIP, head_of
from headwater.ingest.formats.batches import MAX_COLUMNS, Batch, Cells, Layout
from headwater.ingest.formats.json_records import documents, wrapped_lists
from headwater.ingest.formats.stacked import header_again
from headwater.ingest.formats.workbook import propose_sheets
from headwater.ingest.problems import BadFile
from headwater.ingest.survey import ColumnSurvey, ValueSource
from headwater.ingest.values import Writing
from headwater.project.columns import header_key
from headwater.project.errors import HeadwaterError

MAX_FILES = 500
# Work is counted in cells of CSV. A cell of JSON or of a workbook takes longer, so it counts as several.
MAX_WORK, MAX_WORK_PER_FILE = 20_000_000, 4_000_000
_JSON_CELL, _SHEET_CELL = 10, 40
_NO_KNOWN_COLUMN = "has none of the other files' columns"
_MOST_KEYS = 1_000_000  # rows of one file in which a column is checked for repeated values


@dataclass(frozen=True)
class Sample:
    """A delivered file, and the day in its path."""

    path: Path
    day: date | None = None


@dataclass
class SampledFile:
    """What the survey found in one file."""

    sample: Sample
    rows: int = 0
    # Its fields in the table, and how many rows have each.
    titles: dict[str, int] = field(default_factory=dict)
    is_whole: bool = True  # whether it was read to its end


@dataclass
class SurveyedFeed:
    """What the survey found in all of a feed's files."""

    table: ColumnSurvey = field(default_factory=ColumnSurvey)
    settings: dict[str, Any] = field(default_factory=dict)  # the contract settings needed to read them
    files: list[SampledFile] = field(default_factory=list)
    unreadable: dict[Sample, str] = field(default_factory=dict)  # with the reason
    not_keys: set[str] = field(default_factory=set)  # the fields with a null or a repeated value in some file


def survey_files(
    samples: Sequence[Sample], timezone: str, sheet: str | None = None, encoding: str | None = None
) -> SurveyedFeed:
    """Survey all of the first file, which must be readable, and as many of the next as the limits allow."""
    try:
        sheets = _proposed_sheets(samples[0].path, sheet)
        layout = Layout(records=_records_path(samples[0].path), proposes=True, encoding=encoding, **sheets)
        with TemporaryDirectory() as scratch:
            writing = Writing(timezone, ("",))
            surveyed = _Surveyor(layout, writing, Path(scratch)).survey(samples)
    except BadFile as problem:
        said = str(problem).replace("as 'sheet'", "with --sheet")
        said = said.replace("set 'encoding' in the contract", "name it with --encoding")
        raise HeadwaterError(f"{samples[0].path} {said}.") from None
    given = {
        name: value for name, value in (("records", layout.records), ("encoding", encoding)) if value
    } | sheets
    return replace(surveyed, settings=surveyed.settings | surveyed.table.context().settings | given)


class _Surveyor:
    """One pass over the files."""

    def __init__(self, layout: Layout, writing: Writing, scratch: Path) -> None:
        self._layout, self._writing, self._scratch = layout, writing, scratch
        self._found = SurveyedFeed()
        self._work = 0

    def survey(self, samples: Sequence[Sample]) -> SurveyedFeed:
        self._add_file(samples[0], self._layout)
        if not self._found.table.fields:
            raise BadFile("format", "has no table in it")
        # With the titles, a file's header and sheet are found as a run will find them.
        taken = {name: value for name, value in self._found.settings.items() if name != "footer"}
        layout = replace(self._layout, titles=self._found.table.titles, **taken)
        for sample in samples[1:MAX_FILES]:
            if self._work >= MAX_WORK:
                break
            try:
                self._add_file(sample, layout)
            except (BadFile, OSError) as problem:
                self._found.unreadable[sample] = (
                    str(problem) if isinstance(problem, BadFile) else "cannot be opened"
                )
        return self._found

    def _add_file(self, sample: Sample, layout: Layout) -> None:
        found, file, work = self._found, SampledFile(sample), 0
        keys: dict[str, list[Cells]] = {}
        for batch in chain.from_iterable(read_file(sample.path, sample.path.name, layout, self._scratch)):
            if found.files and work >= MAX_WORK_PER_FILE:
                file.is_whole = False
                break
            doubts_dots = batch.separator == ";"
            origin = ValueSource(replace(self._writing, doubts_dots=doubts_dots), sample.day)
            self._take_settings(batch)
            repeats = [*header_again(batch), *batch.totals, *batch.doubted]
            for title, cells in self._fields(batch, is_first=not found.files):
                column = found.table.fields[title]
                before = column.values
                if batch.separator is None:
                    column.add(_without(cells, repeats), origin)
                else:
                    column.add_text(_without(cells, repeats), origin)
                rows = column.values - before if batch.keyed else batch.size
                column.seen_in += rows
                file.titles[title] = file.titles.get(title, 0) + rows
                if title not in found.not_keys and file.rows < _MOST_KEYS and batch.size:
                    keys.setdefault(title, []).append(cells)
            found.table.values += batch.size
            file.rows += batch.size
            work += _work_in(batch)
        found.not_keys.update(title for title, parts in keys.items() if not _is_key(parts))
        found.files.append(file)
        self._work += min(work, MAX_WORK_PER_FILE)

    def _take_settings(self, batch: Batch) -> None:
        """Record the settings that a batch proposes. Only the first file sets them, but any may add to `footer`."""
        settings = self._found.settings
        for name, value in batch.proposed.items():
            if name == "footer":
                settings[name] = list(dict.fromkeys([*settings.get(name, ()), *value]))
            elif not self._found.files:
                settings[name] = value

    def _fields(self, batch: Batch, *, is_first: bool) -> Iterator[tuple[str, Cells]]:
        """Yield each titled column, under the title by which the table knows it."""
        table = self._found.table
        titles = [title.strip() for title in batch.header if title.strip()]
        if not titles and not batch.keyed:
            raise BadFile("format", "has no table in it" if is_first else _NO_KNOWN_COLUMN)
        if batch.keyed:
            table.tell_apart(titles)
        elif len(set(map(header_key, titles))) < len(titles):
            raise BadFile("repeated_column", "has two columns with one title; remove or rename one")
        if len(titles) > MAX_COLUMNS:
            raise BadFile("limit", f"has over {MAX_COLUMNS:,} columns, which is the limit")
        new = [title for title in titles if header_key(title) not in table.titles]
        if new and not is_first:
            present = {table.titles.get(header_key(title)) for title in titles}
            absent = {_letters(title): title for title in table.fields if title not in present}
            for title in new:
                if known := absent.pop(_letters(title), None):
                    table.titles[header_key(title)] = known
                    table.fields[known].aliases.append(title)
            if not any(header_key(title) in table.titles for title in titles):
                raise BadFile("missing_column", _NO_KNOWN_COLUMN)
        for title, cells in zip(batch.header, batch.columns, strict=True):
            if title.strip():
                table.field_titled(title.strip())
                yield table.titles.get(title.strip()) or table.titles[header_key(title)], cells


def _records_path(path: Path) -> str | None:
    """Return where a JSON document keeps its records, if it is one object around one list."""
    if path.suffix.lower() != ".json":
        return None
    values = documents(path, Layout())
    inside = list(wrapped_lists(next(values, None)))
    return inside[0] if len(inside) == 1 and next(values, None) is None else None


def _proposed_sheets(path: Path, choice: str | None) -> dict[str, Any]:
    if path.suffix.lower() in (".xlsx", ".xlsm") and head_of(path).startswith(ZIP):
        return propose_sheets(path, choice)
    return {"sheet": choice} if choice else {}


def _letters(title: str) -> str:
    """Return a title normalised, so that `Province/State`, `provinceState` and `province_state` are equal."""
    return re.sub(r"[\s_./-]", "", title.casefold())


def _without(cells: Cells, positions: list[int]) -> Cells:
    if not positions:
        return cells
    others = sorted(set(range(len(cells))).difference(positions))
    return (
        [cells[at] for at in others] if isinstance(cells, list) else cells.take(pa.array(others, pa.int64()))
    )


def _work_in(batch: Batch) -> int:
    is_arrow = all(
        isinstance(cells, pa.Array) and not pa.types.is_nested(cells.type) for cells in batch.columns
    )
    is_sheet = not batch.keyed and any(isinstance(cells, list) for cells in batch.columns)
    return batch.size * len(batch.header) * (1 if is_arrow else _SHEET_CELL if is_sheet else _JSON_CELL)


def _is_key(parts: list[Cells]) -> bool:
    """Whether the cells of one column are all filled, and all different."""
    if all(isinstance(part, pa.Array) and part.type == pa.string() for part in parts):
        cells = pa.chunked_array(parts)
        return not cells.null_count and len(cells.unique()) == len(cells)
    values = list(chain.from_iterable(part if isinstance(part, list) else part.to_pylist() for part in parts))
    return all(isinstance(value, int | str | date) for value in values) and len(set(values)) == len(values)
