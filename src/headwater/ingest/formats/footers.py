"""Takes a declared footer off a table, and marks last rows that look like an undeclared one.

It works on batches, so text files and workbooks share it. A row is dropped only if the contract says so.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from headwater.ingest.formats.batches import Batch, Layout, texts_of
from headwater.ingest.formats.notes import count_notes, first_words, is_one_cell_note, may_be_a_note
from headwater.ingest.formats.shapes import NUMBER, TEXT, filled, shape_of
from headwater.ingest.formats.subtotals import TOTAL_AT_END, add_up, labelled_rows, towers

_LAST_ROWS = 30  # how far from the end a footer that is known by its words may start
_LONGEST_NOTES = 500
_ROWS_SUMMED = 5_000
_COLUMNS_SUMMED, _LABEL_COLUMNS = 30, 3
_OTHER_SUMMARY = re.compile(r"(?i)(all|overall|average|mean|(row |record )?count|trailer)\W*|.+ totals?\W*")


def without_footer(table: Iterable[Batch], layout: Layout) -> Iterator[Batch]:
    """Yield a table's batches, holding the last ones back until it is known which rows end it."""
    kept_back = max(_LAST_ROWS, layout.footer if isinstance(layout.footer, int) else 0)
    last: list[Batch] = []
    is_whole = True
    for batch in table:
        if batch.keyed or not (batch.size or last):
            yield batch
            continue
        last.append(batch)
        while sum(later.size for later in last[1:]) >= kept_back:
            is_whole = False
            yield last.pop(0)
    if not last or last[-1].lost_footer or not last[0].is_laid_out:
        yield from last
    else:
        yield from _End(last, is_whole=is_whole).settled(layout, kept_back)


