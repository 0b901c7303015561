"""Proposes a contract's columns from a survey of a feed's files, so that later files are likely to fit too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from itertools import pairwise
from typing import Any

from headwater.authoring.files import inline
from headwater.ingest.names import names_a_measure, names_whole_numbers, plain_name
from headwater.ingest.numbers import RATIO_SIGNS
from headwater.ingest.sampling import SampledFile, SurveyedFeed
from headwater.ingest.survey import ColumnSurvey, make_text
from headwater.project.days import UNDATED
from headwater.project.phrases import count

_ENOUGH_DAYS = 7  # with files for fewer days, whole numbers and midnights may be chance


@dataclass(frozen=True)
class ContractProposal:
    """The proposed columns of a new contract, and the facts from which its suite is written."""

    columns: dict[str, dict[str, Any]]
    notes: dict[str, str]  # comments for the contract, by column
    filled: list[str]  # the columns that have a value in every row
    key: str | None  # a column that is filled and unique in each file
    fewest_rows: int  # in any file; empty files count only with allow_empty
    allow_empty: bool


def propose(surveyed: SurveyedFeed) -> ContractProposal:
    """Return the proposal for a feed, allowing for columns that appear, disappear or are renamed between its files."""
    table = surveyed.table
    columns, notes = table.columns()
    names = dict(zip(table.fields, columns, strict=True))
    # A file of no bytes has no header, and so lacks no column.
    files = sorted((file for file in surveyed.files if file.titles), key=_day)
    is_young = len(set(map(_day, files))) < _ENOUGH_DAYS
    for title, name in names.items():
        if files[0].sample.day:
            _widen(columns[name], name, table.fields[title], is_young=is_young)
        if note := _allow_absence(columns[name], title, files):
            notes[name] = f"{notes.get(name, '')} {note}".strip()
    # Keep only one of a renamed column's two names, so that a run stops at the rename. Two columns, each null
    # for some of the days, would silently make totals wrong.
    for old, new, day in _renames(files):
        kept, other = (old, new) if old in surveyed.files[0].titles else (new, old)
        if (column := columns.get(names[kept])) and columns.pop(names[other], None):
            column.pop("optional", None), column.pop("since", None)
            first = next(file for file in files if old in file.titles)
            column |= {} if first is files[0] else {"since": _day(first)}
            aliases = inline([*column.get("aliases", ()), other])
            notes[names[kept]] = (
                f"On {day}, {new} takes the place of {old}. If they are one, set aliases: {aliases}"
            )
    filled = {
        title: names[title]
        for title, seen in table.fields.items()
        if seen.values == table.values > 0
        and "null_values" not in columns.get(names[title], ("null_values",))
    }
    keys = (
        n for title, n in filled.items() if title not in surveyed.not_keys and columns[n]["type"] != "double"
    )
    sizes = [file.rows for file in surveyed.files]
    # One empty file may be a fault, and is left for a run to hold.
    allow_empty = sizes.count(0) > 1 and any(sizes)
    fewest = 0 if allow_empty else min(filter(None, sizes), default=0)
    return ContractProposal(columns, notes, list(filled.values()), next(keys, None), fewest, allow_empty)


def _day(file: SampledFile) -> date:
    return file.sample.day or UNDATED


def _widen(column: dict[str, Any], name: str, seen: ColumnSurvey, *, is_young: bool) -> None:
    """Widen the type of a column, and of those nested in it, where the values so far may fit a narrow type by chance.

    `is_young` says that the feed has too few days for its values to be trusted.
    """
    if seen.item and "items" in column:
        _widen(column["items"], name, seen.item, is_young=is_young)
    for (inner, settings), values in zip(
        column.get("columns", {}).items(), seen.fields.values(), strict=False
    ):
        _widen(settings, inner, values, is_young=is_young)
    if seen.declared:
        return
    only_zeros = seen.numbers.longest == 0 and not names_whole_numbers(name)
    if column["type"] == "bigint" and "unit" in column:
        column["type"] = "double" if column["unit"] in RATIO_SIGNS else "decimal(18,2)"
    elif column["type"] == "bigint" and is_young and name.split("_")[-1] == "code":
        make_text(column)
    elif column["type"] == "bigint" and (only_zeros or (is_young and names_a_measure(name))):
        column["type"] = "double"
    elif column["type"] == "date" and seen.has_clock and is_young:
        column["type"] = "timestamp"


def _allow_absence(column: dict[str, Any], title: str, files: Sequence[SampledFile]) -> str:
    """Mark a column that some files lack as `optional`, or give it `since`. Return a note for the contract, or ''."""
    lacking = [file for file in files if title not in file.titles]
    if not lacking:
        return ""
    first = next(_day(file) for file in files if title in file.titles or file is files[-1])
    is_always_there = all(file.titles.get(title, file.rows) == file.rows for file in files)
    if is_always_there and _day(lacking[-1]) < first:
        column.pop("optional", None)
        column["since"] = first
        return ""
    column["optional"] = True
    return f"It is missing from {count(len(lacking), 'file')}, the last of them for {_day(lacking[-1])}."


def _renames(files: Sequence[SampledFile]) -> Iterator[tuple[str, str, date]]:
    """Yield the likely renames as (old title, new title, day): one column ends for good as a similar one begins."""
    first = {title: n for n, file in reversed(list(enumerate(files))) for title in file.titles}
    last = {title: n for n, file in enumerate(files) for title in file.titles}
    for n, (before, after) in enumerate(pairwise(files)):
        gone = [title for title, rows in before.titles.items() if last[title] == n and rows == before.rows]
        come = {
            plain_name(title): title
            for title, rows in after.titles.items()
            if first[title] == n + 1 and rows == after.rows
        }
        for old in gone if _day(before) < _day(after) else ():
            name = plain_name(old)
            shortened = [new for new in come if name.startswith(new) or new.startswith(name)]
            cutoff = 0 if len(gone) == len(come) == 1 else 0.6
            if close := get_close_matches(name, come, n=1, cutoff=cutoff) or shortened:
                yield old, come.pop(close[0]), _day(after)