class _End:
    """The last batches of a table. Its rows are counted from the end, so the last one is 0."""

    def __init__(self, batches: list[Batch], *, is_whole: bool) -> None:
        self._batches, self._is_whole = batches, is_whole
        self._size = sum(batch.size for batch in batches)

    def settled(self, layout: Layout, most: int) -> list[Batch]:
        """Return the batches with the declared footer removed, and rows that look like an undeclared one marked."""
        footer = layout.footer
        if footer == 0:
            return [replace(batch, totals=()) for batch in self._batches]
        declared = min(footer, self._size) if isinstance(footer, int) else self._labelled(footer or (), most)
        notes = range(declared, declared + count_notes(self._rows(declared)))
        above = range(notes.stop, min(notes.stop + most, self._size))
        doubted = [*notes, *takewhile(self._is_footer, above)]
        if inner := self._inner_totals(declared + len(doubted)):
            return self._cut(declared, [*doubted, *inner])
        if layout.proposes and doubted:
            # The first note's words stand for all the notes below it.
            labels = [first_words(self._row(back)) for back in notes[-1:]]
            labels += map(self._sure_label, doubted[len(notes) :])
            if all(labels):
                *others, last = self._cut(declared + len(doubted), [])
                proposed = last.proposed | {"footer": list(dict.fromkeys(labels[::-1]))}
                return [*others, replace(last, proposed=proposed)]
        return self._cut(declared, doubted) if footer or doubted else self._batches

    def _rows(self, first: int) -> list[list[str]]:
        """Return rows from the `first` one up: all that may be notes, and enough of the records above them."""
        rows = map(self._row, range(first, min(self._size, first + _LONGEST_NOTES)))
        last = list(takewhile(may_be_a_note, rows))
        stop = min(self._size, first + len(last) + _LAST_ROWS)
        return [*last, *map(self._row, range(first + len(last), stop))] if last else []

    def _labelled(self, labels: Sequence[str], most: int) -> int:
        """Count the last rows that start with the contract's `footer` labels. Notes below a named note count too."""
        if not labels:
            return 0
        words, rows = tuple(label.strip().casefold() for label in labels), self._rows(0)
        named = (n for n in range(count_notes(rows)) if first_words(rows[n]).casefold().startswith(words))
        notes = max(named, default=-1) + 1
        return notes + _count_labelled(map(self._row, range(notes, min(notes + most, self._size))), labels)

    def _cut(self, count: int, doubted: Sequence[int]) -> list[Batch]:
        """Return the batches without their last `count` rows, and with the `doubted` ones marked."""
        result, first = [], 0
        for batch in self._batches:
            size = max(0, min(batch.size, self._size - count - first))
            marked = sorted({*batch.totals, *(self._size - 1 - back - first for back in doubted)})
            result.append(
                replace(
                    batch,
                    columns=[cells[:size] for cells in batch.columns],
                    size=size,
                    malformed={at: fields for at, fields in batch.malformed.items() if at < size},
                    erased={at: day for at, day in batch.erased.items() if at < size},
                    doubted={at: reason for at, reason in batch.doubted.items() if at < size},
                    totals=[at for at in marked if 0 <= at < size],
                    lost_footer=count > 0,
                )
            )
            first += batch.size
        outside = ["\n".join(self._row(back)) for back in range(count)]
        return [*result[:-1], replace(result[-1], outside=[*result[-1].outside, *outside])]

    def _locate(self, back: int) -> tuple[Batch, int]:
        for batch in reversed(self._batches):
            if back < batch.size:
                break
            back -= batch.size
        return batch, batch.size - 1 - back

    def _row(self, back: int) -> list[str]:
        batch, at = self._locate(back)
        return batch.row(at)

    def _above(self, back: int, position: int, most: int = _ROWS_SUMMED) -> list[str]:
        """Return the cells of a column above a row, up to `most` of the nearest."""
        found: list[str] = []
        skipped = back + 1
        for batch in reversed(self._batches):
            end = max(0, batch.size - skipped)
            if position < len(batch.columns):
                found = texts_of(batch.columns[position][max(0, end - most + len(found)) : end]) + found
            skipped = max(0, skipped - batch.size)
        return found

    def _inner_totals(self, footer: int) -> list[int]:
        """Return the rows above the `footer` last ones that are labelled as totals, if they add up or dwarf the rest."""
        if not self._is_whole or self._size > _ROWS_SUMMED:
            return []
        positions = range(min(len(self._batches[0].columns), _COLUMNS_SUMMED))
        for label in positions[:_LABEL_COLUMNS]:
            rows = labelled_rows(self._above(-1, label))
            inner = [back for row in rows if (back := self._size - 1 - row) >= footer]
            columns = (self._above(-1, at) for at in positions if inner and at != label)
            if any(add_up(rows, cells, _number) or towers(rows, cells, _number) for cells in columns):
                return inner
        return []

    def _is_footer(self, back: int) -> bool:
        batch, at = self._locate(back)
        row = self._row(back)
        above = map(self._row, range(back + 1, min(self._size, back + _LAST_ROWS)))
        if at in batch.totals or is_one_cell_note(row, above, len(self._batches[0].header)):
            return True
        if not (cells := filled(row)) or back + 1 == self._size:
            return False
        if TOTAL_AT_END.match(cells[0]):
            return self._may_be_total(back, row)
        # With no word for it, a total has to add up, and over more rows than chance would explain.
        sums = self._sums_matched(back, row)
        lacks_label = not row[0].strip() and all(self._above(back, 0, _LAST_ROWS))
        if lacks_label or _OTHER_SUMMARY.fullmatch(cells[0]):
            fewest = 3 if len(cells[0]) == 1 else 2  # one digit is too often the sum of two others
            return any(rows >= fewest for rows in sums) or (
                bool(batch.erased) and lacks_label and self._is_largest(back, row)
            )
        return shape_of(cells[0]) == TEXT and sum(rows for rows in sums if rows > 2) >= 8

    def _may_be_total(self, back: int, row: list[str]) -> bool:
        """Whether a row that starts with a word such as "Total" is not plainly a record, as a firm of that name is."""
        label = filled(row)[0]
        is_bare = not re.search(r"[^\W\d]", TOTAL_AT_END.sub("", label, count=1))
        is_sparse = any(
            not cell.strip() and all(self._above(back, position, _LAST_ROWS))
            for position, cell in enumerate(row[:_COLUMNS_SUMMED])
        )
        counts_rows = filled(row)[1:] == [str(self._size - back - 1)]
        is_grand = label.casefold().startswith("grand")  # a pivot table's, which may hold ratios
        if is_bare and (back > 0 or is_grand or is_sparse or counts_rows or self._is_largest(back, row)):
            return True
        return any(rows > 1 for rows in self._sums_matched(back, row))

    def _numbers(self, row: list[str]) -> list[tuple[int, float]]:
        found = [(position, _number(cell)) for position, cell in enumerate(row) if shape_of(cell) == NUMBER]
        return [(position, value) for position, value in found if value][:_COLUMNS_SUMMED]

    def _is_largest(self, back: int, row: list[str]) -> bool:
        """Whether any number of a row is about the sum of those above it, or more. Subtotals multiply that sum."""
        for position, value in self._numbers(row):
            total = abs(math.fsum(map(_number, self._above(back, position))))
            has_subtotals = self._size > 4 and any(math.isclose(n * abs(value), total) for n in (2, 3))
            if abs(value) >= 0.9 * total or has_subtotals:
                return True
        return False

    def _sums_matched(self, back: int, row: list[str]) -> list[int]:
        """For each number of a row that is the sum of its column, return how many numbers make it up."""
        found = []
        for position, value in self._numbers(row) if self._is_whole and self._size <= _ROWS_SUMMED else ():
            nearest = list(map(_number, self._above(back, position, 8)))
            if min(nearest, default=0) >= 0 and sum(nearest) > abs(value) * 1.005:
                continue  # most rows are ruled out here, without reading the column
            parts = [part for part in map(_number, self._above(back, position)) if part]
            # Many rounded figures do not add up exactly, and no record is nearly their sum by chance.
            if math.isclose(math.fsum(parts), value, rel_tol=5e-3 if len(parts) > 20 else 1e-6):
                found.append(len(parts))
        return found

    def _sure_label(self, back: int) -> str:
        """Return the words by which a contract can name a footer's row, or none if it might be a record."""
        row, (batch, at) = self._row(back), self._locate(back)
        if not (cells := filled(row)):
            return ""
        if len(cells) == 1:
            return " ".join(re.split(r"\d", cells[0])[0].split()[:4])
        is_only_total = TOTAL_AT_END.fullmatch(cells[0]) and not any(
            cells[0] in self._above(back, position) for position in range(min(len(row), 3))
        )
        is_sure = (
            at in batch.totals or is_only_total or any(rows > 1 for rows in self._sums_matched(back, row))
        )
        return cells[0] if is_sure and shape_of(cells[0]) == TEXT else ""


def _count_labelled(rows: Iterable[list[str]], labels: Sequence[str]) -> int:
    """Count the rows, from the last, that start with a label. Only notes may go on in other words, or recur."""
    count, unused = 0, [label.strip().casefold() for label in labels]
    every = tuple(unused)
    for cells in map(filled, rows if labels else ()):
        start = cells[0].casefold() if cells else ""
        if len(cells) != 1 or not start.startswith(every):
            named = (
                label for label in unused if re.fullmatch(rf"{re.escape(label)}([\W\d]*|\s*[:(].*)", start)
            )
            if (label := next(named, None)) is None:
                break
            unused.remove(label)
        count += 1
    return count


def _number(cell: str) -> float:
    """Return a cell's number under its likelier decimal mark, or 0. It is only ever compared, never loaded."""
    if shape_of(cell) != NUMBER:
        return 0
    digits = re.sub(r"[^\d.,eE+-]", "", cell).rstrip("-")
    if re.search(r",(\d\d?|\d{4,})$", digits):
        digits = digits.replace(".", "").replace(",", ".")
    try:
        value = float(digits.replace(",", ""))
    except ValueError:
        return 0
    return 0 if abs(value) > 1e100 else -value if "(" in cell or cell.rstrip().endswith("-") else value
